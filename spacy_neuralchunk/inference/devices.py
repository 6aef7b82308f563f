"""Device selection, and isolating the networks from the caller's torch modes."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

import numpy as np
import torch
from thinc.api import get_torch_default_device, xp2torch
from thinc.types import ArrayXd

from ..errors import NeuralChunkError

_AUTOCAST_DEVICE_TYPES = list(filter(torch.amp.is_autocast_available, ("cpu", "cuda", "mps")))


def get_current_device() -> torch.device:
    """Return the torch device that corresponds to Thinc's current ops."""
    try:
        return get_torch_default_device()
    except (AssertionError, RuntimeError) as error:
        raise NeuralChunkError(
            f"spaCy is set to use a GPU, but torch {torch.__version__} cannot use it: {error}. "
            "Install a CUDA build of torch (see pytorch.org), or run on the CPU."
        ) from None


def view_as_tensor(array: np.ndarray | ArrayXd) -> torch.Tensor:
    """Return a tensor that shares memory with `array`, a numpy or cupy array."""
    if isinstance(array, np.ndarray):
        return torch.from_numpy(array)
    # Without `device`, xp2torch would copy the array to the device of the current ops.
    cupy_device = getattr(array, "device", None)
    return xp2torch(array, device=torch.device("cuda", getattr(cupy_device, "id", 0)))


def use_training_precision(device: torch.device) -> AbstractContextManager[object]:
    """Return bfloat16 autocast if `device` is a CPU with bfloat16 instructions, else a no-op.

    Without those instructions, bfloat16 is slower than float32.
    """
    # Older versions of torch do not report CPU capabilities, and train in float32.
    capabilities = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    if device.type == "cpu" and capabilities.get("avx512_bf16"):
        return torch.autocast("cpu", torch.bfloat16)
    return nullcontext()


@contextmanager
def reset_torch_modes(*, grad: bool = False) -> Iterator[None]:
    """Disable the caller's inference mode and autocast, both of which are thread-local.

    grad: Whether to enable gradients inside the block.
    """
    with torch.inference_mode(False), torch.set_grad_enabled(grad), ExitStack() as stack:
        for device_type in filter(torch.is_autocast_enabled, _AUTOCAST_DEVICE_TYPES):
            stack.enter_context(torch.autocast(device_type, enabled=False))
        yield
