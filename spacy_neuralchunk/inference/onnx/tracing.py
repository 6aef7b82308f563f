"""Tracing a torch function into an ONNX graph, with tensors that record each operation.

torch's exporter takes seconds per graph and fixes an LSTM's sequence length. This tracer takes
milliseconds, so the graphs are rebuilt whenever the weights are loaded or change, and never stored.
"""

import inspect
from collections.abc import Callable, Sequence, Sized
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...networks.layout import BatchLayout, NestedArrays, map_arrays
from . import kernels
from .graph import Attribute, Graph

# The torch functions that map to one ONNX operator without attributes.
_SIMPLE_OPERATORS = {
    op.lower(): op for op in ("Add", "Sub", "Neg", "Mul", "MatMul", "Pow", "Exp", "Tanh")
} | {"gt": "Greater", "and": "And", "remainder": "Mod"}
_FLOAT32, _FLOAT64 = 1, 11  # ONNX element types
Keywords = dict[str, object]
Names = str | list[str]
# What a traced function may read from a tensor. Sizes are excluded, because all axes are dynamic.
_STATIC_PROPERTIES = {"dim", "ndim", "dtype", "device", "repr"}


def _check_support(is_supported: bool, description: str) -> None:
    if not is_supported:
        raise NotImplementedError(f"The ONNX tracer cannot translate {description}.")


class Traced(Tensor):
    """A tensor of example values that also refers to a value in a graph."""

    graph: Graph
    value: str

    @classmethod
    def from_tensor(cls, tensor: Tensor, graph: Graph, value: str) -> "Traced":
        """Wrap `tensor` as the value of `graph` whose name is `value`."""
        traced = tensor.as_subclass(cls)
        traced.graph, traced.value = graph, value
        graph.types[value] = str(tensor.dtype).removeprefix("torch."), tensor.dim()
        return traced

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = (func.__self__ if func.__name__ == "__get__" else func).__name__.replace("__", "")
        if name in _STATIC_PROPERTIES:
            return super().__torch_function__(func, types, args, kwargs)
        _check_support(name in _SIMPLE_OPERATORS or hasattr(_Translator, name), f"torch's '{name}'")
        operands = args[0] if args and isinstance(args[0], list | tuple) else args
        graphs = [operand.graph for operand in operands if isinstance(operand, Traced)]
        _check_support(bool(graphs), f"'{name}' with its tensors given by keyword")
        result = super().__torch_function__(func, types, args, kwargs)
        graph = graphs[0]
        names = _Translator(graph)._translate_call(name, args, kwargs or {})
        if isinstance(names, str):
            return cls.from_tensor(result, graph, names)
        _check_support(len(result) == len(names), f"'{name}' with {len(result)} results")
        return [cls.from_tensor(t, graph, value) for t, value in zip(result, names, strict=True)]


