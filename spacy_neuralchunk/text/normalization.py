"""Normalization of spelling variants, and detokenization of Penn Treebank tokens."""

import re
import unicodedata
from collections.abc import Sequence

_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LCB-": "{", "-RCB-": "}", "-LSB-": "[", "-RSB-": "]"}
_TREEBANK_ESCAPES = _BRACKETS | {"``": '"', "''": '"', "`": "'"}
_NORMAL_TOKENS = {"[": "(", "{": "(", "]": ")", "}": ")", "---": "--", "..": "...", "....": "..."}
# Each key replaces every character of its value.
_VARIANTS = {'"': "“”„‟«»", "'": "‘’‚‛´`ʼ", "--": "—–―", "-": "‐‑−", "...": "…"}
_VARIANTS |= {"0": "123456789", "$": "£€¥", "": "\\\u00ad\u200b\ufeff"}
_NORMAL_CHARACTERS = {ord(old): new for new, variants in _VARIANTS.items() for old in variants}
_IRREVERSIBLE = str.maketrans({"ß": "ss", "ẞ": "SS", "ı": "i", "İ": "I", "\u0307": "", "ς": "σ"})
SEPARATORS = frozenset(",;|，、；،")
SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹†‡"  # the characters of footnote references
OPENING_PUNCTUATION = frozenset({"``", "`", "-LRB-", "-LCB-", "-LSB-", "(", "[", "{", "¿", "¡"})
_NO_SPACE_AFTER = OPENING_PUNCTUATION | {"$", "US$", "C$", "#", "“"}
_NO_SPACE_BEFORE = re.compile(r"[,.;:!?%)\]}”]|''?|-R[RCS]B-|n't|'(s|re|ve|ll|d|m)", re.IGNORECASE)


def normalize_word(word: str) -> str:
    """Return the canonical spelling of the token `word`. Digits become 0, and case is kept."""
    if word.isalpha() and word.isascii():
        return word
    spelling = _TREEBANK_ESCAPES.get(word, word).translate(_NORMAL_CHARACTERS)
    if not spelling and "\\" in word:  # an escape in the Treebank's `\/`, but a token by itself
        return "\\"
    return _NORMAL_TOKENS.get(spelling) or unicodedata.normalize("NFC", spelling)


def fold_case(text: str) -> str:
    """Return a key that is equal for every casing of `text`, even with "ß" or Turkish "ı"."""
    return text.lower() if text.isascii() else replace_irreversible_letters(text).casefold()


def replace_irreversible_letters(text: str) -> str:
    """Replace the letters of `text` that uppercasing and then lowercasing would not restore."""
    return unicodedata.normalize("NFC", text).translate(_IRREVERSIBLE)


def normalize_for_matching(text: str) -> str:
    """Return the letters and digits of `text`, case-folded and without accents."""
    if text.isascii() and text.isalnum():
        return text.lower()
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", fold_case(text))))


def make_synonym_key(text: str) -> str:
    """Case-fold `text` and remove its whitespace. Punctuation is kept: "C#" is not "C++"."""
    return "".join(fold_case(text).replace("’", "'").split())


def is_punctuation(word: str) -> bool:
    """Whether the token `word` is punctuation or a symbol."""
    return not word.isalnum() and not any(map(str.isalnum, normalize_word(word)))


def unescape_treebank_word(word: str) -> str:
    """Undo the Penn Treebank's escapes, such as `-LRB-`, in the token `word`."""
    return _TREEBANK_ESCAPES.get(word, word).replace("\\/", "/").replace("\\*", "*")


def detokenize_words(words: Sequence[str]) -> tuple[list[str], list[bool]]:
    """Return the pre-tokenized `words` unescaped, and whether each has a trailing space."""
    spaces = [word not in _NO_SPACE_AFTER for word in words]
    in_quotes = False
    for i, word in enumerate(words):
        closes_quote = word == '"' and in_quotes
        if word == '"':
            spaces[i], in_quotes = in_quotes, not in_quotes
        if i and (closes_quote or _NO_SPACE_BEFORE.fullmatch(word)):
            spaces[i - 1] = False
    spaces[-1] = False
    return [unescape_treebank_word(word) for word in words], spaces
