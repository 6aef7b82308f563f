"""The transformations that draw on a gold corpus, through the settings of `Corpus.v1`."""

import json
import random

import pytest
import spacy

from spacy_neuralchunk.training.readers import ExampleReader
from tests.toy import format_spans, make_example, make_gold_doc, save_examples

UTTERANCES = ["fly to [city Rome] on [day Monday]", "leave for [city New York] on [day Friday]"]
SLOTS = {"city Rome", "city New York", "day Monday", "day Friday"}


@pytest.fixture
def read_epochs(tmp_path):
    """A function that returns the gold Docs of 200 epochs over `UTTERANCES`."""
    examples = [make_example(make_gold_doc(utterance)) for utterance in UTTERANCES]
    path, nlp = save_examples(examples, tmp_path / "gold.spacy"), spacy.blank("en")

    def read_docs(**settings):
        random.seed(0)
        reader = ExampleReader(path, **settings)
        return [example.reference for _ in range(200) for example in reader(nlp)]

    return read_docs


@pytest.fixture
def values_path(tmp_path):
    path = tmp_path / "values.json"
    path.write_text(json.dumps({"value_lists": {"city": ["Oslo"]}}))
    return path


def collect_slots(docs):
    return {slot for doc in docs for slot in format_spans(doc)}


def test_unchanged_docs_are_not_copied(read_epochs):
    assert len(set(read_epochs())) == len(UTTERANCES)


def test_swap_values_preserves_labels(read_epochs):
    docs = read_epochs(swap_values=1)
    assert collect_slots(docs) == SLOTS
    assert len({doc.text for doc in docs}) == 8  # 2 templates, 2 cities and 2 days


def test_bare_values_are_single_slots_or_words(read_epochs):
    docs = read_epochs(bare_values=1)
    assert collect_slots(docs) == SLOTS
    assert all(len(span) == len(doc) for doc in docs for span in doc.spans["chunks"])
    assert {len(doc) for doc in docs if not doc.spans["chunks"]} == {1}


def test_commas_separate_values_or_occur_inside_values(read_epochs):
    docs = read_epochs(commas=1)
    assert collect_slots(docs) == SLOTS | {"city New , York"}
    assert any("Rome , New York" in doc.text for doc in docs)


def test_listed_values_occur_as_slots_and_as_decoys(read_epochs, values_path):
    docs = read_epochs(values=values_path)
    assert {"city Oslo", "city oslo"} <= collect_slots(docs)
    assert any("oslo" in doc.text and "city oslo" not in format_spans(doc) for doc in docs)


def test_typos_lengthen_singleton_words(read_epochs):
    for doc in read_epochs(typos=1)[::2]:
        assert [len(token) for token in doc[:3]] == [len("fly") + 1, len("to") + 1, len("Rome") + 1]
        assert [(span.start, span.end) for span in doc.spans["chunks"]] == [(2, 3), (4, 5)]


def test_typos_apply_to_words_that_are_not_in_the_corpus(read_epochs, values_path):
    slots = collect_slots(read_epochs(typos=1, values=values_path))
    assert any(slot.startswith("city O") and len(slot) == len("city Oslo") + 1 for slot in slots)
