"""Model III against a naive implementation of the paper's equations, and brute-force search."""

import itertools
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from thinc.api import fix_random_seed

from spacy_neuralchunk.inference.features import build_word_features
from tests.toy import (
    SMALL_CHUNKER,
    get_scores,
    get_span_tuples,
    make_example,
    make_gold_doc,
    make_pipeline,
)

WORDS = ["a", "b", "c", "d", "e"]
MAX_SPAN_LENGTH, LABELS = 3, ["O", "X", "Y"]
sentences = st.lists(st.sampled_from(WORDS), min_size=1, max_size=5)


def make_random_pipeline(**config):
    """Create an untrained chunker whose pointer depends strongly on the decoder's state."""
    fix_random_seed(0)
    nlp = make_pipeline(model=SMALL_CHUNKER | {"context_window": 5}, tuned=False, **config)
    nlp.initialize(lambda: [make_example(make_gold_doc("[X a b c] [Y d] e"))])
    network = nlp.get_pipe("neural_chunker").checkpoint.network
    with torch.no_grad():
        network.pointer.state.weight.mul_(15)
        network.pointer.lengths.normal_(std=0.1)
        network.labeller.output.weight.mul_(3)
    return nlp


@pytest.fixture(scope="module")
def nlp():
    return make_random_pipeline()


class ReferenceModel:
    """The equations for one sentence, evaluated one chunk at a time in the paper's notation."""

    @torch.no_grad()
    def __init__(self, nlp, words):
        checkpoint = nlp.get_pipe("neural_chunker").checkpoint
        self.pointer, self.labeller = checkpoint.network.pointer, checkpoint.network.labeller
        features = build_word_features(
            words, checkpoint.config, checkpoint.vocabulary, np.zeros((len(words), 0), "f")
        )
        self.x = h = checkpoint.network.words(type(features)(*map(torch.as_tensor, features)))
        for forward, backward in checkpoint.network.encoder.layers:
            h = torch.cat([forward(h)[0], backward(h.flip(0))[0].flip(0)], 1)
        self.h = h
        first = self.labeller.sentence(torch.cat([h[-1], h[0]])).tanh()[None]
        self.initial_state = first, torch.zeros_like(first)

    @torch.no_grad()
    def score_ends(self, state, b):
        pointer = self.pointer
        u = [
            (
                pointer.end_context(self.h[i])
                + pointer.end_word(self.x[i])
                + pointer.start_word(self.x[b])
                + pointer.state(state[0][0])
            ).tanh()
            @ pointer.score
            + pointer.lengths[i - b] @ pointer.length_score
            for i in range(b, min(b + MAX_SPAN_LENGTH, len(self.x)))
        ]
        return torch.cat(u).softmax(0).tolist()

    @torch.no_grad()
    def read_chunk(self, state, b, e):
        labeller, zero = self.labeller, torch.zeros_like(self.x[0])

        def get_x(i, low=0, high=None):
            return self.x[i] if low <= i < (high or len(self.x)) else zero

        cx = torch.stack(
            [
                labeller.filter_word(get_x(i)) + labeller.filter_next(get_x(i + 1, b, e))
                for i in range(b, e)
            ]
        )
        ch = labeller.summary(self.h[b:e].mean(0))
        cw = sum(
            labeller.before[k](get_x(b - 1 - k)) + labeller.after[k](get_x(e + k)) for k in range(2)
        )
        _, state = labeller.decoder(torch.cat([cx.amax(0), ch, cw]).tanh()[None], state)
        logits = labeller.output(state[0][0])
        if e - b > 1:
            logits[0] = -math.inf
        return state, logits.softmax(0).tolist()

    def enumerate_analyses(self, state=None, b=0):
        if b == len(self.x):
            yield [], 1.0
            return
        for e, p_end in enumerate(self.score_ends(state or self.initial_state, b), b + 1):
            after, labels = self.read_chunk(state or self.initial_state, b, e)
            for (label, p_label), (rest, p_rest) in itertools.product(
                zip(LABELS, labels, strict=True), self.enumerate_analyses(after, e)
            ):
                if p_label:
                    yield [(b, e, label)] * (label != "O") + rest, p_end * p_label * p_rest

    def search_greedy(self):
        state, b, p_start, predicted = self.initial_state, 0, 1.0, {}
        while b < len(self.x):
            ends = self.score_ends(state, b)
            e = b + 1 + int(np.argmax(ends))
            state, labels = self.read_chunk(state, b, e)
            if np.argmax(labels):
                predicted[b, e, LABELS[np.argmax(labels)]] = p_start * max(ends) * max(labels)
            b, p_start = e, max(ends)
        return predicted


@given(st.lists(st.lists(st.sampled_from(WORDS), min_size=1, max_size=60), min_size=1, max_size=4))
def test_greedy_search_matches_reference_for_any_draft(nlp, batch):
    for words, doc in zip(batch, nlp.pipe(map(" ".join, batch)), strict=True):
        expected = ReferenceModel(nlp, words).search_greedy()
        assert get_span_tuples(doc) == list(expected)
        assert get_scores(doc) == pytest.approx(list(expected.values()), abs=1e-4)


def test_greedy_search_falls_back_to_stepwise_decoding(nlp, monkeypatch):
    texts = [" ".join(words) for words in itertools.permutations(WORDS)]
    expected = list(map(get_span_tuples, nlp.pipe(texts)))
    monkeypatch.setattr("spacy_neuralchunk.networks.decoding.search._MAX_ROUNDS", 1)
    assert list(map(get_span_tuples, nlp.pipe(texts))) == expected


@given(sentences)
def test_n_best_matches_brute_force(nlp, words):
    expected = {tuple(spans): p for spans, p in ReferenceModel(nlp, words).enumerate_analyses()}
    doc = nlp.make_doc(" ".join(words))
    predicted = nlp.get_pipe("neural_chunker").n_best(doc, 1000)
    probabilities = [analysis.probability for analysis in predicted]
    assert probabilities == sorted(probabilities, reverse=True)
    assert len(predicted) == len(expected)
    for spans, probability in predicted:
        key = tuple((span.start, span.end, span.label_) for span in spans)
        assert probability == pytest.approx(expected[key], rel=1e-3)


def test_wide_beam_finds_best_analysis_of_each_sentence_in_batch():
    nlp = make_random_pipeline(beam_width=64)
    batch = [list(words) for n in (4, 1, 3) for words in itertools.combinations(WORDS, n)]
    predicted = list(map(get_span_tuples, nlp.pipe(map(" ".join, batch))))
    best = [
        max(ReferenceModel(nlp, words).enumerate_analyses(), key=lambda pair: pair[1])[0]
        for words in batch
    ]
    assert predicted == best
    assert predicted != [list(ReferenceModel(nlp, words).search_greedy()) for words in batch]


def test_loss_is_negative_log_probability_of_gold_analysis():
    nlp = make_random_pipeline()
    pipe, gold = nlp.get_pipe("neural_chunker"), make_gold_doc("e [Y a b] [X c] d")
    counts = pipe.checkpoint.vocabulary.words.counts
    counts.update(dict.fromkeys(counts, 10**12))  # disables word dropout
    analyses = ReferenceModel(nlp, [token.text for token in gold]).enumerate_analyses()
    probability = next(p for spans, p in analyses if spans == get_span_tuples(gold))
    loss = pipe.update([make_example(gold)])["neural_chunker"]
    assert loss == pytest.approx(-math.log(probability), rel=1e-4)
