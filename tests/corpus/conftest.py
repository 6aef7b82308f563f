"""Fixtures that read corpora with a blank English pipeline."""

import json

import pytest
import spacy

from spacy_neuralchunk.corpus.reading import read_corpus
from tests.toy import ROOT, format_spans


@pytest.fixture(scope="session")
def read_path():
    """Reads a corpus file or directory."""
    nlp = spacy.blank("en")
    return lambda path, **options: read_corpus(path, nlp, **options)


@pytest.fixture(scope="session")
def read_sample(read_path):
    """Reads a corpus in tests/samples/corpora by name."""
    directory = ROOT / "tests" / "samples" / "corpora"
    return lambda name, **options: read_path(directory / name, **options)


@pytest.fixture
def read_content(read_path, tmp_path):
    """Writes a string or bytes to `tmp_path / name`, and reads that file."""

    def write_and_read(content, name="a.txt", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_path(tmp_path / name, **options)

    return write_and_read


@pytest.fixture
def read_records(read_content):
    """Writes dicts as JSON Lines, and reads that file."""

    def write_and_read(*records, **options):
        return read_content("\n".join(map(json.dumps, records)), "a.jsonl", **options)

    return write_and_read


@pytest.fixture(scope="session")
def format_docs():
    """Returns each Doc of a corpus as its space-separated tokens and its formatted spans."""
    return lambda corpus: [
        (" ".join(token.text for token in doc), format_spans(doc, corpus.key))
        for doc in corpus.docs
    ]
