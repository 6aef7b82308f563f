"""Adding, running and removing the components leaves the host pipeline and Docs intact."""

import pickle
import unicodedata

import pytest
import spacy
from confection import ConfigValidationError
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, DocBin, Span, Token

from spacy_neuralchunk.display import picture
from spacy_neuralchunk.errors import NeuralChunkError
from spacy_neuralchunk.phrases import key_phrases, verb_groups
from spacy_neuralchunk.pipeline import loading
from tests.toy import (
    TEXTS,
    format_spans,
    get_scores,
    get_span_tuples,
    make_gold_doc,
    make_parsed_doc,
    make_pipeline,
)

FARMER = "The old farmer has sold his tractor to a neighbour."
COPIES = {
    "original": lambda doc: doc,
    "copy": Doc.copy,
    "bytes": lambda doc: Doc(doc.vocab).from_bytes(doc.to_bytes()),
    "doc_bin": lambda doc: next(DocBin(docs=[doc]).get_docs(doc.vocab)),
}


def get_texts(spans):
    return [span.text for span in spans]


def decompose_text(text):
    return unicodedata.normalize("NFD", text)


def merge_and_split_tokens(doc, merge_start, split_index):
    """Shift the tokens between `merge_start` and `split_index` without changing `len(doc)`."""
    token = doc[split_index]
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[merge_start : merge_start + 2])
        retokenizer.split(token, [token.text[:2], token.text[2:]], heads=[(token, 0), (token, 1)])
    return doc


@pytest.fixture(scope="module")
def merge_chunks():
    return make_pipeline("merge_chunks")


def test_merged_token_has_tags_of_head_word(english, merge_chunks):
    doc = english(FARMER)
    doc[2].set_morph("Number=Sing")
    doc = merge_chunks(doc)
    assert [(token.text, token.pos_, token.tag_) for token in doc[:3]] == [
        ("The old farmer", "NOUN", "NN"),
        ("has sold", "VERB", "VBN"),
        ("his tractor", "NOUN", "NN"),
    ]
    assert str(doc[0].morph) == "Number=Sing"


def test_merged_token_has_tags_of_dependency_head(merge_chunks):
    doc = make_parsed_doc("[NP room/NOUN/ROOT/room twelve/NUM/nummod/room]")
    assert [token.pos_ for token in merge_chunks(doc)] == ["NOUN"]


def test_merged_token_has_tags_of_noun_without_syntax_model(merge_chunks):
    doc = make_gold_doc("[NP le chat noir]", vocab=spacy.blank("xx").vocab)
    for token, pos in zip(doc, ["DET", "NOUN", "ADJ"], strict=True):
        token.pos_ = pos
    assert [token.pos_ for token in merge_chunks(doc)] == ["NOUN"]


def test_merging_keeps_entities(english, merge_chunks):
    doc = english("I met the Apple boss Tim Cook. Apple shares fell.")
    doc.ents = [Span(doc, 3, 4, "ORG"), Span(doc, 5, 7, "PERSON"), Span(doc, 8, 9, "ORG")]
    expected_chunks = format_spans(doc)
    doc = merge_chunks(doc)
    assert [(entity.text, entity.label_, len(entity)) for entity in doc.ents] == [
        ("Apple", "ORG", 1),
        ("Tim Cook", "PERSON", 1),
        ("Apple", "ORG", 1),
    ]
    assert format_spans(doc) == expected_chunks


@given(st.lists(st.sampled_from(["O", "B-X", "I-X", "B-Y"]), min_size=9, max_size=9))
def test_merging_keeps_generated_entities(merge_chunks, tags):
    doc = make_gold_doc("[NP a b c] [VP d e] f [NP g h i]")
    starts = [i for i, tag in enumerate(tags) if tag != "I-X"]
    doc.ents = [
        Span(doc, start, end, tags[start][2:], kb_id=f"Q{start}")
        for start, end in zip(starts, [*starts[1:], 9], strict=False)
        if tags[start] != "O"
    ]
    expected = [(entity.text, entity.label_, entity.kb_id_) for entity in doc.ents]
    assert [(e.text, e.label_, e.kb_id_) for e in merge_chunks(doc).ents] == expected


