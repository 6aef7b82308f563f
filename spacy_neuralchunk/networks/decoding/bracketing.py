"""Enumerating candidate spans, and selecting the best set of non-crossing spans."""

import numpy as np

from ...spans.chunks import find_conflicts
from ..labels import make_unlabelled_chunks
from ..layout import Bools, Ints, enumerate_pairs


def enumerate_spans(is_edge: Bools, sentence_lasts: Ints) -> tuple[Ints, Ints]:
    """Pair each possible first row with each possible last row from there to its sentence's end.

    is_edge: [rows, 2] Whether a span may start at each row, and whether one may end there.
    sentence_lasts: [sentences] The last row of each sentence.
    Returns the first rows [spans] and the last rows [spans], in lexicographic order.
    """
    firsts, lasts = is_edge[:, 0].nonzero()[0], is_edge[:, 1].nonzero()[0]
    limits = sentence_lasts[sentence_lasts.searchsorted(firsts)]
    return enumerate_pairs(firsts, lasts, firsts, limits)


def select_non_crossing_spans(start: Ints, end: Ints, gains: np.ndarray) -> Bools:
    """Find the subset of spans with the largest total gain in which no two spans cross.

    start: [spans] The start of each span.
    end: [spans] Its exclusive end.
    gains: [spans] Its gain, which must be positive.
    Returns a mask [spans] of the selected spans.
    """
    is_kept = np.ones(len(start), bool)
    crossings = find_conflicts(make_unlabelled_chunks(start, end), nested=True)
    if not crossings:
        return is_kept
    # Groups of overlapping spans are independent, and only those with a crossing need CKY.
    order = np.argsort(start, kind="stable")
    max_end = np.maximum.accumulate(end[order])
    bounds = np.flatnonzero(np.append(True, start[order][1:] >= max_end[:-1]))
    groups = start[order][bounds].searchsorted([span.start for span, _ in crossings], "right")
    bounds = np.append(bounds, len(order))
    for group in set(groups.tolist()):
        members = order[bounds[group - 1] : bounds[group]]
        is_kept[members] = _run_cky(start[members], end[members], gains[members])
    return is_kept


def _run_cky(start: Ints, end: Ints, gains: np.ndarray) -> Bools:
    """Find the best binary tree over the distinct boundaries, and return which spans are in it.

    This is exact, because every non-crossing set of spans is contained in some binary tree.
    """
    points, index = np.unique(np.append(start, end), return_inverse=True)
    n_points, left, right = len(points), index[: len(start)], index[len(start) :]
    # The chart is stored as [start, width] and as [end, width], so that every read is a slice.
    by_start, by_end = np.zeros((2, n_points, n_points))
    np.add.at(by_start, (left, right - left), gains)
    by_end[1:, 1] = by_start[:-1, 1]
    left_width = np.zeros((n_points, n_points), np.int64)
    for width in range(2, n_points):
        split_scores = by_start[:-width, 1:width] + by_end[width:, width - 1 : 0 : -1]
        left_width[:-width, width] = 1 + split_scores.argmax(1)
        by_start[:-width, width] += split_scores.max(1)
        by_end[width:, width] = by_start[:-width, width]
    is_in_tree = np.zeros((n_points, n_points), bool)
    stack = [(0, n_points - 1)]
    while stack:
        low, high = stack.pop()
        is_in_tree[low, high] = True
        if high - low > 1:
            middle = low + left_width[low, high - low]
            stack += [(low, middle), (middle, high)]
    return is_in_tree[left, right]
