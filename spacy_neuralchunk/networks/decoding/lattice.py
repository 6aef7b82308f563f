"""The forward-backward algorithm of a semi-Markov CRF, over all segmentations of a batch.

Training and beam search use this dense, vectorized implementation. `slots.py` has a sparse one.
"""

from functools import lru_cache
from typing import Generic, NamedTuple

import numpy as np

from ..layout import ArrayT, Floats, Ints, Rows


class Candidates(NamedTuple, Generic[ArrayT]):
    """One chunk for each start row and each length."""

    starts: ArrayT  # [rows, 1] the first row
    lasts: ArrayT  # [rows, lengths] the last row
    offsets: ArrayT  # [lengths] 0, 1, 2, ...: the last row minus the first
    is_allowed: ArrayT  # [rows * lengths] whether the chunk is inside one unconstrained region


def enumerate_chunks(rows: Rows, max_span_length: int) -> Candidates[np.ndarray]:
    """List the candidate chunks. For a single sentence the result is cached, to reduce latency.

    rows: The sentences and their regions.
    max_span_length: The maximum number of tokens in a chunk.
    """
    if len(rows.lengths) == 1:
        n_lengths = min(int(rows.lengths[0]), max_span_length)
        return _build_cached_chunks(rows.regions.tobytes(), n_lengths)
    return _build_chunks(rows.regions, min(int(rows.lengths.max()), max_span_length))


@lru_cache(128)
def _build_cached_chunks(regions: bytes, n_lengths: int) -> Candidates[np.ndarray]:
    return _build_chunks(np.frombuffer(regions, np.int64), n_lengths)


def _build_chunks(regions: Ints, n_lengths: int) -> Candidates[np.ndarray]:
    starts, offsets = np.arange(len(regions))[:, None], np.arange(n_lengths)
    lasts = np.minimum(starts + offsets, len(regions) - 1)
    is_in_region = np.logical_and.accumulate(regions[lasts] == regions[:, None], 1)
    return Candidates(starts, lasts, offsets, (is_in_region & (regions[:, None] < 0)).ravel())


class LatticePosteriors(NamedTuple):
    """The result of `run_forward_backward`."""

    log_partition: np.ndarray  # [sentences]
    marginals: np.ndarray  # [rows, lengths] the probability of each chunk
    # [rows, lengths] the log-probability of each length, given that a chunk starts at the row
    length_log_probabilities: np.ndarray


def run_forward_backward(rows: Rows, is_allowed: np.ndarray, scores: Floats) -> LatticePosteriors:
    """Sum over all segmentations of each sentence.

    A row without an allowed chunk, as in a fixed span, has one transition, of length 1 and score 0.

    rows: The sentences.
    is_allowed: [rows * lengths] From `Candidates`.
    scores: [rows, lengths] The log-sum-exp of each chunk's scores over its labels.
    """
    n_steps, n_lengths = rows.lengths.max(), scores.shape[1]
    steps, is_allowed = np.arange(n_steps)[:, None], is_allowed.reshape(scores.shape)
    grid = (rows.first + steps) * (steps < rows.lengths)
    forced = np.where(np.arange(n_lengths), -np.inf, 0)
    transitions = np.where(is_allowed, scores, forced)[grid].swapaxes(1, 2)

    # Backward pass: add to each transition the log-sum of all its continuations, and normalize.
    backward = np.zeros((n_steps + n_lengths, len(rows.first)))
    for step in range(n_steps - 1, -1, -1):
        outgoing = transitions[step]
        outgoing += backward[step + 1 : step + 1 + n_lengths]
        np.logaddexp.reduce(outgoing, 0, out=backward[step])
    transitions -= backward[:n_steps, None]

    # Forward pass: multiply each transition by the probability that a chunk starts at its step.
    marginals, forward = np.exp(transitions), np.zeros_like(backward)
    forward[0] = 1
    for step in range(n_steps):
        outgoing = marginals[step]
        outgoing *= forward[step]
        forward[step + 1 : step + 1 + n_lengths] += outgoing

    row_marginals, row_transitions = np.zeros((2, *scores.shape))
    row_marginals[grid] = marginals.swapaxes(1, 2)
    row_transitions[grid] = transitions.swapaxes(1, 2)
    return LatticePosteriors(backward[0], row_marginals * is_allowed, row_transitions)


class LatticeDecoder:
    """Implements `search.Decoder` by table look-up. It has no state between chunks."""

    def __init__(self, length_scores: np.ndarray, label_scores: Floats) -> None:
        """Store the tables.

        length_scores: [rows, lengths] `LatticePosteriors.length_log_probabilities`.
        label_scores: [rows, lengths, labels + 1] The log-probability of each label of a chunk.
        """
        self.n_lengths = length_scores.shape[1]
        self._length_scores, self._label_scores = length_scores.astype(np.float32), label_scores

    def score_first_lengths(self, sentences: Ints, start: Ints) -> Floats:
        return self._length_scores[start]

    def extend_paths(self, parents: Ints, start: Ints, end: Ints) -> tuple[Floats, Floats]:
        offset = np.minimum(end - start, self.n_lengths) - 1
        return self._length_scores[end], self._label_scores[start, offset]
