"""The heads of format 2 models, which predict tags, verb roles and word flags, but no tree."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..encoders.base import Encoder
from ..layout import Backend, Bools, DeviceLayout, Ints, Rows, enumerate_pairs
from ..ops import apply_fused_layers, take


class Column(IntEnum):
    """The columns of a syntax array, which has one row for each word.

    The columns from `IS_VERB` on are flags: 0 or 1 in a target, and a logit times `LOGIT_SCALE` in
    a prediction. An unknown target is -1.
    """

    TAG = 0
    ROLE = 1
    LINK = 2  # the offset from the word to its verb; 0 for a word without a role
    IS_VERB = 3
    IS_HEAD = 4  # of its chunk, or of one item of a list
    IS_DETERMINER = 5
    STARTS_SENTENCE = 6
    STARTS_SEGMENT = 7  # starts a segment of the flat view


class Role(IntEnum):
    """The relation of a word to its verb."""

    NONE = 0
    SUBJECT = 1
    OBJECT = 2
    COMPLEMENT = 3
    AUXILIARY = 4
    PASSIVE_AUXILIARY = 5
    NEGATION = 6
    PARTICLE = 7
    CONJUNCT = 8  # a verb that shares the linked verb's subject


FLAGS = slice(Column.IS_VERB, None)
N_FLAGS = len(Column) - Column.IS_VERB
LOGIT_SCALE = 16
_LINK_WIDTH = 32
_MAX_DISTANCE = 24  # greater distances share one bias
_VERB_THRESHOLD = -3 * LOGIT_SCALE  # a word with a lower `IS_VERB` score is not a candidate verb
_MAX_PAIRS_PER_CALL = 16_384  # bounds the memory for scoring (dependent, verb) pairs


class WordScores(NamedTuple):
    """The per-word outputs of `RoleHeads`."""

    tags: Tensor  # [rows] the best tag
    roles: Tensor  # [rows] the best role
    flags: Tensor  # [rows, N_FLAGS] logits
    as_dependent: Tensor  # [rows, _LINK_WIDTH]
    as_verb: Tensor  # [rows, _LINK_WIDTH]


class RoleHeads(nn.Module):
    """Per-word classifiers, and a bilinear scorer that links a dependent to its verb."""

    n_columns = len(Column)

    def __init__(self, encoder: Encoder, n_tags: int) -> None:
        """Create the layers on top of `encoder`, for `n_tags` distinct word tags."""
        super().__init__()
        layers = map(encoder.make_projection, (len(Role), N_FLAGS, *[_LINK_WIDTH] * 2, n_tags))
        self.roles, self.flags, self.as_dependent, self.as_verb, self.tags = layers
        distances = torch.arange(-_MAX_DISTANCE, _MAX_DISTANCE + 1)
        self.distances = nn.Parameter(-distances.abs().log1p())

    def forward(self, context: Tensor, layout: DeviceLayout) -> WordScores:
        """Compute the per-word outputs from `context` [rows, width], the encoder's output."""
        layers = [self.tags, self.roles, self.flags, self.as_dependent, self.as_verb]
        tags, roles, *others = apply_fused_layers(context, layers)
        return WordScores(tags.argmax(1), roles.argmax(1), *others)

    def score_links(self, words: WordScores, source: Tensor, verb: Tensor, bins: Tensor) -> Tensor:
        """Compute a score [pairs] for attaching each dependent to a verb.

        words: The per-word outputs.
        source: [pairs] The row of the dependent.
        verb: [pairs] The row of the verb.
        bins: [pairs] The index of their distance in `self.distances`.
        """
        products = take(words.as_dependent, source) * take(words.as_verb, verb)
        return products.sum(1) * _LINK_WIDTH**-0.5 + take(self.distances, bins)

    def decode_syntax(
        self, backend: Backend, words: WordScores, rows: Rows, is_core: Bools
    ) -> NDArray[np.int16]:
        """Build the syntax array [rows, len(Column)].

        Each word with a role is linked to the best-scoring other verb of its sentence.

        backend: The backend that computed `words`.
        words: The result of `forward`.
        rows: The sentences.
        is_core: [rows] Unused, since a link may leave the core of its window.
        """
        syntax = np.zeros((len(rows.regions), len(Column)), np.int16)
        syntax[:, Column.TAG] = backend.to_host(words.tags)
        syntax[:, FLAGS] = np.ceil(backend.to_host(words.flags) * LOGIT_SCALE)
        roles, is_token = backend.to_host(words.roles), rows.regions != 0
        dependents = np.flatnonzero((roles > 0) & is_token)
        verbs = np.flatnonzero((syntax[:, Column.IS_VERB] > _VERB_THRESHOLD) & is_token)
        block_size = max(_MAX_PAIRS_PER_CALL // int(rows.lengths.max()), 1)
        for start in range(0, len(dependents), block_size):
            block = dependents[start : start + block_size]
            index, verb = _pair_with_verbs(block, verbs, rows.first, rows.last)
            is_distinct = block[index] != verb
            index, verb = index[is_distinct], verb[is_distinct]
            if not len(verb):
                continue
            dependent, offset = block[index], verb - block[index]
            links = backend.run(self.score_links, words, dependent, verb, _bin_distances(offset))
            # A candidate verb with a negative `IS_VERB` logit is penalized by that logit.
            penalties = np.minimum(syntax[verb, Column.IS_VERB], 0) / LOGIT_SCALE
            scores = backend.to_host(links) + penalties
            max_scores = np.full(len(block), -np.inf, scores.dtype)
            np.maximum.at(max_scores, index, scores)
            is_best = scores == max_scores[index]
            linked = dependent[is_best]
            syntax[linked, Column.LINK] = offset[is_best]
            syntax[linked, Column.ROLE] = roles[linked]
        return syntax


def _pair_with_verbs(dependents: Ints, verbs: Ints, first: Ints, last: Ints) -> tuple[Ints, Ints]:
    """Pair each index into `dependents` with every verb row of that dependent's sentence."""
    sentence = last.searchsorted(dependents)
    return enumerate_pairs(np.arange(len(dependents)), verbs, first[sentence], last[sentence])


def _bin_distances(offsets: Ints) -> Ints:
    return np.minimum(np.maximum(offsets, -_MAX_DISTANCE), _MAX_DISTANCE) + _MAX_DISTANCE
