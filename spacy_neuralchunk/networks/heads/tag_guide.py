"""Scores for a chunk's end and label, from the BIOES tags of its words."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..decoding.steps import Step
from ..layout import DeviceLayout
from ..ops import MASKED_LOGIT, bounded_linear, take
from .auxiliary_tagger import AuxiliaryTagger

# Each word has one table row for each of the tags B, S, I and E, in this order. These are the
# offsets of the same tags among a label's outputs of the `AuxiliaryTagger`.
_TAG_OFFSETS = (-1, -3, 0, -2)
_N_TAGS = len(_TAG_OFFSETS)


class TagTables(NamedTuple):
    """The result of `TagGuide.forward`."""

    tags: Tensor  # [4 * rows, labels + 1] scaled log-probabilities; O counts as S with label 0
    lookahead: Tensor  # [rows] the score of the next word's best tag that starts a chunk


class TagGuide(nn.Module):
    """Scores a chunk by the sum over its tags, so that all its words vote for one label.

    With one word of lookahead, greedy search over these scores is as accurate as Viterbi search.
    """

    outputs: Tensor
    mask: Tensor
    last_tags: Tensor

    def __init__(self, n_labels: int, max_length: int, bound: float) -> None:
        """Create the scale and the index tables.

        n_labels: The number of chunk labels, excluding O.
        max_length: The maximum number of tokens in a chunk.
        bound: The maximum absolute value of the encoder's output.
        """
        super().__init__()
        self.width, self.bound = n_labels + 1, bound
        self.scale = nn.Parameter(torch.ones(1))
        outputs = torch.tensor(_TAG_OFFSETS)[:, None] + _N_TAGS * torch.arange(self.width)
        mask = torch.zeros(outputs.shape)
        outputs[:, 0], mask[:, 0], mask[1, 0] = 0, MASKED_LOGIT, 0.0
        self.register_buffer("outputs", outputs.flatten(), persistent=False)
        self.register_buffer("mask", mask.flatten(), persistent=False)
        # By a chunk's length: the tag of its last word, which is S or E.
        last_tags = 1 + 2 * (torch.arange(max_length + 1) > 1)
        self.register_buffer("last_tags", last_tags, persistent=False)

    def forward(self, tagger: AuxiliaryTagger, context: Tensor, layout: DeviceLayout) -> TagTables:
        """Compute the tables. Only the tagger's own loss trains it, so no gradient flows to it.

        tagger: The layer that predicts the tags.
        context: [rows, context_width] The encoder's output.
        layout: The layout of the batch.
        """
        with torch.no_grad():
            weight, bias = tagger.weight[self.outputs], tagger.bias[self.outputs] + self.mask
            log_probabilities = bounded_linear(context, weight, bias, self.bound).log_softmax(1)
        tags = log_probabilities * self.scale
        starts = take(tags.reshape(-1, 2 * self.width).amax(1), layout.after * 2)
        has_next = take(layout.is_token, layout.after).reshape(-1)
        return TagTables(tags.reshape(-1, self.width), starts * has_next)

    def score_ends(self, tables: TagTables, step: Step[Tensor]) -> Tensor:
        """Score the candidates [lengths, queries, 1] of `step`, each with its best label."""
        last_rows = step.query_lasts * _N_TAGS + take(self.last_tags, step.offsets + 1)
        inner, last = take(tables.tags, last_rows - 1), take(tables.tags, last_rows)
        scores = (inner.cumsum(0) - inner + last).amax(2)
        return (scores + take(tables.lookahead, step.query_lasts)).unsqueeze(2)

    def score_labels(self, tables: TagTables, step: Step[Tensor]) -> Tensor:
        """Score the labels [chunks, labels + 1] of the chunks of `step` by their last tags."""
        return take(tables.tags, step.last * _N_TAGS + take(self.last_tags, step.length))
