"""The int8 implementations of the building blocks in `networks.ops`.

Integer arithmetic is exact and every scale is constant, so a sentence's result does not depend on
its batch. Tensors are passed and returned as the names of values in `graph`.
"""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from ...networks.ops import KERNEL_SIZE
from .graph import Graph, Operand

# Without VNNI, x86 adds pairs of 8-bit products in 16 bits, which larger weights would overflow.
_MAX_WEIGHT = 64
_ONNX_GATE_ORDER = [0, 3, 1, 2]  # torch's order is input, forget, cell, output
_INT32 = 6
# ONNX Runtime's int8 LSTM takes its scales from the minimum and maximum of the batch. Two extra
# inputs and two extra hidden units, pinned at +1 and -1, make those scales constant.
_N_PINS = 2
_SATURATED = 30.0  # sigmoid and tanh are saturated at this input


def _quantize_weights(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Convert [..., outputs, inputs] to int8 [..., inputs, outputs] and scales [..., outputs]."""
    scale = np.maximum(np.abs(weight).max(-1), 1e-12) / np.float32(_MAX_WEIGHT)
    return np.rint(weight / scale[..., None]).astype(np.int8).swapaxes(-1, -2), scale


def _compute_scale(low: float, high: float) -> float:
    return high / 127 if low == -high else (high - low) / 255


def _add_range(graph: Graph, low: float, high: float) -> list[str]:
    """Add the scale and the zero point that map the range from `low` to `high` to uint8."""
    scale = _compute_scale(low, high)
    zero_point = np.array(min(round(-low / scale), 255), np.uint8)
    return [graph.add_constant(np.array(scale, np.float32)), graph.add_constant(zero_point)]


def _quantize_value(graph: Graph, value: str, bound: float) -> list[str]:
    """Return a value's integers, scale and zero point. A kernel's output is not requantized."""
    if value in graph.quantized:
        return graph.quantized[value]
    value_range = _add_range(graph, -bound, bound)
    return [graph.add_node("QuantizeLinear", [value, *value_range]), *value_range]


def _add_batch_axis(graph: Graph, integers: str) -> str:
    """Reshape [rows, width] to [1, rows, width], which a convolution expects."""
    return graph.batched.get(integers) or graph.add_node("Unsqueeze", [integers, [0]])


def _dequantize_value(graph: Graph, batched: str, value_range: list[str]) -> str:
    """Return the float value, and record its integer forms. Unused forms are not serialized."""
    integers = graph.add_node("Squeeze", [batched, [0]])
    value = graph.add_node("DequantizeLinear", [integers, *value_range])
    graph.quantized[value], graph.batched[integers] = [integers, *value_range], batched
    return value


def add_linear(
    graph: Graph, inputs: str, weight: Tensor, bias: Tensor | None, bound: float = 1
) -> str:
    """Add an int8 linear layer, with float outputs [n, width].

    graph: The graph to extend.
    inputs: [n, input width]
    weight: [width, input width]
    bias: [width]
    bound: The maximum absolute value of `inputs`.
    """
    integers, scale, zero_point = _quantize_value(graph, inputs, bound)
    int8_weight, weight_scale = _quantize_weights(weight.detach().numpy())
    operands: list[Operand] = [integers, int8_weight, scale, weight_scale, zero_point]
    if bias is not None:
        operands += ["", bias.detach().numpy()]
    return graph.add_node("MatMulIntegerToFloat", operands)


def add_convolution(
    graph: Graph, inputs: str, windows: str, layer: nn.Linear, bound: float, *limits: float
) -> str:
    """Add `ops.convolve`, as a strided convolution over the gathered rows of the windows.

    graph: The graph to extend.
    inputs: [rows, input width]
    windows: [rows, KERNEL_SIZE] The rows of each window, or "" for a pointwise convolution.
    layer: The convolution's weights.
    bound: The maximum absolute value of `inputs`.
    limits: The minimum and the maximum output. Saturation to uint8 does the clipping.
    """
    integers, *input_range = _quantize_value(graph, inputs, bound)
    lows = [low for low in (-bound, 0.0) if input_range == _add_range(graph, low, bound)]
    if not lows:
        raise NotImplementedError(f"Cannot trace a convolution: its input limit is not {bound}.")
    integers, size = _add_batch_axis(graph, integers), KERNEL_SIZE if windows else 1
    if windows:
        rows = graph.add_node("Reshape", [windows, [-1]])
        graph.types[rows] = "int64", 1
        integers = graph.add_node("Gather", [integers, rows], axis=1)
    weight, scale = _quantize_weights(layer.weight.detach().numpy())
    weight = weight.T.reshape(layer.out_features, size, -1).swapaxes(1, 2)
    bias = np.rint(layer.bias.detach().numpy() / (scale * _compute_scale(lows[0], bound)))
    bias, zero_points = bias.clip(-(2**30), 2**30).astype(np.int32), np.zeros(len(scale), np.int8)
    output_range = _add_range(graph, *limits)
    operands: list[Operand] = [
        integers,
        *input_range,
        weight,
        scale,
        zero_points,
        *output_range,
        bias,
    ]
    outputs = graph.add_node("QLinearConv", operands, channels_last=1, strides=[size])
    return _dequantize_value(graph, outputs, output_range)


def add_zero_row(graph: Graph, inputs: str, bound: float) -> str:
    """Add `ops.prepend_zeros` to `graph`, for `inputs` [rows, width] within ±`bound`."""
    integers, scale, zero_point = _quantize_value(graph, inputs, bound)
    operands: list[Operand] = [_add_batch_axis(graph, integers), [0, 1, 0, 0, 0, 0], zero_point]
    return _dequantize_value(graph, graph.add_node("Pad", operands), [scale, zero_point])


def add_bounded_sum(graph: Graph, residual: str, update: str, bound: float) -> str:
    """Add `ops.bounded_add`.

    graph: The graph to extend.
    residual: [rows, width]
    update: [rows, width]
    bound: The maximum absolute value of both operands and of the result.
    """
    output_range, operands = _add_range(graph, -bound, bound), []
    for value in (residual, update):
        integers, *value_range = _quantize_value(graph, value, bound)
        operands += [_add_batch_axis(graph, integers), *value_range]
    return _dequantize_value(
        graph, graph.add_node("QLinearAdd", operands + output_range), output_range
    )


def add_bilstm(
    graph: Graph, inputs: str, layout: Sequence[str], layers: Sequence[Sequence[nn.LSTM]]
) -> str:
    """Add `ops.bilstm`.

    graph: The graph to extend.
    inputs: [rows, width]
    layout: The `grid`, `cell` and `lengths` of the batch layout.
    layers: The forward and the backward LSTM of each layer.
    """
    (grid, cell, lengths), width = layout, layers[0][0].hidden_size
    states = graph.add_node("Gather", [_clip_and_pin_units(graph, inputs, rank=2), grid])
    shape = graph.add_node("Concat", [[2], graph.add_node("Shape", [lengths]), [1]], axis=0)
    pins = np.append(np.zeros(width), [_SATURATED, -_SATURATED]).astype(np.float32)
    state = [
        graph.add_node("Cast", [lengths], to=_INT32),
        "",
        graph.add_node("Expand", [pins, shape]),
    ]
    for depth, directions in enumerate(layers):
        if depth:
            states = graph.add_node("Reshape", [states, [0, 0, -1]])
        states, _, _ = _add_lstm_node(graph, states, directions, state, 2 if depth else 1)
        states = graph.add_node("Transpose", [states], perm=[0, 2, 1, 3])
    return graph.add_node("Gather", [_remove_pins(graph, states, 2 * width), cell])


def add_lstm(
    graph: Graph, inputs: str, hidden: str, cell: str, lstm: nn.LSTM, *, is_int8: bool
) -> list[str]:
    """Add `ops.run_lstm`, and return all hidden states and the last cell state.

    graph: The graph to extend.
    inputs: [steps, n, width]
    hidden: [n, hidden width] The initial hidden state.
    cell: [n, hidden width] The initial cell state.
    lstm: The weights.
    is_int8: Whether to quantize them. Either kernel's result is independent of the batch.
    """
    if is_int8:
        hidden, cell = (
            _clip_and_pin_units(graph, hidden, 2),
            _append_pins(graph, cell, _SATURATED, 2),
        )
    state = [graph.add_node("Unsqueeze", [value, [0]]) for value in (hidden, cell)]
    if is_int8:
        inputs = _clip_and_pin_units(graph, inputs, rank=3)
        states, _, last_cell = _add_lstm_node(graph, inputs, [lstm], ["", *state], n_blocks=1)
        return [_remove_pins(graph, value, lstm.hidden_size) for value in (states, last_cell)]
    width, names = lstm.hidden_size, ("weight_ih", "weight_hh")
    weights = [_split_gates(lstm, name, -1).reshape(1, 4 * width, -1) for name in names]
    operands: list[Operand] = [inputs, *weights, _stack_biases(lstm).reshape(1, -1), "", *state]
    states, _, last_cell = graph.add_multi_output_node(3, "LSTM", operands, hidden_size=width)
    return [graph.add_node("Reshape", [value, [-1, width]]) for value in (states, last_cell)]


def _split_gates(lstm: nn.LSTM, name: str, *shape: int) -> np.ndarray:
    """Return the parameter `name` as [gates, hidden width, *shape], in ONNX's gate order."""
    values = lstm.get_parameter(f"{name}_l0").detach().numpy()
    return values.reshape(4, lstm.hidden_size, *shape)[_ONNX_GATE_ORDER]


def _stack_biases(lstm: nn.LSTM) -> np.ndarray:
    return np.vstack([_split_gates(lstm, "bias_ih"), _split_gates(lstm, "bias_hh")])


def _append_pins(graph: Graph, values: str, pin: float, rank: int) -> str:
    """Append two columns, with the constants `pin` and `-pin`."""
    for constant in (pin, -pin):
        values = graph.add_node(
            "Pad", [values, [0] * (2 * rank - 1) + [1], np.array(constant, "f")]
        )
    return values


def _clip_and_pin_units(graph: Graph, values: str, rank: int) -> str:
    # ONNX Runtime's tanh can slightly exceed 1, which would change the scale of the batch.
    clipped = graph.add_node("Clip", [values, np.array(-1, "f"), np.array(1, "f")])
    return _append_pins(graph, clipped, 1.0, rank)


def _remove_pins(graph: Graph, values: str, row_width: int) -> str:
    values = graph.add_node("Slice", [values, [0], [-_N_PINS], [-1]])
    return graph.add_node("Reshape", [values, [-1, row_width]])


def _add_lstm_node(
    graph: Graph, inputs: str, directions: Sequence[nn.LSTM], state: list[str], n_blocks: int
) -> list[str]:
    """Add one int8 LSTM layer with pinned units.

    state: The sequence lengths, the initial hidden state and the initial cell state.
    n_blocks: The number of concatenated blocks in `inputs`, each of which ends in pinned units.
    """
    width = directions[0].hidden_size + _N_PINS
    parameters = [_build_pinned_weights(lstm, n_blocks) for lstm in directions]
    *weights, bias = map(np.stack, zip(*parameters, strict=True))
    (input_weight, input_scale), (state_weight, state_scale) = map(_quantize_weights, weights)
    zero_points = np.zeros((len(directions), 4 * width), np.int8)
    scales = input_scale, zero_points, state_scale, zero_points
    operands: list[Operand] = [inputs, input_weight, state_weight, bias, *state, "", *scales]
    direction = "bidirectional" if len(directions) == 2 else "forward"
    return graph.add_multi_output_node(
        3, "DynamicQuantizeLSTM", operands, direction=direction, hidden_size=width
    )


def _build_pinned_weights(lstm: nn.LSTM, n_blocks: int) -> list[np.ndarray]:
    """Return the input weights, state weights and biases. No unit reads the pinned units."""

    def pad_weights(name: str, n: int) -> np.ndarray:
        weight = np.pad(
            _split_gates(lstm, name, n, -1), [(0, 0), (0, _N_PINS), (0, 0), (0, _N_PINS)]
        )
        return weight.reshape(4 * (lstm.hidden_size + _N_PINS), -1)

    # With the input gate closed and the output and forget gates open, a pinned unit keeps its
    # saturated initial cell state.
    pins = np.zeros((8, _N_PINS), np.float32)
    pins[:3] = [[-_SATURATED], [_SATURATED], [_SATURATED]]
    biases = np.hstack([_stack_biases(lstm), pins]).ravel()
    return [pad_weights("weight_ih", n_blocks), pad_weights("weight_hh", 1), biases]
