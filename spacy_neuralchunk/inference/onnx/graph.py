"""A minimal writer of ONNX models.

Importing the `onnx` package takes a second, which is twice the time budget from `add_pipe` to the
first result. So the few protobuf messages that are needed are encoded directly, and a test
validates them with that package.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

_ELEMENT_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "int64": 7, "bool": 9}
_CONTRIB_DOMAIN = "com.microsoft"
_CONTRIB_OPERATORS = {"MatMulIntegerToFloat", "QLinearConv", "QLinearAdd", "DynamicQuantizeLSTM"}
_OPSETS = {"": 18, _CONTRIB_DOMAIN: 1}
_IR_VERSION = 8

Attribute = int | float | str | list[int]
# The name of a value ("" omits an optional input), or a constant. A list is an int64 constant.
Operand = str | np.ndarray | list[int]


def _encode_varint(value: int) -> bytes:
    if 0 <= value < 128:
        return bytes((value,))
    value &= 2**64 - 1
    shifts = range(0, max(value.bit_length(), 1), 7)
    return bytes(value >> shift & 127 | 128 * (shift != shifts[-1]) for shift in shifts)


def _encode_fields(*fields: tuple[int, int | float | str | bytes]) -> bytes:
    """Encode (field number, value) pairs as a message. The numbers are those of onnx.proto."""
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts += [_encode_varint(number << 3), _encode_varint(value)]
        elif isinstance(value, float):
            parts += [_encode_varint(number << 3 | 5), np.array(value, "<f4").tobytes()]
        else:
            data = value.encode() if isinstance(value, str) else value
            parts += [_encode_varint(number << 3 | 2), _encode_varint(len(data)), data]
    return b"".join(parts)


def _encode_attribute(name: str, value: Attribute) -> bytes:
    if isinstance(value, list):
        return _encode_fields((1, name), (20, 7), *((8, item) for item in value))
    attribute_type = {float: 1, int: 2, str: 3}[type(value)]
    return _encode_fields((1, name), (20, attribute_type), (attribute_type + 1, value))


def _encode_value_info(name: str, dtype: str, rank: int) -> bytes:
    tensor = _encode_fields((1, _ELEMENT_TYPES[dtype]), (2, _encode_fields(*[(1, b"")] * rank)))
    return _encode_fields((1, name), (2, _encode_fields((1, tensor))))


class _Definition(NamedTuple):
    """A node or a constant."""

    field: tuple[int, bytes]  # of the GraphProto
    inputs: list[str]
    outputs: list[str]


class Model(NamedTuple):
    """A serialized part of a `Graph`, and the names of its inputs and outputs."""

    data: bytes
    inputs: list[str]
    outputs: list[str]


class Graph:
    """An ONNX graph under construction. Values are identified by name, and all axes are dynamic."""

    def __init__(self) -> None:
        self._definitions: dict[tuple[int, bytes], _Definition] = {}  # by their unnamed encoding
        # The numpy type and the rank of each value that can be an input or an output of a model.
        self.types: dict[str, tuple[str, int]] = {}
        # For a float value that an int8 kernel produced: its integers, scale and zero point.
        self.quantized: dict[str, list[str]] = {}
        self.batched: dict[str, str] = {}  # for those integers: the same with a batch axis of 1

    def add_constant(self, values: np.ndarray | list[int]) -> str:
        """Add a constant with `values`, and return its name."""
        array = np.array(values, np.int64) if isinstance(values, list) else values
        data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
        dimensions = [(1, size) for size in array.shape]
        body = _encode_fields(*dimensions, (2, _ELEMENT_TYPES[array.dtype.name]), (9, data))
        return self._add_definition(5, 8, body, [], 1)[0]

    def add_node(self, operator: str, inputs: Sequence[Operand], **attributes: Attribute) -> str:
        """Call `add_multi_output_node(1, operator, inputs, **attributes)`, and return the name."""
        return self.add_multi_output_node(1, operator, inputs, **attributes)[0]

    def add_multi_output_node(
        self, n_outputs: int, operator: str, inputs: Sequence[Operand], **attributes: Attribute
    ) -> list[str]:
        """Add a node, and return the names of its outputs.

        n_outputs: The number of outputs.
        operator: The ONNX operator type.
        inputs: The operator's inputs.
        attributes: The operator's attributes.
        """
        names = [item if isinstance(item, str) else self.add_constant(item) for item in inputs]
        fields = [(5, _encode_attribute(*item)) for item in attributes.items()]
        domain = _CONTRIB_DOMAIN if operator in _CONTRIB_OPERATORS else ""
        body = _encode_fields(*((1, name) for name in names), (4, operator), *fields, (7, domain))
        return self._add_definition(1, 2, body, names, n_outputs)

    def _add_definition(
        self, field: int, name_field: int, body: bytes, inputs: list[str], n_outputs: int
    ) -> list[str]:
        """Name the outputs of a node or constant. Equal definitions are written and run once."""
        if (field, body) not in self._definitions:
            names = [f"v{len(self._definitions)}_{i}" for i in range(n_outputs)]
            named_body = body + _encode_fields(*((name_field, name) for name in names))
            self._definitions[field, body] = _Definition((field, named_body), inputs, names)
        return self._definitions[field, body].outputs

    def _find_live_definitions(
        self, inputs: Collection[str], outputs: Sequence[str]
    ) -> list[_Definition]:
        """Return the nodes and constants that compute `outputs` from `inputs`, in order."""
        names, live = set(outputs), []
        for definition in reversed(self._definitions.values()):
            if any(name in names and name not in inputs for name in definition.outputs):
                names.update(definition.inputs)
                live.append(definition)
        return live[::-1]

    def find_derived_values(self, inputs: Collection[str], outputs: Sequence[str]) -> list[str]:
        """Return the last values on the paths to `outputs` that depend only on `inputs`."""
        constants, derived, last_values = {""}, set(inputs), []
        for definition in self._find_live_definitions((), outputs):
            variables = [name for name in definition.inputs if name not in constants]
            if not variables:
                constants.update(definition.outputs)
            elif derived.issuperset(variables) and definition.outputs[0] in self.types:
                derived.update(definition.outputs)
            else:
                last_values += [name for name in variables if name in derived]
        return [name for name in dict.fromkeys(last_values) if name not in inputs]

    def build_model(self, inputs: Sequence[str], outputs: list[str]) -> Model:
        """Serialize the part that computes `outputs`, with those of `inputs` that it reads."""
        live = self._find_live_definitions(set(inputs), outputs)
        used = {*outputs, *(name for definition in live for name in definition.inputs)}
        inputs = [name for name in inputs if name in used]
        signature = [
            (field, _encode_value_info(name, *self.types[name]))
            for field, names in ((11, inputs), (12, outputs))
            for name in names
        ]
        opsets = [(8, _encode_fields((1, name), (2, version))) for name, version in _OPSETS.items()]
        graph = _encode_fields((2, "network"), *(d.field for d in live), *signature)
        return Model(_encode_fields((1, _IR_VERSION), *opsets, (7, graph)), inputs, outputs)
