"""Bit flags that classify each token of a batch for sentence segmentation."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache, reduce
from operator import or_

import numpy as np
from numpy.typing import NDArray
from spacy.lang.tokenizer_exceptions import emoticons
from spacy.pipeline import Sentencizer
from spacy.util import get_lang_class

from .languages import get_language_rules
from .normalization import OPENING_PUNCTUATION, SUPERSCRIPTS, is_punctuation, normalize_word

Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]  # a Boolean mask

SPACE = 1 << 0
LINE_BREAK = 1 << 1
BLANK_LINE = 1 << 2
PUNCTUATION = 1 << 3
TERMINAL = 1 << 4  # . ! ?
PERIOD = 1 << 5
PAUSE = 1 << 6  # an ellipsis or an emoticon: ends a sentence if a capital follows
COMMA = 1 << 7  # or a colon or semicolon
CLOSING = 1 << 8  # a bracket or quote
TRAILING = 1 << 9  # belongs to the preceding sentence
TWO_WAY = 1 << 10  # opening if attached only to the next token, as a straight quote is
LOWER = 1 << 11  # starts with a lowercase letter
CAPITAL = 1 << 12  # starts with an uppercase letter
STOP_WORD = 1 << 13
OPENER = 1 << 14  # a title-case stop word, which indicates a sentence start
ABBREVIATION = 1 << 15  # includes its period
SHORT_FORM = 1 << 16  # an abbreviation if a period follows
BULLET = 1 << 17  # may start a list item, heading, block quote or table row
ORDINAL = 1 << 18  # may start a list item if a period or bracket is attached
INLINE = 1 << 19  # may start a footnote reference or Markdown
TITLE = 1 << 20  # an abbreviation that precedes a name, such as `Capt`
HYPHEN_LAST = 1 << 21  # a word that ends with `-`
DASH_FIRST = 1 << 22  # a word that starts with `--`
MARKDOWN = 1 << 30  # may be part of a link, code, an HTML tag or a superscript reference

BULLETS = "•‣◦▪▫●○■□·∙⁃➢➤►▶→✓✔✗✘☐☑"

_WORD_CACHE_SIZE = 1 << 16
_TERMINALS = frozenset(Sentencizer.default_punct_chars)
_INITIALS = re.compile(r"([^\W\d]\.)+[^\W\d]")
_BULLET = re.compile(rf"[-+*#>|–—=_~`{BULLETS}].*|[a-h]\.|8\)|\d\d?(\.\d\d?)+\.?")
_MARKDOWN = re.compile(f"[]`<{SUPERSCRIPTS}]|~~~")
_ORDINAL = re.compile(r"\d\d?|[a-h(]|[ivx]{1,4}")


@dataclass
class TokenFlags:
    """The concatenated tokens of a batch of Docs, with their flags.

    flags: [tokens] The flags of each token.
    word_flags: [words] The flags of each distinct spelling.
    all_flags: The union of all flags in the batch.
    """

    lang: str
    doc_offsets: Ints  # [docs + 1] the index of each Doc's first token
    words: list[str]  # the distinct spellings
    word_ids: Ints  # [tokens] indices into `words`
    has_space: np.ndarray  # [tokens] 1 where the token has a trailing space

    def __post_init__(self) -> None:
        flags = get_token_classifier(self.lang)(self.words)
        self.all_flags = reduce(or_, set(flags), 0)
        self.word_flags = np.array(flags, np.int32)
        self.flags = self.word_flags[self.word_ids]

    def get_word(self, i: int) -> str:
        """Return the text of token `i`."""
        return self.words[self.word_ids[i]]

    def get_spaced_words(self, start: int, end: int) -> list[str]:
        """Return the text of each token from `start` to `end`, with its trailing space."""
        ids, spaces = self.word_ids[start:end].tolist(), self.has_space[start:end].tolist()
        return [self.words[i] + " " * space for i, space in zip(ids, spaces, strict=True)]

    def find_doc_indices(self, token_indices: Ints) -> Ints:
        """Return the index of the Doc that contains each of `token_indices`."""
        return self.doc_offsets.searchsorted(token_indices, "right") - 1

    def has_gap_after(self) -> Flags:
        """[tokens] Whether each token is whitespace, or precedes whitespace or its Doc's end."""
        is_space = has_flags(self.flags, SPACE)
        gap_after = (self.has_space > 0) | is_space
        gap_after[:-1] |= is_space[1:]
        ends = self.doc_offsets[1:]
        gap_after[ends[ends > 0] - 1] = True
        return gap_after

    def replace_words(self, spellings: dict[int, str]) -> "TokenFlags":
        """Return a copy with the `spellings`, by token index. An empty one counts as whitespace."""
        ids = {word: i for i, word in enumerate(self.words)}
        word_ids = self.word_ids.copy()
        word_ids[list(spellings)] = [ids.setdefault(word, len(ids)) for word in spellings.values()]
        return replace(self, words=list(ids), word_ids=word_ids)


