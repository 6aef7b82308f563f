"""An encoder of residual dilated convolutions, whose activations stay in int8 at inference."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .. import ops
from ..layout import DeviceLayout
from .base import Encoder, EncoderConfig

_BOUND = 4.0
_LSTM_INPUT_WIDTH = 46


@dataclass(frozen=True, kw_only=True)
class ConvolutionConfig(EncoderConfig):
    """The settings of `Convolutions`."""

    supports_bfloat16 = True

    width: int = 128
    dilations: Sequence[int] = (1, 2, 1, 1, 2, 1)
    lstm_width: int = 30  # per direction of the BiLSTM before the middle block; 0 omits it

    def build_encoder(self, word_width: int, n_tags: int, tags_per_word: int) -> Encoder:
        return Convolutions(self, word_width, n_tags, tags_per_word)


class Convolutions(Encoder):
    """Each block adds to a residual stream that is clipped to a fixed range.

    Beyond a sentence's ends a window reads row 0, and row 0 reads only itself, so the sentences of
    a batch cannot affect each other.
    """

    output_bound = _BOUND

    def __init__(self, config: ConvolutionConfig, *input_sizes: int) -> None:
        """Create the layers for `config`. `input_sizes` are the arguments of `Encoder`."""
        super().__init__(*input_sizes)
        self.output_width = width = config.width
        self.dilations = dilations = config.dilations
        self.entry = nn.Linear(self.input_width, width) if self.input_width != width else None
        self.blocks = nn.ModuleList(nn.Linear(ops.KERNEL_SIZE * width, width) for _ in dilations)
        self.lstm = None
        if config.lstm_width:
            self.into_lstm = ops.BoundedLinear(width, _LSTM_INPUT_WIDTH, bound=_BOUND)
            self.lstm = ops.make_bilstm_layer(_LSTM_INPUT_WIDTH, config.lstm_width)
            self.out_of_lstm = nn.Linear(2 * config.lstm_width, width)

    def contextualize_words(self, words: Tensor, layout: DeviceLayout) -> Tensor:
        if torch.is_autocast_enabled("cpu"):
            return self._run_blocks(words.bfloat16(), layout).float()
        return self._run_blocks(words, layout)

    def _run_blocks(self, residual: Tensor, layout: DeviceLayout) -> Tensor:
        if self.entry is not None:
            residual = ops.convolve(residual, None, self.entry, 1.0, -_BOUND, _BOUND)
        windows = {dilation: build_windows(layout, dilation) for dilation in set(self.dilations)}
        for depth, (dilation, block) in enumerate(zip(self.dilations, self.blocks, strict=True)):
            if self.lstm is not None and depth == len(self.blocks) // 2:
                lstm_inputs = self.into_lstm(residual).tanh()
                states = ops.bilstm(lstm_inputs, layout, [self.lstm], self.dropout)
                states = self.dropout(states * layout.is_token)
                update = ops.convolve(states, None, self.out_of_lstm, 1.0, -_BOUND, _BOUND)
                residual = ops.bounded_add(residual, update, _BOUND)
            # Alternating max(x, 0) and min(x, 0) centers the residual stream without normalization.
            limits = (-_BOUND, 0.0) if depth % 2 else (0.0, _BOUND)
            update = ops.convolve(residual, windows[dilation], block, _BOUND, *limits)
            residual = ops.bounded_add(residual, self.dropout(update), _BOUND)
        return residual


def build_windows(layout: DeviceLayout, dilation: int) -> Tensor:
    """Return [rows, 3]: the rows at `-dilation`, 0 and `dilation` from each row of `layout`."""
    if dilation == 1:
        return layout.neighbors
    before, row, after = layout.neighbors.chunk(3, 1)
    for _ in range(dilation - 1):
        before, after = ops.take(layout.before, before), ops.take(layout.after, after)
    return torch.cat([before, row, after], 1)
