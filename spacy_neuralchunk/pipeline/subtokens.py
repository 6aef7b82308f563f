"""Splitting of the tokens that spaCy leaves whole because of a decomposed accent.

spaCy's rules split "café." only if "é" is one code point. The Doc's tokens must not change, so the
network reads subtokens, and each token receives the output of one of its subtokens.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from spacy.tokenizer import Tokenizer
from spacy.tokens import Doc

from ..dependency_rules.trees import find_top_ancestors
from ..networks.base import NetworkConfig
from ..networks.heads.roles import Column
from ..networks.labels import Spans, TreeColumn
from ..text.sentences import SentenceBatch
from ..text.token_flags import Flags, Ints

_MAX_TOKEN_LENGTH = 100  # Tokenization time can be quadratic in a token's length.


def find_subtokens(words: Sequence[str], tokenizer: Tokenizer) -> dict[str, list[str]]:
    """Return the subtokens of each of `words` that `tokenizer` splits in its NFC form only."""
    if unicodedata.is_normalized("NFC", " ".join(words)):
        return {}
    subtokens = {}
    for word in words:
        composed = unicodedata.normalize("NFC", word)
        if composed != word and 0 < len(word) <= _MAX_TOKEN_LENGTH and len(tokenizer(word)) == 1:
            subtokens[word] = [token.text for token in tokenizer(composed)]
    return {word: parts for word, parts in subtokens.items() if len(parts) > 1}


class SubtokenAlignment:
    """`split_docs` are copies of `docs` in which the keys of `subtokens` are split."""

    def __init__(self, docs: Sequence[Doc], subtokens: dict[str, list[str]]) -> None:
        self._docs = docs
        parts = [[subtokens.get(token.text, [token.text]) for token in doc] for doc in docs]
        self.split_docs = list(map(_split_doc, docs, parts))
        counts = [len(token_parts) for doc_parts in parts for token_parts in doc_parts]
        self._token_indices = np.arange(len(counts)).repeat(counts)  # [batch subtokens]

    def map_sentences(self, sentences: SentenceBatch) -> SentenceBatch:
        """Map `sentences` from `split_docs` to `docs`. Subtokens of a token share its position."""
        return replace(
            sentences,
            docs=self._docs,
            doc_offsets=np.cumsum([0, *map(len, self._docs)]),
            positions=self._token_indices[sentences.positions],
            hyphens=self._token_indices[sentences.hyphens].tolist(),
            character_offsets=None,
        )

    def map_sentence_starts(self, starts: Flags) -> Flags:
        """Map `starts` from [subtokens] to [tokens]. A start inside a token moves to the next."""
        flags = np.zeros(self._token_indices[-1] + 2, bool)
        flags[np.append(0, self._token_indices + 1)[starts.nonzero()[0]]] = True
        return flags[:-1]


def _split_doc(doc: Doc, parts: list[list[str]]) -> Doc:
    has_sentences = any(token.is_sent_start is not None for token in doc[1:])
    words: list[str] = []
    spaces: list[bool] = []
    starts: list[bool | int | None] = []
    for token, token_parts in zip(doc, parts, strict=True):
        padding = [False] * (len(token_parts) - 1)
        words += token_parts
        spaces += [*padding, bool(token.whitespace_)]
        starts += [token.is_sent_start, *padding]
    return Doc(doc.vocab, words, spaces, sent_starts=starts if has_sentences else None)


def merge_subtokens(
    sentences: SentenceBatch, spans: Spans, words: np.ndarray | None, config: NetworkConfig
) -> tuple[SentenceBatch, Spans, np.ndarray | None]:
    """Merge the subtokens of each token in a batch and in its predictions.

    A boundary inside a token moves to the token's end, so spans stay disjoint or nested.

    sentences: The result of `SubtokenAlignment.map_sentences`.
    spans: The predicted spans, as indices of visible subtokens.
    words: [visible subtokens, columns] The predicted syntax, if any.
    config: The settings of the network, which determine the columns.
    Returns the first three arguments in terms of visible tokens.
    """
    is_first = np.diff(sentences.positions, prepend=-1) > 0
    boundaries = np.append(0, is_first.cumsum())
    bounds = np.unique(boundaries[np.append(sentences.starts, len(is_first))])
    is_punctuation = sentences.is_punctuation[sentences.word_ids]
    sentences = replace(sentences, starts=bounds[:-1], lengths=np.diff(bounds))
    sentences.word_ids = sentences.word_ids[is_first]
    sentences.positions = sentences.positions[is_first]
    spans = spans._replace(start=boundaries[spans.start], end=boundaries[spans.end])
    spans = spans.select(spans.start < spans.end)
    _, outermost_first = np.unique((spans.start << 32) - spans.end, return_index=True)
    if words is not None and not config.role_heads:
        words = _merge_trees(words, boundaries[1:] - 1, is_punctuation)
    elif words is not None:
        verbs = boundaries[np.arange(len(words)) + words[:, Column.LINK] + 1] - 1
        words = words[is_first]
        words[:, Column.LINK] = verbs[is_first] - np.arange(len(words))
    return sentences, spans.select(outermost_first), words


def _merge_trees(words: np.ndarray, token_indices: Ints, is_punctuation: Flags) -> np.ndarray:
    """Keep the row of each token's first subtoken that attaches outside it, preferably a word's.

    token_indices, is_punctuation: [visible subtokens]
    """
    offsets = words[:, TreeColumn.HEAD]
    heads, index = token_indices[np.arange(len(words)) + offsets], np.unique(token_indices)
    is_inner = (heads == token_indices) & (offsets != 0)
    firsts = token_indices.searchsorted(index)
    kept = np.lexsort((is_punctuation, is_inner, token_indices))[firsts]
    merged, heads = words[kept], heads[kept]
    top = find_top_ancestors(heads)
    heads[top] = top  # Merging can create a cycle. Its tokens become roots, which are joined later.
    merged[:, TreeColumn.HEAD] = heads - index
    merged[:, TreeColumn.STARTS_SENTENCE] = words[firsts, TreeColumn.STARTS_SENTENCE]
    return merged
