"""Accuracy floors of the phrase functions with the bundled weights. Some cases may fail."""

import pytest
import spacy

from benchmarks import opinions, phrases


@pytest.fixture(scope="module")
def nlp():
    return spacy.load("spacy_neuralchunk")


def test_pass_rate_on_analysis_cases(nlp):
    n_cases, failures = phrases.run_cases(phrases.ANALYSES, nlp)
    assert len(failures) <= 0.15 * n_cases, failures


def test_opinion_f1_on_reviews(nlp, data):
    paths = [data("opinions") / name for name in opinions.FILES.values()]
    counts = [item for path in paths for item in opinions.count_pairs(nlp, path)]
    assert opinions.compute_scores(counts)[2] >= 60
