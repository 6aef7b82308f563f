"""Compute the pretrained word embeddings of English slot fillers, from a sentence encoder."""

import json
from pathlib import Path

import safetensors.torch
import torch
from transformers import AutoModel, AutoTokenizer

from spacy_neuralchunk.io.batching import iterate_batches
from spacy_neuralchunk.model.checkpoint import load_bundled_checkpoint
from spacy_neuralchunk.tasks.slots.task import EMBEDDING_WIDTH

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
TARGET_STDEV = 50  # of the int8 values, whose maximum is 127


@torch.no_grad()
def main() -> None:
    words = sorted(load_bundled_checkpoint(nested=False).vocabulary.words.counts, key=len)
    tokenizer, model = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER)
    parts = []
    for batch in iterate_batches(words, len, 512, 20_000):
        encoding = tokenizer(batch, padding=True, return_tensors="pt")
        parts.append((model(**encoding)[0] * encoding.attention_mask[..., None]).sum(1))
    vectors = torch.nn.functional.normalize(torch.cat(parts))
    components, singular_values, _ = torch.linalg.svd(
        vectors - vectors.mean(0), full_matrices=False
    )
    # The square root prevents the first few components from dominating.
    table = components[:, :EMBEDDING_WIDTH] * singular_values[:EMBEDDING_WIDTH].sqrt()
    table = (table * TARGET_STDEV / table.std()).round().clamp(-127, 127).to(torch.int8)
    names = torch.frombuffer(bytearray(json.dumps(words).encode()), dtype=torch.uint8)
    path = Path(__file__).parents[1] / "spacy_neuralchunk" / "model/weights/en/meanings.safetensors"
    tensors = {"meanings": table.contiguous(), "words": names}
    path.write_bytes(safetensors.torch.save(tensors, {"source": ENCODER}))
    print(f"{path.name}: {len(words):,} words in {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
