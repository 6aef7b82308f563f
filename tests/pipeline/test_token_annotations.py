"""Tags, lemmas, trees and sentence boundaries from the syntax heads, which replace a parser's."""

import pickle
import random

import pytest
import spacy
from spacy.tokens import Doc, DocBin

from spacy_neuralchunk.errors import NeuralChunkError
from spacy_neuralchunk.phrases import verb_groups
from tests.toy import (
    SMALL_CONVOLUTIONS,
    make_example,
    make_parsed_doc,
    make_phrase_examples,
    make_pipeline,
    train_pipeline,
    update_pipeline,
)

NOUNS, VERBS = ["cats", "dogs", "birds", "cooks"], ["chased", "kicked", "called"]
TEXT = "the cats chased the dogs .\n\nthe birds kicked the cooks ."
ATTRIBUTES = {name: f"token.{name.lower()}" for name in ("TAG", "POS", "LEMMA", "MORPH", "DEP")}
ATTRIBUTES["SENT_START"] = "token.is_sent_start"


def make_parsed_examples(lang):
    rng, vocab, examples = random.Random(0), spacy.blank(lang).vocab, []
    for _ in range(30):
        (subject, target), verb = rng.sample(NOUNS, 2), rng.choice(VERBS)
        doc = make_parsed_doc(
            f"[NP the/DET/det/{subject} {subject}/NOUN/nsubj/{verb}] "
            f"[VP {verb}/VERB/ROOT/{verb}] "
            f"[NP the/DET/det/{target} {target}/NOUN/obj/{verb}] ./PUNCT/punct/{verb}",
            vocab,
        )
        for token in doc:
            token.lemma_ = token.text.removesuffix("s").removesuffix("ed")
        examples.append(make_example(doc))
    return examples


@pytest.fixture(scope="module")
def model_directory(build_once):
    """A toy model with syntax heads, in a language without bundled weights as a fallback."""

    def save_pipeline(directory):
        model = SMALL_CONVOLUTIONS | {"syntax": True}
        train_pipeline(make_parsed_examples("xx"), steps=60, lang="xx", model=model).to_disk(
            directory
        )

    return build_once("token_annotations", save_pipeline)


def load_pipeline(directory, **settings):
    return spacy.load(directory, config={"components": {"neural_chunker": settings}})


def get_verb_arguments(doc):
    return [(g.subject.text, g.text, g.object.text) for g in verb_groups(doc)]


def test_noun_chunks_setting_writes_tags_lemmas_and_sentences(model_directory):
    for doc in load_pipeline(model_directory, noun_chunks=True).pipe([TEXT, TEXT]):
        assert [sentence.start for sentence in doc.sents] == [0, 7]
        assert " ".join(t.pos_ for t in doc[:8]) == "DET NOUN VERB DET NOUN PUNCT SPACE DET"
        assert [t.lemma_ for t in doc[7:]] == ["the", "bird", "kick", "the", "cook", "."]
        assert doc.has_annotation("TAG", require_complete=True)
    assert [
        len(doc) for doc in load_pipeline(model_directory, noun_chunks=True).pipe(["", " ", ""])
    ] == [0, 1, 0]


@pytest.mark.parametrize(
    "settings, expected",
    [
        ({}, []),
        ({"set_tags": True}, ["TAG", "POS", "LEMMA", "MORPH"]),
        ({"set_deps": True}, ["DEP", "SENT_START"]),
        ({"set_sents": True}, ["SENT_START"]),
        ({"noun_chunks": True, "set_tags": False}, ["DEP", "SENT_START"]),
        ({"noun_chunks": True, "set_tags": False, "set_deps": False}, ["SENT_START"]),
    ],
)
def test_only_requested_attributes_are_written(model_directory, settings, expected):
    nlp = load_pipeline(model_directory, **settings)
    doc, assigns = nlp(TEXT), nlp.analyze_pipes()["summary"]["neural_chunker"]["assigns"]
    assert [name for name in ATTRIBUTES if doc.has_annotation(name)] == expected
    assert [name for name, field in ATTRIBUTES.items() if field in assigns] == expected
    assert get_verb_arguments(doc)[1] == ("the birds", "kicked", "the cooks")


