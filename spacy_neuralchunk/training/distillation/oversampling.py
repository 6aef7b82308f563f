"""Oversampling of the labelled sentences that contain a rare construction."""

import numpy as np

from ...networks.layout import Ints
from ..packed_corpus import SUBJECT_RELATIONS, PackedCorpus

_MAX_REPEAT_COUNT = 10
_TARGET_FREQUENCY = 1500  # occurrences of a construction in an epoch
_MIN_FREQUENCY = 8  # A rarer construction may be a labelling error.


def compute_repeat_counts(corpus: PackedCorpus) -> Ints:
    """Return [sentences] the number of times that each sentence occurs in an epoch.

    corpus: The labelled sentences. Without syntax targets, each occurs once.
    """
    counts = np.ones(len(corpus.lengths), np.int64)
    if not corpus.syntax.size:
        return counts
    first, is_subject = corpus.starts[:-1], corpus.has_relation(*SUBJECT_RELATIONS)
    # Rare negations, particles and subordinators, such as "hardly", "aside" and "lest".
    for relations in (["neg"], ["prt", "compound:prt"], ["mark"]):
        tokens = np.flatnonzero(corpus.has_relation(*relations))
        frequency = np.bincount(corpus.word_ids[tokens])[corpus.word_ids[tokens]]
        repeats = np.where(frequency < _MIN_FREQUENCY, 1, _TARGET_FREQUENCY // frequency)
        sentences = corpus.find_sentence_indices(tokens)
        np.maximum.at(counts, sentences, repeats.clip(1, _MAX_REPEAT_COUNT))

    is_noun, reduce_any = corpus.has_tag("NOUN"), np.logical_or.reduceat
    # Imperatives and fragments with more than one clause.
    is_clause = corpus.has_relation("advcl", "conj") & corpus.has_tag("VERB")
    is_fragment = reduce_any(is_clause, first) & ~reduce_any(is_subject, first)
    # An introductory phrase that only a comma separates from a noun subject. `BatchAugmenter`
    # often drops that comma.
    is_separator = corpus.has_tag(",") & np.roll(is_noun, 1) & np.roll(is_noun & is_subject, -1)
    has_introduction = corpus.has_tag("ADP")[first] & reduce_any(is_separator, first)
    # A speaker after a quotation, which `BatchAugmenter` often turns into an exclamation.
    is_speaker = is_subject & np.roll(corpus.has_tag("''"), 1) & np.roll(corpus.has_tag(","), 2)
    counts[is_fragment | has_introduction | reduce_any(is_speaker, first)] = _MAX_REPEAT_COUNT // 2
    return counts
