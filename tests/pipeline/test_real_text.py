"""Invariants of the components on unprocessed, unusual and very long texts."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import spacy
from hypothesis import example, given
from hypothesis import strategies as st
from spacy.tokens import Doc

from spacy_neuralchunk.inference.word_cache import WordCache
from tests.forking import fork_python
from tests.overhead import PREFILL_ALL_VECTORS
from tests.toy import (
    TEXTS,
    format_spans,
    get_scores,
    get_span_tuples,
    make_pipeline,
    make_random_texts,
)


def test_tags_and_scores_are_derived_from_chunks(english, toy):
    doc = toy("Tom has found a small dog .")
    assert " ".join(token._.chunk_iob for token in doc) == "B-NP B-VP I-VP B-NP I-NP I-NP O"
    assert [span._.chunk_score for span in doc.spans["chunks"]] == get_scores(doc)
    assert doc[0:2]._.chunk_score is None
    assert english.make_doc("Not chunked")[0]._.chunk_iob == ""


@pytest.mark.parametrize("text", ["", " ", "\n\n\t ", "\u200b"])
def test_blank_docs_get_empty_groups(english, text):
    for doc in (english(text), list(english.pipe([text, "It works.", text]))[2]):
        assert [len(doc.spans[key]) for key in ("chunks", "clauses", "clauses_flat")] == [0, 0, 0]


FRAGMENTS = [
    "the",
    "dog",
    "ran",
    "But",
    "if",
    "but",
    ".",
    ",",
    '"',
    "(",
    "\n",
    "\n\n",
    " ",
    "😀",
    "9",
]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=5), max_size=40).map(" ".join))
def test_generated_text_gives_well_formed_spans(english, text):
    doc = english(text)
    for key in ("chunks", "clauses", "clauses_flat"):
        assert not any(span[0].is_space or span[-1].is_space for span in doc.spans[key])
    for key in ("chunks", "clauses_flat"):
        boundaries = [boundary for span in doc.spans[key] for boundary in (span.start, span.end)]
        assert boundaries == sorted(boundaries)
    covered = {token.i for span in doc.spans["clauses_flat"] for token in span}
    assert covered >= {token.i for token in doc if token.is_alpha}
    assert all(0 <= score <= 1 for score in get_scores(doc) + get_scores(doc, "clauses"))


def test_whitespace_is_ignored(english):
    regular, irregular = (
        english("The old house was sold."),
        english("  The old\nhouse   was\tsold. "),
    )
    assert [" ".join(text.split()) for text in format_spans(irregular)] == format_spans(regular)
    assert get_scores(irregular) == get_scores(regular)


@pytest.mark.parametrize(
    "parts, separator",
    [
        (["The deal closed.", '"We are glad," she said.', "(Nobody asked.)", "Prices fell."], " "),
        (["Quarterly results", "Profits rose sharply"], "\n\n"),
        (["Quarterly results", "Profits rose sharply"], "\r\n \r\n"),
    ],
)
def test_sentence_splitting_does_not_annotate_doc(parts, separator):
    nlp = make_pipeline()
    doc = nlp(separator.join(parts))
    assert get_scores(doc) == [score for part in parts for score in get_scores(nlp(part))]
    assert not doc.has_annotation("SENT_START")


def test_existing_sentence_boundaries_are_used(english):
    words = ["They", "sold", "the", "old", "house", "prices", "fell"]
    doc = english(Doc(english.vocab, words=words, sent_starts=[i in (0, 5) for i in range(7)]))
    assert get_scores(doc) == get_scores(english("They sold the old house")) + get_scores(
        english("prices fell")
    )


def test_disabling_split_sentences_predicts_single_sequence(english):
    text = "It closed. Prices fell."
    assert get_scores(make_pipeline(split_sentences=False)(text)) != get_scores(english(text))


def test_quote_styles_and_treebank_escapes_give_equal_scores(english):
    forms = [
        ['"', "It", "is", "n't", "(", "yet", ")", "a", "1/2", "loss", '"'],
        ["“", "It", "is", "n’t", "(", "yet", ")", "a", "1/2", "loss", "”"],
        ["``", "It", "is", "n't", "-LRB-", "yet", "-RRB-", "a", "1\\/2", "loss", "''"],
    ]
    first, *others = (english(Doc(english.vocab, words=words)) for words in forms)
    assert all(get_scores(doc) == get_scores(first) for doc in others)


def get_predictions(docs):
    return [
        (get_span_tuples(d), get_scores(d), get_span_tuples(d, "clauses"), get_scores(d, "clauses"))
        for d in docs
    ]


def test_predictions_are_independent_of_order_and_batch_size(english):
    texts = make_random_texts()
    unbatched = get_predictions(map(english, texts))
    assert get_predictions(english.pipe(texts)) == unbatched
    assert get_predictions(english.pipe(texts[::-1], batch_size=7))[::-1] == unbatched


@given(st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=6).map(" ".join), max_size=6))
@example(['Ships are searching. "', "They sank."])
def test_predictions_are_batch_invariant(english, texts):
    assert get_predictions(english.pipe(texts)) == get_predictions(map(english, texts))


def test_concurrent_first_calls_give_serial_output(english):
    texts, new_pipeline = make_random_texts(), make_pipeline(noun_chunks=True)
    new_pipeline.add_pipe("clause_finder")
    with ThreadPoolExecutor(8) as pool:
        assert get_predictions(pool.map(new_pipeline, texts)) == get_predictions(
            english.pipe(texts)
        )


def test_windows_cover_entire_long_sentence(toy):
    doc = toy("Tom saw a small dog near the farmer and " * 400)
    assert format_spans(doc).count("NP a small dog") == 400
    boundaries = [boundary for start, end, _ in get_span_tuples(doc) for boundary in (start, end)]
    assert boundaries == sorted(boundaries)


MEMORY_PROBE = """
import json, resource, spacy, sys
get_peak_megabytes = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
nlp = spacy.blank("en"); nlp.add_pipe(sys.argv[1]); nlp("Warm up.")
doc = nlp.make_doc(sys.argv[2] * (150_000 // len(sys.argv[2].split())))
before = get_peak_megabytes(); doc = nlp(doc)
last_span_end = max(span.end for group in doc.spans.values() for span in group)
print(json.dumps([get_peak_megabytes() - before, len(doc), last_span_end]))
"""


@pytest.mark.parametrize(
    "factory, repeated_text",
    [
        ("neural_chunker", "the old man sold a house and "),
        ("neural_chunker", "word "),
        ("clause_finder", "he said that she left but "),
    ],
)
def test_long_sentence_is_processed_in_bounded_memory(factory, repeated_text):
    result = fork_python("-c", MEMORY_PROBE, factory, repeated_text)
    megabytes, token_count, last_span_end = json.loads(result.stdout)
    assert megabytes < 500
    assert last_span_end > token_count - 20


def test_prefilling_the_whole_vocabulary_changes_no_score(monkeypatch, english):
    texts = make_random_texts()
    expected = list(map(get_scores, english.pipe(texts)))
    monkeypatch.setattr(WordCache, "prefill_vectors", PREFILL_ALL_VECTORS)
    assert list(map(get_scores, make_pipeline().pipe(texts))) == expected


def test_word_cache_is_bounded_and_survives_memory_zones(monkeypatch, english):
    monkeypatch.setattr("spacy_neuralchunk.inference.word_cache._CAPACITY", 300)
    nlp = make_pipeline()
    for i in range(4):
        text = " ".join(f"The w{i}x{j} fell." for j in range(400))
        expected = get_scores(english(text))
        with nlp.memory_zone():
            assert get_scores(nlp(text)) == expected
    predictor = nlp.get_pipe("neural_chunker").shim.get_predictor(tuned=True)
    assert 0 < len(predictor._cache._rows) <= 300


def test_components_leave_en_core_web_sm_output_unchanged():
    pytest.importorskip("en_core_web_sm", reason="Run `spacy download en_core_web_sm`.")
    nlp = spacy.load("en_core_web_sm")

    def get_host_annotations():
        return [
            ({**doc.to_json(), "spans": None}, [chunk.text for chunk in doc.noun_chunks])
            for doc in nlp.pipe(TEXTS)
        ]

    before = get_host_annotations()
    nlp.add_pipe("neural_chunker", first=True)
    nlp.add_pipe("clause_finder")
    assert get_host_annotations() == before
    assert format_spans(nlp(TEXTS[0])) == format_spans(make_pipeline()(TEXTS[0])) != []
