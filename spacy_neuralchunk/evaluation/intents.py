"""Intent metrics, alone and jointly with slots."""

from collections import Counter
from collections.abc import Iterable

from .comparison import Comparison
from .metrics import Counts, build_counts

_N_BINS = 10


class IntentMetrics:
    """Metrics over `scored`: the comparisons that have a gold intent and intent probabilities.

    Those in `unseen` have a gold intent that the model was not trained on.

    comparisons: The comparisons to filter.
    """

    def __init__(self, comparisons: Iterable[Comparison]) -> None:
        self.scored = [c for c in comparisons if c.is_intent_scored]
        self.correct = [c for c in self.scored if c.intent == c.gold_intent]
        self.errors = [c for c in self.scored if c.intent != c.gold_intent]
        self.unseen = [c for c in self.errors if c.gold_intent not in c.doc.cats]

    @property
    def accuracy(self) -> float:
        """The fraction of texts with the correct intent."""
        return 1 - len(self.errors) / len(self.scored)

    @property
    def exact_match(self) -> float:
        """The fraction of texts with the correct intent and exactly the gold slots."""
        matches = (set(c.predicted) == set(c.gold) and not c.unreachable for c in self.correct)
        return sum(matches) / len(self.scored)

    def count_by_intent(self) -> dict[str, Counts]:
        """Return the counts for each intent, sorted by name."""
        gold = Counter(c.gold_intent for c in self.scored)
        predicted = Counter(c.intent for c in self.scored if c.intent)
        return build_counts(gold, predicted, Counter(c.intent for c in self.correct))

    def count_above(self, threshold: float) -> Counts:
        """Count texts as if those with a low-scoring intent went to a fallback.

        threshold: The minimum probability of an accepted intent.
        """
        accepted = [c for c in self.scored if c.intent_score >= threshold]
        correct_count = sum(c.intent == c.gold_intent for c in accepted)
        return Counts(len(self.scored), len(accepted), correct_count)

    def count_unseen(self, threshold: float = 0.0) -> Counter[str]:
        """Count the texts of each intent that the model was not trained on.

        threshold: The minimum probability of the predicted intent.
        """
        return Counter(c.gold_intent for c in self.unseen if c.intent_score >= threshold)

    def count_confusions(self) -> Counter[tuple[str, str]]:
        """Count the errors by (gold intent, predicted intent)."""
        return Counter((c.gold_intent, c.intent) for c in self.errors)

    def compute_calibration_error(self) -> float:
        """Return the mean gap between top probability and accuracy, over 10 bins of equal count."""
        pairs = sorted((c.intent_score, c.intent == c.gold_intent) for c in self.scored)
        gaps = [0.0] * _N_BINS
        for rank, (probability, is_correct) in enumerate(pairs):
            gaps[rank * _N_BINS // len(pairs)] += probability - is_correct
        return sum(map(abs, gaps)) / len(pairs)
