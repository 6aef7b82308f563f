"""Span groups beside other components, and after a Doc is edited, concatenated or copied."""

import gc
import pickle
import weakref

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, DocBin, Span, SpanGroup

from spacy_neuralchunk.display import picture
from spacy_neuralchunk.pipeline.extensions import register_extensions
from tests.toy import TEXTS, format_spans, get_scores, get_span_tuples, make_gold_doc, make_pipeline

TEXT = "my old red bike has found a small dog near the farmer ."
CHUNKS = ["NP my old red bike", "VP has found", "NP a small dog", "PP near", "NP the farmer"]


def copy_via_docbin(doc):
    return next(DocBin().from_bytes(DocBin(docs=[doc]).to_bytes()).get_docs(doc.vocab))


def format_iob_tags(doc):
    return " ".join(token._.chunk_iob for token in doc)


def test_spans_of_sourced_chunker_survive_merge_entities(toy):
    nlp = spacy.blank("en")
    nlp.add_pipe("neural_chunker", source=pickle.loads(pickle.dumps(toy)))
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "X", "pattern": "old red bike"}])
    nlp.add_pipe("merge_entities")
    for doc in (nlp(TEXT), copy_via_docbin(nlp(TEXT))):
        assert format_spans(doc) == CHUNKS
        assert format_iob_tags(doc).startswith("B-NP I-NP B-VP I-VP B-NP")
        assert [span._.chunk_score for span in doc.spans["chunks"]] == get_scores(toy(TEXT))


def test_merge_across_chunks_keeps_spans_disjoint_and_scores_aligned(toy):
    doc = toy(TEXT)
    before = get_scores(doc)
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[3:6])
    assert get_scores(doc) == before[:1] + before[2:]
    assert format_spans(doc) == ["NP my old red bike has found", *CHUNKS[2:]]


def test_span_groups_are_realigned_after_token_split(english):
    doc = english(TEXTS[1])
    before = {key: format_spans(doc, key) for key in doc.spans}
    with doc.retokenize() as retokenizer:
        retokenizer.split(doc[1], ["ch", "ef"], heads=[(doc[1], 1), (doc[1], 1)])
    assert {key: format_spans(doc, key) for key in doc.spans} == before


@pytest.mark.parametrize(
    "transform",
    [
        lambda doc: Doc.from_docs([make_gold_doc("[S So]", "clauses"), doc]),
        lambda doc: Doc(doc.vocab).from_json(doc.to_json()),
        lambda doc: doc.spans.update(clauses=list(doc.spans["clauses"])[::-1]) or doc,
    ],
)
def test_depths_and_parents_are_derived_from_spans(transform):
    register_extensions("clauses", nested=True)
    doc = transform(make_gold_doc("[S a [S b [S c]] [S d]]", "clauses"))
    ancestry = {s.text: (s._.clause_depth, str(s._.clause_parent)) for s in doc.spans["clauses"]}
    assert ancestry.pop("So", (0, "None")) == ancestry.pop("a b c d") == (0, "None")
    assert ancestry == {"b c": (1, "a b c d"), "c": (2, "b c"), "d": (1, "a b c d")}


def test_removing_clause_reparents_children():
    register_extensions("clauses", nested=True)
    doc = make_gold_doc("[S a [S b [S c]]]", "clauses")
    assert doc[2:]._.clause_depth == 2
    doc.spans["clauses"] = [span for span in doc.spans["clauses"] if span.start != 1]
    assert (doc[2:]._.clause_depth, doc[2:]._.clause_parent.text) == (1, "a b c")
    assert doc[1:]._.clause_depth is None


@given(st.lists(st.integers(0, 4), unique=True), st.booleans())
def test_filtered_or_reordered_group_keeps_scores_and_tags(toy, indices, is_serialized):
    doc = toy(TEXT)
    old_group, old_scores, old_tags = (
        doc.spans["chunks"],
        get_scores(doc),
        format_iob_tags(doc).split(),
    )
    doc.spans["chunks"] = SpanGroup(
        doc, attrs=old_group.attrs, spans=[old_group[i] for i in indices]
    )
    kept_token_indices = {token.i for i in indices for token in old_group[i]}
    edited_doc = copy_via_docbin(doc) if is_serialized else doc
    assert [s._.chunk_score for s in edited_doc.spans["chunks"]] == [old_scores[i] for i in indices]
    assert format_iob_tags(edited_doc).split() == [
        tag if i in kept_token_indices else "O" for i, tag in enumerate(old_tags)
    ]


