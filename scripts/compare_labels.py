"""Measure a teacher's agreement with the held-out sentences of a directory of labels."""

from itertools import chain
from pathlib import Path

import spacy
import typer
from spacy.training import Example

from spacy_neuralchunk.corpus.docs import load_docs
from spacy_neuralchunk.evaluation.comparison import compare_examples
from spacy_neuralchunk.evaluation.metrics import count_spans
from spacy_neuralchunk.io.batching import iterate_batches
from spacy_neuralchunk.spans.chunks import CHUNKS_KEY
from spacy_neuralchunk.training.distillation.labelling import HELD_OUT
from spacy_neuralchunk.training.distillation.sentence_stream import Sentence
from spacy_neuralchunk.training.distillation.teacher import Teacher

SAMPLE_SIZE = 64  # sentences for calibrating the int8 scales
TOKEN_ATTRIBUTES = {
    "Tags": lambda token: token.tag_,
    "Lemmas": lambda token: token.lemma_,
    "Heads": lambda token: token.head.i,
    "Labelled heads": lambda token: (token.head.i, token.dep_),
}


def main(teacher: str, labelled: Path, tokens: int = 20_000) -> None:
    vocab = spacy.blank("en").vocab
    paths = sorted((labelled / HELD_OUT).glob("*.spacy"))
    held_out = chain.from_iterable(load_docs(path, vocab) for path in paths)
    references = next(iterate_batches(held_out, len, tokens, tokens))
    sentences = list(map(Sentence.from_doc, references))
    sample = sentences[:SAMPLE_SIZE]
    docs = Teacher(teacher, CHUNKS_KEY, sample, nested=False, on_cpu=True).label_sentences(
        sentences
    )
    pairs = list(zip(chain(*docs), chain(*references), strict=True))
    print(f"Tokens: {len(pairs):,}")
    examples = list(map(Example, docs, references))
    print(f"Chunk F1: {100 * count_spans(compare_examples(examples, CHUNKS_KEY)).f1:.2f}")
    for name, get_value in TOKEN_ATTRIBUTES.items():
        n_equal = sum(get_value(predicted) == get_value(imported) for predicted, imported in pairs)
        print(f"{name}: {n_equal / len(pairs):.2%}")


if __name__ == "__main__":
    typer.run(main)
