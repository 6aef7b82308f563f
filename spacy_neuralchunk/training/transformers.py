"""Support for spacy-transformers and spacy-curated-transformers, which are optional extras."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import spacy
import torch
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import registry
from spacy.vocab import Vocab
from thinc.api import Model
from torch import nn
from torch.nn.functional import embedding_bag

from ..errors import NeuralChunkError
from ..inference.devices import use_training_precision
from ..pipeline.base import get_span_pipes

_EMBEDDING_SCALE = 0.4  # large enough to survive the noise of the first updates


class Transformer(NamedTuple):
    """A transformer of either library.

    module: The torch network.
    embedding: Its wordpiece embedding layer.
    encode_docs: Returns each Doc's wordpiece IDs, without the start and end tokens.
    """

    module: nn.Module
    embedding: nn.Module
    encode_docs: Callable[[list[Doc]], list[list[int]]]


def check_transformer(name: str) -> None:
    """Raise NeuralChunkError unless spacy-transformers is installed and can find the model.

    name: The value of `--transformer`.
    """
    if find_spec("spacy_transformers") is None:
        raise NeuralChunkError(
            "--transformer needs spacy-transformers. Install this package's `transformers` extra."
        )
    from transformers import AutoConfig

    try:
        AutoConfig.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise NeuralChunkError(
            f"--transformer {name}: expected a Hugging Face Hub model or a directory. {error}"
        ) from None


def iterate_transformers(nlp: Language) -> Iterator[Transformer]:
    """Yield each transformer in the components' Thinc models.

    nlp: The pipeline.
    """
    for _, component in nlp.pipeline:
        model: Any = getattr(component, "model", None)
        for node in model.walk() if hasattr(model, "walk") else ():
            if module := getattr(node, "transformer", None):
                encode_docs = partial(_encode_hugging_face_docs, node)
                yield Transformer(module, module.get_input_embeddings(), encode_docs)
            elif node.has_ref("piece_encoder"):
                module = node.get_ref("transformer").shims[0]._model
                layers = (m for name, m in module.named_modules() if "word_embeddings" in name)
                yield Transformer(module, next(layers), partial(_encode_curated_docs, node))


def _encode_hugging_face_docs(node: Any, docs: list[Doc]) -> list[list[int]]:
    return node.tokenizer([doc.text for doc in docs], add_special_tokens=False)["input_ids"]


def _encode_curated_docs(node: Model, docs: list[Doc]) -> list[list[int]]:
    return [ids.dataXd[1:-1].tolist() for ids in node.get_ref("piece_encoder").predict(docs)]


@registry.callbacks("spacy_neuralchunk.freeze_wordpieces.v1")
def make_wordpiece_freezer() -> Callable[[Language], Language]:
    """Make a callback that freezes each transformer's wordpiece embeddings.

    Fine-tuning would update only the corpus's wordpieces, and move them away from all the others.
    """
    return _freeze_wordpieces


def _freeze_wordpieces(nlp: Language) -> Language:
    for transformer in iterate_transformers(nlp):
        transformer.embedding.requires_grad_(False)
    return nlp


@registry.callbacks("spacy_neuralchunk.quick_fine_tuning.v1")
def make_mixed_precision_callback() -> Callable[[Language], Language]:
    """Make a callback that freezes wordpieces, and trains in bfloat16 where that is faster."""

    def enable_mixed_precision(nlp: Language) -> Language:
        for module, _, _ in iterate_transformers(nlp):
            module.forward = partial(_run_in_mixed_precision, module, module.forward)
        return _freeze_wordpieces(nlp)

    return enable_mixed_precision


def _run_in_mixed_precision(
    module: nn.Module, forward: Callable[..., dict[str, object]], *args: object, **kwargs: object
) -> dict[str, object]:
    device = next(module.parameters()).device
    with use_training_precision(device) if module.training else nullcontext():
        outputs = forward(*args, **kwargs)
    for name, output in outputs.items():  # NumPy has no bfloat16.
        outputs[name] = output.float() if isinstance(output, torch.Tensor) else output
    return outputs


@registry.callbacks("spacy_neuralchunk.borrow_embeddings.v1")
def make_embedding_initializer(teacher: str) -> Callable[[Language], Language]:
    """Make a callback that initializes word embeddings from a transformer's principal components.

    The transformer's embeddings are informative for words that are rare in the training text.

    teacher: The name or path of a pipeline with a transformer.
    """

    @torch.no_grad()
    def initialize_embeddings(nlp: Language) -> Language:
        transformer = next(iterate_transformers(spacy.load(teacher)), None)
        if transformer is None:
            raise NeuralChunkError(f"teacher is {teacher}: expected a pipeline with a transformer.")
        for checkpoint in (pipe.checkpoint for pipe in get_span_pipes(nlp)):
            words = checkpoint.vocabulary.words.clear_counts  # A hashed word keeps its random row.
            vectors = average_piece_embeddings(transformer, words)
            table = checkpoint.network.get_parameter("words.embedding")
            width = min(table.shape[1], *vectors.shape)
            components = torch.pca_lowrank(vectors, width, niter=4)[0]
            rows = list(map(checkpoint.vocabulary.words.get_id, words))
            table[rows, :width] = (components * len(vectors) ** 0.5 * _EMBEDDING_SCALE).to(table)
        return nlp

    return initialize_embeddings


def average_piece_embeddings(transformer: Transformer, words: Iterable[str]) -> torch.Tensor:
    """Return [words, width] the mean embedding of each word's wordpieces.

    transformer: The source of the wordpieces and their embeddings.
    words: Lower-case words. The mean includes the capitalized form, which shares the student's row.
    """
    # A word has other wordpieces at the start of a text, so each text starts with a dummy word.
    vocab, spaces = Vocab(), [True, True, False]
    docs = [Doc(vocab, ["a", word, word.capitalize()], spaces) for word in words]
    prefix, *pieces = transformer.encode_docs([Doc(vocab, ["a"], [False]), *docs])
    pieces = [ids[len(prefix) :] for ids in pieces]
    offsets = torch.tensor([0, *map(len, pieces[:-1])]).cumsum(0)
    table = transformer.embedding.get_parameter("weight").detach().cpu()
    return embedding_bag(torch.tensor([i for ids in pieces for i in ids]), table, offsets)


@registry.misc("spacy_neuralchunk.count_wordpieces.v1")
def make_wordpiece_counter(name: str) -> Callable[[Example], int]:
    """Make a `get_length` for `BatchByLength.v1`, since a transformer pads wordpieces, not words.

    name: The transformer whose tokenizer counts them.
    """
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    return lambda example: len(tokenizer.tokenize(example.text))
