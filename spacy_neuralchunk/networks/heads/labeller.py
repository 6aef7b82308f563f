"""The decoder that reads each chunk as a unit and labels it (equations 3 to 5 of the paper)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..base import NetworkConfig
from ..decoding.steps import Step
from ..encoders.base import Encoder
from ..layout import DeviceLayout
from ..ops import MASKED_LOGIT, BoundedLinear, make_lstm, run_lstm, take


class ChunkTables(NamedTuple):
    """Per-word projections, from which the input for any chunk is a few look-ups."""

    # [2 * rows, chunk_width] CNNMax's filter outputs. Row 2i is for word i as the last word of a
    # chunk, and row 2i + 1 for word i followed by word i + 1.
    filters: Tensor
    # Both [rows, 2 * chunk_width], for a chunk that starts or ends directly after row i: the prefix
    # sum of h and the context features. `opening` negates the prefix sum, so adding both tables
    # gives the sum over the chunk.
    opening: Tensor
    closing: Tensor


@dataclass(frozen=True, kw_only=True)
class LabellerConfig(NetworkConfig):
    """The settings of a network with a `Labeller`."""

    decoder_width: int = 64
    chunk_width: int = 32
    context_window: int = 3
    int8_decoder: bool = True  # for a narrow decoder, float32 is faster


class Labeller(nn.Module):
    """An LSTM over chunks, with a label classifier on its states."""

    def __init__(self, config: LabellerConfig, encoder: Encoder, n_labels: int, max_length: int):
        """Create the layers.

        config: The widths and the context window.
        encoder: The encoder whose inputs and outputs are read.
        n_labels: The number of chunk labels, excluding O.
        max_length: The maximum number of tokens in a chunk.
        """
        super().__init__()
        word_width, width = encoder.input_width, config.chunk_width
        self.filter_word = BoundedLinear(word_width, width)
        self.filter_next = BoundedLinear(word_width, width, bias=False)
        self.summary = encoder.make_projection(width)
        offsets = range(config.context_window // 2)
        self.before = nn.ModuleList(BoundedLinear(word_width, width, bias=False) for _ in offsets)
        self.after = nn.ModuleList(BoundedLinear(word_width, width, bias=False) for _ in offsets)
        self.sentence = encoder.make_projection(config.decoder_width, n_inputs=2)
        self.decoder = make_lstm(3 * width, config.decoder_width)
        self._is_int8 = config.int8_decoder
        self.output = BoundedLinear(config.decoder_width, n_labels + 1)
        self.dropout = nn.Dropout(0.0)
        with torch.no_grad():
            self.summary.weight.mul_(4 / encoder.output_bound)
            self.output.weight.mul_(4)

        # Both buffers are indexed by chunk length.
        mean_weights = torch.ones(max_length + 1, 2 * width)
        mean_weights[1:, :width] /= torch.arange(1, max_length + 1).unsqueeze(1)
        label_mask = torch.zeros(max_length + 1, n_labels + 1)
        label_mask[2:, 0] = MASKED_LOGIT  # only a one-token chunk can be O
        self.register_buffer("mean_weights", mean_weights, persistent=False)
        self.register_buffer("label_mask", label_mask, persistent=False)

    @property
    def word_layers(self) -> list[BoundedLinear]:
        """The layers that read the encoder's input."""
        return [self.filter_word, self.filter_next, *self.before, *self.after]

    def build_tables(
        self, projections: Sequence[Tensor], summaries: Tensor, layout: DeviceLayout
    ) -> ChunkTables:
        """Precompute the per-word projections.

        projections: The output [rows, chunk_width] of each of `word_layers`.
        summaries: [rows, chunk_width] The output of `self.summary`.
        layout: The layout of the batch.
        """
        as_word, as_next, *as_context = projections
        filters = torch.cat([as_word, as_word + take(as_next, layout.after)], 1)
        width = self.summary.out_features
        prefix_sums = take(summaries, layout.grid).cumsum(0).reshape(-1, width)
        sums = take(prefix_sums, layout.cell) * layout.is_token
        before = after = sums * 0.0  # for a window without context words
        if radius := len(self.before):
            before = _sum_shifted_tables(as_context[:radius], layout.before)
            after = take(_sum_shifted_tables(as_context[radius:], layout.after), layout.after)
        opening, closing = torch.cat([-sums, before], 1), torch.cat([sums, after], 1)
        return ChunkTables(filters.reshape(-1, width), opening, closing)

    def compute_initial_state(self, context: Tensor, layout: DeviceLayout) -> Tensor:
        """Compute the state [sentences, decoder_width] from each sentence's first and last word.

        context: [rows, output_width] The encoder's output.
        layout: The layout of the batch.
        """
        return self.sentence(take(context, layout.ends).flatten(1)).tanh()

    def run_decoder(
        self, tables: ChunkTables, hidden: Tensor, cell: Tensor, step: Step[Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Run the LSTM over the chunks of n sequences.

        tables: The result of `build_tables`.
        hidden: [n, decoder_width] The initial hidden state.
        cell: [n, decoder_width] The initial cell state.
        step: The chunks.
        Returns the initial and all later hidden states [(1 + time steps) * n, decoder_width], and
        the last cell state [n, decoder_width].
        """
        pooled = take(tables.filters, step.filter_rows).amax(0)
        sum_and_context = take(tables.opening, step.before) + take(tables.closing, step.last)
        mean_and_context = sum_and_context * take(self.mean_weights, step.length)
        chunks = torch.cat([pooled, mean_and_context], 1).tanh()  # the paper's Cx, Ch and Cw
        states, cell = run_lstm(take(chunks, step.grid), hidden, cell, self.decoder, self._is_int8)
        return torch.cat([hidden, states], 0), cell

    def score_labels(self, state: Tensor, length: Tensor) -> Tensor:
        """Compute the label logits [chunks, labels + 1].

        state: [chunks, decoder_width] The hidden state after each chunk.
        length: [chunks] The length of each chunk.
        """
        return self.output(self.dropout(state)) + take(self.label_mask, length)


def _sum_shifted_tables(tables: list[Tensor], neighbor: Tensor) -> Tensor:
    """For each row i, compute `tables[0][i] + tables[1][neighbor[i]] + ...`."""
    first, *others = tables
    return first + take(_sum_shifted_tables(others, neighbor), neighbor) if others else first
