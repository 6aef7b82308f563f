"""Tokenizer rules that split tokens at gold span boundaries, as in "500|ml" and "id:|4411"."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise

from spacy.language import Language
from spacy.tokenizer import Tokenizer
from spacy.tokens import Doc, Token
from spacy.util import registry

from .tokenization import add_combining_accent_rules, tokenize_text

SPLIT_TOKENS_CALLBACK = "spacy_neuralchunk.split_tokens.v1"
# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces.
UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_SYLLABLE = UNSPACED.pattern[:-1] + r"\uac00-\ud7af]"  # Korean attaches its particles to words.
_CHARACTER_CLASSES = [re.compile(pattern) for pattern in (_SYLLABLE, r"\d", r"[^\W\d_]")]


def split_tokens_at(doc: Doc, boundaries: set[int]) -> Doc:
    """Split tokens wherever an infix rule could. Returns the Doc itself if nothing is split.

    doc: An unannotated Doc.
    boundaries: The character offsets to split at.
    """
    words, spaces = [], []
    for token in doc:
        text = token.text
        offsets = [i for i in _find_inner_offsets(token, boundaries) if _make_infix(text, i)]
        words += [text[start:end] for start, end in pairwise([0, *offsets, len(text)])]
        spaces += [False] * len(offsets) + [bool(token.whitespace_)]
    return doc if len(words) == len(doc) else Doc(doc.vocab, words=words, spaces=spaces)


def learn_splits(nlp: Language, docs: Iterable[Doc], key: str) -> dict[str, list[str]]:
    """Compute the changes that make the tokenizer split at every gold span boundary.

    nlp: A temporary pipeline. Its tokenizer is modified.
    docs: The gold Docs.
    key: The gold span group's key.
    Returns the settings of `split_tokens.v1`: `infixes` to add and `exceptions` to remove.
    """
    if not isinstance(tokenizer := nlp.tokenizer, Tokenizer):
        return {"infixes": [], "exceptions": []}
    splits: set[tuple[str, int]] = set()  # a token's text, and an offset in it
    for doc in docs:
        # A column file does not record whitespace, and a treebank has its own tokenization.
        if doc.spans.get(key) and not (doc.has_unknown_spaces or doc.has_annotation("DEP")):
            boundaries = {i for span in doc.spans[key] for i in (span.start_char, span.end_char)}
            for token in tokenize_text(nlp, doc.text):
                splits.update((token.text, i) for i in _find_inner_offsets(token, boundaries))
    # A config value cannot contain a dollar sign.
    exceptions = sorted({text for text, _ in splits if text in tokenizer.rules and "$" not in text})
    _modify_tokenizer(nlp, infixes=[], exceptions=exceptions)
    infixes = {
        _make_infix(text, i)
        for text, i in splits
        if text not in exceptions or any(_find_inner_offsets(t, {i}) for t in tokenizer(text))
    }
    return {"infixes": sorted(filter(None, infixes)), "exceptions": exceptions}


@registry.callbacks(SPLIT_TOKENS_CALLBACK)
def make_splitter(
    infixes: Sequence[str] = (), exceptions: Sequence[str] = ()
) -> Callable[[Language], None]:
    """Make an `[initialize.before_init]` callback that modifies the pipeline's tokenizer.

    It also adds the rule for combining accents. The tokenizer is saved with the pipeline.

    infixes: The infix patterns to add.
    exceptions: The special cases to remove.
    """
    return partial(_modify_tokenizer, infixes=infixes, exceptions=exceptions)


def _find_inner_offsets(token: Token, boundaries: set[int]) -> list[int]:
    """Return the boundaries that are strictly inside the token, relative to its start."""
    return [i for i in range(1, len(token)) if token.idx + i in boundaries]


def _make_infix(text: str, offset: int) -> str | None:
    """Return a pattern for the character classes on both sides of `offset`.

    Returns None before a combining mark, and inside a word or a number, where a span boundary is
    an annotation error.
    """
    before, after = text[offset - 1], text[offset]
    left, right = (
        next((regex.pattern for regex in _CHARACTER_CLASSES if regex.match(c)), f"\\U{ord(c):08x}")
        for c in (before, after)
    )
    is_error = left == right != _SYLLABLE and before.isalnum()
    return None if is_error or unicodedata.category(after)[0] == "M" else f"(?<={left})(?={right})"


def _modify_tokenizer(nlp: Language, infixes: Sequence[str], exceptions: Sequence[str]) -> None:
    if not isinstance(tokenizer := nlp.tokenizer, Tokenizer):
        return
    add_combining_accent_rules(nlp)
    if exceptions:
        tokenizer.rules = {k: v for k, v in tokenizer.rules.items() if k not in exceptions}
    if infixes:
        regex = getattr(tokenizer.infix_finditer, "__self__", None)
        patterns = [regex.pattern, *infixes] if regex else infixes
        tokenizer.infix_finditer = re.compile("|".join(patterns)).finditer
