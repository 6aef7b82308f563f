"""An encoder with a small trunk for chunks, and an upper stage that runs only for syntax."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ...errors import NeuralChunkError
from .. import ops
from ..attention import LENGTH_MULTIPLE, PairLayout, make_distance_bias
from ..layout import DeviceInput, DeviceLayout
from .base import Encoder, EncoderConfig
from .convolutions import build_windows

_BOUND = 4.0
_LAYER = re.compile(r"[cf][1-9]\d*|a[1-9]\d*:[1-9]\d*")


@dataclass(frozen=True, kw_only=True)
class TwoStageConfig(EncoderConfig):
    """The settings of `TwoStage`.

    A layer is `cD`, a convolution at dilation D; `aN:W`, attention with N heads of width W; or
    `fH`, a feed-forward layer of hidden width H.
    """

    supports_bfloat16 = True

    width: int = 96
    layers: Sequence[str] = ("c1", "c2", "a1:32", "c1", "c2", "c1")
    upper_width: int = 128
    upper_layers: Sequence[str] = ("a2:32", "f192") * 3
    clause_layers: Sequence[str] = ()  # above the upper stage; only a clause head reads them

    def __post_init__(self) -> None:
        for layer in (*self.layers, *self.upper_layers, *self.clause_layers):
            if not _LAYER.fullmatch(layer):
                raise NeuralChunkError(
                    f"Expected a layer such as c1, a2:32 or f192, not {layer!r}."
                )

    @property
    def length_multiple(self) -> int:
        layers = *self.layers, *self.upper_layers, *self.clause_layers
        return LENGTH_MULTIPLE if any(layer.startswith("a") for layer in layers) else 1

    def build_encoder(self, word_width: int, n_tags: int, tags_per_word: int) -> Encoder:
        if word_width != (expected := self.width + self.upper_width) or tags_per_word:
            raise NeuralChunkError(
                f"TwoStage.v1 takes no given tags, and needs word_width = width + upper_width = "
                f"{expected}. The model has word_width = {word_width} and {tags_per_word} tag(s)."
            )
        return TwoStage(self)


class _Convolution(nn.Module):
    """A window of three words, with zeros beyond the ends of the sentence."""

    def __init__(self, width: int, dilation: int, is_negative: bool) -> None:
        super().__init__()
        self.dilation, self.limits = dilation, (-_BOUND, 0.0) if is_negative else (0.0, _BOUND)
        self.linear = nn.Linear(ops.KERNEL_SIZE * width, width)

    def forward(self, residual: Tensor, layout: DeviceLayout, pairs: PairLayout) -> Tensor:
        windows, padded = build_windows(layout, self.dilation), ops.prepend_zeros(residual, _BOUND)
        windows = windows + windows.clamp(0, 1)  # row 0 of `padded` has the zeros
        return ops.convolve(padded, windows, self.linear, _BOUND, *self.limits)


class _FeedForward(nn.Module):
    def __init__(self, width: int, hidden_width: int) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(width, hidden_width), nn.Linear(hidden_width, width)

    def forward(self, residual: Tensor, layout: DeviceLayout, pairs: PairLayout) -> Tensor:
        hidden = ops.convolve(residual, None, self.hidden, _BOUND, 0.0, _BOUND)
        return _project_update(hidden, self.output)


class _Attention(nn.Module):
    """Self-attention within each sentence, with a learned bias for each distance."""

    scales: Tensor

    def __init__(self, width: int, n_heads: int, head_width: int) -> None:
        super().__init__()
        self.n_heads, self.head_width = n_heads, head_width
        self.projections = nn.Linear(width, 3 * n_heads * head_width)
        self.output = nn.Linear(n_heads * head_width, width)
        self.distance_bias = make_distance_bias(n_heads)
        scales = torch.ones(3, n_heads * head_width)
        scales[0] = head_width**-0.5  # applied to the queries' weights, where it costs nothing
        self.register_buffer("scales", scales.flatten(), persistent=False)

    def forward(self, residual: Tensor, layout: DeviceLayout, pairs: PairLayout) -> Tensor:
        n, width, layer, scales = self.n_heads, self.head_width, self.projections, self.scales
        weight, bias = layer.weight * scales[:, None], layer.bias * scales
        projected = ops.bounded_linear(residual, weight, bias, _BOUND).to(torch.float32)
        queries, keys, values = (
            pairs.gather_heads(projected, 3 * n, range(i * n, (i + 1) * n), width) for i in range(3)
        )
        with ops.disable_autocast():
            attended = pairs.score_pairs(queries, keys, self.distance_bias).softmax(3) @ values
        attended = pairs.scatter_to_rows(attended, n * width)
        return _project_update(ops.clip_values(attended, _BOUND), self.output)


def _project_update(inputs: Tensor, layer: nn.Linear) -> Tensor:
    return ops.convolve(inputs, None, layer, _BOUND, -_BOUND, _BOUND)


class _Stack(nn.ModuleList):
    """Residual layers. The convolutions alternate in sign, which keeps the stream centered."""

    def __init__(self, width: int, layers: Sequence[str]) -> None:
        super().__init__()
        for name in layers:
            sizes = list(map(int, name[1:].split(":")))
            if name[0] == "c":
                n_convolutions = sum(isinstance(layer, _Convolution) for layer in self)
                self.append(_Convolution(width, sizes[0], is_negative=n_convolutions % 2 == 1))
            else:
                self.append((_Attention if name[0] == "a" else _FeedForward)(width, *sizes))

    def forward(self, residual: Tensor, layout: DeviceLayout, dropout: nn.Dropout) -> Tensor:
        pairs = PairLayout.from_layout(layout)
        residual = residual.bfloat16() if torch.is_autocast_enabled("cpu") else residual
        for layer in self:
            residual = ops.bounded_add(residual, dropout(layer(residual, layout, pairs)), _BOUND)
        return residual.to(torch.float32)


class TwoStage(Encoder):
    """The first `width` columns of a word's vector go to the trunk, and the others to the upper
    stage. No token reads a padding row, so the sentences of a batch cannot affect each other."""

    output_bound = _BOUND

    def __init__(self, config: TwoStageConfig) -> None:
        """Create the layers for `config`."""
        super().__init__(config.width, 0, 0)
        self.output_width = config.width
        self._upper_width = config.upper_width if config.upper_layers else config.width
        self.trunk = _Stack(config.width, config.layers)
        self.bridge = nn.Linear(config.width, config.upper_width) if config.upper_layers else None
        self.upper = _Stack(config.upper_width, config.upper_layers)
        self.clause_stage = _Stack(self._upper_width, config.clause_layers)

    @property
    def upper_width(self) -> int:
        return self._upper_width

    def look_up_words(self, tokens: DeviceInput) -> Tensor:
        return self.select_inputs(super().look_up_words(tokens))

    def select_inputs(self, words: Tensor) -> Tensor:
        return words.narrow(1, 0, self.input_width)

    def contextualize_words(self, words: Tensor, layout: DeviceLayout) -> Tensor:
        return self.trunk(words, layout, self.dropout)

    def run_upper_stage(self, tokens: DeviceInput, context: Tensor, layout: DeviceLayout) -> Tensor:
        if self.bridge is None:
            return context
        words = super().look_up_words(tokens).narrow(1, self.input_width, self._upper_width)
        inputs = ops.bounded_add(self.dropout(words), _project_update(context, self.bridge), _BOUND)
        return self.upper(inputs, layout, self.dropout)

    def run_clause_stage(self, upper: Tensor, layout: DeviceLayout) -> Tensor:
        return self.clause_stage(upper, layout, self.dropout)
