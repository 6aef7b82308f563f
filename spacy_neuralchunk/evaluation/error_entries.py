"""Prediction errors as JSON objects that locate them in the corpus, and their text form."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NotRequired, TypedDict

from ..errors import UNSAFE_IN_FILE_NAME, escape_controls
from ..spans.alignment import compute_offsets, convert_to_chunks
from ..spans.chunks import Chunk
from ..spans.notation import escape_text
from .comparison import Comparison
from .error_analysis import WRONG_INTENT, PredictionError, find_errors

# A longer text is cut to each error's context, so that a report's size is linear in the corpus's.
_MAX_TEXT_LENGTH = 5000
_CONTEXT_LENGTH = 200  # characters on each side of an error

ErrorScorer = Callable[[PredictionError], float]


class SpanEntry(TypedDict):
    """A span, with character offsets into its error's `text`."""

    start: int
    end: int
    label: str


class ErrorEntry(TypedDict):
    """One error. docs/commands.md describes the keys."""

    kind: str
    score: float
    file: str | None
    line: int | None
    unit: str | None
    text: str
    start: int
    end: int
    gold: str
    predicted: str
    gold_spans: list[SpanEntry]
    predicted_spans: list[SpanEntry]
    gold_intent: NotRequired[str]
    predicted_intent: NotRequired[str]
    text_offset: NotRequired[int]
    source_line: NotRequired[str]


def list_error_entries(
    comparisons: Iterable[Comparison], score_error: ErrorScorer, *, nested: bool
) -> list[ErrorEntry]:
    """List the span and intent errors, by descending score.

    comparisons: The examples to analyze.
    score_error: Returns the score of an error.
    nested: Whether the spans may nest.
    """
    entries = []
    for comparison in comparisons:
        if errors := list(find_errors(comparison, nested=nested)):
            builder = _EntryBuilder(comparison)
            entries += [builder.build_entry(error, score_error(error)) for error in errors]
    return sort_entries(entries)


def sort_entries(entries: Iterable[ErrorEntry]) -> list[ErrorEntry]:
    """Sort `entries` by descending score."""
    return sorted(entries, key=lambda entry: -entry["score"])


class _EntryBuilder:
    """Maps the errors of `comparison` from its predicted tokens to the corpus's text."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison, original = comparison, comparison.original
        # A Doc without known spacing has a space after each token, and so after the last.
        self._text = original.text.rstrip() if original.has_unknown_spaces else original.text
        self._predicted_offsets = compute_offsets(comparison.doc)
        self._reference_offsets = compute_offsets(comparison.reference)

    def build_entry(self, error: PredictionError, score: float) -> ErrorEntry:
        comparison, text = self._comparison, self._text
        gold = [span for chunk in dict.fromkeys(error.gold) for span in self._convert_gold(chunk)]
        predicted = list(map(self._convert_predicted, error.predicted))
        start = min((span["start"] for span in gold + predicted), default=0)
        end = max((span["end"] for span in gold + predicted), default=len(text))
        file = line = unit = None
        if location := comparison.location:
            file, unit = escape_controls(str(location.path), UNSAFE_IN_FILE_NAME), location.unit
            line = location.find_number(text, gold[0]["start"] if gold else start)
        offset = max(start - _CONTEXT_LENGTH, 0) if len(text) > _MAX_TEXT_LENGTH else 0
        for span in gold + predicted:
            span["start"], span["end"] = span["start"] - offset, span["end"] - offset
        gold_line, predicted_line = error.format_sides()
        entry = ErrorEntry(
            kind=error.error_type,
            score=round(score, 6),
            file=file,
            line=line,
            unit=unit,
            text=text[offset : end + _CONTEXT_LENGTH] if len(text) > _MAX_TEXT_LENGTH else text,
            start=start - offset,
            end=end - offset,
            gold=gold_line,
            predicted=predicted_line,
            gold_spans=gold,
            predicted_spans=predicted,
        )
        if error.error_type == WRONG_INTENT:
            entry["gold_intent"] = comparison.gold_intent
            entry["predicted_intent"] = comparison.intent
        if len(text) > _MAX_TEXT_LENGTH:
            entry["text_offset"] = offset
        if location and location.source_line:
            entry["source_line"] = location.source_line
        return entry

    def _convert_gold(self, chunk: Chunk) -> Iterator[SpanEntry]:
        """An unreachable span was widened to the predicted tokens, and is narrowed again."""
        comparison = self._comparison
        if chunk not in comparison.unreachable:
            yield self._convert_predicted(chunk)
            return
        low, high = self._predicted_offsets[chunk.start], self._predicted_offsets[chunk.end]
        reference, offsets = comparison.reference, self._reference_offsets
        for start, end, label in convert_to_chunks(reference, reference.spans[comparison.key]):
            if label == chunk.label and low <= offsets[start] and offsets[end] <= high:
                span = comparison.original[start:end]
                yield SpanEntry(start=span.start_char, end=span.end_char, label=label)

    def _convert_predicted(self, chunk: Chunk) -> SpanEntry:
        start, end = self._predicted_offsets[chunk.start], self._predicted_offsets[chunk.end]
        first = bisect_right(self._reference_offsets, start) - 1
        last = bisect_left(self._reference_offsets, end) - 1
        start, _ = self._locate_character(first, start)
        _, end = self._locate_character(last, end - 1)
        return SpanEntry(start=start, end=end, label=chunk.label)

    def _locate_character(self, index: int, offset: int) -> tuple[int, int]:
        """Return the range in the original text of the `offset`th non-whitespace character, which
        is in token `index`. If detokenization has rewritten that token, it is the whole token."""
        token = self._comparison.original[index]
        if token.text != self._comparison.reference[index].text:
            return token.idx, token.idx + len(token)
        visible = [i for i, character in enumerate(token.text) if not character.isspace()]
        start = token.idx + visible[offset - self._reference_offsets[index]]
        return start, start + 1


def find_context(entry: ErrorEntry) -> tuple[int, int]:
    """Return the range of the text of `entry` to display."""
    start, end = entry["start"] - _CONTEXT_LENGTH, entry["end"] + _CONTEXT_LENGTH
    return max(start, 0), min(end, len(entry["text"]))


def format_location(entry: ErrorEntry) -> str:
    """Format the location of `entry` as `a.jsonl, line 3, characters 5 to 9`."""
    parts = [f"{entry['file']}, {entry['unit']} {entry['line']}"] if entry["file"] else []
    if entry["kind"] != WRONG_INTENT:
        offset = entry.get("text_offset", 0)
        parts.append(f"characters {entry['start'] + offset} to {entry['end'] + offset}")
    return ", ".join(parts)


def format_entries(entries: Sequence[ErrorEntry]) -> Iterator[str]:
    """Yield an indented paragraph for each of `entries`."""
    for entry in entries:
        text = entry.get("source_line") or entry["text"][slice(*find_context(entry))]
        lines = [f"gold   {entry['gold']}", f"found  {entry['predicted']}"]
        lines.append(f"text   {escape_text(text)}")
        lines.append(f"at     {escape_text(format_location(entry))}")
        lines.append(f"score  {entry['score']:.3f} ({entry['kind']})")
        yield "".join(f"  {line}\n" for line in lines)
