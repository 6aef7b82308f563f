"""Results do not depend on the caller's torch modes, even if those are active at the first call."""

from contextlib import contextmanager

import pytest
import spacy
import torch

from tests.toy import (
    SMALL_CHUNKER,
    TEXTS,
    get_scores,
    get_span_tuples,
    make_clause_examples,
    make_phrase_examples,
    make_pipeline,
    train_pipeline,
    update_pipeline,
)


@contextmanager
def use_float64():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


MODES = {
    "inference_mode": torch.inference_mode,
    "no_grad": torch.no_grad,
    "autocast": lambda: torch.autocast("cpu"),
    "float64": use_float64,
}
pytestmark = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)


def predict_spans(nlp):
    return [(get_span_tuples(doc), get_scores(doc)) for doc in nlp.pipe(TEXTS)]


@pytest.mark.parametrize("tuned", [True, False])
def test_loading_and_prediction_ignore_mode(mode, tuned, toy_directory):
    config = {"components.neural_chunker.tuned": tuned}
    expected = predict_spans(spacy.load(toy_directory, config=config))
    with mode():
        nlp = spacy.load(toy_directory, config=config)
        assert predict_spans(nlp) == expected
    assert predict_spans(nlp) == expected
    assert predict_spans(update_pipeline(nlp, make_phrase_examples(5), 1)) != expected


def test_first_call_of_bundled_model_ignores_mode(mode, english):
    nlp = make_pipeline()
    with mode():
        assert predict_spans(nlp) == predict_spans(english)
    assert predict_spans(nlp) == predict_spans(english)


@pytest.mark.parametrize(
    "factory, key, make_examples",
    [
        ("neural_chunker", "chunks", make_phrase_examples),
        ("clause_finder", "clauses", make_clause_examples),
    ],
)
def test_training_and_calibration_work_in_mode(mode, factory, key, make_examples):
    with mode():
        nlp = train_pipeline(make_examples(12), factory, steps=30)
        nlp.get_pipe(factory).add_label("NEW")
        nlp.get_pipe(factory).calibrate(make_examples(10, seed=1))
    assert nlp.evaluate(make_examples(12))[f"spans_{key}_f"] > 0.9


def test_mode_is_restored(mode):
    def get_mode_state():
        return torch.is_grad_enabled(), torch.is_autocast_enabled("cpu"), torch.get_default_dtype()

    with mode():
        before = get_mode_state()
        train_pipeline(make_phrase_examples(3), steps=1, model=SMALL_CHUNKER)("Tom saw Anna")
        assert get_mode_state() == before
