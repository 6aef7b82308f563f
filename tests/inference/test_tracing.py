"""Each operation that the tracer translates, against torch. Each table entry is one test.

An entry is a function and the shapes of its inputs. A letter in a shape is a size that varies
between calls. `Ids(shape, limit)` denotes integers below `limit`; other inputs are floats in the
range -1 to 1.
"""

from collections import namedtuple

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from spacy_neuralchunk.inference.onnx import tracing
from spacy_neuralchunk.inference.onnx.backend import OnnxBackend
from spacy_neuralchunk.networks import ops
from spacy_neuralchunk.networks.layout import build_layout, to_device

Ids = namedtuple("Ids", "shape limit")
with torch.random.fork_rng():
    torch.manual_seed(0)
    TABLE, LINEAR, BOUNDED = torch.randn(5, 4), nn.Linear(4, 3), ops.BoundedLinear(4, 3)
    WINDOWED = nn.Linear(12, 4)
    NORM, LSTM = nn.LayerNorm((2, 4)), ops.make_lstm(4, 3)
    LAYERS = [[ops.make_lstm(width, 3) for _ in range(2)] for width in (4, 6)]
    nn.init.normal_(NORM.weight), nn.init.normal_(NORM.bias)

EXACT = {
    "add": (lambda a, b: torch.add(a, b) + 2, "n 4", "4"),
    "add/reflected": (lambda a: 0.5 + (TABLE[0] + a), "n 4"),
    "sub": (lambda a, b: a - b - 1, Ids("n", 9), Ids("n", 9)),
    "neg": (lambda a: -a, "n"),
    "mul": (lambda a, b: 3 * a * b * 0.3, "n m", "n 1"),
    "matmul": (lambda a, b: a @ b, "k n m", "m 2"),
    "tanh": (torch.tanh, "n m"),
    "relu": (lambda a: a.relu(), "n m"),
    "take": (ops.take, "n 4", Ids("m k", "n")),
    "take/weights": (lambda rows: ops.take(TABLE, rows), Ids("n", 5)),
    "cat": (lambda a, b: torch.cat([a, b]), "n 4", "m 4"),
    "cat/last": (lambda a, b: torch.cat((a, b, a), dim=-1), "n m", "n k"),
    "chunk": (lambda a: tuple(a.chunk(2, 1)), "n 4"),
    "chunk/uneven": (lambda a: tuple(a.chunk(3, dim=-1)), "n 5"),
    "reshape": (lambda a: a.reshape(-1, 2), "n m 4"),
    "reshape/tuple": (lambda a: torch.reshape(a, (2, -1)), "n 4"),
    "flatten": (lambda a: (a.flatten(), a.flatten(1), a.flatten(-1)), "n m k"),
    "unsqueeze": (lambda a: (a.unsqueeze(0), a.unsqueeze(-1)), "n m"),
    "permute": (lambda a: a.permute(2, 0, 1), "n m k"),
    "narrow": (lambda a: (a.narrow(1, 0, 3), a.narrow(1, 1, 2)), "n 4"),
    "softmax": (lambda a: (a.softmax(0), a.softmax(-1)), "n m k"),
    "to/same type": (lambda a: -a.to(torch.float32), "n"),
    "amax": (lambda a: (a.amax(0), a.amax(dim=-1), a.amax((0, 1))), "n m k"),
    "sum": (lambda a: (a.sum(0), a.sum(-1)), "n m k"),
    "argmax": (lambda a: (a.argmax(0), a.argmax(1)), "n m"),
    "remainder": (lambda a: a % 4, Ids("n", 9)),
    "gt": (lambda a: (a > 0.1).to(torch.float32), "n m"),
    "and": (lambda a, b: ((a > 0) & (b > 0)).to(torch.float32), "n", "n"),
    "nonzero": (lambda a: ((a > 0).nonzero(), (a > 9).nonzero()), "n"),
    "exp": (torch.exp, "n m"),
    "log": (lambda a: (a * a + 1).log(), "n m"),
    "pow": (lambda a: (a * a + 1).pow(-0.5), "n m"),
    "clamp": (lambda a: a.clamp(-0.2, 0.3), "n m"),
    "to": (lambda a: a.to(torch.float32), Ids("n", 9)),
    "softplus": (lambda a: functional.softplus(a * 40), "n m"),
    "split": (lambda a: tuple(a.split([1, 3], 1)), "n 4"),
    "cumsum": (lambda a: (a.cumsum(0), a.cumsum(-1)), "n m"),
    "log_softmax": (lambda a: (a.log_softmax(0), a.log_softmax(-1)), "n m k"),
    "dropout": (nn.Dropout(0.5).eval(), "n m"),
    "layer_norm": (NORM, "n 2 4"),
    "linear": (LINEAR, "n m 4"),
    "run_lstm/float": (lambda *a: tuple(ops.run_lstm(*a, LSTM, False)), "m n 4", "n 3", "n 3"),
    "linear/no bias": (lambda a: functional.linear(a, TABLE), "n 4"),
}
INT8 = {
    "bounded_linear": (BOUNDED, "n 4"),
    "bounded_linear/several": (lambda a: ops.apply_fused_layers(a, [BOUNDED, BOUNDED]), "n 4"),
    "bounded_add": (lambda a, b: ops.bounded_add(a, b, 1.0), "n 4", "n 4"),
    "convolve": (lambda a, w: ops.convolve(a, w, WINDOWED, 1.0, 0, 0.5), "n 4", Ids("m 3", "n")),
    "convolve/pointwise": (lambda a: ops.convolve(a, None, LINEAR, 1.0, -0.5, 0), "n 4"),
    "convolve/chained": (
        lambda a, w: BOUNDED(ops.bounded_add(a, ops.convolve(a, w, WINDOWED, 1.0, 0, 1), 1.0)),
        "n 4",
        Ids("n 3", "n"),
    ),
    "prepend_zeros": (lambda a: ops.prepend_zeros(a, 1.0), "n 4"),
    "prepend_zeros/convolved": (
        lambda a, w: ops.convolve(ops.prepend_zeros(a, 1.0), w, WINDOWED, 1.0, 0, 0.5),
        "n 4",
        Ids("m 3", "n"),
    ),
    "clip_values": (lambda a: BOUNDED(ops.clip_values(a * 3, 1.0)), "n 4"),
    "run_lstm": (lambda *inputs: tuple(ops.run_lstm(*inputs, LSTM, True)), "m n 4", "n 3", "n 3"),
}
# Each function receives one input of shape [3, 4].
UNSUPPORTED = {
    "alpha": lambda a: torch.add(a, a, alpha=3),
    "out": lambda a: torch.tanh(a, out=torch.empty(3, 4)),
    "keyword operand": lambda a: torch.tanh(input=a),
    "keepdim": lambda a: a.amax(0, keepdim=True),
    "positional keepdim": lambda a: a.amax(0, True),
    "dtype": lambda a: a.cumsum(0, dtype=torch.float64),
    "end_dim": lambda a: a.flatten(0, 1),
    "unknown operation": lambda a: a.roll(1),
    "equal parts": lambda a: tuple(a.split(2, 1)),
    "fewer chunks": lambda a: tuple(a.chunk(3, 1)),
    "mul_": lambda a: (a.mul_(2), a)[1],
    "+=": lambda a: a.__iadd__(a),
    "inplace": lambda a: (functional.relu(a, inplace=True), a)[1],
    "setitem": lambda a: (a.__setitem__(0, 1.0), a)[1],
    "copy_": lambda a: a + torch.empty(3, 4).copy_(a),
    "shape": lambda a: a * a.shape[0],
    "size": lambda a: a * a.size(0),
    "numel": lambda a: a * a.numel(),
    "len": lambda a: a * len(a),
    "iter": lambda a: sum(a),
    "item": lambda a: a * a.amax((0, 1)).item(),
    "float": lambda a: a * float(a.amax((0, 1))),
    "bool": lambda a: a if a.amax((0, 1)) else -a,
    "tolist": lambda a: a * a.tolist()[0][0],
    "numpy": lambda a: a * torch.from_numpy(np.asarray(a)),
    "copy": lambda a: a * torch.tensor(a),
    "tuple result": lambda a: a + a.max(0).values,
    "unbind": lambda a: a + a.unbind()[0],
    "rsub": lambda a: 1 - a,
    "mixed types": lambda a: a * torch.arange(4),
    "input as weights": lambda a: functional.linear(a, a),
    "input as int8 weights": lambda a: ops.bounded_linear(a, a, None, 1.0),
    "no weights": lambda a: functional.layer_norm(a, (4,)),
    "dropout in training": nn.Dropout(0.5),
    "constant result": lambda a: TABLE,
}


