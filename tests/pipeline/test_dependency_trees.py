"""The dependency trees that the chunker writes, and the code that reads them."""

import random
import unicodedata

import pytest
import spacy
from spacy import displacy
from spacy.matcher import DependencyMatcher, Matcher
from spacy.tokens import DocBin

from spacy_neuralchunk.phrases import key_phrases, verb_groups
from tests.toy import (
    SMALL_CONVOLUTIONS,
    TEXTS,
    make_example,
    make_parsed_doc,
    make_pipeline,
    train_pipeline,
)

SALE = "The old farmer sold two horses. She bought a tractor."
FRAGMENTS = [
    *" ".join(TEXTS).split(),
    *["it broke we left", "they were happy I was not", "Great food Slow service"],
    *["\n", "\n\n", "  ", "\t", "\n- ", "\n## ", "\n1. ", "**bold**", "granite.[3]", "\n---\n"],
    *["| a | b |", "(", '"', "...", "well-\nknown", "\u200b"],
    *(unicodedata.normalize("NFD", word) for word in ("café.", "né,à", "café-bar-résumé")),
]
PARSE = ["TAG", "POS", "LEMMA", "MORPH", "HEAD", "DEP", "SENT_START"]


@pytest.fixture(scope="module")
def nlp():
    return make_pipeline(noun_chunks=True)


def make_texts(seed):
    rng = random.Random(seed)
    texts = [" ".join(rng.choices(FRAGMENTS, k=rng.randint(1, 40))) for _ in range(60)]
    words = [word for word in FRAGMENTS if word.isalpha()]
    return [*texts, "", " ", "\n\n", "***", " Yes", " ".join(rng.choices(words, k=1300))]


def assert_valid_trees(doc):
    assert doc.has_annotation("DEP", require_complete=True)
    for sentence in doc.sents:
        (root,) = (token for token in sentence if token.head == token)
        assert [token for token in sentence if token.dep_ == "ROOT"] == [root]
        assert not root.is_space or sentence.text.isspace() or root.tag_ != "_SP"
        for token in sentence:
            assert sentence.start <= token.head.i < sentence.end
            assert token == root or root.is_ancestor(token)


def get_sentence_starts(doc):
    return [sentence.start for sentence in doc.sents]


@pytest.mark.parametrize(
    "settings", [{}, {"set_sents": False}, {"split_sentences": False}], ids=str
)
def test_each_sentence_has_valid_tree(settings):
    nlp = make_pipeline(noun_chunks=True, **settings)
    for doc in nlp.pipe(make_texts(0)):
        assert_valid_trees(doc)


@pytest.mark.parametrize("split_sentences", [True, False])
def test_existing_sentence_boundaries_are_kept(split_sentences):
    nlp, rng = make_pipeline(set_deps=True, split_sentences=split_sentences), random.Random(1)
    docs = [doc for doc in map(nlp.make_doc, make_texts(1)) if len(doc) > 1]
    for doc in docs:
        for token in doc[1:]:
            token.is_sent_start = rng.random() < 0.15
    expected = list(map(get_sentence_starts, docs))
    assert list(map(get_sentence_starts, nlp.pipe(docs))) == expected
    for doc in docs:
        assert_valid_trees(doc)


def test_trees_do_not_change_the_predicted_sentences(nlp):
    texts = make_texts(2)
    expected = map(get_sentence_starts, make_pipeline(set_sents=True).pipe(texts))
    assert list(map(get_sentence_starts, nlp.pipe(texts))) == list(expected)


def test_model_that_ignores_punctuation_attaches_it():
    doc = make_parsed_doc("[NP we/PRON/nsubj/left] [VP left/VERB/ROOT/left]")
    model = SMALL_CONVOLUTIONS | {"syntax": True}
    nlp = train_pipeline([make_example(doc)] * 4, steps=2, model=model, set_deps=True)
    assert not nlp.get_pipe("neural_chunker").checkpoint.vocabulary.visible_punctuation
    for doc in nlp.pipe(make_texts(3)):
        assert_valid_trees(doc)


def describe_doc(doc):
    phrases = [phrase.to_dict() for phrase in (*key_phrases(doc), *verb_groups(doc))]
    flat = [span.text for span in doc.spans["clauses_flat"]]
    return doc.to_array(PARSE).tolist(), phrases, flat


def test_results_are_independent_of_batch_and_serialization(english):
    texts = make_texts(4)
    docs = list(english.pipe(texts))
    expected = list(map(describe_doc, docs))
    assert [describe_doc(english(text)) for text in texts] == expected
    assert list(map(describe_doc, DocBin(docs=docs).get_docs(english.vocab))) == expected


