"""A head that scores every candidate span of a sentence as a clause."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from .. import labels
from ..decoding.bracketing import enumerate_spans, select_non_crossing_spans
from ..encoders.base import Encoder
from ..labels import UNKNOWN_LABEL, Spans, TreeColumn, sum_binary_cross_entropy
from ..layout import Backend, HostLayout, Ints, Rows, concatenate_ranges, to_device
from ..ops import apply_fused_layers, disable_autocast, take

MAX_CLAUSE_LENGTH = 256  # tokens
_EDGE_THRESHOLD = -5.0  # a span is scored only if both its boundary logits exceed this
_MAX_SPANS_PER_CALL = 4096


class ClauseTables(NamedTuple):
    """The per-word projections from which spans are scored."""

    as_first: Tensor  # [rows, span_width] each word as the first word of a span
    as_last: Tensor  # [rows, span_width] each word as the last word of a span
    edges: Tensor  # [rows, 2] the logits that some clause starts at the word, and that one ends


class ClauseHead(nn.Module):
    """Classifies each span between two plausible boundaries, and keeps a non-crossing subset."""

    def __init__(self, encoder: Encoder, width: int, n_labels: int) -> None:
        """Create layers of `width` on the upper stage of `encoder`, for `n_labels` labels."""
        super().__init__()
        layers = [encoder.make_upper_projection(size) for size in (width, width, 2)]
        self.as_first, self.as_last, self.edges = layers
        self.lengths = nn.Parameter(torch.zeros(MAX_CLAUSE_LENGTH.bit_length() * 2, width))
        length_bins = (torch.arange(1, MAX_CLAUSE_LENGTH + 1).log2() * 2).long()
        self.register_buffer("length_bins", length_bins, persistent=False)
        self.sum_score = nn.Linear(width, n_labels)
        self.product_score = nn.Linear(width, n_labels, bias=False)
        nn.init.constant_(self.sum_score.bias, -4.0)  # few spans are clauses
        with torch.no_grad():
            for layer in layers:
                layer.weight.mul_(3 / encoder.output_bound)

    def forward(self, upper: Tensor) -> ClauseTables:
        """Project `upper` [rows, width], the output of the encoder's upper stage."""
        return ClauseTables(*apply_fused_layers(upper, [self.as_first, self.as_last, self.edges]))

    def score_spans(self, encoded: ClauseTables, first: Tensor, last: Tensor) -> Tensor:
        """Compute the logits [spans, labels].

        encoded: The result of `forward`.
        first: [spans] The first row of each span.
        last: [spans] Its last row.
        """
        as_first, as_last = take(encoded.as_first, first), take(encoded.as_last, last)
        length = take(self.lengths, take(self.length_bins, last - first))
        hidden = (as_first + as_last + length).relu()
        return self.sum_score(hidden) + self.product_score(as_first * as_last)

    def compute_loss(self, upper: Tensor, layout: HostLayout, gold: Spans) -> Tensor:
        """Compute the summed loss of the boundaries and the spans.

        upper: [rows, width] The output of the encoder's upper stage.
        layout: The layout of the batch.
        gold: The gold clauses and unknown spans, with rows as offsets.
        """
        encoded = self(upper)
        mask, known = labels.build_annotation_mask(layout, gold), gold.select(gold.label > 0)
        n_rows = len(mask)
        edge_targets = np.zeros((n_rows, 2), np.float32)
        edge_targets[known.start, 0] = edge_targets[known.end - 1, 1] = 1
        # Boundaries are pruned as in `decode_clauses`, except that gold boundaries are always kept.
        is_edge = (encoded.edges.detach().cpu().numpy() > _EDGE_THRESHOLD) & (mask > 0)
        first, last = enumerate_spans(is_edge | (edge_targets > 0), layout.last)
        targets = np.zeros((len(first), self.sum_score.out_features), np.float32)
        gold_indices = (first * n_rows + last).searchsorted(known.start * n_rows + known.end - 1)
        targets[gold_indices, known.label - 1] = 1

        arrays = (first, last), targets, edge_targets, mask
        bounds, gold_spans, gold_edges, weights = to_device(arrays, upper.device)
        with disable_autocast():
            span_loss = sum_binary_cross_entropy(self.score_spans(encoded, *bounds), gold_spans)
        return span_loss + sum_binary_cross_entropy(encoded.edges, gold_edges, weights)

    def decode_clauses(self, backend: Backend, encoded: ClauseTables, rows: Rows) -> Spans:
        """Predict the clauses of `rows` from `encoded`, which `backend` computed with `forward`."""
        edges = backend.to_host(encoded.edges)
        is_edge = (edges > _EDGE_THRESHOLD) & (rows.regions[:, None] != 0)
        first, last = enumerate_spans(is_edge, rows.last)
        # There is a call even without candidates, so that any sentence traces `score_spans`.
        offsets = range(0, len(first) or 1, _MAX_SPANS_PER_CALL)
        blocks = (slice(offset, offset + _MAX_SPANS_PER_CALL) for offset in offsets)
        parts = [backend.run(self.score_spans, encoded, first[b], last[b]) for b in blocks]
        logits = np.concatenate(list(map(backend.to_host, parts)))
        index, label = np.nonzero(logits > 0)
        first, last = first[index], last[index]
        decisions = np.stack([logits[index, label], edges[first, 0], edges[last, 1]], 1)
        spans = Spans(first, last + 1, label + 1, -np.logaddexp(0, -decisions))
        gains = np.exp(spans.decision_log_probabilities[:, 0]) - 0.5
        return spans.select(select_non_crossing_spans(spans.start, spans.end, gains))


def match_clause_brackets(targets: Ints, layout: HostLayout) -> Spans:
    """Convert the bracket counts in `targets` [rows, len(TreeColumn)] to clauses with label 1.

    A sentence of `layout` becomes an unknown span if it is too long, or if its counts are unknown
    or unbalanced.
    """
    opens, closes = targets[:, TreeColumn.CLAUSE_STARTS], targets[:, TreeColumn.CLAUSE_ENDS]
    depth = np.cumsum(opens - closes)
    depth -= depth[layout.first - 1][layout.sentence]
    is_token = layout.is_token[:, 0] > 0
    is_unknown = (layout.lengths > MAX_CLAUSE_LENGTH) | (depth[layout.last] != 0)
    is_unknown[layout.sentence[is_token & ((opens < 0) | (closes < 0) | (depth < 0))]] = True
    is_known = is_token & ~is_unknown[layout.sentence]
    opens, closes, rows = opens * is_known, closes * is_known, np.arange(len(targets))
    # At each depth, the n-th opening bracket matches the n-th closing one.
    outer_depth = depth + closes - opens
    start = rows.repeat(opens)[concatenate_ranges(outer_depth, opens).argsort(stable=True)]
    end = rows.repeat(closes)[concatenate_ranges(depth, closes).argsort(stable=True)] + 1
    unknown = np.column_stack([layout.first, layout.last + 1, 0 * layout.first + UNKNOWN_LABEL])
    return Spans.from_triples(
        np.vstack([np.c_[start, end, np.ones_like(end)], unknown[is_unknown]])
    )
