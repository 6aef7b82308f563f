"""Decoding slots from a pruned list of candidates. This is the slot filler's fast path.

It has a second forward-backward implementation, which is sparse and in pure Python. An utterance
has only a few candidates after pruning, whereas `lattice.run_forward_backward` makes several numpy
calls for every token, and their overhead would dominate the latency. A test checks that both give
the same marginals.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import exp, inf, log, log1p
from operator import itemgetter

import numpy as np

from ..labels import Spans

# A prediction lowers the expected F1 if its probability is below half of F1.
_MIN_LOG_PROBABILITY = log(0.4)
# Above this marginal, a span gets its best label even if no label is likely enough by itself.
_CERTAIN_LOG_MARGINAL = log(0.8)
_NO_SLOTS = Spans.from_triples([], 2)

# The start, the end, and the log-sum-exp of the scores over all labels. O scores 0.
Candidate = tuple[int, int, float]
# The start, the end, the log-probability, the label, and the log-probabilities of both decisions.
Slot = tuple[int, int, float, int, tuple[float, float]]


def decode_slots(candidates: Sequence[np.ndarray], n_lengths: int) -> Spans:
    """Select the slots whose marginal probabilities are high enough.

    candidates: The four arrays [candidates] of `SlotFiller.find_candidates`.
    n_lengths: The number of candidate lengths for each start row.
    """
    cells, labels, best_scores, label_scores = [array.tolist() for array in candidates]
    spans = [
        (cell // n_lengths, cell // n_lengths + cell % n_lengths + 1, best_score - label_score)
        for cell, best_score, label_score in zip(cells, best_scores, label_scores, strict=True)
    ]
    slots = [
        (*spans[i][:2], marginal + label_scores[i], labels[i], (marginal, label_scores[i]))
        for i, marginal in enumerate(compute_log_marginals(spans))
        if marginal + label_scores[i] > _MIN_LOG_PROBABILITY or marginal > _CERTAIN_LOG_MARGINAL
    ]
    if not slots:
        return _NO_SLOTS
    start, end, _, label, log_probabilities = zip(*remove_overlaps(slots), strict=True)
    return Spans(np.array(start), np.array(end), np.array(label), np.array(log_probabilities, "f"))


def compute_log_marginals(candidates: Sequence[Candidate]) -> list[float]:
    """Compute each candidate's log-probability, assuming that no other slots are possible.

    candidates: Sorted by start.
    """
    marginals = []
    for group, first, stop in _group_by_overlap(candidates):
        forward = _compute_forward_scores(group, first, stop)
        mirrored = sorted([(-end, -start, score) for start, end, score in group])
        backward = _compute_forward_scores(mirrored, -stop, -first)
        log_partition = forward[-1]
        for start, end, score in group:
            marginals.append(forward[start - first] + score + backward[stop - end] - log_partition)
    return marginals


def _group_by_overlap(spans: Sequence[Candidate]) -> Iterator[tuple[list[Candidate], int, int]]:
    """Yield the independent groups of candidates, each with its start and its end."""
    group: list[Candidate] = []
    stop = 0
    for candidate in spans:
        if candidate[0] >= stop and group:
            yield group, group[0][0], stop
            group = []
        group.append(candidate)
        if candidate[1] > stop:
            stop = candidate[1]
    if group:
        yield group, group[0][0], stop


def _compute_forward_scores(candidates: list[Candidate], first: int, stop: int) -> list[float]:
    """For each boundary from `first` to `stop`, return the log-sum of all paths that reach it."""
    forward, index = [0.0] + [-inf] * (stop - first), 0
    for start, end, score in [*candidates, (stop, stop, -inf)]:
        while index < start - first:  # any token may be O
            forward[index + 1] = _add_logs(forward[index + 1], forward[index])
            index += 1
        forward[end - first] = _add_logs(forward[end - first], forward[index] + score)
    return forward


def _add_logs(a: float, b: float) -> float:
    return a + log1p(exp(b - a)) if a > b else b + log1p(exp(a - b))


def remove_overlaps(slots: list[Slot]) -> list[Slot]:
    """Resolve overlaps greedily, in favor of the more probable slot.

    slots: Sorted by start.
    """
    if all(left[1] <= right[0] for left, right in pairwise(slots)):
        return slots
    occupied, kept = set[int](), []
    for slot in sorted(slots, key=itemgetter(2), reverse=True):
        if occupied.isdisjoint(tokens := range(slot[0], slot[1])):
            occupied.update(tokens)
            kept.append(slot)
    return sorted(kept)
