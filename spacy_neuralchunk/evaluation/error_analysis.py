"""Grouping prediction errors and classifying them by type."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from ..spans.chunks import Chunk, sort_outermost_first
from ..spans.notation import escape_text, format_bracketed_line
from .comparison import Comparison

ERROR_TYPES = ("wrong boundary", "wrong label", "missed", "spurious", "wrong intent")
WRONG_BOUNDARY, WRONG_LABEL, MISSED, SPURIOUS, WRONG_INTENT = ERROR_TYPES
_DECISION_THRESHOLD = 0.5  # a more probable span would have been predicted
_CONTEXT_TOKENS = 5

ErrorGroups = list[tuple[list[Chunk], list[Chunk]]]  # the gold and predicted spans of each error


class PredictionError(NamedTuple):
    """A group of related wrong spans, or a wrong intent, which has no spans.

    error_type: One of `ERROR_TYPES`.
    comparison: The example.
    gold: The gold spans that were not predicted.
    predicted: The predicted spans that are not gold.
    """

    error_type: str
    comparison: Comparison
    gold: list[Chunk]
    predicted: list[Chunk]

    def get_score(self) -> float:
        """Return the score of the predicted intent, or the highest of the predicted spans.

        A missed span has no prediction, and gets the decision threshold.
        """
        comparison = self.comparison
        if self.error_type == WRONG_INTENT:
            return comparison.intent_score
        scores = (comparison.scores_by_span.get(span, 1.0) for span in self.predicted)
        return max(scores, default=_DECISION_THRESHOLD)

    def format_sides(self) -> tuple[str, str]:
        """Format the gold and the predicted annotation in context, each as one line."""
        if self.error_type != WRONG_INTENT:
            return self._format_spans(self.gold), self._format_spans(self.predicted)
        comparison = self.comparison
        text = " ".join(comparison.doc.text.split())
        gold, predicted = f"{comparison.gold_intent}: {text}", f"{comparison.intent}: {text}"
        return escape_text(gold), escape_text(predicted)

    def _format_spans(self, spans: list[Chunk]) -> str:
        involved = self.gold + self.predicted
        start = max(min(span.start for span in involved) - _CONTEXT_TOKENS, 0)
        end = max(span.end for span in involved) + _CONTEXT_TOKENS
        words = [token.text.strip() for token in self.comparison.doc[start:end]]
        shifted = [Chunk(span.start - start, span.end - start, span.label) for span in spans]
        return format_bracketed_line(words, shifted)


def find_errors(comparison: Comparison, *, nested: bool) -> Iterator[PredictionError]:
    """Yield errors so that each wrong span, gold or predicted, is in exactly one.

    comparison: One example's spans and intents.
    nested: Whether the spans may nest.
    """
    missed = sort_outermost_first(set(comparison.gold) - set(comparison.predicted))
    spurious = sort_outermost_first(set(comparison.predicted) - set(comparison.gold))
    group_spans = _group_by_shared_boundary if nested else _group_by_overlap
    for gold, predicted in group_spans(missed + comparison.unreachable, spurious):
        if not (gold and predicted):
            error_type = MISSED if gold else SPURIOUS
        elif gold != predicted and [span[:2] for span in gold] == [span[:2] for span in predicted]:
            error_type = WRONG_LABEL
        else:  # an unreachable span, widened to whole tokens, can equal the prediction
            error_type = WRONG_BOUNDARY
        yield PredictionError(error_type, comparison, gold, predicted)
    if comparison.is_intent_scored and comparison.intent != comparison.gold_intent:
        yield PredictionError(WRONG_INTENT, comparison, [], [])


def _group_by_overlap(gold: list[Chunk], predicted: list[Chunk]) -> ErrorGroups:
    groups: ErrorGroups = []
    group_end = 0
    for span, side in sorted([(span, 0) for span in gold] + [(span, 1) for span in predicted]):
        if span.start >= group_end:
            groups.append(([], []))
        groups[-1][side].append(span)
        group_end = max(group_end, span.end)
    return groups


def _group_by_shared_boundary(gold: list[Chunk], predicted: list[Chunk]) -> ErrorGroups:
    """Pair spans that share a start or an end. Overlap is no criterion: most clauses overlap."""
    groups: ErrorGroups = []
    unmatched = sorted(predicted)
    for span in gold:
        before_end = unmatched[: bisect_left(unmatched, (span.end,))]
        matches = [p for p in before_end if p.start == span.start or p.end == span.end]
        matches.sort(key=lambda p: abs(p.start - span.start) + abs(p.end - span.end))
        groups.append(([span], matches[:1]))
        if matches:
            unmatched.remove(matches[0])
    return groups + [([], [span]) for span in unmatched]
