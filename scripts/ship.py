"""Copy the weights of a trained pipeline into the package, as its bundled network."""

from pathlib import Path

import torch
import typer

from spacy_neuralchunk.model.checkpoint import BUNDLED_NETWORK
from spacy_neuralchunk.networks.encoders.words import WordEncoder
from spacy_neuralchunk.pipeline.base import find_component
from spacy_neuralchunk.pipeline.loading import load_pipeline
from spacy_neuralchunk.spans.chunks import CHUNKS_KEY

WEIGHTS = Path(__file__).parents[1] / "spacy_neuralchunk" / "model" / "weights" / "en"
SIZE_LIMIT = 10_000_000
WEIGHT_DEVIATION = 0.22


def rescale_word_weights(words: WordEncoder) -> None:
    """Enlarge the weights below the layer normalization, which leaves the word vectors the same.

    Weight decay leaves them so small that fine-tuning with Adam would soon overwrite them.
    """
    scale = WEIGHT_DEVIATION / words.embedding.data.std()
    words.embedding.data *= scale
    words.spellings.data *= scale
    for layer in (words.hidden, words.output.project):
        scale *= (factor := WEIGHT_DEVIATION / layer.weight.data.std())
        layer.weight.data *= factor
        layer.bias.data *= scale


def main(model: str) -> None:
    pipe = find_component(load_pipeline(model), nested=False, key=CHUNKS_KEY, source=model)
    if not getattr(pipe.checkpoint.config, "clause_width", 0):
        raise typer.BadParameter(f"{model} has no clause head. Expected a clause_width above 0.")
    rescale_word_weights(pipe.checkpoint.network.words)
    data = pipe.checkpoint.to_bytes(torch.float16)  # more precise than int8 inference
    if len(data) >= SIZE_LIMIT:
        raise typer.BadParameter(f"{model} has {len(data):,} bytes; expected under {SIZE_LIMIT:,}.")
    (WEIGHTS / f"{BUNDLED_NETWORK}.safetensors").write_bytes(data)
    print(f"{len(data):,} bytes from {model}")


if __name__ == "__main__":
    typer.run(main)
