"""The int8 ONNX Runtime backend, which runs on the CPU."""

import os
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...compat import get_unchecked_run
from ...networks.layout import BatchLayout, HostLayout, NestedArrays, T, map_arrays
from ..devices import reset_torch_modes
from .graph import Graph, Model
from .tracing import trace_function

_Feeds = dict[str, np.ndarray]

_MAX_CACHED_ROWS = 82  # the size of a cached attention bias is quadratic in the row count
_first_failure = threading.Semaphore()


def warn_of_fallback(error: Exception) -> None:
    """Warn that `error` prevented the use of this backend.

    It warns once per process, although each component retries after every change of its weights.
    """
    if _first_failure.acquire(blocking=False):
        message = (
            "The ONNX Runtime backend could not be built, so spacy-neuralchunk runs in torch, "
            f"which is slower. Set tuned = false to select torch. Cause: {error!r}"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=2)


def open_session(model: bytes, *, use_memory_arena: bool = True) -> Any:
    """Create a single-threaded `onnxruntime.InferenceSession` on the CPU.

    model: A serialized ONNX model.
    use_memory_arena: Whether to keep buffers between calls. With dozens of large sessions, that
        takes too much memory.
    """
    # The import is deferred, because every `spacy.blank` imports this package. ONNX Runtime sends
    # telemetry unless this variable is set before it is imported.
    is_telemetry_disabled = os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1") == "1"
    import onnxruntime

    if is_telemetry_disabled:  # the variable has no effect if the host imported it earlier
        onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # `Predictor` distributes whole batches over threads, which scales better and is fork-safe.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a memory plan for every input shape
    options.enable_cpu_mem_arena = use_memory_arena
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


class _Session:
    """Runs `model` on a dictionary of arrays."""

    def __init__(self, model: Model) -> None:
        self.inputs, self.outputs = model.inputs, model.outputs
        self._run = get_unchecked_run(open_session(model.data))

    def __call__(self, feeds: _Feeds) -> list[np.ndarray]:
        return self._run(self.outputs, feeds, None)


class _LayoutSession:
    """Computes the values `outputs` of `graph`, which depend only on the fields of a layout.

    They are cached for a single sentence, where a node's overhead exceeds its arithmetic.
    """

    def __init__(self, graph: Graph, fields: Sequence[str], outputs: list[str]) -> None:
        self._fields, self._session = fields, _Session(graph.build_model(fields, outputs))
        self._cache: dict[tuple[bytes, int], _Feeds] = {}

    def __call__(self, layout: HostLayout) -> _Feeds:
        if len(layout.lengths) > 1 or len(layout.cell) > _MAX_CACHED_ROWS:
            return self._compute_values(layout)
        if (key := (layout.grid.tobytes(), len(layout.cell))) not in self._cache:
            self._cache[key] = self._compute_values(layout)
        return self._cache[key]

    def _compute_values(self, layout: HostLayout) -> _Feeds:
        arrays = dict(zip(self._fields, layout, strict=True))
        values = self._session({name: arrays[name] for name in self._session.inputs})
        return dict(zip(self._session.outputs, values, strict=True))


class _TracedMethod:
    """The sessions for one method. Its arguments and its result are arrays or nested tuples."""

    def __init__(self, method: Callable[..., object], example: tuple[NestedArrays, ...]) -> None:
        with reset_torch_modes():
            graph, arguments, self._structure = trace_function(method, example)
        inputs, derived = _flatten_tuples(arguments), []
        outputs = _flatten_tuples((self._structure,))
        self._layout_sessions = []  # with the index of their argument
        for index, fields in enumerate(arguments):
            names = isinstance(fields, BatchLayout) and graph.find_derived_values(fields, outputs)
            if names:
                self._layout_sessions.append((index, _LayoutSession(graph, fields, names)))
                derived += names
        self._session = _Session(graph.build_model(inputs + derived, outputs))
        self._feeds = [(name, i) for i, name in enumerate(inputs) if name in self._session.inputs]

    def __call__(self, inputs: tuple[Any, ...]) -> Any:
        arrays = _flatten_tuples(inputs)
        feeds = {name: arrays[i] for name, i in self._feeds}
        for index, layout_session in self._layout_sessions:
            feeds.update(layout_session(inputs[index]))
        outputs = iter(self._session(feeds))
        return map_arrays(lambda _: next(outputs), self._structure)


def _flatten_tuples(items: tuple[object, ...]) -> list[Any]:
    flat: list[object] = []
    for item in items:
        if isinstance(item, tuple):
            flat += _flatten_tuples(item)
        else:
            flat.append(item)
    return flat


class OnnxBackend:
    """Implements `Backend` with numpy arrays in place of tensors."""

    to_host = staticmethod(np.asarray)
    concatenate = staticmethod(np.concatenate)

    def __init__(self) -> None:
        self._methods: dict[object, _TracedMethod] = {}

    def run(self, method: Callable[..., T], *inputs: NestedArrays) -> T:
        """Run the graph of `method` on `inputs`. The first call traces the current weights."""
        if (traced := self._methods.get(method)) is None:
            traced = self._methods[method] = _TracedMethod(method, inputs)
        return traced(inputs)
