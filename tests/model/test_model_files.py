"""A damaged model file is rejected quickly, and without a large allocation."""

import json

import numpy as np
import pytest
import safetensors.torch
import torch

from spacy_neuralchunk.errors import NeuralChunkError
from spacy_neuralchunk.model.checkpoint import Checkpoint
from tests.toy import SMALL_CHUNKER, TEXTS, get_scores, make_pipeline


@pytest.fixture
def checkpoint_bytes(toy):
    return toy.get_pipe("neural_chunker").shim.to_bytes()


def assert_rejected(data):
    with pytest.raises(NeuralChunkError, match="damaged"):
        Checkpoint.from_bytes(data)


def save_without_checksum(data, edit=lambda header, tensors: None):
    """Apply `edit(header, tensors)`, and save without a checksum, as releases before 0.3.0 did."""
    tensors = safetensors.torch.load(data)
    header = json.loads(tensors["neuralchunk"].numpy().tobytes())
    edit(header, tensors)
    tensors["neuralchunk"] = torch.tensor(list(json.dumps(header).encode()), dtype=torch.uint8)
    return safetensors.torch.save(tensors)


class AllocationCounter(torch.overrides.TorchFunctionMode):
    """Counts the elements of the tensors that are not computed from other tensors."""

    element_count = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        if isinstance(result, torch.Tensor) and not any(map(torch.is_tensor, args)):
            self.element_count += result.numel()
        return result


def test_file_without_checksum_loads(checkpoint_bytes, toy):
    nlp = make_pipeline(model=SMALL_CHUNKER)
    nlp.get_pipe("neural_chunker").shim.from_bytes(save_without_checksum(checkpoint_bytes))
    assert get_scores(nlp(TEXTS[0])) == get_scores(toy(TEXTS[0]))


def test_flipped_bit_is_detected(checkpoint_bytes):
    payload_offset = 8 + int.from_bytes(checkpoint_bytes[:8], "little")
    for index in np.random.default_rng(0).integers(payload_offset, len(checkpoint_bytes), 20):
        damaged = bytearray(checkpoint_bytes)
        damaged[index] ^= 1
        assert_rejected(bytes(damaged))
    assert_rejected(checkpoint_bytes.replace(b'"farmer"', b'"former"'))


@pytest.mark.parametrize("value", [float("nan"), float("inf")])
def test_non_finite_value_is_rejected(checkpoint_bytes, value):
    def corrupt_weights(header, tensors):
        tensors["words.embedding"][1, 1] = value

    def corrupt_calibration(header, tensors):
        header["calibration"][0][0] = value

    assert_rejected(save_without_checksum(checkpoint_bytes, corrupt_weights))
    assert_rejected(save_without_checksum(checkpoint_bytes, corrupt_calibration))


def test_calibration_of_wrong_shape_is_rejected(checkpoint_bytes):
    assert_rejected(
        save_without_checksum(
            checkpoint_bytes, lambda header, _: header.update(calibration=[[1], [0]])
        )
    )


@pytest.mark.parametrize(
    "name, size",
    [
        ("hidden_width", 3000),
        ("affix_width", 20_000),
        ("n_layers", 3000),
        ("context_window", 30_001),
        ("longest", 300_000),
    ],
)
def test_sizes_are_validated_before_allocation(checkpoint_bytes, name, size):
    def set_size(header, _):
        for section in (header["sizes"], header["sizes"]["encoder"], header["inventory"]):
            if name in section:
                section[name] = size

    data = save_without_checksum(checkpoint_bytes, set_size)
    with AllocationCounter() as counter:
        assert_rejected(data)
    assert counter.element_count < 10_000_000
