"""Selection of the cuts that limit the length of a flat segment."""

from collections.abc import Sequence

# A piece of under a third of `max_words` costs up to this much, on the scale of the cuts' costs.
_SHORT_PIECE_COST = 6.0
_IMBALANCE_COST = 2.0  # of a piece of `max_words`, which prefers pieces of equal length


def select_cuts(offsets: Sequence[int], costs: Sequence[float], max_words: int) -> list[int]:
    """Return the indices of the cheapest cuts that leave at most `max_words` in each piece.

    A piece is longer only if it has no possible cut.

    offsets: The number of words before the segment's start, each possible cut, and its end.
    costs: The cost of a cut at each of `offsets`.
    max_words: The maximum number of words in a piece.
    """
    min_words = max(max_words / 3, 2)
    totals, previous = [0.0], [0]
    for end in range(1, len(offsets)):
        best = float("inf"), end - 1
        for start in reversed(range(end)):
            if (length := offsets[end] - offsets[start]) > max_words and start < end - 1:
                break
            total = totals[start] + _IMBALANCE_COST * (length / max_words) ** 2
            if length < min_words:
                total += _SHORT_PIECE_COST * (min_words - length) / (min_words - 1)
            if total < best[0]:
                best = total, start
        totals.append(best[0] + costs[end])
        previous.append(best[1])
    cuts = [previous[-1]]
    while cuts[-1]:
        cuts.append(previous[cuts[-1]])
    return cuts[-2::-1]
