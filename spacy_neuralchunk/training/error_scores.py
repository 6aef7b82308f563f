"""Scoring prediction errors by how confidently the model contradicts the gold annotation."""

from collections import defaultdict
from typing import NamedTuple

from ..evaluation.error_analysis import MISSED, WRONG_INTENT, PredictionError
from ..pipeline.base import SpanPipe
from ..pipeline.chunker import NeuralChunker
from ..spans.alignment import convert_to_chunks
from ..spans.chunks import Chunk
from ..tasks.registry import TASKS

_ANALYSIS_COUNT = 32
_CONTEXT_TOKENS = 12  # on each side of an error
_MAX_ERROR_TOKENS = 256
_UNLISTED_FRACTION = 0.3  # the estimate for an unlisted analysis, relative to the last listed one
_PRIOR_ODDS = 0.05  # that an annotation is wrong
# A model misses spans and boundaries far more often than it confuses labels.
_BOUNDARY_WEIGHT = 0.15


class _Distribution(NamedTuple):
    """The model's alternatives for the tokens of one error.

    probabilities: The probability of each set of spans that overlap those tokens.
    unlisted: The estimated probability of any other set.
    """

    probabilities: dict[frozenset[Chunk], float]
    unlisted: float

    def get_probability(self, spans: list[Chunk]) -> float:
        return self.probabilities.get(frozenset(spans), self.unlisted)


def score_prediction(pipe: SpanPipe, error: PredictionError) -> float:
    """Return the model's confidence in its side of an error.

    pipe: The component that made the error.
    error: For a missed span, the score is the probability that no span overlaps it.
    """
    distribution = _compute_distribution(pipe, error) if error.error_type == MISSED else None
    return distribution.get_probability([]) if distribution else error.get_score()


def score_suspect(pipe: SpanPipe, error: PredictionError) -> float:
    """Return a score from 0 to 1 that grows with the odds against the gold side of an error.

    The predicted side's score would rank worse: a model that hesitates between two labels can
    still be certain that a third is wrong.

    pipe: A component that was not trained on the error's text.
    error: The disagreement.
    """
    if error.error_type == WRONG_INTENT:
        gold = error.comparison.doc.cats.get(error.comparison.gold_intent, 0.0)
        against = 1 - gold
    elif distribution := _compute_distribution(pipe, error):
        gold, boundaries = distribution.get_probability(error.gold), {s[:2] for s in error.gold}
        against = sum(
            p if not boundaries or {s[:2] for s in spans} == boundaries else p * _BOUNDARY_WEIGHT
            for spans, p in distribution.probabilities.items()
            if spans != frozenset(error.gold)
        )
    else:
        against = error.get_score()
        gold = 1 - against
    return _PRIOR_ODDS * against / (_PRIOR_ODDS * against + gold)


def _compute_distribution(pipe: SpanPipe, error: PredictionError) -> _Distribution | None:
    """Sum over the n best analyses of the error's context. Returns None without beam search."""
    doc, spans = error.comparison.doc, error.gold + error.predicted
    start, end = min(span.start for span in spans), max(span.end for span in spans)
    has_n_best = TASKS[pipe.shim.network_name].has_beam_search and end - start <= _MAX_ERROR_TOKENS
    if not (isinstance(pipe, NeuralChunker) and has_n_best):
        return None
    context = doc[max(start - _CONTEXT_TOKENS, 0) : end + _CONTEXT_TOKENS]
    if pipe.model.layers and len(doc) > _MAX_ERROR_TOKENS:
        return None  # a tok2vec would encode the whole Doc again for each error
    analyses = pipe.n_best(context, _ANALYSIS_COUNT)
    if not (unlisted := _UNLISTED_FRACTION * analyses[-1].probability):
        return None
    total = sum(analysis.probability for analysis in analyses) + unlisted
    probabilities: dict[frozenset[Chunk], float] = defaultdict(float)
    for analysis in analyses:
        overlapping = (span for span in analysis.spans if span.start < end and span.end > start)
        probabilities[frozenset(convert_to_chunks(doc, overlapping))] += (
            analysis.probability / total
        )
    return _Distribution(probabilities, unlisted / total)
