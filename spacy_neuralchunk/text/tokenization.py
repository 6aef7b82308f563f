"""Adjustments to spaCy's tokenizer for long unspaced runs, combining accents and bulk input."""

import re
from collections.abc import Sequence
from typing import Any

from spacy.lang.char_classes import ALPHA, ALPHA_LOWER, ALPHA_UPPER, COMBINING_DIACRITICS
from spacy.language import Language
from spacy.tokenizer import Tokenizer
from spacy.tokens import Doc

_CACHE_SIZE = 300_000  # words; spaCy's cache holds 10,000, and never evicts an entry
_LONG_RUN = re.compile(r"(?<!\S)\S{300,}")
_PART = re.compile(
    r"""https?://\S{1,2000}(?<=[^\W_])(?![^\W_])    # a URL
    | \S{1,100}(?:(?<![^\W_])|(?![^\W_]))           # a short substring that ends outside a word
    | [^\W_]+                                       # a long word""",
    re.VERBOSE,
)


def tokenize_text(nlp: Language, text: str) -> Doc:
    """As `nlp.tokenizer(text)`, but a long run without whitespace is tokenized in parts.

    spaCy searches the whole run again for each affix that it strips, which takes quadratic time.

    nlp: The pipeline whose tokenizer is used.
    text: The raw text.
    """
    runs = _LONG_RUN.finditer(text) if isinstance(nlp.tokenizer, Tokenizer) else ()
    cuts: list[int] = []
    for start, end in map(re.Match.span, runs):
        cuts += [part.start() for part in _PART.finditer(text, start, end) if part.start() > start]
    if not cuts:
        return nlp.tokenizer(text)
    parts = [nlp.tokenizer(text[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    return Doc.from_docs(parts, ensure_whitespace=False, attrs=["NORM"])


def add_combining_accent_rules(nlp: Language) -> None:
    """Make the tokenizer of `nlp` split "café." whether "é" is one code point or two.

    spaCy's patterns require a letter before the punctuation. Text without a combining accent is
    tokenized as before.
    """
    _extend_patterns(nlp, (), ())


def extend_tokenizer(nlp: Language, suffixes: Sequence[str], infixes: Sequence[str]) -> None:
    """Enlarge the tokenizer's cache, and add patterns and `add_combining_accent_rules` to it.

    nlp: A pipeline that no other code uses, since its tokenization changes.
    suffixes, infixes: Regular expressions to split at.
    """
    if isinstance(nlp.tokenizer, Tokenizer):
        nlp.tokenizer.max_cache_size = _CACHE_SIZE
    _extend_patterns(nlp, [f"{suffix}$" for suffix in suffixes], infixes)


def _extend_patterns(nlp: Language, suffixes: Sequence[str], infixes: Sequence[str]) -> None:
    """Set each pattern once, and reload the special cases once. Both are slow."""
    tokenizer: Any = nlp.tokenizer
    not_an_initial = rf"(?!(?<=^[A-Z][{COMBINING_DIACRITICS}])\.$)"
    edits = ("suffix_search", not_an_initial, suffixes), ("infix_finditer", "", infixes)
    special_cases = None
    for name, guard, added in edits:
        if (original := _get_pattern(nlp, name)) is not None:
            pattern = "|".join([_allow_combining_accents(original, guard), *added])
            if pattern != original:
                if special_cases is None:
                    special_cases, tokenizer.rules = tokenizer.rules, {}
                _set_pattern(nlp, name, pattern)
    if special_cases:
        tokenizer.rules = special_cases


def _allow_combining_accents(original: str, guard: str) -> str:
    """Add the accents to the letter classes of the pattern `original`, and prepend `guard`."""
    pattern = original
    for letters in (ALPHA, ALPHA_LOWER, ALPHA_UPPER):
        pattern = pattern.replace(letters, letters + COMBINING_DIACRITICS)
    is_changed = pattern != original and COMBINING_DIACRITICS not in original
    return f"{guard}(?:{pattern})" if is_changed else original


def _get_pattern(nlp: Language, name: str) -> str | None:
    """Return the regular expression of the tokenizer's callback `name`, or None if it is custom."""
    callback = getattr(nlp.tokenizer, name) if isinstance(nlp.tokenizer, Tokenizer) else None
    regex = getattr(callback, "__self__", None)
    return regex.pattern if isinstance(regex, re.Pattern) else None


def _set_pattern(nlp: Language, name: str, pattern: str) -> None:
    callback = getattr(nlp.tokenizer, name)
    regex = re.compile(pattern, callback.__self__.flags)
    setattr(nlp.tokenizer, name, getattr(regex, callback.__name__))
