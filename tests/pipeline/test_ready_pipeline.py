"""The pipeline of `spacy.load("spacy_neuralchunk")`."""

import pickle

import pytest
import spacy

import spacy_neuralchunk
from tests.toy import run_python

NAME = "spacy_neuralchunk"
TEXT = "Tim Cook visited Paris.[3]It rained on the old houses."


@pytest.fixture(scope="module")
def nlp():
    return spacy.load(NAME)


def describe_doc(doc):
    return doc.to_json()["tokens"], [chunk.text for chunk in doc.noun_chunks]


def test_pipeline_writes_all_syntax_with_the_tokenizer_of_the_commands(nlp):
    doc = nlp(TEXT)
    assert [token.text for token in doc[3:9]] == ["Paris", ".", "[", "3", "]", "It"]
    for name in ("TAG", "POS", "LEMMA", "MORPH", "DEP", "SENT_START"):
        assert doc.has_annotation(name, require_complete=True)
    assert [chunk.root.text for chunk in doc.noun_chunks] == ["Cook", "Paris", "It", "houses"]


def test_meta_describes_the_pipeline(nlp):
    expected = {"lang": "en", "name": "neuralchunk", "version": spacy_neuralchunk.__version__}
    assert expected.items() <= nlp.meta.items() and nlp.meta["pipeline"] == ["neural_chunker"]
    assert "NP" in nlp.meta["labels"]["neural_chunker"]


def test_pipeline_is_saved_and_pickled(nlp, tmp_path):
    nlp.to_disk(tmp_path)
    for copy in (spacy.load(tmp_path), pickle.loads(pickle.dumps(nlp))):
        assert describe_doc(copy(TEXT)) == describe_doc(nlp(TEXT))
        assert copy.analyze_pipes()["summary"] == nlp.analyze_pipes()["summary"]


@pytest.mark.parametrize(
    "options, enabled, loaded",
    [
        ({"disable": "neural_chunker"}, 0, 1),
        ({"exclude": ["neural_chunker"]}, 0, 0),
        ({"enable": ["neural_chunker"]}, 1, 1),
        ({"disable": ["ner", "parser"], "exclude": ["lemmatizer"]}, 1, 1),
    ],
)
def test_components_are_selected(options, enabled, loaded):
    nlp = spacy.load(NAME, **options)
    assert (len(nlp.pipe_names), len(nlp.component_names)) == (enabled, loaded)


def test_config_and_vocab_are_used():
    vocab = spacy.blank("en").vocab
    config = {"components": {"neural_chunker": {"set_deps": False}}, "nlp.batch_size": 7}
    nlp = spacy.load(NAME, vocab=vocab, config=config)
    doc = nlp(TEXT)
    assert doc.vocab is vocab and nlp.batch_size == 7
    assert doc.has_annotation("TAG") and not doc.has_annotation("DEP")


def test_entity_recognizer_is_sourced():
    pytest.importorskip("en_core_web_sm")
    nlp, source = spacy.load(NAME), spacy.load("en_core_web_sm")
    nlp.add_pipe("ner", source=source)
    doc = nlp("Tim Cook visited Paris.")
    assert [(entity.root.dep_, entity.label_) for entity in doc.ents] == [
        ("nsubj", "PERSON"),
        ("dobj", "GPE"),
    ]


def test_import_loads_no_dependency():
    script = f"import sys, {NAME}; print({{'spacy', 'torch', 'numpy'}} & sys.modules.keys())"
    assert run_python("-c", script).stdout == "set()\n"