def test_existing_tree_is_kept_and_read(english):
    parse = "Tom/PROPN/obj/saw saw/VERB/ROOT/saw Anna/PROPN/nsubj/saw"
    parsed, other = english.pipe([make_parsed_doc(parse, english.vocab), "Tom saw Anna"])
    assert [token.dep_ for token in parsed] == ["obj", "ROOT", "nsubj"]
    assert [verb_groups(doc)[0].subject.text for doc in (parsed, other)] == ["Anna", "Tom"]


def test_phrases_read_a_tree_that_a_later_component_edits(nlp):
    doc = nlp("Tom saw Anna")
    doc[0].dep_, doc[2].dep_ = "dobj", "nsubj"
    assert verb_groups(doc)[0].subject.text == "Anna"


def test_annotations_are_valid_after_a_memory_zone():
    nlp, results = make_pipeline(noun_chunks=True), []
    for _ in range(2):
        with nlp.memory_zone():
            doc = nlp("The geese zorbled.")
            results.append([(t.lemma_, t.tag_, t.dep_, str(t.morph)) for t in doc])
    doc = nlp("The geese zorbled.")
    assert results == [[(t.lemma_, t.tag_, t.dep_, str(t.morph)) for t in doc]] * 2


def test_sourced_component_adds_strings_to_new_vocab(nlp):
    host = spacy.blank("en")
    host.add_pipe("neural_chunker", source=make_pipeline(noun_chunks=True))
    assert host(SALE).to_json()["tokens"] == nlp(SALE).to_json()["tokens"]


def test_noun_chunk_root_is_the_head_noun(nlp):
    roots = [chunk.root.text for chunk in nlp(SALE).noun_chunks]
    assert roots == ["farmer", "horses", "She", "tractor"]


def test_dependency_matcher_finds_subject_and_object(nlp):
    pattern = [{"RIGHT_ID": "verb", "RIGHT_ATTRS": {"LEMMA": "sell"}}] + [
        {"LEFT_ID": "verb", "REL_OP": ">", "RIGHT_ID": name, "RIGHT_ATTRS": {"DEP": name}}
        for name in ("nsubj", "dobj")
    ]
    matcher, doc = DependencyMatcher(nlp.vocab), nlp(SALE)
    matcher.add("sale", [pattern])
    assert [[doc[i].text for i in ids] for _, ids in matcher(doc)] == [["sold", "farmer", "horses"]]


def test_matcher_reads_morphology(nlp):
    matcher, doc = Matcher(nlp.vocab), nlp(SALE)
    matcher.add("plural", [[{"MORPH": {"IS_SUPERSET": ["Number=Plur"]}}]])
    assert [span.text for span in matcher(doc, as_spans=True)] == ["horses"]


def test_merge_noun_chunks_keeps_the_tree_and_the_phrases():
    nlp = make_pipeline(noun_chunks=True)
    nlp.add_pipe("merge_noun_chunks")
    doc = nlp(SALE)
    assert [(token.text, token.dep_) for token in doc[:3]] == [
        ("The old farmer", "nsubj"),
        ("sold", "ROOT"),
        ("two horses", "dobj"),
    ]
    assert [group.object.text for group in verb_groups(doc)] == ["two horses", "a tractor"]
    assert_valid_trees(doc)


def test_displacy_draws_the_arcs(nlp):
    svg = displacy.render(nlp(SALE), style="dep", jupyter=False)
    assert svg.count(">nsubj<") == svg.count(">dobj<") == 2


def test_textacy_extracts_triples(nlp):
    extract = pytest.importorskip("textacy.extract")
    triples = extract.subject_verb_object_triples(doc := nlp(SALE))
    texts = [[token.text for part in triple for token in part] for triple in triples]
    assert texts == [["farmer", "sold", "horses"], ["She", "bought", "tractor"]], doc


@pytest.mark.parametrize("position", [{"first": True}, {"last": True}], ids=str)
def test_parser_takes_precedence(position):
    pytest.importorskip("en_core_web_sm")
    nlp = spacy.load("en_core_web_sm", exclude=["ner"])
    expected = nlp(text := " ".join(TEXTS)).to_array(PARSE).tolist()
    nlp.add_pipe("neural_chunker", config={"noun_chunks": True}, **position)
    doc = nlp(text)
    columns = slice(PARSE.index("HEAD"), None)
    assert [row[columns] for row in doc.to_array(PARSE).tolist()] == [r[columns] for r in expected]
    assert "token.dep" not in nlp.get_pipe_meta("neural_chunker").assigns
    assert verb_groups(doc)[0].subject.text == "She"
