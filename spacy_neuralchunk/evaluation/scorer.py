"""The scorer that the components register with spaCy."""

from collections.abc import Callable, Iterable

from spacy.training import Example
from spacy.util import registry

from . import metrics
from .comparison import compare_examples
from .intents import IntentMetrics

Scorer = Callable[..., dict[str, object]]

INTENT_ACCURACY, EXACT_MATCH, INTENTS_PER_TYPE = "intent_acc", "wholly_right", "intent_per_type"
SPAN_WEIGHTS = {"f": 1.0, "p": 0.0, "r": 0.0, "per_type": None}  # by the suffix of a score's name


def score_spans(
    examples: Iterable[Example],
    *,
    spans_key: str,
    nested: bool = False,
    has_intents: bool = False,
    **_: object,
) -> dict[str, object]:
    """Return spaCy scores as fractions. The span scores are None if no example is annotated.

    examples: Examples with predictions.
    spans_key: The span group. Its scores are named `spans_{spans_key}_*`.
    nested: Whether to score clause starts and ends instead of segments and lengths.
    has_intents: Whether to add `intent_acc`, `intent_per_type` and `wholly_right`.
    """
    comparisons = compare_examples(examples, spans_key)
    scores: dict[str, object] = {**_build_prf(metrics.count_spans(comparisons))}
    scores["per_type"] = _build_prf_by_name(metrics.count_by_label(comparisons))
    if nested:
        scores["starts_f"] = metrics.count_edges(comparisons, "start").f1
        scores["ends_f"] = metrics.count_edges(comparisons, "end").f1
    else:
        scores["segment_f"] = metrics.count_segments(comparisons).f1
        scores["per_length"] = _build_prf_by_name(metrics.count_by_length(comparisons))
    scores = {f"spans_{spans_key}_{name}": scores[name] if comparisons else None for name in scores}
    if has_intents and (intents := IntentMetrics(comparisons)).scored:
        scores |= {INTENT_ACCURACY: intents.accuracy, EXACT_MATCH: intents.exact_match}
        scores[INTENTS_PER_TYPE] = _build_prf_by_name(intents.count_by_intent())
    return scores


def build_score_weights(key: str) -> dict[str, float | None]:
    """Return a factory's default score weights, which select the best model by F1.

    key: The span group.
    """
    return {f"spans_{key}_{name}": weight for name, weight in SPAN_WEIGHTS.items()}


def _build_prf(counts: metrics.Counts) -> dict[str, float]:
    return {"p": counts.precision, "r": counts.recall, "f": counts.f1}


def _build_prf_by_name(counts_by_name: dict[str, metrics.Counts]) -> dict[str, dict[str, float]]:
    return {name: _build_prf(counts) for name, counts in counts_by_name.items()}


@registry.scorers("spacy_neuralchunk.SpanScorer.v1")
def make_span_scorer() -> Scorer:
    """Return `score_spans`, for use in a config."""
    return score_spans
