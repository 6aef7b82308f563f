"""Word substitution, which keeps a network from memorizing a small gold corpus."""

import numpy as np

from ...networks.labels import TreeColumn
from ...networks.layout import Ints
from ..packed_corpus import PackedCorpus

_OPEN_CLASSES = ("NOUN", "PROPN", "VERB", "ADJ", "ADV")
_FREQUENT_WORD_COUNT = 300  # These words are kept, since the labels often depend on them.
_MAX_CANDIDATE_COUNT = 1_000_000  # tokens


class WordSubstituter:
    """Replaces open-class words with others of the same tag, morphology and capitalization.

    source: The parsed corpus from whose tokens the replacements are drawn. Its `word_table` must
        already have all words that are to be replaced.
    probability: The probability that an eligible token is replaced.
    rng: The source of all random draws.
    """

    def __init__(self, source: PackedCorpus, probability: float, rng: np.random.Generator) -> None:
        self._probability, self._rng = probability, rng
        words = source.word_table.words
        ranked = np.argsort(-np.bincount(source.word_ids), kind="stable")[:_FREQUENT_WORD_COUNT]
        frequent = {words[i].lower() for i in ranked.tolist()}
        self._is_eligible = np.array([w.isalpha() and w.lower() not in frequent for w in words])
        self._is_capitalized = np.array([word[:1].isupper() for word in words])
        tokens = self._find_eligible_tokens(source)
        tokens = tokens[:: len(tokens) // _MAX_CANDIDATE_COUNT + 1]
        keys = self._compute_keys(source, tokens)
        order = keys.argsort(kind="stable")
        self._keys, self._word_ids = keys[order], source.word_ids[tokens[order]]

    def substitute_words(self, text: PackedCorpus) -> PackedCorpus:
        """Replace words in place, and return the corpus. All targets stay valid.

        text: Sentences that share the source's `word_table`.
        """
        tokens = self._find_eligible_tokens(text)
        tokens = tokens[self._rng.random(len(tokens)) < self._probability]
        keys = self._compute_keys(text, tokens)
        start, end = self._keys.searchsorted(keys), self._keys.searchsorted(keys, "right")
        has_candidates = start < end
        choices = self._rng.integers(start[has_candidates], end[has_candidates])
        text.word_ids[tokens[has_candidates]] = self._word_ids[choices]
        return text

    def _find_eligible_tokens(self, text: PackedCorpus) -> Ints:
        return np.flatnonzero(text.has_tag(*_OPEN_CLASSES) & self._is_eligible[text.word_ids])

    def _compute_keys(self, text: PackedCorpus, tokens: Ints) -> Ints:
        tags, morphs = text.syntax[tokens, : TreeColumn.MORPH + 1].astype(np.int64).T
        return tags << 20 | (morphs + 1) << 1 | self._is_capitalized[text.word_ids[tokens]]
