"""Gazetteer features: matches of the values that a corpus annotates, and of users' lists and
regular expressions."""

import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from zlib import crc32

import numpy as np

from ...networks.layout import Ints
from ...networks.slot_filler import MATCHES_PER_WORD, N_MATCH_POSITIONS, N_MATCH_SOURCES
from ...text.lexicon import Lexicon
from ...text.normalization import normalize_for_matching
from ...text.sentences import SentenceBatch
from .pattern_matcher import PatternMatcher

MAX_VALUE_LENGTH = 6  # tokens; a listed value this long fits, however short the corpus's slots
_MAX_MATCH_LENGTH = 10  # tokens; in Chinese each character is one
# Training drops some matches and adds false ones, so that the network does not rely on them.
_KEEP_PROBABILITY, _FALSE_MATCH_PROBABILITY = 0.75, 0.03

# The feature id of a value's inner words, and the probability that training keeps the match.
Match = tuple[int, float]


def hash_value(text: str) -> int:
    """Hash `text`, ignoring case, accents, punctuation and tokenization. A model stores only this
    of its corpus's values, which may be private."""
    return crc32(normalize_for_matching(text).encode())


class GazetteerMatcher:
    """Finds known values in sentences.

    labels: The slot labels, in order of their ids.
    annotated: For each label, the number of texts in which each `hash_value` is annotated.
    lexicon: The value lists and the patterns. Both give the same feature.
    """

    def __init__(
        self,
        labels: Sequence[str],
        annotated: Mapping[str, Mapping[str, int]],
        lexicon: Lexicon,
    ) -> None:
        self._matches: dict[int, tuple[Match, ...]] = {}
        ids = {name: 1 + i * N_MATCH_SOURCES * N_MATCH_POSITIONS for i, name in enumerate(labels)}
        matched_labels = chain(lexicon.value_lists, lexicon.patterns)
        self._id_by_label = {label: ids[label] + N_MATCH_POSITIONS for label in matched_labels}
        self._listed_ids = list(self._id_by_label.values())
        self._pattern_matcher = PatternMatcher(lexicon.patterns) if lexicon.patterns else None
        for label, values in lexicon.value_lists.items():
            feature_id = self._id_by_label[label]
            # Dropping a match that only the list has would teach that any new word has the label.
            for key in set(map(hash_value, values)):
                is_annotated = str(key) in annotated.get(label, ())
                self._add_match(key, (feature_id, _KEEP_PROBABILITY if is_annotated else 1.0))
        # Disable the feature where `text_count == 1`: the value would match only its source text,
        # and leak the gold label.
        for label, counts in annotated.items():
            for value, text_count in counts.items():
                self._add_match(int(value), (ids[label], _KEEP_PROBABILITY * (text_count > 1)))

    def _add_match(self, key: int, match: Match) -> None:
        self._matches[key] = (*self._matches.get(key, ()), match)

    def encode_matches(self, sentences: SentenceBatch, is_training: bool) -> Ints:
        """Return [visible tokens, MATCHES_PER_WORD] ids, each of a label, a source and a position.

        sentences: The input.
        is_training: Whether to drop some matches and add false ones.
        """
        spellings = [normalize_for_matching(word).encode() for word in sentences.words]
        words = [spellings[i] for i in sentences.word_ids.tolist()]
        ids, counts = [0] * (len(words) * MATCHES_PER_WORD), [0] * len(words)

        def add_feature(i: int, feature_id: int) -> None:
            first, n = i * MATCHES_PER_WORD, counts[i]
            if not n or (n < MATCHES_PER_WORD and feature_id not in ids[first : first + n]):
                ids[first + n], counts[i] = feature_id, n + 1

        for start, last, matches in self._find_matches(words, sentences):
            for inner_id, keep_probability in matches:
                if not is_training or random.random() < keep_probability:
                    for i in range(start, last + 1):
                        add_feature(i, inner_id + (i == start) + 2 * (i == last))
        for i in range(len(words)) if is_training and self._listed_ids else ():
            if random.random() < _FALSE_MATCH_PROBABILITY:
                add_feature(i, random.choice(self._listed_ids) + 3)  # as a one-word value
        return np.fromiter(ids, np.int64, len(ids)).reshape(-1, MATCHES_PER_WORD)

    def _find_matches(
        self, words: list[bytes], sentences: SentenceBatch
    ) -> Iterator[tuple[int, int, tuple[Match, ...]]]:
        matches = self._matches
        for first, n in zip(sentences.starts.tolist(), sentences.lengths.tolist(), strict=True):
            for start in range(first, first + n):
                key, stop = 0, min(start + _MAX_MATCH_LENGTH, first + n) if words[start] else start
                for last in range(start, stop):
                    if (key := crc32(words[last], key)) in matches and words[last]:
                        yield start, last, matches[key]
        if self._pattern_matcher:
            for start, last, label in self._pattern_matcher.find_matches(sentences):
                yield start, last, ((self._id_by_label[label], 1.0),)
