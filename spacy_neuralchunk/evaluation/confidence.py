"""Measuring how well span scores predict correctness."""

from collections.abc import Sequence

import numpy as np

from .comparison import Comparison
from .metrics import Counts

THRESHOLDS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
_N_BINS = 15


class ConfidenceMetrics:
    """Calibration error, and counts by score threshold.

    comparisons: Comparisons whose predicted spans all have scores.
    """

    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        scores = np.array([score for comparison in comparisons for score in comparison.scores])
        is_correct = np.array([flag for c in comparisons for flag in c.is_correct], bool)
        order = np.argsort(scores, kind="stable")
        self._scores, self._is_correct = scores[order], is_correct[order]
        self._n_gold = sum(len(c.gold) + len(c.unreachable) for c in comparisons)

    def compute_calibration_error(self) -> float:
        """Return the mean gap between score and precision, over 15 bins of equal count."""
        bins = np.array_split(self._scores - self._is_correct, _N_BINS)
        return float(sum(abs(gaps.sum()) for gaps in bins) / max(len(self._scores), 1))

    def count_above(self, threshold: float) -> Counts:
        """Count spans as if low-scoring predictions were dropped.

        threshold: The minimum score of a kept prediction.
        """
        kept = self._is_correct[self._scores >= threshold]
        return Counts(self._n_gold, len(kept), int(kept.sum()))
