"""Building blocks of the networks.

The ONNX tracer sees a function under `wrap_torch_function` as one operation, and replaces it with
a fused or int8 kernel.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import wrap_torch_function

from .layout import DeviceLayout

KERNEL_SIZE = 3  # the number of rows in a convolution's window
MASKED_LOGIT = -1e9  # finite, so that a fully masked softmax does not produce NaN


def disable_autocast() -> torch.autocast:
    """Keep matrix multiplications of varying shapes in float32.

    In bfloat16, torch compiles a new kernel for every shape.
    """
    return torch.autocast("cpu", enabled=False)


@wrap_torch_function(lambda table, rows: (table, rows))
def take(table: Tensor, rows: Tensor) -> Tensor:
    """Compute `table[rows]`, with a gradient that is deterministic on the CPU.

    table: [n, ...] The tensor to index.
    rows: Indices of any shape.
    """
    return table.index_select(0, rows.reshape(-1)).reshape(*rows.shape, *table.shape[1:])


@wrap_torch_function(lambda inputs, weight, bias, bound: (inputs,))
def bounded_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None, bound: float) -> Tensor:
    """Apply a linear layer to inputs of a known range. The dtype is kept, even under autocast.

    inputs: [n, input width]
    weight: [width, input width]
    bias: [width]
    bound: The maximum absolute value of `inputs`, which determines their int8 scale.
    """
    return functional.linear(inputs, weight, bias).to(inputs.dtype)


class BoundedLinear(nn.Linear):
    """A linear layer that runs in int8 in the ONNX Runtime backend."""

    def __init__(self, n_inputs: int, width: int, bias: bool = True, bound: float = 1.0) -> None:
        """Create the layer.

        n_inputs: The input width.
        width: The output width.
        bias: Whether to add a bias.
        bound: The maximum absolute value of the inputs.
        """
        super().__init__(n_inputs, width, bias)
        self.bound = bound

    def forward(self, inputs: Tensor) -> Tensor:
        """Map `inputs` [n, n_inputs] to [n, width]."""
        return bounded_linear(inputs, self.weight, self.bias, self.bound)


class PackedBitDropout(nn.Dropout):
    """Dropout that is faster on the CPU, because one 64-bit random number serves four units."""

    def forward(self, inputs: Tensor) -> Tensor:
        """Apply dropout to `inputs`, which may have any shape."""
        if not (self.training and self.p and inputs.device.type == "cpu"):
            return super().forward(inputs)
        bits = torch.empty(inputs.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        samples = bits.view(torch.int16)[: inputs.numel()].view(inputs.shape)
        is_kept = samples >= min(int((self.p - 0.5) * 2**16), 2**15 - 1)
        return inputs * is_kept.to(inputs.dtype).div_(1 - self.p)


def apply_fused_layers(inputs: Tensor, layers: Sequence[BoundedLinear]) -> tuple[Tensor, ...]:
    """Apply several layers with one matrix multiplication, which is faster than many narrow ones.

    inputs: [n, input width]
    layers: Layers with the same input width and bound.
    Returns each layer's output [n, width].
    """
    weight = torch.cat(tuple(layer.weight for layer in layers))
    biases: list[Tensor] = [
        layer.weight.new_zeros(layer.out_features) if layer.bias is None else layer.bias
        for layer in layers
    ]
    outputs = bounded_linear(inputs, weight, torch.cat(biases), layers[0].bound)
    return tuple(outputs.split([layer.out_features for layer in layers], 1))


@wrap_torch_function(lambda inputs, windows, layer, bound, low, high: (inputs,))
def convolve(
    inputs: Tensor, windows: Tensor | None, layer: nn.Linear, bound: float, low: float, high: float
) -> Tensor:
    """Apply a linear layer to the concatenated rows of each window, and clip the output.

    inputs: [rows, input width]
    windows: [rows, KERNEL_SIZE] The rows of each window, or None for a pointwise convolution.
    layer: The convolution's weights.
    bound: The maximum absolute value of `inputs`.
    low: The minimum output value.
    high: The maximum output value.
    """
    unfolded = inputs if windows is None else take(inputs, windows).flatten(1)
    return functional.hardtanh(layer(unfolded), low, high)


@wrap_torch_function(lambda inputs, bound: (inputs,))
def prepend_zeros(inputs: Tensor, bound: float) -> Tensor:
    """Insert a row of zeros before `inputs` [rows, width], whose absolute limit is `bound`."""
    return functional.pad(inputs, (0, 0, 1, 0))


@wrap_torch_function(lambda inputs, bound: (inputs,))
def clip_values(inputs: Tensor, bound: float) -> Tensor:
    """Clip `inputs` to ±`bound` for an int8 layer, whose quantization does so at inference."""
    return functional.hardtanh(inputs, -bound, bound)


@wrap_torch_function(lambda residual, update, bound: (residual,))
def bounded_add(residual: Tensor, update: Tensor, bound: float) -> Tensor:
    """Add an update to the residual stream, and clip the sum.

    residual: [rows, width]
    update: [rows, width]
    bound: The maximum absolute value of the result, and of an operand that no int8 kernel made.
    """
    return functional.hardtanh(residual + update, -bound, bound)


@wrap_torch_function(lambda inputs, layout, layers, dropout: (inputs,))
def bilstm(
    inputs: Tensor, layout: DeviceLayout, layers: Iterable[Iterable[nn.Module]], dropout: nn.Dropout
) -> Tensor:
    """Run a stacked bidirectional LSTM over each sentence.

    Each direction has its own left-aligned grid, so padding never affects a token. Packed
    sequences would do the same, but disable torch's fast kernels.

    inputs: [rows, width] In the range -1 to 1.
    layout: The layout of the batch.
    layers: The forward and the backward LSTM of each layer.
    dropout: Applied between layers.
    Returns the last layer's states [rows, 2 * hidden width].
    """
    reverse_grid = (layout.first + layout.last - layout.grid) * (layout.grid > 0)
    reverse_cell = torch.zeros_like(layout.cell)
    reverse_cell[reverse_grid.flatten()] = torch.arange(reverse_grid.numel(), device=inputs.device)
    reverse_cell[0] = 0
    for depth, (forward, backward) in enumerate(layers):
        inputs = (dropout(inputs) if depth else inputs).float()
        with disable_autocast():
            left_to_right = forward(take(inputs, layout.grid))[0].flatten(0, 1)
            right_to_left = backward(take(inputs, reverse_grid))[0].flatten(0, 1)
        inputs = torch.cat([take(left_to_right, layout.cell), take(right_to_left, reverse_cell)], 1)
    return inputs


@wrap_torch_function(lambda inputs, hidden, cell, lstm, is_int8: (inputs,))
def run_lstm(
    inputs: Tensor, hidden: Tensor, cell: Tensor, lstm: nn.LSTM, is_int8: bool
) -> tuple[Tensor, Tensor]:
    """Run a unidirectional LSTM from a given state.

    inputs: [steps, n, width] In the range -1 to 1.
    hidden: [n, hidden width] The initial hidden state.
    cell: [n, hidden width] The initial cell state.
    lstm: A single-layer LSTM.
    is_int8: Whether ONNX Runtime quantizes it, which is faster only if it is wide.
    Returns all hidden states [steps * n, hidden width], and the last cell state [n, hidden width].
    """
    states, (_, cell) = lstm(inputs, (hidden.unsqueeze(0), cell.unsqueeze(0)))
    return states.flatten(0, 1), cell[0]


def make_lstm(input_width: int, hidden_width: int) -> nn.LSTM:
    """Create an LSTM with larger initial input weights than torch's.

    It propagates its input from the first update, which small corpora need.

    input_width: The width of the inputs.
    hidden_width: The width of the states.
    """
    lstm = nn.LSTM(input_width, hidden_width)
    with torch.no_grad():
        lstm.get_parameter("weight_ih_l0").uniform_(-1, 1).mul_((4 / input_width) ** 0.5)
    return lstm


def make_bilstm_layer(input_width: int, hidden_width: int) -> nn.ModuleList:
    """Create the forward and the backward LSTM of one layer of `bilstm`.

    input_width: The width of the inputs.
    hidden_width: The width of each direction's states.
    """
    return nn.ModuleList(make_lstm(input_width, hidden_width) for _ in range(2))