@pytest.mark.parametrize("copy", [lambda doc: doc, copy_via_docbin])
def test_extensions_reflect_group_edits(toy, copy):
    doc = copy(toy(" ".join([TEXT] * 10)))
    group, before = doc.spans["chunks"], get_scores(doc)
    assert format_iob_tags(doc).endswith("I-NP O") and group[0]._.chunk_score == before[0]
    group[0] = Span(doc, len(doc) - 1, len(doc), "STOP")
    assert format_iob_tags(doc).startswith("O O O O B-VP")
    assert format_iob_tags(doc).endswith("I-NP B-STOP")
    assert [span._.chunk_score for span in group] == [None, *before[1:]]
    group.append(Span(doc, 0, 5, "LONG"))
    assert format_iob_tags(doc).startswith("B-LONG I-LONG I-LONG I-LONG I-LONG O B-NP")
    assert [span._.chunk_score for span in group] == [None, *before[1:], None]


def test_concatenated_docs_are_rendered(toy):
    assert ">NP" in "".join(picture(Doc.from_docs([toy(TEXT), toy(TEXT)])).html.split())


def test_reading_extension_keeps_no_reference_to_doc(toy):
    doc = toy(TEXT)
    group, reference = doc.spans["chunks"], weakref.ref(doc)
    assert doc[0]._.chunk_iob == "B-NP"
    del doc
    gc.collect()
    assert reference() is None and len(group) == len(group.attrs["scores"]) == 5


def test_parser_noun_chunks_are_restored():
    nlp = make_pipeline(noun_chunks=True)

    def make_parsed_sentence():
        words, deps = ["The", "sky", "fell"], ["det", "nsubj", "ROOT"]
        return Doc(nlp.vocab, words, heads=[1, 2, 2], deps=deps, pos=["DET", "NOUN", "VERB"])

    doc = nlp(make_parsed_sentence())
    doc.spans["chunks"] = [Span(doc, 1, 2, "NP")]
    assert list(map(str, doc.noun_chunks)) == ["sky"]
    assert list(map(str, doc[:].as_doc().noun_chunks)) == ["The sky"]
    nlp.remove_pipe("neural_chunker")
    assert list(map(str, nlp(make_parsed_sentence()).noun_chunks)) == ["The sky"]
    nlp.add_pipe("neural_chunker")
    doc = nlp(make_parsed_sentence())
    doc.spans["chunks"] = []
    assert list(map(str, doc.noun_chunks)) == ["The sky"]


def test_noun_phrases_are_computed_once_per_doc(monkeypatch):
    calls = []
    # `normalize_word` is called once for each pair of adjacent noun phrases.
    monkeypatch.setattr("spacy_neuralchunk.text.languages.en.normalize_word", calls.append)
    doc = make_gold_doc("[NP a] [NP b] . " * 20, vocab=make_pipeline(noun_chunks=True).vocab)
    assert [len(list(doc[i : i + 3].noun_chunks)) for i in range(0, 60, 3)] == [2] * 20
    assert len(calls) == 20


def test_add_label_and_initialize_without_data_keep_bundled_weights(english):
    nlp = make_pipeline()
    nlp.get_pipe("neural_chunker").add_label("FOOD")
    nlp.initialize()
    labels = english.get_pipe("neural_chunker").labels
    assert nlp.get_pipe("neural_chunker").labels == (*labels, "FOOD")
    doc, before = nlp(TEXTS[0]), english(TEXTS[0])
    assert get_span_tuples(doc) == get_span_tuples(before)
    assert get_scores(doc) == pytest.approx(get_scores(before), abs=0.05)


def test_label_list_and_initialize_without_data_keep_trained_weights(toy):
    nlp = pickle.loads(pickle.dumps(toy))
    nlp.config["initialize"]["components"]["neural_chunker"] = {"labels": ["FOOD"]}
    nlp.initialize()
    assert "FOOD" in nlp.get_pipe("neural_chunker").labels and format_spans(nlp(TEXT)) == CHUNKS


def test_merge_chunks_merges_entire_long_doc():
    doc = make_pipeline("merge_chunks")(make_gold_doc("[NP a b] c " * 1100))
    assert [token.text for token in doc] == ["a b", "c"] * 1100
    assert get_span_tuples(doc) == [(i, i + 1, "NP") for i in range(0, 2200, 2)]
