"""The Thinc shim that owns a network: sized at `initialize`, and updated by Thinc's optimizer."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import torch
from thinc.api import Optimizer, Shim
from thinc.types import FloatsXd

from ..inference.devices import get_current_device
from ..inference.predictor import Predictor
from ..networks.base import NetworkConfig
from ..tasks.registry import get_network_type, get_task, is_compatible
from .checkpoint import Checkpoint, ModelFileError, load_bundled_checkpoint
from .flat_weights import FlatWeights

OPTIMIZER_NAME = "neuralchunk"

_State = tuple[NetworkConfig, bool, bytes | None, bool]


class NetworkShim(Shim):
    """Not a `PyTorchShim`, which changes cupy's allocator for the whole process.

    config: The settings from which a new network is built.
    uses_bundled: Whether to use the bundled weights until there are others.
    """

    _weights: FlatWeights  # set whenever `checkpoint` is

    def __init__(self, config: NetworkConfig, uses_bundled: bool = False) -> None:
        super().__init__(None)
        self.config, self.uses_bundled = config, uses_bundled
        self.network_name = get_network_type(config).__name__  # then that of the checkpoint
        self.checkpoint: Checkpoint | None = None
        self.is_initialized = self.is_updated = False
        self.device = get_current_device()
        self._reset_process_state()

    def _reset_process_state(self) -> None:
        self._pid = os.getpid()
        self._lock = threading.RLock()
        self._predictors: dict[bool, tuple[int, Predictor]] = {}  # with the weights' version

    def set_checkpoint(self, checkpoint: Checkpoint | None) -> None:
        """Take ownership of `checkpoint`, and move its network to the shim's device."""
        if checkpoint is not None:
            self._weights = FlatWeights(checkpoint.network, self.device)
            self.network_name = checkpoint.network_name
        self._predictors = {}
        self.checkpoint = checkpoint

    def ensure_checkpoint(self) -> Checkpoint:
        """Return the checkpoint, loading the bundled one if there is none yet."""
        if self._pid != os.getpid():
            torch.set_num_threads(1)  # torch's thread pool hangs in a forked child
            self._reset_process_state()
        with self._lock:
            if self.checkpoint is None and self.uses_bundled:
                self.set_checkpoint(load_bundled_checkpoint(get_task(self.config).nested))
            if self.checkpoint is None:
                raise ValueError("The model has not been initialized.")
            return self.checkpoint

    def get_predictor(
        self, *, tuned: bool, find_peers: Callable[[], Iterable["NetworkShim"]] = tuple
    ) -> Predictor:
        """Return a predictor for the current weights.

        tuned: Whether to use the ONNX Runtime backend.
        find_peers: Returns the shims whose word cache a new predictor may share.
        """
        if predictor := self._get_cached_predictor(tuned):
            return predictor
        checkpoint = self.ensure_checkpoint()
        with self._lock:
            if not (predictor := self._get_cached_predictor(tuned)):
                network, nested = checkpoint.network, checkpoint.task.nested
                version = self._weights.version
                predictor = Predictor(network, checkpoint.vocabulary, tuned=tuned, nested=nested)
                if not self.is_updated:  # in training, the next update would invalidate the cache
                    peers = (shim._get_cached_predictor(tuned) for shim in find_peers())
                    predictor.prefill_embedding_cache(filter(None, peers))
                self._predictors[tuned] = version, predictor
            return predictor

    def _get_cached_predictor(self, tuned: bool) -> Predictor | None:
        """A forked process needs a new predictor, since a fork copies locks that are held."""
        cached = self._predictors.get(tuned)
        if cached and cached[0] == self._weights.version and self._pid == os.getpid():
            return cached[1]
        return None

    @property
    def _optimizer_key(self) -> tuple[int, str]:
        """Includes the parameter count, so that a resized network gets new optimizer state."""
        return self.id, f"{OPTIMIZER_NAME}-{len(self._weights)}"

    def finish_update(self, optimizer: Optimizer) -> None:
        """Call `optimizer` once on all weights: it is faster, and clips the global norm."""
        if self.checkpoint and hasattr(optimizer, "register_matrices"):  # `Muon`
            optimizer.register_matrices(self._optimizer_key, self._weights.hidden_matrices)
        if self.checkpoint and self._weights.apply_update(partial(optimizer, self._optimizer_key)):
            self.checkpoint.reset_calibration()

    def use_params(self, params: Mapping[object, FloatsXd]) -> AbstractContextManager[None]:  # type: ignore[override]
        """Temporarily use the optimizer's averages `params` as the weights."""
        if self.checkpoint is None or self._optimizer_key not in params:
            return nullcontext()
        return self._weights.use_values(params[self._optimizer_key])

    def to_device(self, device_type: str, device_id: int) -> None:
        """Move to the CPU if `device_type` is "cpu", and otherwise to the GPU `device_id`."""
        self.device = torch.device("cpu" if device_type == "cpu" else f"cuda:{device_id}")
        self.set_checkpoint(self.checkpoint)

    def to_bytes(self) -> bytes:
        """Serialize the checkpoint."""
        return self.ensure_checkpoint().to_bytes()

    def from_bytes(self, data: bytes) -> "NetworkShim":
        """Load the checkpoint that is serialized in `data`."""
        checkpoint = Checkpoint.from_bytes(data)
        if not is_compatible(checkpoint.network_name, self.network_name):
            raise ModelFileError(
                f"These are the weights of a {checkpoint.network_name} network, but the config "
                f"expects {self.network_name}."
            )
        self.device, self.is_initialized = get_current_device(), True
        self.set_checkpoint(checkpoint)
        return self

    def __getstate__(self) -> _State:
        data = self.to_bytes() if self.checkpoint else None
        return self.config, self.uses_bundled, data, self.is_initialized

    def __setstate__(self, state: _State) -> None:
        config, uses_bundled, data, is_initialized = state
        NetworkShim.__init__(self, config, uses_bundled)
        if data:
            self.from_bytes(data)
        self.is_initialized = is_initialized
