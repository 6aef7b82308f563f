"""The eager torch backend, which runs on any device."""

from collections.abc import Callable

import numpy as np
import torch

from ..networks.layout import NestedArrays, T, to_device
from .devices import reset_torch_modes


class TorchBackend:
    """Implements `Backend` by calling the network's methods directly."""

    concatenate = staticmethod(torch.cat)

    def __init__(self, device: torch.device) -> None:
        """Create a backend for a network on `device`."""
        self._device = device

    def run(self, method: Callable[..., T], *inputs: NestedArrays) -> T:
        """Move `inputs` to the device, and return `method(*inputs)` without gradients."""
        with reset_torch_modes():
            return method(*to_device(inputs, self._device))

    def to_host(self, tensor: torch.Tensor) -> np.ndarray:
        """Convert `tensor` to a numpy array."""
        return tensor.cpu().numpy()
