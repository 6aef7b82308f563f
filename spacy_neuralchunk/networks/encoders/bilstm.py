"""The BiLSTM encoder of Zhai et al. 2017 (equation 2)."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from ..layout import DeviceLayout
from ..ops import bilstm, make_bilstm_layer
from .base import Encoder, EncoderConfig


@dataclass(frozen=True, kw_only=True)
class BiLstmConfig(EncoderConfig):
    """The settings of `BiLstm`."""

    hidden_width: int = 94  # a multiple of 16 minus 2, because the int8 kernel adds two units
    n_layers: int = 2

    def build_encoder(self, word_width: int, n_tags: int, tags_per_word: int) -> Encoder:
        return BiLstm(self, word_width, n_tags, tags_per_word)


class BiLstm(Encoder):
    """A stacked bidirectional LSTM."""

    output_bound = 1.0

    def __init__(self, config: BiLstmConfig, *input_sizes: int) -> None:
        """Create the layers for `config`. `input_sizes` are the arguments of `Encoder`."""
        super().__init__(*input_sizes)
        self.output_width = 2 * config.hidden_width
        widths = [self.input_width] + [self.output_width] * (config.n_layers - 1)
        self.layers: Any = nn.ModuleList(make_bilstm_layer(n, config.hidden_width) for n in widths)

    def contextualize_words(self, words: Tensor, layout: DeviceLayout) -> Tensor:
        return bilstm(words, layout, self.layers, self.dropout)
