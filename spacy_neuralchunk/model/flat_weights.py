"""A network's parameters as views of one buffer, and their gradients as views of another."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import torch
from thinc.api import torch2xp
from thinc.types import FloatsXd
from torch import Tensor, nn

from ..compat import get_tensor_version
from ..inference.devices import reset_torch_modes, view_as_tensor


class MatrixLocation(NamedTuple):
    """A row-major matrix in a flat buffer."""

    offset: int
    row_count: int
    column_count: int


class FlatWeights:
    """An optimizer updates the two buffers in place, and one version counter sees every change.

    network: Is moved into new float32 tensors, whichever mode of torch it was built in.
    device: The device of those tensors.
    """

    @reset_torch_modes()
    def __init__(self, network: nn.Module, device: torch.device) -> None:
        self._network = network
        parameters = dict(network.named_parameters())
        self._shapes = [parameter.shape for parameter in parameters.values()]
        flat = torch.cat([parameter.detach().reshape(-1) for parameter in parameters.values()])
        self._values = flat.to(device, torch.float32)
        self._value_views = self._split_buffer(self._values)
        for (name, parameter), view in zip(parameters.items(), self._value_views, strict=True):
            self._set_tensor(name, nn.Parameter(view, parameter.requires_grad))
        for name, buffer in list(network.named_buffers()):
            dtype = torch.float32 if buffer.is_floating_point() else buffer.dtype
            self._set_tensor(name, buffer.to(device, dtype, copy=True))
        self._gradient: Tensor | None = None  # allocated at the first update
        self._gradient_views: list[Tensor] = []
        self._cleared_gradient_version = -1

    def __len__(self) -> int:
        return len(self._values)

    @cached_property
    def hidden_matrices(self) -> list[MatrixLocation]:
        """The weights of the linear layers below the heads."""
        matrices, offset = [], 0
        for name, parameter in self._network.named_parameters():
            is_hidden = name.startswith(("words.", "encoder.")) and name.endswith(".weight")
            if is_hidden and parameter.dim() == 2 and parameter.numel():
                matrices.append(MatrixLocation(offset, *parameter.shape))
            offset += parameter.numel()
        return matrices

    @property
    def version(self) -> int:
        """Increases whenever a parameter is modified."""
        return get_tensor_version(self._values)

    @reset_torch_modes()
    def apply_update(self, optimize: Callable[..., tuple[FloatsXd, FloatsXd]]) -> bool:
        """Call `optimize` on the weights and the gradient, and clear the gradient.

        Returns False, and does nothing, if no gradient has accumulated since the last call.
        """
        if (gradient := self._collect_gradient()) is None:
            return False
        updated, _ = optimize(torch2xp(self._read_values()), torch2xp(gradient))
        self._write_values(view_as_tensor(updated))
        self._cleared_gradient_version = get_tensor_version(gradient.zero_())
        return True

    @contextmanager
    def use_values(self, values: FloatsXd) -> Iterator[None]:
        """Replace the weights by `values` [parameters] within the block."""
        original = self._read_values().clone()
        self._write_values(view_as_tensor(values))
        try:
            yield
        finally:
            self._write_values(original)

    def _split_buffer(self, buffer: Tensor) -> list[Tensor]:
        parts = buffer.split([shape.numel() for shape in self._shapes])
        return [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def _set_tensor(self, name: str, tensor: Tensor) -> None:
        module_name, _, attribute = name.rpartition(".")
        setattr(self._network.get_submodule(module_name), attribute, tensor)

    def _find_moved_parameters(self) -> list[tuple[Tensor, Tensor]]:
        """Pair each parameter that no longer aliases its view with it. cuDNN moves an LSTM's."""
        pairs = zip(self._network.parameters(), self._value_views, strict=True)
        return [(tensor, view) for tensor, view in pairs if tensor.data_ptr() != view.data_ptr()]

    @reset_torch_modes()
    def _read_values(self) -> Tensor:
        for parameter, view in self._find_moved_parameters():
            view.copy_(parameter)
        return self._values

    @reset_torch_modes()
    def _write_values(self, values: Tensor) -> None:
        if values.data_ptr() != self._values.data_ptr():
            self._values.copy_(values)
        torch.autograd.graph.increment_version(self._values)  # torch misses a write through numpy
        for parameter, view in self._find_moved_parameters():
            parameter.copy_(view)

    def _collect_gradient(self) -> Tensor | None:
        parameters = list(self._network.parameters())
        if all(parameter.grad is None for parameter in parameters):
            return None
        if self._gradient is None:
            self._gradient = torch.zeros_like(self._values)
            self._gradient_views = self._split_buffer(self._gradient)
        for parameter, view in zip(parameters, self._gradient_views, strict=True):
            if (gradient := parameter.grad) is not view:  # at first, or after a `zero_grad`
                parameter.grad = view.zero_() if gradient is None else view.copy_(gradient)
        is_cleared = get_tensor_version(self._gradient) == self._cleared_gradient_version
        return None if is_cleared else self._gradient
