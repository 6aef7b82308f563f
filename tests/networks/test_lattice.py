"""Both forward-backward implementations, against enumerating all segmentations."""

from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spacy_neuralchunk.networks.decoding.lattice import enumerate_chunks, run_forward_backward
from spacy_neuralchunk.networks.decoding.slots import compute_log_marginals, remove_overlaps
from spacy_neuralchunk.networks.layout import Rows

SPANS = st.lists(st.tuples(st.integers(0, 9), st.integers(1, 4), st.floats(-7, 30)), min_size=1)


def enumerate_segmentations(start, end, max_length, is_free):
    """Yield lists of (start, length - 1). A row where `is_free` is false is skipped."""
    if start == end:
        yield []
    elif not is_free[start]:
        yield from enumerate_segmentations(start + 1, end, max_length, is_free)
    for length in range(1, min(max_length, end - start) + 1):
        if is_free[start : start + length].all():
            for rest in enumerate_segmentations(start + length, end, max_length, is_free):
                yield [(start, length - 1), *rest]


@given(st.lists(st.integers(1, 7), min_size=1, max_size=3), st.integers(1, 4), st.integers(0, 99))
def test_partition_and_marginals_match_brute_force(lengths, max_length, seed):
    rng, lengths = np.random.default_rng(seed), np.array(lengths)
    first = np.cumsum(lengths + 1) - lengths  # a padding row surrounds each sentence
    regions = np.zeros(first[-1] + lengths[-1] + 1, int)
    for start, length in zip(first, lengths, strict=True):
        regions[start : start + length] = rng.choice([-1, 1], length, p=[0.85, 0.15])
    rows = Rows(first, lengths, regions)
    chunks = enumerate_chunks(rows, max_length)
    scores = rng.normal(0, 3, chunks.lasts.shape)
    posteriors = run_forward_backward(rows, chunks.is_allowed, scores)

    expected = np.zeros_like(scores)
    for start, length, log_partition in zip(first, lengths, posteriors.log_partition, strict=True):
        paths = list(enumerate_segmentations(start, start + length, max_length, regions < 0))
        weights = np.exp([sum(scores[chunk] for chunk in path) for path in paths])
        assert np.isclose(log_partition, np.log(weights.sum()))
        for path, weight in zip(paths, weights, strict=True):
            for chunk in path:
                expected[chunk] += weight / weights.sum()
    assert np.allclose(posteriors.marginals, expected)


@given(SPANS)
def test_sparse_marginals_match_dense_marginals(spans):
    scores = {(start, length - 1): score for start, length, score in spans}
    rows = Rows(np.array([1]), np.array([13]), np.array([0, *[-1] * 13, 0]))
    slot_scores, outside_scores = np.full((2, 15, 4), -1e9)
    outside_scores[:, 0] = 0
    for (start, offset), score in scores.items():
        slot_scores[start + 1, offset] = score
    chunk_scores = np.logaddexp(slot_scores, outside_scores)
    posteriors = run_forward_backward(rows, enumerate_chunks(rows, 4).is_allowed, chunk_scores)
    expected = (posteriors.marginals * np.exp(slot_scores - chunk_scores))[1:]
    actual = compute_log_marginals([(a, a + n + 1, scores[a, n]) for a, n in sorted(scores)])
    assert np.allclose(np.exp(actual), [expected[cell] for cell in sorted(scores)])


@given(SPANS)
def test_span_is_removed_only_for_more_probable_overlap(spans):
    spans = sorted({(start, start + length, score) for start, length, score in spans})
    kept = remove_overlaps(spans)
    assert all(left[1] <= right[0] for left, right in pairwise(kept))
    for start, end, score in spans:
        assert any(a < end and b > start and kept_score >= score for a, b, kept_score in kept)