class _CopyGuard(torch.overrides.TorchFunctionMode):
    """Rejects `torch.tensor` and similar copies, which bypass `Traced.__torch_function__`."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_copy = func in (torch.tensor, torch.as_tensor, torch.asarray)
        _check_support(not (is_copy and args and isinstance(args[0], Traced)), "a copy of an input")
        return func(*args, **kwargs or {})


class _Translator:
    """Adds the nodes for one torch call.

    Each public method is named after the function of torch or `networks.ops` that it translates.
    Its signature declares the supported arguments, and it returns the names of the results.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def _translate_call(self, name: str, args: Sequence[object], kwargs: Keywords) -> Names:
        if name in _SIMPLE_OPERATORS:
            _check_support(not kwargs and len(args) <= 2, f"'{name}' with extra arguments")
            return self._add_node(_SIMPLE_OPERATORS[name], *_unify_dtypes(args))
        try:
            inspect.signature(getattr(self, name)).bind(*args, **kwargs)
        except TypeError as error:
            _check_support(False, f"this call of '{name}': {error}")
        return getattr(self, name)(*args, **kwargs)

    def _resolve_name(self, operand: object) -> str:
        if isinstance(operand, Traced | str):
            return operand if isinstance(operand, str) else operand.value
        _check_support(operand is not None, "a layer without its weights")
        return self._graph.add_constant(torch.as_tensor(operand).detach().numpy())

    def _add_node(self, operator: str, *operands: object, **attributes: Attribute) -> str:
        return self._graph.add_node(operator, list(map(self._resolve_name, operands)), **attributes)

    def take(self, table: Tensor, rows: Tensor) -> str:
        return self._add_node("Gather", table, rows)

    def cat(self, parts: list[Tensor], dim: int = 0) -> str:
        return self._add_node("Concat", *_unify_dtypes(parts), axis=dim)

    def chunk(self, tensor: Traced, n: int, dim: int = 0) -> list[str]:
        inputs = [tensor.value]
        return self._graph.add_multi_output_node(n, "Split", inputs, axis=dim, num_outputs=n)

    def split(self, tensor: Traced, sizes: list[int], dim: int = 0) -> list[str]:
        _check_support(isinstance(sizes, list), "'split' into parts of one size")
        inputs = tensor.value, sizes
        return self._graph.add_multi_output_node(len(sizes), "Split", inputs, axis=dim)

    def run_lstm(self, x: Traced, hidden: Tensor, cell: Tensor, lstm: nn.LSTM, int8: bool) -> Names:
        state = self._resolve_name(hidden), self._resolve_name(cell)
        return kernels.add_lstm(self._graph, x.value, *state, lstm, is_int8=int8)

    def reshape(self, tensor: Tensor, *shape: int) -> str:
        sizes = np.ravel(shape)
        return self._add_node("Reshape", tensor, sizes, allowzero=int(0 in sizes))

    def flatten(self, tensor: Tensor, start_dim: int = 0) -> str:
        return self._add_node("Reshape", tensor, [0] * (start_dim % tensor.dim()) + [-1])

    def unsqueeze(self, tensor: Tensor, dim: int) -> str:
        return self._add_node("Unsqueeze", tensor, [dim])

    def permute(self, tensor: Tensor, *dims: int) -> str:
        return self._add_node("Transpose", tensor, perm=list(dims))

    def narrow(self, tensor: Tensor, dim: int, start: int, length: int) -> str:
        return self._add_node("Slice", tensor, [start], [start + length], [dim])

    def amax(self, tensor: Tensor, dim: int) -> str:
        return self._add_node("ReduceMax", tensor, np.ravel(dim), keepdims=0)

    def sum(self, tensor: Tensor, dim: int) -> str:
        return self._add_node("ReduceSum", tensor, np.ravel(dim), keepdims=0)

    def argmax(self, tensor: Tensor, dim: int) -> str:
        return self._add_node("ArgMax", tensor, axis=dim, keepdims=0)

    def nonzero(self, tensor: Tensor) -> str:
        _check_support(tensor.dim() == 1, "'nonzero' of more than one axis")
        return self._add_node("Reshape", self._add_node("NonZero", tensor), [-1, 1])

    def clamp(self, tensor: Tensor, low: float, high: float) -> str:
        return self._add_node("Clip", *_unify_dtypes([tensor, low, high]))

    def to(self, tensor: Traced, dtype: torch.dtype) -> str:
        if dtype == tensor.dtype:
            return tensor.value
        return self._add_node("CastLike", tensor, torch.zeros((), dtype=dtype))

    def log(self, tensor: Tensor) -> str:
        # In float32, an element's last bit depends on its position, and therefore on the batch.
        result = self._add_node("Log", self._add_node("Cast", tensor, to=_FLOAT64))
        return self._add_node("Cast", result, to=_FLOAT32)

    def relu(self, tensor: Tensor, *, inplace: bool = False) -> str:
        _check_support(not inplace, "'relu' in place")
        return self._add_node("Relu", tensor)

    def softplus(self, tensor: Tensor) -> str:
        return self._add_node("Softplus", tensor)

    def cumsum(self, tensor: Tensor, dim: int) -> str:
        return self._add_node("CumSum", tensor, dim)

    def softmax(self, tensor: Tensor, dim: int) -> str:
        return self._add_node("Softmax", tensor, axis=dim)

    def log_softmax(self, tensor: Tensor, dim: int) -> str:
        return self._add_node("LogSoftmax", tensor, axis=dim)

    def dropout(self, tensor: Traced, *, p: float, training: bool, inplace: bool) -> str:
        _check_support(not (training and p), "dropout in training")
        return tensor.value

    def layer_norm(self, x: Tensor, shape: Sized, weight: Tensor, bias: Tensor, eps: float) -> str:
        return self._add_node("LayerNormalization", x, weight, bias, axis=-len(shape), epsilon=eps)

    def linear(self, tensor: Tensor, weight: Tensor, bias: Tensor | None = None) -> str:
        product = self._add_node("MatMul", tensor, weight.T)
        return product if bias is None else self._add_node("Add", product, bias)

    def bounded_linear(self, x: Traced, weight: Tensor, bias: Tensor | None, bound: float) -> str:
        return kernels.add_linear(self._graph, x.value, weight, bias, bound)

    def convolve(self, x: Traced, windows: Traced | None, layer: nn.Linear, *bounds: float) -> str:
        rows = "" if windows is None else windows.value
        return kernels.add_convolution(self._graph, x.value, rows, layer, *bounds)

    def prepend_zeros(self, inputs: Traced, bound: float) -> str:
        return kernels.add_zero_row(self._graph, inputs.value, bound)

    def clip_values(self, inputs: Traced, bound: float) -> str:
        return inputs.value

    def bounded_add(self, residual: Traced, update: Traced, bound: float) -> str:
        return kernels.add_bounded_sum(self._graph, residual.value, update.value, bound)

    def bilstm(
        self, x: Traced, layout: BatchLayout[Traced], layers: list[list[nn.LSTM]], drop: nn.Dropout
    ) -> str:
        _check_support(not (drop.training and drop.p), "dropout in training")
        names = layout.grid.value, layout.cell.value, layout.lengths.value
        return kernels.add_bilstm(self._graph, x.value, names, layers)


def _unify_dtypes(operands: Sequence[object]) -> list[Tensor]:
    """Convert scalars to the dtype of the tensor operands, because ONNX does not promote types."""
    dtype, *others = {item.dtype for item in operands if isinstance(item, Tensor)}
    needs_cast = not dtype.is_floating_point and any(isinstance(item, float) for item in operands)
    _check_support(not others and not needs_cast, "operands of mixed types")
    return [x if isinstance(x, Tensor) else torch.tensor(x, dtype=dtype) for x in operands]


def trace_function(
    function: Callable[..., object], inputs: tuple[NestedArrays, ...]
) -> tuple[Graph, tuple[Any, ...], object]:
    """Trace a function into an ONNX graph.

    function: Takes and returns tensors or nested tuples of them. It must be in evaluation mode.
    inputs: Example arguments, as numpy arrays.
    Returns the graph, and then the arguments and the result with a name in place of each tensor.
    """
    graph, indices = Graph(), count()

    def add_input(array: np.ndarray) -> Traced:
        return Traced.from_tensor(torch.tensor(array), graph, str(next(indices)))

    def get_name(tensor: Traced) -> str:
        _check_support(isinstance(tensor, Traced), "a result that does not depend on the inputs")
        return tensor.value

    with torch.no_grad(), _CopyGuard():
        arguments = map_arrays(add_input, inputs)
        return graph, map_arrays(get_name, arguments), map_arrays(get_name, function(*arguments))