READERS = {
    "iob": lambda doc: [t._.chunk_iob for t in doc if t.text in ("has", "sold", "his", "to")],
    "score": lambda doc: doc.char_span(15, 23)._.chunk_score,
    "depth": lambda doc: [doc.char_span(0, len(FARMER))._.clause_depth, doc[1:]._.clause_depth],
    "noun_chunks": lambda doc: get_texts(doc.noun_chunks),
    "key_phrases": lambda doc: [phrase.head.text for phrase in key_phrases(doc)[:2]],
    "verb_groups": lambda doc: [group.to_dict() for group in verb_groups(doc)],
}


@pytest.mark.parametrize("is_cached", [False, True])
@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_results_survive_simultaneous_merge_and_split(english, read, copy, is_cached):
    expected, doc = read(english(FARMER)), copy(english(FARMER))
    if is_cached:
        read(doc)
    assert read(merge_and_split_tokens(doc, 0, 9)) == expected


@pytest.mark.parametrize(
    "read",
    [
        format_spans,
        lambda doc: doc.spans["chunks"][1].text,
        lambda doc: format_spans(COPIES["bytes"](doc)),
    ],
)
def test_span_group_is_realigned_after_simultaneous_merge_and_split(english, read):
    assert read(merge_and_split_tokens(english(FARMER), 0, 9)) == read(english(FARMER))


def test_length_and_scores_are_updated_when_merge_removes_span(english):
    expected = get_scores(english(FARMER))
    del expected[3]  # "to" joins "tractor"
    assert get_scores(merge_and_split_tokens(english(FARMER), 6, 9)) == expected
    doc = merge_and_split_tokens(english(FARMER), 6, 9)
    assert len(doc.spans["chunks"]) == len(expected)


def test_pickled_doc_is_realigned_after_merge(english):
    doc, expected = pickle.loads(pickle.dumps(english(FARMER))), english(FARMER)
    for merged in (doc, expected):
        with merged.retokenize() as retokenizer:
            retokenizer.merge(merged[:3])
    assert picture(doc).html == picture(expected).html
    assert get_texts(doc.noun_chunks) == ["The old farmer", "his tractor", "a neighbour"]


def test_partial_read_of_long_doc_detects_shifted_tokens(english):
    doc = english(" ".join([FARMER] * 200))
    expected = [token._.chunk_iob for token in doc]
    assert [doc.spans["chunks"][i].text for i in range(1000)][501] == "has sold"
    merge_and_split_tokens(doc, 1100, 1109)
    assert doc[1102]._.chunk_iob == expected[1103] == "B-VP"
    assert doc.spans["chunks"][501].text == "has sold"


@pytest.mark.parametrize(
    "factory, container, name",
    [
        ("neural_chunker", Span, "custom_score"),
        ("neural_chunker", Span, "custom_value"),
        ("neural_chunker", Token, "custom_iob"),
        ("clause_finder", Span, "custom_parent"),
        ("clause_finder", Span, "custom_depth"),
    ],
)
def test_user_extension_is_not_replaced(factory, container, name):
    container.set_extension(name, default=7)
    try:
        with pytest.raises(NeuralChunkError, match=rf"{container.__name__}\._\.{name}"):
            make_pipeline(factory, spans_key="custom")
        assert container.get_extension(name)[0] == 7
    finally:
        container.remove_extension(name)
    assert not Span.has_extension("custom_score")


def test_spans_keys_cannot_share_extension(english):
    with pytest.raises(NeuralChunkError, match="chunk_score"):
        make_pipeline(spans_key="chunk")


def test_adding_component_leaves_tokenizer_unchanged():
    assert make_pipeline().tokenizer.to_bytes(exclude=["vocab"]) == (
        spacy.blank("en").tokenizer.to_bytes(exclude=["vocab"])
    )


def test_optimizer_hook_has_no_effect_after_remove_pipe():
    nlp = make_pipeline()
    nlp.config["training"]["optimizer"]["learn_rate"] = {
        "@schedules": "warmup_linear.v1",
        **{"initial_rate": 0.0004, "warmup_steps": 1, "total_steps": "${training.max_steps}"},
    }
    assert nlp.create_optimizer().learn_rate == 0.0004
    nlp.remove_pipe("neural_chunker")
    with pytest.raises(ConfigValidationError, match="training"):
        nlp.create_optimizer()


