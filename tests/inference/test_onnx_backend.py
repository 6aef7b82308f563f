"""The int8 ONNX Runtime backend against the torch backend."""

import threading

import numpy as np
import onnx
import pytest
import torch

from spacy_neuralchunk.inference import predictor
from spacy_neuralchunk.inference.onnx import backend
from tests.toy import (
    SMALL_CHUNKER,
    get_scores,
    get_span_tuples,
    make_phrase_examples,
    make_pipeline,
    make_random_texts,
    train_pipeline,
    update_pipeline,
)


def predict_scores(nlp, texts, key):
    return {
        (i, *span): score
        for i, doc in enumerate(nlp.pipe(texts))
        for span, score in zip(get_span_tuples(doc, key), get_scores(doc, key), strict=True)
    }


def assert_scores_close(actual, expected, min_overlap=0.96, max_difference=0.015):
    shared = actual.keys() & expected.keys()
    assert len(shared) > min_overlap * len(actual.keys() | expected.keys())
    assert 0 < np.mean([abs(actual[span] - expected[span]) for span in shared]) < max_difference


@pytest.mark.parametrize(
    "factory, key, limits",
    # The clause finder has twice as many int8 layers.
    [("neural_chunker", "chunks", (0.96, 0.015)), ("clause_finder", "clauses", (0.95, 0.02))],
)
def test_bundled_models_match_torch(factory, key, limits):
    expected = predict_scores(make_pipeline(factory, tuned=False), make_random_texts(), key)
    actual = predict_scores(make_pipeline(factory), make_random_texts(), key)
    assert_scores_close(actual, expected, *limits)


@pytest.mark.parametrize("sizes", [{"n_layers": 1, "context_window": 1}, {"context_window": 5}])
def test_trained_model_matches_torch(sizes):
    nlp = train_pipeline(make_phrase_examples(30), model=SMALL_CHUNKER | sizes, steps=25)
    texts = [eg.reference.text for eg in make_phrase_examples(50, seed=2)]
    actual = predict_scores(nlp, texts, "chunks")
    nlp.get_pipe("neural_chunker").tuned = False
    assert_scores_close(actual, predict_scores(nlp, texts, "chunks"))


def test_graphs_are_rebuilt_when_weights_change():
    examples, text = make_phrase_examples(20), "Tom saw the cat ."
    nlp = train_pipeline(examples, steps=10)
    scores = [get_scores(nlp(text)), get_scores(update_pipeline(nlp, examples, 5)(text))]
    with torch.no_grad():
        nlp.get_pipe("neural_chunker").checkpoint.network.words.embedding.mul_(0.5)
    scores.append(get_scores(nlp(text)))
    assert scores[0] != scores[1] != scores[2]


def test_graphs_are_valid_onnx_and_span_graphs_are_built_at_load(english, monkeypatch):
    models, methods, trace, open_session = [], [], backend.trace_function, backend.open_session

    def record_trace(method, example):
        methods.append(method)
        return trace(method, example)

    def record_model(data):
        models.append(onnx.load_from_string(data))
        return open_session(data)

    serialized = english.to_bytes()
    monkeypatch.setattr(backend, "trace_function", record_trace)
    monkeypatch.setattr(backend, "open_session", record_model)
    nlp = make_pipeline(beam_width=2)
    nlp.add_pipe("clause_finder")
    nlp.from_bytes(serialized)
    assert len(methods) == 7
    list(nlp.pipe(make_random_texts()))
    assert len(methods) == 9  # the syntax heads' graphs are traced at first use
    for model in models:
        onnx.checker.check_model(model, full_check=True)
        int8 = [t for t in model.graph.initializer if t.data_type == onnx.TensorProto.INT8]
        # Larger weights would saturate on processors without VNNI.
        assert all(abs(onnx.numpy_helper.to_array(t).astype(int)).max() <= 64 for t in int8)


@pytest.mark.parametrize("failing_function", ["trace_function", "open_session"])
def test_failure_falls_back_to_torch_and_warns_once(failing_function, monkeypatch):
    def raise_error(*arguments):
        raise RuntimeError("no such operator")

    monkeypatch.setattr(backend, failing_function, raise_error)
    monkeypatch.setattr(backend, "_first_failure", threading.Semaphore())
    examples = make_phrase_examples(10)
    nlp, texts = train_pipeline(examples, steps=5), [eg.text for eg in examples]
    with pytest.warns(RuntimeWarning, match="runs in torch.*no such operator") as warnings:
        predict_scores(nlp, texts, "chunks")
        fallback_scores = predict_scores(update_pipeline(nlp, examples, 1), texts, "chunks")
    assert len(warnings) == 1
    nlp.get_pipe("neural_chunker").tuned = False
    assert fallback_scores == predict_scores(nlp, texts, "chunks")


def test_thread_pool_size_follows_torch_thread_count(english, monkeypatch):
    pools, pool_type = [], predictor.ThreadPoolExecutor
    monkeypatch.setattr(predictor, "ThreadPoolExecutor", lambda n: pools.append(n) or pool_type(n))
    serial = predict_scores(english, make_random_texts(), "chunks")
    assert not pools
    torch.set_num_threads(2)
    try:
        assert predict_scores(english, make_random_texts(), "chunks") == serial
    finally:
        torch.set_num_threads(1)
    assert set(pools) == {2}
