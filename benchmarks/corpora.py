"""The annotated corpora that every system is trained and evaluated on."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import spacy
import typer
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from spacy_neuralchunk.corpus.docs import save_docs
from spacy_neuralchunk.corpus.reading import read_corpus
from spacy_neuralchunk.corpus.splitting import split_train_dev
from spacy_neuralchunk.evaluation.comparison import compare_examples
from spacy_neuralchunk.evaluation.metrics import count_spans

FILES = {
    "conll2000": ("conll2000/train.txt", "conll2000/test.txt"),
    "atis": ("atis/atis.train.iob", "atis/atis.test.iob"),
    "restaurant": ("mit/restaurant.train.txt", "mit/restaurant.test.txt"),
    "movie": ("mit/movie-eng.train.txt", "mit/movie-eng.test.txt"),
    "trivia": ("mit/movie-trivia10k13.train.txt", "mit/movie-trivia10k13.test.txt"),
    "clauses": ("conll2001/train3", "conll2001/testb3"),
    "hwu64": ("assistants/hwu64.train.jsonl", "assistants/hwu64.test.jsonl"),
    # xSID has no training file, so its larger file (test) is used for training.
    **{
        f"xsid-{lang}": (
            f"assistants/xsid.{lang}.test.conll",
            f"assistants/xsid.{lang}.valid.conll",
        )
        for lang in ("en", "de", "tr", "zh")
    },
}
PARTS = ("train", "dev", "test")
LARGE = ("atis", "restaurant", "movie", "trivia")


def get_language(name: str) -> str:
    return name.partition("-")[2] or "en"


def load_corpus(data: Path, name: str) -> tuple[list[Doc], list[Doc]]:
    """Return the training and test sentences of corpus `name`, from the assets directory `data`."""
    if name == "large":
        train, test = zip(*(load_corpus(data, part) for part in LARGE), strict=True)
        return list(chain(*train)), list(chain(*test))
    nlp = spacy.blank(get_language(name))
    train, test = (read_corpus(data / file, nlp).docs for file in FILES[name])
    return train, test


def load_train_and_dev(data: Path, name: str) -> tuple[list[Doc], list[Doc]]:
    """Return the training and dev sentences of corpus `name`, split as in the workflows."""
    return split_train_dev(load_corpus(data, name)[0])


def make_input_doc(nlp: Language, gold: Doc) -> Doc:
    """Return an unannotated Doc with the words of `gold`, marked as one sentence."""
    words = [token.text for token in gold]
    return Doc(nlp.vocab, words=words, sent_starts=[i == 0 for i in range(len(words))])


def compute_f1(nlp: Language, gold: Sequence[Doc], key: str = "chunks") -> float:
    """Return F1 in percent on gold tokens. Entities are scored if `nlp` sets no group `key`."""
    examples, docs = [], nlp.pipe(make_input_doc(nlp, doc) for doc in gold)
    for doc, reference in zip(docs, gold, strict=True):
        if key not in doc.spans:
            doc.spans[key] = list(doc.ents)
        examples.append(Example(doc, reference))
    return 100 * count_spans(compare_examples(examples, key)).f1


def save_splits(
    name: str, output_directory: Path, data: Path = Path("assets"), dev_fraction: float = 0.1
) -> None:
    """Write train.spacy, dev.spacy and test.spacy for corpus `name`."""
    docs, test = load_corpus(data, name)
    for part, split_docs in zip(PARTS, (*split_train_dev(docs, dev_fraction), test), strict=True):
        save_docs(split_docs, output_directory / f"{part}.spacy")


if __name__ == "__main__":
    typer.run(save_splits)