@pytest.mark.parametrize("lang, error", [("en", "E029"), ("xx", "E894")])
def test_noun_chunks_hook_has_no_effect_after_remove_pipe(lang, error):
    nlp = make_pipeline(lang=lang, noun_chunks=True)
    removed = nlp.remove_pipe("neural_chunker")
    for vocab in (nlp.vocab, pickle.loads(pickle.dumps(nlp.vocab))):
        for doc in (Doc(vocab, ["tea"]), make_gold_doc("[NP tea]", vocab=vocab)):
            with pytest.raises((ValueError, NotImplementedError), match=error):
                list(doc.noun_chunks)
    assert removed[1].noun_chunks


def test_sourced_noun_chunks_hook_has_no_effect_after_remove_pipe():
    source, nlp = make_pipeline(noun_chunks=True), spacy.blank("en")
    nlp.add_pipe("neural_chunker", source=source)
    doc = nlp(FARMER)
    nlp.remove_pipe("neural_chunker")
    assert get_texts(doc[:5].as_doc().noun_chunks) == ["The old farmer"]
    with pytest.raises(ValueError, match="E029"):
        list(nlp(FARMER).noun_chunks)


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
def test_sentence_converted_to_doc_has_noun_chunks(english, copy):
    doc = copy(english(" ".join(TEXTS[:3])))
    for sentence in doc.sents:
        excerpt = sentence.as_doc()
        assert get_texts(excerpt.noun_chunks) == get_texts(sentence.noun_chunks) != []
        assert not excerpt.spans


def get_normalized_spans(doc, key):
    """Return NFC span texts, without the period that the host's tokenizer leaves attached."""
    return [
        (span.label_, unicodedata.normalize("NFC", span.text).rstrip("."))
        for span in doc.spans[key]
    ]


def test_decomposed_and_composed_text_give_equal_spans(english):
    text = "Zoé saw the café. She liked the café-bar.\n\nWe read her résumé. It was signed by René."
    composed, decomposed = english.pipe([text, decompose_text(text)])
    assert get_texts(decomposed) == get_texts(spacy.blank("en")(decompose_text(text)))
    assert len(decomposed) < len(composed)
    for key in composed.spans:
        assert get_normalized_spans(decomposed, key) == get_normalized_spans(composed, key)
    assert get_scores(decomposed) == get_scores(composed)
    assert [sentence[0].text for sentence in decomposed.sents][1:] == ["She", "We", "It"]
    assert [(g.subject.root.i, g.verb.i) for g in verb_groups(decomposed)][:2] == [(0, 1), (4, 5)]


FRAGMENTS = st.sampled_from(["café.", "né,à", "é-", "The", "ran", " ", " ", "\n", "(", "É."])


@given(st.lists(st.lists(FRAGMENTS, max_size=15).map("".join), min_size=1, max_size=3))
def test_spans_of_decomposed_text_are_well_formed(english, texts):
    for doc in english.pipe(map(decompose_text, texts)):
        for key in ("chunks", "clauses_flat"):
            indices = [token.i for span in doc.spans[key] for token in span]
            assert indices == sorted(set(indices))
        clauses = get_span_tuples(doc, "clauses")
        assert len(set(clauses)) == len(clauses)
        assert not any(a < c < b < d for a, b, _ in clauses for c, d, _ in clauses)
        spans = [span for group in doc.spans.values() for span in group]
        assert not any(span[0].is_space or span[-1].is_space for span in spans)


def test_before_init_callback_adds_accent_rule(tmp_path):
    nlp = spacy.blank("en")
    spacy.registry.callbacks.get("spacy_neuralchunk.split_tokens.v1")([], [])(nlp)
    nlp.to_disk(tmp_path)
    assert get_texts(spacy.load(tmp_path)(decompose_text("café."))) == [decompose_text("café"), "."]


def test_composed_and_decomposed_accents_give_equal_tokens_and_chunks(toy, toy_directory):
    text = "Zoé saw the café. É. Zola likes my café-bar, a résumé/CV and the CAFÉ. ÉT. né,à"
    composed, decomposed = loading.load_pipeline(str(toy_directory)).pipe(
        [text, decompose_text(text)]
    )
    assert get_texts(composed) == get_texts(toy(text))
    assert get_texts(decomposed) == list(map(decompose_text, get_texts(composed)))
    assert (get_span_tuples(composed), get_scores(composed)) == (
        get_span_tuples(decomposed),
        get_scores(decomposed),
    )


def test_chunk_command_tokenizes_decomposed_text(chunk, tmp_path):
    (source := tmp_path / "input.txt").write_text(decompose_text("Tom saw the café."), "utf-8")
    assert chunk(source, "--format", "conll").out.split()[-2] == "."