def has_flags(flags: NDArray[np.int32], bits: int) -> Flags:
    """Whether each element of `flags` has at least one of `bits` set."""
    return (flags & bits) != 0


@cache
def get_token_classifier(lang: str) -> Callable[[list[str]], list[int]]:
    """Return a function that maps words of the language `lang` to their flags."""
    defaults, rules = get_lang_class(lang or "xx").Defaults, get_language_rules(lang)
    short_forms = {word[:-1].lower() for word in defaults.tokenizer_exceptions if word[-1] == "."}

    @lru_cache(_WORD_CACHE_SIZE)
    def classify_word(word: str) -> int:
        flags = 0 if word.isalnum() else _classify_symbols(word)
        if not word.isalpha() and _MARKDOWN.search(word):
            flags |= INLINE | MARKDOWN
        lower, first = word.lower(), word[:1]
        flags |= LOWER if first.islower() else CAPITAL if first.isupper() else 0
        if lower in defaults.stop_words:
            flags |= STOP_WORD | OPENER * (word.istitle() and word != "I")
        is_initials = "." in word and _INITIALS.fullmatch(word)
        if lower in short_forms or word in rules.short_forms or is_initials:
            flags |= SHORT_FORM
        if word in rules.titles:
            flags |= TITLE
        return flags | ORDINAL if len(word) < 5 and _ORDINAL.fullmatch(word) else flags

    # Unlisted lowercase words of over four letters have one flag, and bypass the cache.
    listed = {*defaults.stop_words, *short_forms, *rules.short_forms}
    return lambda words: [
        LOWER
        if len(word) > 4 and word.isalpha() and word.islower() and word not in listed
        else classify_word(word)
        for word in words
    ]


def _classify_symbols(word: str) -> int:
    """Return the flags of a `word` that is not alphanumeric."""
    if word.isspace():
        n_breaks = len(f"{word}.".splitlines()) - 1
        return SPACE | LINE_BREAK * (n_breaks > 0) | BLANK_LINE * (n_breaks > 1 or "\u2029" in word)
    if not (spelling := normalize_word(word)):
        return SPACE  # zero-width characters
    flags = BULLET * bool(_BULLET.fullmatch(word)) | INLINE * ("[" in word or not word.strip("*"))
    if not is_punctuation(spelling):
        if word in emoticons and word[0] in ":;=<":
            return flags | PAUSE | TRAILING
        flags |= HYPHEN_LAST * (word[-1] == "-") | DASH_FIRST * word.startswith("--")
        return flags | ABBREVIATION * (word[-1] == "." and word[0].isalpha())
    flags |= PUNCTUATION
    if word not in _TERMINALS and (not spelling.strip(".") or is_emoji(word)):
        return flags | PAUSE | TRAILING
    if _TERMINALS.issuperset(word):
        return flags | TERMINAL | TRAILING | PERIOD * (word == ".")
    if word in OPENING_PUNCTUATION or unicodedata.category(word[0]) == "Ps":
        return flags
    if word in ",;:，、；：":
        return flags | COMMA | TRAILING
    if spelling in ('"', "'"):
        return flags | CLOSING | TRAILING | TWO_WAY
    if unicodedata.category(spelling[0]) in ("Pe", "Pf"):
        return flags | CLOSING | TRAILING
    return flags | TRAILING | TWO_WAY if word in "*_" else flags


def is_emoji(word: str) -> bool:
    """Whether the token `word` is an emoji or an emoticon."""
    if word in emoticons:
        return word != "):"
    return word[0] >= "\U0001f300" or "\u2639" <= word[0] <= "\u263b" or word[0] in "❤♥\ufe0f"