def test_model_writes_treebank_relations(model_directory):
    doc = load_pipeline(model_directory, noun_chunks=True)(TEXT)
    assert " ".join(token.dep_ for token in doc[:7]) == "det nsubj ROOT det obj punct dep"
    assert [token.head.i for token in doc[:7]] == [1, 2, 2, 4, 2, 2, 5]


def test_existing_annotation_is_kept(model_directory):
    nlp, words = (
        load_pipeline(model_directory, noun_chunks=True),
        ["the", "cats", "chased", "the", "dogs", "."],
    )
    annotated = Doc(nlp.vocab, words, tags=["A"] * 6, sent_starts=[i in (0, 3) for i in range(6)])
    annotated, other = nlp.pipe([annotated, Doc(nlp.vocab, words)])
    assert {t.tag_ for t in annotated} == {"A"} and [s.start for s in annotated.sents] == [0, 3]
    assert annotated[1].lemma_ == "cat" and other[1].tag_ == "NOUN" and len(list(other.sents)) == 1


def test_later_component_sets_sentence_boundaries(model_directory):
    nlp = load_pipeline(model_directory, noun_chunks=True)
    nlp.add_pipe("sentencizer", config={"punct_chars": ["chased"]})
    with pytest.warns(UserWarning, match="writes no dependency tree.*before='neural_chunker'"):
        doc = nlp(TEXT)
    assert [sentence.start for sentence in doc.sents] == [0, 3] and not doc.has_annotation("DEP")


def test_trees_follow_the_sentences_of_an_earlier_component(model_directory):
    nlp = load_pipeline(model_directory, noun_chunks=True)
    nlp.add_pipe("sentencizer", config={"punct_chars": ["chased"]}, first=True)
    doc = nlp(TEXT)
    assert [sentence.start for sentence in doc.sents] == [0, 3] and doc.has_annotation("DEP")


def test_verb_groups_use_syntax_heads_of_pipeline(model_directory):
    nlp = load_pipeline(model_directory)
    expected = [("the cats", "chased", "the dogs"), ("the birds", "kicked", "the cooks")]
    assert get_verb_arguments(nlp(TEXT)) == expected
    (copy,) = DocBin(docs=[nlp(TEXT)]).get_docs(nlp.vocab)
    assert get_verb_arguments(copy) == expected
    unpickled = pickle.loads(pickle.dumps(nlp))
    assert get_verb_arguments(unpickled(TEXT)) == expected
    nlp.add_pipe("merge_chunks")
    assert get_verb_arguments(nlp(TEXT)) == expected


def test_syntax_heads_are_invalid_after_training_without_parses(model_directory, tmp_path):
    nlp = load_pipeline(model_directory, set_tags=True)
    examples = make_parsed_examples("xx")
    for example in examples:
        unparsed = Doc(example.reference.vocab, [token.text for token in example.reference])
        unparsed.spans["chunks"] = [
            unparsed.char_span(s.start_char, s.end_char, s.label)
            for s in example.reference.spans["chunks"]
        ]
        example.reference = unparsed
    update_pipeline(nlp, examples, steps=10).to_disk(tmp_path)
    with pytest.raises(NeuralChunkError, match="set_tags needs a model that knows"):
        spacy.load(tmp_path)(TEXT)
    with pytest.raises(NeuralChunkError, match="set_deps needs a model that knows"):
        load_pipeline(tmp_path, set_tags=False, set_deps=True)(TEXT)


def test_syntax_heads_require_parsed_training_data():
    with pytest.raises(NeuralChunkError, match="needs gold Docs with parts of speech"):
        train_pipeline(make_phrase_examples(5), model=SMALL_CONVOLUTIONS | {"syntax": True})


def test_pytextrank_ranks_phrases_in_blank_pipeline():
    pytest.importorskip("pytextrank")
    nlp = make_pipeline(noun_chunks=True)
    nlp.add_pipe("textrank")
    doc = nlp(
        "Solar panels turn sunlight into power. Cheap solar panels have changed the power grid. "
        "Many farms now put solar panels on their barns."
    )
    assert "solar panels" in doc._.phrases[0].text.lower()
    assert doc._.phrases[0].rank > doc._.phrases[-1].rank > 0
