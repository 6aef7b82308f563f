"""The bundled English word embeddings, of which a new slot filler takes its own copy."""

import json

import safetensors.torch
import torch

from ..errors import NeuralChunkError
from .checkpoint import Checkpoint, read_bundled_bytes

EMBEDDINGS_NAME = "meanings"  # of the weights file, its tensor and the network's buffer


def load_pretrained_embeddings(checkpoint: Checkpoint) -> Checkpoint:
    """Fill the embedding buffer of `checkpoint`, if it has one. An unknown word keeps its zeros."""
    table = dict(checkpoint.network.named_buffers()).get(EMBEDDINGS_NAME)
    if table is None:
        return checkpoint
    tensors = safetensors.torch.load(read_bundled_bytes(EMBEDDINGS_NAME))
    vectors, width = tensors[EMBEDDINGS_NAME], table.shape[1]
    if width > vectors.shape[1]:
        raise NeuralChunkError(f"meaning_width must be at most {vectors.shape[1]}, not {width}.")
    words = json.loads(tensors["words"].numpy().tobytes())
    rows = torch.tensor(list(map(checkpoint.vocabulary.words.get_id, words)))
    table[rows[rows > 0]] = vectors[rows > 0, :width]
    return checkpoint
