"""Precision, recall and F1, as conlleval and the CoNLL-2001 scorer compute them."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from ..spans.chunks import Chunk
from .comparison import Comparison

_N_BOOTSTRAP_SAMPLES = 1000
_get_offsets = attrgetter("start", "end")

MatchKey = Callable[[Chunk], Hashable]


@dataclass
class Counts:
    """The counts behind precision, recall and F1. A rate with a zero denominator is 0.

    gold: The number of gold items.
    predicted: The number of predicted items.
    correct: The number of predicted items that match a gold item.
    """

    gold: int = 0
    predicted: int = 0
    correct: int = 0

    @property
    def precision(self) -> float:
        return self.correct / (self.predicted or 1)

    @property
    def recall(self) -> float:
        return self.correct / (self.gold or 1)

    @property
    def f1(self) -> float:
        return 2 * self.correct / (self.gold + self.predicted or 1)


def build_counts(
    gold: Counter[str], predicted: Counter[str], correct: Counter[str]
) -> dict[str, Counts]:
    """Combine three counters into one `Counts` per name, sorted by name.

    gold: The gold items of each name.
    predicted: The predicted items of each name.
    correct: The correct predictions of each name.
    """
    names = sorted(gold | predicted)
    return {name: Counts(gold[name], predicted[name], correct[name]) for name in names}


def _count_by_group(
    comparisons: Iterable[Comparison], get_group: Callable[[Chunk], str], match_key: MatchKey
) -> dict[str, Counts]:
    gold, predicted, correct = Counter[str](), Counter[str](), Counter[str]()
    for comparison in comparisons:
        gold.update(map(get_group, comparison.gold + comparison.unreachable))
        unmatched = Counter(map(match_key, comparison.gold))
        for span in comparison.predicted:
            group, key = get_group(span), match_key(span)
            predicted[group] += 1
            correct[group] += unmatched[key] > 0
            unmatched[key] -= 1
    return build_counts(gold, predicted, correct)


def count_spans(comparisons: Iterable[Comparison], match_key: MatchKey = tuple) -> Counts:
    """Count all spans.

    comparisons: The examples to score.
    match_key: Spans match if their keys are equal. By default, offsets and label.
    """
    return _count_by_group(comparisons, lambda _: "", match_key).get("", Counts())


def count_by_label(comparisons: Iterable[Comparison]) -> dict[str, Counts]:
    """Count the spans of each label.

    comparisons: The examples to score.
    """
    return _count_by_group(comparisons, attrgetter("label"), tuple)


def count_segments(comparisons: Iterable[Comparison]) -> Counts:
    """Count all spans, ignoring their labels.

    comparisons: The examples to score.
    """
    return count_spans(comparisons, _get_offsets)


def count_by_length(
    comparisons: Iterable[Comparison], *, labelled: bool = True
) -> dict[str, Counts]:
    """Count spans of 1, 2 and 3+ tokens: by predicted length for precision, by gold for recall.

    comparisons: The examples to score.
    labelled: Whether labels must match.
    """
    return _count_by_group(comparisons, get_length_class, tuple if labelled else _get_offsets)


def get_length_class(span: Chunk) -> str:
    """Return "1", "2" or "3+".

    span: The span whose tokens are counted.
    """
    return str(span.end - span.start) if span.end - span.start < 3 else "3+"


def count_edges(comparisons: Iterable[Comparison], edge: str) -> Counts:
    """Count the distinct tokens at which clauses start or end, as in CoNLL-2001's parts 1 and 2.

    comparisons: The examples to score.
    edge: "start" or "end".
    """
    gold, predicted = set(), set()
    for i, comparison in enumerate(comparisons):
        gold |= {(i, getattr(span, edge)) for span in comparison.gold + comparison.unreachable}
        predicted |= {(i, getattr(span, edge)) for span in comparison.predicted}
    return Counts(len(gold), len(predicted), len(gold & predicted))


def compute_f1_interval(comparisons: Sequence[Comparison]) -> tuple[float, float]:
    """Return the bounds of a 95% bootstrap interval for F1.

    comparisons: The texts to resample.
    """
    counts = [count_spans([comparison]) for comparison in comparisons]
    terms = np.array([(2 * c.correct, c.gold + c.predicted) for c in counts]).reshape(-1, 2)
    rng = np.random.default_rng(0)
    samples = (rng.integers(len(terms), size=len(terms)) for _ in range(_N_BOOTSTRAP_SAMPLES))
    numerators, denominators = np.array([terms[sample].sum(0) for sample in samples]).T
    low, high = np.percentile(numerators / np.maximum(denominators, 1), [2.5, 97.5])
    return float(low), float(high)
