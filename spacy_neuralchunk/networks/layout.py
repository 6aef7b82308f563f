"""The memory layout of a batch of sentences, and the interface of the inference backends.

Each token is a row of flat arrays, with one padding row before and after every sentence. Adjacent
tokens are therefore adjacent rows, and row 0 is the target of every out-of-range index.

The tuples here are generic in their array type. They are built from numpy arrays on the host, and
a network receives them as tensors on its device.
"""

from collections.abc import Callable, Iterable
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Ints = NDArray[np.int64]
Floats = NDArray[np.float32]
Bools = NDArray[np.bool_]
Array = np.ndarray | Tensor
NestedArrays = Array | tuple["NestedArrays", ...]
ArrayT = TypeVar("ArrayT", bound=Array)
T = TypeVar("T")


class BatchLayout(NamedTuple, Generic[ArrayT]):
    """Index arrays that relate the rows of a batch to its sentences."""

    is_token: ArrayT  # [rows, 1] 1.0 for a token, 0.0 for a padding row
    grid: ArrayT  # [time steps, sentences] the row at each time step; 0 past a sentence's end
    cell: ArrayT  # [rows] each row's index in the flattened `grid`
    first: ArrayT  # [sentences] the row of each sentence's first token
    last: ArrayT  # [sentences] the row of its last token
    lengths: ArrayT  # [sentences]
    ends: ArrayT  # [sentences, 2] `last` and `first`
    neighbors: ArrayT  # [rows, 3] the previous row, the row itself and the next; 0 for padding
    before: ArrayT  # [rows] a contiguous copy of `neighbors[:, 0]`
    after: ArrayT  # [rows] a contiguous copy of `neighbors[:, 2]`
    sentence: ArrayT  # [rows] the index of each row's sentence


class EncoderInput(NamedTuple, Generic[ArrayT]):
    """The input of a network. Row i has the word vector `vectors[vector_ids[i]]`."""

    vectors: ArrayT  # [distinct words, width], in the range -1 to 1
    vector_ids: ArrayT  # [rows]
    tag_ids: ArrayT  # [rows, tags per word]


HostLayout = BatchLayout[np.ndarray]
DeviceLayout = BatchLayout[Tensor]
HostInput = EncoderInput[np.ndarray]
DeviceInput = EncoderInput[Tensor]


class Rows(NamedTuple):
    """The sentences to decode, and the constraints on their chunks."""

    first: Ints  # [sentences] the row of each sentence's first token
    lengths: Ints  # [sentences]
    # [rows] A region is a run of equal values, and no chunk crosses its boundary. The value is 0
    # in padding rows, positive in a fixed span, and negative where decoding is unconstrained.
    regions: Ints

    @property
    def last(self) -> Ints:
        """[sentences] The row of each sentence's last token."""
        return self.first + self.lengths - 1


class Backend(Protocol):
    """Runs the methods of a network for inference.

    A backend may represent tensors by an array type of its own. Callers only slice such arrays or
    pass them back to the backend, and read their values through `to_host`.
    """

    def run(self, method: Callable[..., T], *inputs: NestedArrays) -> T:
        """Return `method(*inputs)`, without gradients.

        method: A bound method of the network or of one of its modules.
        inputs: Its arguments, with a numpy array or an earlier result for each tensor.
        """

    def to_host(self, tensor: Tensor, /) -> np.ndarray:
        """Convert `tensor`, a result of `run`, to a numpy array."""

    def concatenate(self, tensors: list[Tensor], /) -> Array:
        """Concatenate `tensors`, which are results of `run`, on axis 0."""


def build_layout(lengths: Ints, rows_multiple: int = 1, length_multiple: int = 1) -> HostLayout:
    """Assign rows to the tokens of a batch.

    lengths: [sentences] The number of tokens in each sentence.
    rows_multiple: Padding rows are appended until the row count is a multiple of this.
    length_multiple: The number of time steps is rounded up to a multiple of this.
    """
    ends = (lengths + 1).cumsum().repeat(2).reshape(-1, 2) - 1
    ends[:, 1] -= lengths - 1
    last, first = ends[:, 0], ends[:, 1]
    steps = np.arange(-(-lengths.max() // length_multiple) * length_multiple)[:, None]
    grid = (first + steps) * (steps < lengths)
    cell = np.zeros(-(-(int(last[-1]) + 2) // rows_multiple) * rows_multiple, np.int64)
    cell[grid.ravel()] = np.arange(grid.size)
    cell[0] = 0
    rows = np.zeros(len(cell) + 2, np.int64)  # each token's row, and an extra 0 at either end
    rows[grid + 1] = grid
    is_token = rows[1:-1] > 0
    neighbors = np.empty((len(cell), 3), np.int64)
    neighbors[:, 0] = before = rows[:-2] * is_token
    neighbors[:, 1] = rows[1:-1]
    neighbors[:, 2] = after = rows[2:] * is_token
    mask = is_token[:, None].astype(np.float32)
    return BatchLayout(
        mask, grid, cell, first, last, lengths, ends, neighbors, before, after, cell % len(lengths)
    )


def concatenate_ranges(starts: Ints, lengths: Ints) -> Ints:
    """Concatenate `range(start, start + length)` over all pairs.

    starts: [ranges] The first value of each range.
    lengths: [ranges] The length of each range.
    """
    offsets = (starts - lengths.cumsum() + lengths).repeat(lengths)
    return offsets + np.arange(len(offsets))


def enumerate_pairs(keys: Ints, values: Ints, low: Ints, high: Ints) -> tuple[Ints, Ints]:
    """Pair each key with every value in the key's range.

    keys: [keys] Arbitrary identifiers.
    values: [values] Sorted in ascending order.
    low: [keys] The inclusive lower bound of each key's range.
    high: [keys] The inclusive upper bound.
    Returns the keys [pairs] and the values [pairs].
    """
    begin = values.searchsorted(low)
    counts = values.searchsorted(high, "right") - begin
    return keys.repeat(counts), values[concatenate_ranges(begin, counts)]


def map_arrays(function: Callable[..., object], nest: object) -> Any:
    """Apply `function` to every array in `nest`, an array or nested tuples of arrays.

    Returns the results in tuples of the same types.
    """
    if not isinstance(nest, tuple):
        return function(nest)
    return rebuild_tuple(nest, [map_arrays(function, item) for item in nest])


def rebuild_tuple(template: tuple[object, ...], items: Iterable[object]) -> tuple[object, ...]:
    """Build a tuple from `items`, with the same type (named or plain) as `template`."""
    return tuple.__new__(type(template), items)


def to_device(nest: NestedArrays, device: torch.device) -> Any:
    """Convert every array in `nest` to a tensor on `device`, and preserve the structure."""

    def convert_array(array: Array) -> Tensor:
        tensor = torch.as_tensor(array)
        non_blocking = device.type == "cuda"  # a blocking copy would wait for all queued kernels
        return tensor.to(device, tensor.dtype, non_blocking)

    return map_arrays(convert_array, nest)
