"""The shared transformations, on Docs and on packed corpora."""

import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, Span

from spacy_neuralchunk.inference.vocabulary import SyntaxVocabulary
from spacy_neuralchunk.networks.labels import Spans
from spacy_neuralchunk.training.augmentation.base import AugmentationRates
from spacy_neuralchunk.training.augmentation.batches import BatchAugmenter
from spacy_neuralchunk.training.augmentation.variation import DocAugmenter, join_compounds
from spacy_neuralchunk.training.packed_corpus import PackedCorpus, WordTable
from tests.toy import VOCAB, format_spans

WORDS = ["Tom", "saw", "third", "-", "quarter", "rain", "."]


def augment_docs(rates, words, spans, copy_count):
    """Return the text and the span offsets of each augmented copy, with spaces between tokens."""
    random.seed(0)
    spaces = ["-" not in words[i : i + 2] for i in range(len(words))]
    doc = Doc(VOCAB, words, spaces)
    doc.spans["chunks"] = [Span(doc, start, end, "NP") for start, end in spans]
    docs = [DocAugmenter(rates).augment(doc)[0] for _ in range(copy_count)]
    return [
        (" ".join(token.text for token in doc), [(s.start, s.end) for s in doc.spans["chunks"]])
        for doc in docs
    ]


def augment_packed_corpus(rates, words, spans, copy_count):
    """Like `augment_docs`, with all copies in one packed corpus."""
    word_table, no_targets = WordTable(), np.zeros((len(words), 0), np.int16)
    sentence = PackedCorpus(
        word_table,
        vocabulary=SyntaxVocabulary(),
        starts=np.array([0, len(words)]),
        spans=Spans.from_triples([(start, end, 1) for start, end in spans]),
        word_ids=word_table.intern_words(words),
        has_space_after=np.array(["-" not in words[i : i + 2] for i in range(len(words))]),
        side_tags=no_targets,
        syntax=no_targets,
    )
    augmenter = BatchAugmenter(rates, np.random.default_rng(0))
    corpus, _ = augmenter.augment(PackedCorpus.concatenate([sentence] * copy_count))
    offsets = list(zip(corpus.spans.start, corpus.spans.end, strict=True))
    return [
        (
            " ".join(word_table.words[i] for i in corpus.word_ids[first:stop]),
            [(start - first, end - first) for start, end in offsets if first <= start < stop],
        )
        for first, stop in pairwise(corpus.starts)
    ]


@pytest.fixture(params=[augment_docs, augment_packed_corpus])
def augment_copies(request):
    return request.param


@pytest.mark.parametrize(
    ("rates", "spans", "expected_text", "expected_spans"),
    [
        ({"typed": 1}, [(2, 6)], "Tom saw third - quarter rain .", [(2, 6)]),
        ({}, [(0, 1), (2, 6)], "Tom saw third-quarter rain .", [(0, 1), (2, 4)]),
        ({}, [(4, 6)], "Tom saw third - quarter rain .", [(4, 6)]),
        ({"lower_case": 1}, [(2, 6)], "tom saw third-quarter rain .", [(2, 4)]),
        ({"no_final_mark": 1}, [(2, 7)], "Tom saw third-quarter rain", [(2, 4)]),
        ({"no_final_mark": 1}, [(6, 7)], "Tom saw third-quarter rain", []),
    ],
)
def test_spans_stay_aligned(augment_copies, rates, spans, expected_text, expected_spans):
    results = augment_copies(AugmentationRates(**rates), WORDS, spans, 2)
    assert results == [(expected_text, expected_spans)] * 2


@pytest.mark.parametrize("words", [["."], ["Tom", "left"]])
def test_other_final_tokens_are_kept(augment_copies, words):
    results = augment_copies(AugmentationRates(no_final_mark=1), words, [], 1)
    assert results == [(" ".join(words), [])]


@pytest.mark.parametrize(
    ("rates", "expected_fractions"),
    [
        ({"lower_case": 0.3}, {"tom saw rain": 0.3, "Tom saw rain": 0.7}),
        ({"headline_case": 0.4}, {"TOM SAW RAIN": 0.2, "Tom saw Rain": 0.2, "Tom saw rain": 0.6}),
    ],
)
def test_case_is_sampled_at_configured_rate(augment_copies, rates, expected_fractions):
    results = augment_copies(AugmentationRates(**rates), ["Tom", "saw", "rain"], [], 1000)
    counts = Counter(text for text, _ in results)
    fractions = {text: count / 1000 for text, count in counts.items()}
    assert fractions == pytest.approx(expected_fractions, abs=0.05)


@given(st.lists(st.tuples(st.sampled_from(["a", "2", "-", "/", ","]), st.booleans()), min_size=1))
def test_join_compounds_preserves_text_and_spans(tokens):
    words, spaces = zip(*tokens, strict=True)
    doc = Doc(VOCAB, words=words, spaces=spaces)
    doc.spans["chunks"] = [doc[i : i + 3] for i in range(0, len(doc), 4)]
    joined = join_compounds(doc)
    assert (joined.text, format_spans(joined)) == (doc.text, format_spans(doc))
