"""Heads that predict each word's tag, morphology, governor and relation."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..attention import MAX_DISTANCE, PairLayout, make_distance_bias
from ..decoding.trees import find_best_tree, find_invalid_trees
from ..encoders.base import Encoder
from ..labels import UNKNOWN_LABEL, TreeColumn, sum_binary_cross_entropy, sum_cross_entropy
from ..layout import Backend, Bools, DeviceLayout, Floats, Ints, Rows, to_device
from ..ops import apply_fused_layers, disable_autocast, take

_PAIR_WIDTH = 48
_SENTENCE_START_WEIGHT = 2.0  # such a start is rare, and determines a boundary


class TreeScores(NamedTuple):
    """The per-word outputs of `DependencyHeads`."""

    tags: Tensor  # [rows] the best tag
    morphs: Tensor  # [rows] the best morphological analysis
    heads: Tensor  # [rows, 1] the index of the best head within the sequence
    starts: Tensor  # [rows, 1] the logit that a sentence starts at the word
    arcs: Tensor  # [rows, 2 * _PAIR_WIDTH] the word as an arc's dependent, and as its head
    as_dependent: Tensor  # [rows, _PAIR_WIDTH] for the relation classifier
    as_head: Tensor  # [rows, _PAIR_WIDTH]


class DependencyHeads(nn.Module):
    """Per-word classifiers, a bilinear arc scorer, and a classifier of each arc's relation."""

    n_columns = TreeColumn.STARTS_SENTENCE + 1

    def __init__(self, encoder: Encoder, n_tags: int, n_morphs: int, n_relations: int) -> None:
        """Create the layers.

        encoder: The encoder whose upper stage is read.
        n_tags: The number of distinct word tags.
        n_morphs: The number of distinct morphological analyses.
        n_relations: The number of relations. The first is the root's, and is not classified.
        """
        super().__init__()
        widths = n_tags, n_morphs, 1, 2 * _PAIR_WIDTH, _PAIR_WIDTH, _PAIR_WIDTH
        layers = map(encoder.make_upper_projection, widths)
        self.tags, self.morphs, self.starts, self.arcs, self.as_dependent, self.as_head = layers
        self.morph_bias = nn.Parameter(torch.zeros(n_tags, n_morphs))  # given the word's tag
        self.distance_bias = make_distance_bias(1)
        self.relations = nn.Linear(_PAIR_WIDTH, max(n_relations - 1, 1))
        nn.init.constant_(self.starts.bias, -4.0)

    def _project_words(self, upper: Tensor) -> tuple[Tensor, ...]:
        layers = [self.tags, self.morphs, self.starts, self.arcs, self.as_dependent, self.as_head]
        return apply_fused_layers(upper, layers)

    def _score_arcs(self, arcs: Tensor, pairs: PairLayout) -> Tensor:
        """Compute [sentences, 1, dependents, heads]. The diagonal scores a word as the root."""
        dependents, heads = (
            pairs.gather_heads(arcs, 2, range(i, i + 1), _PAIR_WIDTH) for i in (0, 1)
        )
        with disable_autocast():
            return pairs.score_pairs(dependents * _PAIR_WIDTH**-0.5, heads, self.distance_bias)

    def _score_relations(self, as_dependent: Tensor, as_head: Tensor, heads: Tensor) -> Tensor:
        return self.relations((as_dependent + take(as_head, heads)).relu())

    def forward(self, upper: Tensor, layout: DeviceLayout) -> TreeScores:
        """Compute the per-word outputs from the upper stage's output `upper` [rows, width]."""
        tags, morphs, starts, arcs, *relation_inputs = self._project_words(upper)
        tags, pairs = tags.argmax(1), PairLayout.from_layout(layout)
        heads = pairs.scatter_to_rows(self._score_arcs(arcs, pairs).argmax(3).unsqueeze(3), 1)
        morphs = (morphs + take(self.morph_bias, tags)).argmax(1)
        return TreeScores(tags, morphs, heads, starts, arcs, *relation_inputs)

    def classify_relations(self, words: TreeScores, heads: Tensor) -> Tensor:
        """Return the relation [rows] of each of `words` to the row `heads` [rows]."""
        return self._score_relations(words.as_dependent, words.as_head, heads).argmax(1) + 1

    def compute_loss(self, upper: Tensor, layout: DeviceLayout, targets: Ints) -> Tensor:
        """Compute the sum of the losses of all heads.

        upper: [rows, width] The output of the encoder's upper stage.
        layout: The layout of the batch.
        targets: [rows, len(TreeColumn)] The gold values.
        """
        rows = np.arange(len(targets))
        heads = np.clip(rows + targets[:, TreeColumn.HEAD], 0, len(rows) - 1)
        is_known = targets[:, TreeColumn.RELATION] != UNKNOWN_LABEL
        relations = np.maximum(targets[:, TreeColumn.RELATION] - 1, UNKNOWN_LABEL)
        arrays = targets, heads, is_known, relations
        gold, gold_heads, has_head, gold_relations = to_device(arrays, upper.device)
        # A head outside the sequence, as in another window, cannot be predicted.
        is_token = layout.is_token[:, 0] > 0
        has_head = has_head & (is_token & (layout.sentence == layout.sentence[gold_heads]))
        has_head = has_head & is_token[gold_heads]
        gold_steps = (gold_heads - layout.first[layout.sentence]).where(has_head, UNKNOWN_LABEL)

        tags, morphs, starts, arcs, as_dependent, as_head = self._project_words(upper)
        pairs, gold_tags = PairLayout.from_layout(layout), gold[:, TreeColumn.TAG]
        arc_scores = pairs.scatter_to_rows(self._score_arcs(arcs, pairs), len(layout.grid))
        relation_scores = self._score_relations(as_dependent, as_head, gold_heads)
        morphs = morphs + take(self.morph_bias, gold_tags.clamp(min=0))
        gold_morphs = gold[:, TreeColumn.MORPH].where(gold_tags >= 0, UNKNOWN_LABEL)
        gold_starts = gold[:, TreeColumn.STARTS_SENTENCE, None].float()
        weights = (gold_starts >= 0) * _SENTENCE_START_WEIGHT
        return (
            sum_cross_entropy(tags, gold_tags)
            + sum_cross_entropy(morphs, gold_morphs)
            + sum_cross_entropy(arc_scores, gold_steps)
            + sum_cross_entropy(relation_scores, gold_relations.where(has_head, UNKNOWN_LABEL))
            + sum_binary_cross_entropy(starts, gold_starts, weights)
        )

    def decode_syntax(
        self, backend: Backend, words: TreeScores, rows: Rows, is_core: Bools
    ) -> NDArray[np.int16]:
        """Build the array [rows, n_columns] that `TreeColumn` describes.

        Each core is split at the predicted sentence starts, and each part gets one tree.

        backend: The backend that computed `words`.
        words: The result of `forward`.
        rows: The sequences.
        is_core: [rows] The tokens to decode, which are contiguous within each sequence.
        """
        index, tokens = np.arange(len(is_core)), is_core.nonzero()[0]
        firsts = rows.first[rows.first.searchsorted(tokens, "right") - 1]
        heads = index.copy()
        heads[tokens] = firsts + backend.to_host(words.heads)[tokens, 0]
        is_start = (backend.to_host(words.starts)[:, 0] > 0) & is_core
        is_start[rows.first] = False
        # Each row outside a core counts as a sentence, and is its own root.
        is_boundary = is_start | ~is_core | ~np.roll(is_core, 1)
        if len(invalid := find_invalid_trees(heads, is_boundary)):
            bounds = np.append(is_boundary.nonzero()[0], len(heads)).tolist()
            arcs, bias = backend.to_host(words.arcs), self.distance_bias.detach().cpu().numpy()
            for start, end in ((bounds[i], bounds[i + 1]) for i in invalid.tolist()):
                heads[start:end] = np.add(_decode_tree(arcs[start:end], bias[:, 0]), start)

        relations = backend.to_host(backend.run(self.classify_relations, words, heads))
        syntax = np.empty((len(heads), self.n_columns), np.int16)
        syntax[:, TreeColumn.TAG] = backend.to_host(words.tags)
        syntax[:, TreeColumn.MORPH] = backend.to_host(words.morphs)
        syntax[:, TreeColumn.RELATION] = relations * (heads != index)
        syntax[:, TreeColumn.HEAD] = heads - index
        syntax[:, TreeColumn.STARTS_SENTENCE] = is_start
        return syntax


def _decode_tree(arcs: Floats, distance_bias: Floats) -> list[int]:
    """Repeat `DependencyHeads._score_arcs` on the host for one sentence, and find its best tree."""
    steps = np.arange(len(arcs))
    distances = (steps - steps[:, None]).clip(-MAX_DISTANCE, MAX_DISTANCE) + MAX_DISTANCE
    products = arcs[:, :_PAIR_WIDTH] @ arcs[:, _PAIR_WIDTH:].T
    return find_best_tree(products * _PAIR_WIDTH**-0.5 + distance_bias[distances])
