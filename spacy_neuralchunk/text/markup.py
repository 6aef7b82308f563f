"""Detection of footnote references and Markdown in tokens, which the networks ignore."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, chain
from weakref import WeakKeyDictionary

import numpy as np
from spacy.tokens import Doc, Span

from . import token_flags as flag
from .markdown import MarkupRange, RangeType, find_markdown_ranges
from .normalization import SUPERSCRIPTS
from .token_flags import TokenFlags, has_flags

_NUMBERS = r"[1-9]\d{0,2}(?:\s*[-–,]\s*\d{1,3})*"
_NOTE = rf"\[(?:\^\w+|{_NUMBERS}|[^\W\d_]+(?:\s+\w+){{0,3}}\??)\]"
# A note in words must be attached to punctuation, or it could be part of the sentence.
_FOOTNOTES = re.compile(
    rf"""(?P<word>[^\[\s]*?)
    (?: (?P<punctuation>[.,;:!?"”’')]+) (?:{_NOTE})+ | (?:\[(?:\^\w+|{_NUMBERS})\])+ ) (?![\w(])""",
    re.VERBOSE,
)
# After a shorter word or number, a superscript is an exponent: `km³`, `10⁵`.
_SUPERSCRIPT_NOTE = re.compile(
    rf"""(?=[{SUPERSCRIPTS}]) (?: (?<=[^\W\d_]{{3}}) | (?<=\d{{4}}) | (?<=\S[.,;:!?"”’')%]) )
    (?<![{SUPERSCRIPTS}]) [{SUPERSCRIPTS}]+ (?:[,˒⁻–-][{SUPERSCRIPTS}]+)*""",
    re.VERBOSE,
)
_MARKUP_CHARACTER = re.compile(f"[][`*<>{SUPERSCRIPTS}]")
_SEPARATORS = ".!?,;:"
_CODE_SPELLING = "Python"  # of each token of inline code, so that the networks read one name
_MAX_FOOTNOTE_TOKENS = 10
# Of the word before a footnote reference. `x[1]` is a subscript.
_MIN_WORD_LENGTH, _MAX_WORD_LENGTH = 3, 100


@dataclass
class Markup:
    """The markup of a batch. All integers are indices of the batch's tokens."""

    spellings: dict[int, str] = field(default_factory=dict)  # replacement texts; "" skips a token
    leading: list[int] = field(default_factory=list)  # skipped tokens of the following sentence
    starts: list[int] = field(default_factory=list)  # of sentences, as of each table cell
    code: dict[int, str] = field(default_factory=dict)  # the texts of inline code
    hyphens: list[int] = field(default_factory=list)  # line breaks that are respelled as hyphens

    def skip_tokens(self, indices: range, *, leading: bool) -> None:
        """Hide tokens from the networks.

        indices: The tokens.
        leading: Whether they belong to the following sentence, not to the preceding one.
        """
        self.spellings |= dict.fromkeys(indices, "")
        self.leading += indices if leading else ()


# By Doc: its length, and the text of each token that has markup.
_visible_texts: WeakKeyDictionary[Doc, tuple[int, dict[int, str]]] = WeakKeyDictionary()


def has_markup(text: str) -> bool:
    """Whether `text` has a character that may be markup."""
    return bool(_MARKUP_CHARACTER.search(text))


def get_visible_text(span: Span) -> str:
    """Return the text of `span` without footnote references, link targets and other markup."""
    if not has_markup(text := span.text):
        return text
    texts, parts = _get_token_texts(span.doc), [""]
    for token in span:
        word = texts.get(token.i, token.text)
        has_space = word or parts[-1][-1:] != " " and texts.get(token.i + 1) != ""
        parts += filter(None, [word + token.whitespace_ if has_space else ""])
    return "".join(parts).strip() or text


def _get_token_texts(doc: Doc) -> dict[int, str]:
    if doc not in _visible_texts or _visible_texts[doc][0] != len(doc):
        words, offsets, markup = [token.text for token in doc], np.array([0, len(doc)]), Markup()
        spaces = doc.to_array("SPACY")
        find_inline_markup(
            TokenFlags(doc.lang_, offsets, words, np.arange(len(doc)), spaces), markup
        )
        _visible_texts[doc] = len(doc), markup.spellings | markup.code
    return _visible_texts[doc][1]


def _match_footnote(text: str) -> re.Match[str] | None:
    match = _FOOTNOTES.match(text)
    is_subscript = match and not match["punctuation"] and 0 < len(match["word"]) < _MIN_WORD_LENGTH
    return None if is_subscript else match


def measure_prefix(texts: list[str], min_length: int) -> tuple[int, int]:
    """Return the size of the shortest prefix of `texts` that has `min_length` characters, in
    tokens and in characters."""
    n_tokens = length = 0
    while length < min_length:
        n_tokens, length = n_tokens + 1, length + len(texts[n_tokens])
    return n_tokens, length


def find_inline_markup(tokens: TokenFlags, markup: Markup) -> None:
    """Add the footnote references and the Markdown of the batch `tokens` to `markup`."""
    if tokens.all_flags & flag.MARKDOWN:
        indices = has_flags(tokens.flags, flag.MARKDOWN).nonzero()[0]
        for i in sorted(set(tokens.find_doc_indices(indices).tolist())):
            _parse_ranges(tokens, markup, *tokens.doc_offsets[i : i + 2].tolist())
        markup.hyphens = [i for i in markup.hyphens if markup.spellings[i]]
    (candidates,) = has_flags(tokens.flags, flag.INLINE).nonzero()
    docs, parsed_end = tokens.find_doc_indices(candidates), 0
    bounds = tokens.doc_offsets[docs].tolist(), tokens.doc_offsets[docs + 1].tolist()
    for i, first, stop in zip(candidates.tolist(), *bounds, strict=True):
        if i >= parsed_end and i not in markup.spellings:
            if "[" in (word := tokens.get_word(i)):
                parsed_end = _parse_footnote(tokens, markup, i, range(first, stop))
            elif not word.strip("*"):
                parsed_end = _parse_emphasis(tokens, markup, i, range(first, stop))


def _find_superscript_ranges(text: str) -> Iterator[MarkupRange]:
    for match in _SUPERSCRIPT_NOTE.finditer(text):
        yield MarkupRange(*match.span(), RangeType.CLOSING)


def _parse_ranges(tokens: TokenFlags, markup: Markup, first: int, stop: int) -> None:
    """Respell the tokens from `first` to `stop`, which are one Doc, by the ranges of its text.

    A token keeps its characters that are in no range: spaCy does not split `guide](index.md`.
    """
    texts = tokens.get_spaced_words(first, stop)
    text, offsets = "".join(texts), [0, *accumulate(map(len, texts))]
    is_hidden, changed, code = bytearray(len(text)), set[int](), set[int]()
    for start, end, range_type in chain(find_markdown_ranges(text), _find_superscript_ranges(text)):
        indices = range(bisect_right(offsets, start) - 1, bisect_left(offsets, end))
        changed.update(indices)
        if range_type is RangeType.CODE:
            code.update(indices)
            continue
        is_hidden[start:end] = b"\1" * (end - start)
        if range_type is RangeType.OPENING and offsets[indices[0]] == start:
            markup.leading.append(first + indices[0])
        elif range_type is RangeType.BLOCK:
            markup.starts.append(first + indices[0])
    for i in changed:
        characters = enumerate(texts[i], offsets[i])
        word = "".join([character for j, character in characters if not is_hidden[j]]).strip()
        if word and i in code:
            markup.code[first + i], word = word, _CODE_SPELLING
        elif (stem := word.rstrip(_SEPARATORS)) and stem != word:  # `war.⁴` is one token
            markup.starts += [first + i + 1] * (word[-1] in ".!?" and first + i + 1 < stop)
            word = stem
        markup.spellings[first + i] = word


def _is_attached(tokens: TokenFlags, i: int, doc: range) -> bool:
    """Whether token `i` follows another token of `doc` with no whitespace between them."""
    if i not in doc or i - 1 not in doc or tokens.has_space[i - 1]:
        return False
    return not (tokens.flags[i - 1] | tokens.flags[i]) & flag.SPACE


def _parse_emphasis(tokens: TokenFlags, markup: Markup, start: int, doc: range) -> int:
    """Skip the run of asterisks at `start` if it is at the edge of a word. Returns its end."""
    end = start + 1
    while _is_attached(tokens, end, doc) and not tokens.get_word(end).strip("*"):
        end += 1
    left, right = _is_attached(tokens, start, doc), _is_attached(tokens, end, doc)
    flags = tokens.flags
    if left != right or left and (flags[start - 1] | flags[end]) & flag.PUNCTUATION:
        markup.skip_tokens(range(start, end), leading=not left)
    return end


def _parse_footnote(tokens: TokenFlags, markup: Markup, start: int, doc: range) -> int:
    """Skip the footnote reference at `start`. Returns its end, or `start` if there is none.

    spaCy splits `granite.[3]` into `granite.[3` and `]`, which are respelled `granite` and `.`.
    """
    texts = tokens.get_spaced_words(start, min(start + _MAX_FOOTNOTE_TOKENS, doc.stop))
    is_punctuated = _is_attached(tokens, start, doc) and tokens.flags[start - 1] & flag.TRAILING
    prefix = "." if is_punctuated and texts[0][0] == "[" else ""  # represents the previous token
    if len(texts[0]) > _MAX_WORD_LENGTH or not (match := _match_footnote(prefix + "".join(texts))):
        return start
    word, punctuation = match["word"], "" if prefix else match["punctuation"] or ""
    end = start + measure_prefix(texts, match.end() - len(prefix))[0]
    markup.skip_tokens(range(start, end), leading=False)
    markup.spellings[start] = word
    if punctuation and (end - 1 > start or not word):
        separators = [character for character in punctuation if character in _SEPARATORS]
        markup.spellings[end - 1] = (separators or punctuation)[-1]
    return end
