"""Checks that a model file is intact, and that its header asks for no more memory than it holds."""

import json
import math
import zlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_CHECKSUM_KEY = "crc32"
_FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn, torch.full, torch.eye)
_RANDOM_FILLS = (torch.nn.init.uniform_, torch.nn.init.kaiming_uniform_, Tensor.uniform_)
_UNSAVED_ELEMENT_COUNT = 4_000_000  # allowed for the non-persistent buffers
_MIN_TENSOR_COST = 1000  # elements; so that a huge number of tiny layers is refused too


def compute_checksum(tensors: dict[str, Tensor]) -> dict[str, str]:
    """Return the checksum of `tensors` as safetensors metadata, which older releases ignore."""
    crc = 0
    for name, tensor in sorted(tensors.items()):
        crc = zlib.crc32(f"{name} {tensor.dtype}".encode(), crc)
        crc = zlib.crc32(tensor.reshape(-1).view(torch.uint8).numpy().data, crc)
    return {_CHECKSUM_KEY: f"{crc:08x}"}


def verify_checksum(data: bytes, tensors: dict[str, Tensor]) -> None:
    """Raise ValueError if the file `data` has a checksum that its `tensors` do not match."""
    index = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    saved = (index.get("__metadata__") or {}).get(_CHECKSUM_KEY)  # format 1 has none
    if saved is not None and saved != (actual := compute_checksum(tensors)[_CHECKSUM_KEY]):
        raise ValueError(f"The checksum is {actual}, but {saved} was saved.")


def verify_finite(tensors: list[Tensor]) -> None:
    """Raise ValueError if one of `tensors` holds a NaN or an infinity."""
    # A sum is much faster than a test of each element, and propagates both.
    if not all(tensor.detach().sum().isfinite() for tensor in tensors):
        raise ValueError("Some weights are not finite numbers.")


class AllocationLimit(torch.overrides.TorchFunctionMode):
    """Raises ValueError if building a network allocates much more than its saved weights hold.

    It also skips random initialization. torch's meta device would do both, but takes a second to
    start.

    tensors: The saved weights.
    settings: The saved config, whose integers are checked at once.
    """

    def __init__(self, tensors: dict[str, Tensor], settings: object) -> None:
        super().__init__()
        costs = (tensor.numel() + _MIN_TENSOR_COST for tensor in tensors.values())
        self._budget = _UNSAVED_ELEMENT_COUNT + sum(costs)
        self._check_budget(_find_max_integer(settings))

    def __torch_function__(
        self, func: Callable[..., object], types: object, args: Any = (), kwargs: Any = None
    ) -> object:
        if func in _RANDOM_FILLS:
            return args[0] if args else kwargs["tensor"]
        if func in _FACTORIES:
            self._charge_budget(math.prod(args if isinstance(args[0], int) else args[0]))
        elif func is torch.arange:
            self._charge_budget(max(args))
        elif func is Tensor.repeat:
            self._charge_budget(args[0].numel() * math.prod(args[1:]))
        return func(*args, **kwargs or {})

    def _charge_budget(self, element_count: int) -> None:
        self._check_budget(element_count)
        self._budget -= max(element_count, _MIN_TENSOR_COST)

    def _check_budget(self, element_count: int) -> None:
        if element_count > self._budget:
            raise ValueError(f"The header asks for {element_count} elements, of {self._budget}.")


def _find_max_integer(value: object) -> int:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return max(map(_find_max_integer, items), default=0)
    return value if isinstance(value, int) else 0