def generate_inputs(specs, rng):
    sizes = {letter: int(rng.integers(1, 7)) for letter in "nmk"}

    def resolve_size(part):
        return sizes.get(part) or int(part)

    def generate_input(spec):
        if isinstance(spec, Ids):
            return rng.integers(
                resolve_size(spec.limit), size=[*map(resolve_size, spec.shape.split())]
            )
        return rng.uniform(-1, 1, [*map(resolve_size, spec.split())]).astype("f")

    return tuple(map(generate_input, specs))


def assert_matches_torch(function, make_inputs, tolerance):
    """Trace `function` on the first inputs, and run that graph on inputs of other shapes."""
    backend, rng = OnnxBackend(), np.random.default_rng(0)
    for _ in range(20):
        inputs = make_inputs(rng)
        with torch.no_grad():
            expected = function(*to_device(inputs, torch.device("cpu")))
        actual = to_device(backend.run(function, *inputs), torch.device("cpu"))
        torch.testing.assert_close(actual, expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("name", EXACT | INT8)
def test_operation_matches_torch(name):
    function, *specs = (EXACT | INT8)[name]
    assert_matches_torch(
        function, lambda rng: generate_inputs(specs, rng), 0.03 if name in INT8 else 1e-5
    )


def test_bilstm_matches_torch():
    def make_inputs(rng):
        layout = build_layout(rng.integers(1, 7, rng.integers(1, 5)))
        return *generate_inputs([f"{len(layout.cell)} 4"], rng), layout

    def run_bilstm(words, layout):
        return ops.bilstm(words, layout, LAYERS, nn.Dropout(0.0)) * layout.is_token

    assert_matches_torch(run_bilstm, make_inputs, 0.03)


def test_values_derived_from_layout_are_not_reused_for_another_layout():
    def make_inputs(rng):
        layout = build_layout(rng.integers(1, 4, rng.integers(1, 3)), rng.integers(1, 4), 2)
        return *generate_inputs([f"{len(layout.cell)} 4"], rng), layout

    def combine_rows(words, layout):
        weights = layout.is_token * 2 + 1
        second_next = ops.take(words, ops.take(layout.after, layout.after))
        return second_next * weights, ops.take(words, layout.grid.permute(1, 0)), weights

    assert_matches_torch(combine_rows, make_inputs, 0)


def test_tables_cover_all_operations():
    methods = {name for name in vars(tracing._Translator) if not name.startswith("_")}
    tested = {name.split("/")[0] for name in EXACT | INT8} | {"bilstm"}
    assert methods | set(tracing._SIMPLE_OPERATORS) == tested


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_unsupported_call_is_rejected(name):
    with pytest.raises(NotImplementedError, match="cannot translate"):
        tracing.trace_function(UNSUPPORTED[name], (np.ones((3, 4), "f"),))
