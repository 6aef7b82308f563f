"""The part of a component that reports scores, under the names that spaCy's commands read."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from spacy.language import FactoryMeta
from spacy.training import Example
from spacy.util import logger

from .. import compat
from ..evaluation.scorer import (
    EXACT_MATCH,
    INTENT_ACCURACY,
    INTENTS_PER_TYPE,
    SPAN_WEIGHTS,
    build_score_weights,
)
from .training_pipe import TrainingPipe

_SPACY_SPANS_KEY = "sc"  # the span group that `spacy evaluate` reports by default


class ScoringPipe(TrainingPipe):
    """Adds `score`, and the score weights that match it."""

    def adapt_meta(self, meta: FactoryMeta) -> FactoryMeta:
        """Return the factory's `meta` for this component's settings and model.

        spaCy calls it for `analyze_pipes`, and before it fills `[training.score_weights]`. So it
        also removes the weights of scores that the pipeline does not report from that section.
        """
        weights, nlp = build_score_weights(self.spans_key), self._get_pipeline()
        configured = compat.get_configured_score_weights(nlp) if nlp else {}
        components = [component for _, component in nlp.components] if nlp else []
        if all(getattr(other, "spans_key", None) != self.default_key for other in components):
            _rename_span_weights(configured, self.default_key, self.spans_key)
        span_weight, unreported = configured.get(f"spans_{self.spans_key}_f") or 1.0, []
        if self.has_only_intents:
            unreported, weights = list(weights), {}
        if self.predicts_intents:
            weights |= {INTENT_ACCURACY: span_weight, EXACT_MATCH: 0.0}
        elif self.shim.is_initialized and not self._has_other_classifier():
            unreported += [INTENT_ACCURACY, EXACT_MATCH]
        for name in unreported:
            configured.pop(name, None)
        assigns = self.list_assigned_attributes()
        return replace(meta, assigns=assigns, scores=list(weights), default_score_weights=weights)

    def score(self, examples: Iterable[Example], **kwargs: object) -> dict[str, object]:
        """Score annotated `examples`. `kwargs` are passed to the scorer.

        The result also has the scores under the names that `spacy evaluate` prints by default.
        """
        if self.scorer is None:
            return {}
        examples, key, has_intents = list(examples), self.spans_key, bool(self.intents)
        settings = {"spans_key": key, "nested": self.nested, "has_intents": has_intents}
        scores = dict[str, object](self.scorer(examples, **kwargs | settings))
        # `spacy train` never initializes a sourced component, so its score weights still name the
        # default key. Without these copies, `model-best` would be selected on zeros.
        is_resumed = self._update_count and not self._has_score_weights
        if is_resumed and not _has_span_group(examples, self.default_key):
            scores |= _copy_span_scores(scores, key, self.default_key)
        if self._is_reported_by_default(examples):
            scores |= _copy_span_scores(scores, key, _SPACY_SPANS_KEY)
        if not self.has_only_intents:
            self._check_evaluated_spans(examples)
        self._check_score_weights()
        return scores | _copy_intent_scores(scores, examples, self.intents)

    def _is_reported_by_default(self, examples: list[Example]) -> bool:
        """`spacy evaluate` prints one span group: a `spancat`'s, or else the first of ours."""
        pipes = self._list_enabled_pipes() or [self]
        is_first = self is next((pipe for pipe in pipes if not pipe.has_only_intents), None)
        return is_first and not _has_span_group(examples, _SPACY_SPANS_KEY)

    def _check_evaluated_spans(self, examples: list[Example]) -> None:
        """Warn if `spacy evaluate` is about to print no span scores of this component."""
        key, evaluated_key = self.spans_key, compat.find_evaluated_spans_key()
        is_default = evaluated_key == _SPACY_SPANS_KEY
        if evaluated_key != key and not is_default:
            return
        if not any(key in example.reference.spans for example in examples):
            logger.warning(
                f"'{self.name}' has no span scores: the corpus has no doc.spans['{key}']. Convert "
                f"it with `neuralchunk convert IN OUT.spacy --spans-key {key}`."
            )
        elif evaluated_key != key and not self._is_reported_by_default(examples):
            logger.warning(f"For the span scores of '{self.name}', pass --spans-key {key}.")

    def _check_score_weights(self) -> None:
        """Warn if `spacy train` ignores the intents, as it does those of a sourced component."""
        weights = compat.find_training_score_weights() if self._update_count else None
        if self.intents and weights is not None and INTENT_ACCURACY not in weights:
            warnings.warn(
                f"The intents of '{self.name}' have no score weight, and do not affect model-best. "
                f"Pass --training.score_weights.{INTENT_ACCURACY} 1.0.",
                stacklevel=1,
            )


def _copy_span_scores(scores: Mapping[str, object], key: str, new_key: str) -> dict[str, object]:
    """Return the `scores` of the span group `key` under the names of `new_key`."""
    copies = {f"spans_{new_key}_{name}": scores.get(f"spans_{key}_{name}") for name in SPAN_WEIGHTS}
    return {name: score for name, score in copies.items() if score is not None}


def _copy_intent_scores(
    scores: Mapping[str, object], examples: Sequence[Example], intents: Collection[str]
) -> dict[str, object]:
    """Return the intent `scores` under the names of `textcat`'s.

    The result is empty if the predictions of `examples` have categories besides `intents`, which
    another component then scores under those names.
    """
    predicted = {name for example in examples for name in example.predicted.cats}
    if INTENT_ACCURACY not in scores or not predicted.issubset(intents):
        return {}
    return {
        "cats_score": scores[INTENT_ACCURACY],
        "cats_score_desc": "intent accuracy",
        "cats_f_per_type": scores.get(INTENTS_PER_TYPE),
    }


def _has_span_group(examples: Sequence[Example], key: str) -> bool:
    """Whether a predicted Doc of `examples` has the span group `key`."""
    return any(key in example.predicted.spans for example in examples)


def _rename_span_weights(weights: dict[str, float | None], key: str, new_key: str) -> None:
    """Move the `weights` of the span group `key` to `new_key`, unless that has its own.

    They are deleted, not set to None, since a model card lists every name, with 0 for no score.
    """
    for name in SPAN_WEIGHTS:
        if (weight := weights.pop(f"spans_{key}_{name}", None)) is not None:
            weights.setdefault(f"spans_{new_key}_{name}", weight)
