"""Validation of character offsets, which some annotation tools count in UTF-16 code units."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from ...spans.chunks import Chunk
from .records import Source

_MAX_BMP_CHARACTER = "\uffff"  # higher code points take two UTF-16 code units
_INVALID_SPAN_PENALTY = 10  # exceeds the penalty of several spans that only split a word


class RawSpan(NamedTuple):
    """A span as the file states it, before validation.

    start, end: Offsets in characters or in UTF-16 code units.
    label: The span's label.
    quote: The covered text, if the file includes it.
    value: The canonical value, if any.
    """

    start: int
    end: int
    label: str
    quote: str | None = None
    value: str | None = None


def has_utf16_offsets(
    source: Source, texts: Sequence[tuple[str, Sequence[RawSpan]]], *, default: bool
) -> bool:
    """Whether a file's offsets align better as UTF-16 code units than as characters.

    source: The file. It gets a note unless the offsets clearly count characters.
    texts: Each text of the file with its spans.
    default: The result if both interpretations differ but align equally well.
    """
    differing = [
        (text, span, converted)
        for text, spans in texts
        for span, converted in zip(spans, convert_utf16_offsets(text, spans), strict=True)
        if span != converted
    ]
    if not differing:
        return False
    character_penalty = sum(_compute_penalty(text, span) for text, span, _ in differing)
    utf16_penalty = sum(_compute_penalty(text, span) for text, _, span in differing)
    is_tie = utf16_penalty == character_penalty
    is_utf16 = default if is_tie else utf16_penalty < character_penalty
    if is_utf16 or is_tie:
        text, span, converted = differing[0]
        chosen, other = (converted, span) if is_utf16 else (span, converted)
        source.add_note(
            f"offsets {'are ambiguous, and ' * is_tie}are read as "
            f"{'UTF-16 units' if is_utf16 else 'characters'}, so {span.start}-{span.end} is "
            f"{text[chosen.start : chosen.end]!r} and not {text[other.start : other.end]!r}."
            + (" To disambiguate, add 'text' to one such span." if is_tie else "")
        )
    return is_utf16


def convert_utf16_offsets(text: str, spans: Sequence[RawSpan]) -> Sequence[RawSpan]:
    """Convert offsets to characters. One inside a character or outside `text` becomes -1.

    text: The annotated text.
    spans: Spans with offsets in UTF-16 code units.
    """
    if text.isascii() or max(text) <= _MAX_BMP_CHARACTER:
        return spans
    offsets = accumulate((1 + (character > _MAX_BMP_CHARACTER) for character in text), initial=0)
    index = {offset: i for i, offset in enumerate(offsets)}
    return [s._replace(start=index.get(s.start, -1), end=index.get(s.end, -1)) for s in spans]


def restore_line_ends(texts: Sequence[str], spans: Sequence[RawSpan]) -> str:
    """Return the LF or CRLF variant of a text that matches the most quotes.

    Line endings may have been converted since the text was annotated, which shifts the offsets.

    texts: Versions of one text, in order of preference.
    spans: Its spans.
    """
    normalized = [text.replace("\r\n", "\n") for text in texts]
    variants = dict.fromkeys([*texts, *normalized, *(t.replace("\n", "\r\n") for t in normalized)])

    def count_matches(text: str) -> int:
        return max(
            sum(s.quote is not None and is_same_text(text[s.start : s.end], s.quote) for s in group)
            for group in (spans, convert_utf16_offsets(text, spans))
        )

    return max(variants, key=count_matches) if len(variants) > 1 else texts[0]


def is_same_text(covered: str, quote: str) -> bool:
    """Compare two texts, treating all whitespace alike. Label Studio escapes a newline as `\\n`.

    covered: The text at a span's offsets.
    quote: The text that the file gives for the span.
    """
    return covered.replace("\\n", " ").split() == quote.replace("\\n", " ").split()


def validate_span(source: Source, number: int, text: str, span: RawSpan) -> Chunk | None:
    """Check a span against its text, and raise a CorpusError if it is invalid.

    source: The file.
    number: The number of the span's line or record.
    text: The annotated text.
    span: A span with character offsets.
    Returns None for an empty or whitespace-only selection, which annotation tools do export.
    """
    content = text[span.start : span.end] + (span.quote or "")
    if 0 <= span.start <= span.end <= len(text) and not content.replace("\\n", "").strip():
        source.count_skipped("empty span(s)", number)
        return None
    if problem := _find_problem(text, span):
        name = f"{span.start}-{span.end}" if min(span.start, span.end) >= 0 else repr(span.label)
        raise source.make_error(number, f"the span {name} {problem}.")
    return Chunk(span.start, span.end, span.label.strip() or span.label)


def _find_problem(text: str, span: RawSpan) -> str | None:
    covered = text[span.start : span.end]
    if not 0 <= span.start < span.end <= len(text) or covered.isspace():
        return f"covers no word of a {len(text)}-character text"
    if span.quote is not None and not is_same_text(covered, span.quote):
        return f"covers {covered!r}, not {span.quote!r}"
    return None


def _compute_penalty(text: str, span: RawSpan) -> int:
    """Count the boundaries of `span` that split a word or include whitespace."""
    if _find_problem(text, span):
        return _INVALID_SPAN_PENALTY
    splits = sum(0 < i < len(text) and text[i - 1 : i + 1].isalnum() for i in span[:2])
    return splits + text[span.start].isspace() + text[span.end - 1].isspace()
