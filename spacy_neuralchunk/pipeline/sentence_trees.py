"""Completion of the predicted arcs to exactly one dependency tree for each sentence."""

from collections.abc import Sequence

import numpy as np
from spacy.attrs import DEP, HEAD
from spacy.parts_of_speech import IDS as POS_IDS
from spacy.vocab import Vocab

from ..dependency_rules.trees import Attributes, build_pos_mask
from ..networks.labels import TreeColumn
from ..text.token_flags import Flags, Ints
from .predicted_syntax import SKIPPED_TOKEN_TAG, PredictedSyntax

_UNSPECIFIED, _PUNCTUATION, _JOINED_CLAUSE = "dep", "punct", "parataxis"


def compute_tree_attributes(
    syntax: PredictedSyntax, pos: np.ndarray, starts: Flags, vocabs: Sequence[Vocab]
) -> Attributes:
    """Return HEAD and DEP. Each sentence has one root, and no arc leaves it.

    syntax: The prediction for a batch, in which each part of a sequence is one tree.
    pos: [tokens] The POS attribute.
    starts: [tokens] The sentence starts, including each Doc's first token.
    vocabs: The distinct vocabs of the Docs, to which the labels are added.
    """
    index, sentence = np.arange(len(starts)), starts.cumsum() - 1
    head = index + syntax.words[:, TreeColumn.HEAD]
    head = np.where(sentence[head] == sentence, head, index)
    (roots,) = (head == index).nonzero()
    labels = syntax.vocabulary.relations
    label_ids = syntax.words[:, TreeColumn.RELATION].astype(np.int64)
    if len(roots) > sentence[-1] + 1:
        is_skipped, root_pos = syntax.tag_ids == SKIPPED_TOKEN_TAG, pos[roots]
        is_verb = build_pos_mask(("VERB", "AUX"))[root_pos]
        is_punctuation = root_pos == POS_IDS["PUNCT"]
        priority = 2 * is_skipped[roots] + build_pos_mask(("PUNCT", "SPACE"))[root_pos] - is_verb
        _join_roots(head, roots, priority, sentence, is_skipped)
        label_ids[roots] = len(labels) + np.where(is_punctuation, 1, 2 * is_verb)
        added = (
            name if name in labels else _UNSPECIFIED for name in (_PUNCTUATION, _JOINED_CLAUSE)
        )
        labels = [*labels, _UNSPECIFIED, *added]
    label_ids[head == index] = 0
    keys = np.zeros(len(labels), np.uint64)
    for i in np.bincount(label_ids).nonzero()[0].tolist():
        for vocab in vocabs:
            keys[i] = vocab.strings.add(labels[i])
    return {HEAD: (head - index).view(np.uint64), DEP: keys[label_ids]}


def _join_roots(head: Ints, roots: Ints, priority: Ints, sentence: Ints, is_skipped: Flags) -> None:
    """Modify `head` so that each sentence keeps only its first root of the lowest `priority`.

    The others attach to it. A skipped token attaches to the preceding visible one of its sentence
    if there is one, as whitespace does in spaCy's parses.
    """
    root_sentence = sentence[roots]
    by_priority = roots[np.lexsort((priority, root_sentence))]
    head[roots] = by_priority[root_sentence.searchsorted(root_sentence)]
    (skipped,) = is_skipped.nonzero()
    previous = np.maximum.accumulate(np.where(is_skipped, -1, np.arange(len(head))))[skipped]
    has_previous = (previous >= 0) & (sentence[previous] == sentence[skipped])
    head[skipped[has_previous]] = previous[has_previous]
