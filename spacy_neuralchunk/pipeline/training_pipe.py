"""The part of a component that initializes, updates and calibrates its model."""

from collections.abc import Callable, Iterable
from pathlib import Path

from spacy.language import Language
from spacy.training import Example, validate_examples, validate_get_examples
from thinc.api import Optimizer, set_dropout_rate

from ..errors import NeuralChunkError
from ..io.batching import iterate_batches
from ..model import checkpoint as checkpoints
from ..model import schema, thinc_model
from ..model.targets import build_targets
from ..tasks.recipe import TrainingOptions
from ..text.lexicon import Lexicon
from . import intent_training
from .export import enable_export_callback
from .initialization import Initializer, make_missing_gold_error
from .predicting_pipe import MAX_BATCH_TOKENS, PredictingPipe
from .prediction import calibrate_checkpoint

_MAX_UPDATES_WITHOUT_GOLD = 50  # a sourced component skips the check in `initialize`


class TrainingPipe(PredictingPipe):
    """Adds the training methods of spaCy's `TrainablePipe`."""

    _update_count = 0
    _has_score_weights = _has_seen_gold = _has_checked_categories = False
    _is_network_new = False  # whether `initialize` built its output layers from the config

    def add_label(self, label: str) -> int:
        """Add `label`, resizing an initialized network. Returns 0 if it is known, and else 1."""
        if not isinstance(label, str) or not label:
            raise NeuralChunkError(f"label must be a string that is not empty, not {label!r}.")
        if label in (self.labels if self.shim.is_initialized else self._added_labels):
            return 0
        if self.shim.is_initialized:
            self.shim.set_checkpoint(self.checkpoint.add_labels([label]))
        else:
            self._added_labels.append(label)
            self.shim.set_checkpoint(None)
        self.vocab.strings.add(label)
        return 1

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: schema.Json | list[str] | None = None,
        base: str | None = None,
        keep: str = "all",
        values: str | Path | None = None,
    ) -> None:
        """Build a network for the corpus.

        get_examples: Returns the training data.
        nlp: The pipeline.
        labels: The output of `spacy init labels`, or a list of labels to add to the corpus's.
        base: The model to fine-tune: a pipeline's directory or package name, or "shipped".
        keep: "all" of the base, adding the new labels to its own, or only its "encoder".
        values: A JSON file of value lists and synonyms, as `neuralchunk train` writes.
        """
        validate_get_examples(get_examples, f"{type(self).__name__}.initialize")
        settings = None
        is_default = self.shim.uses_bundled and not self.nested and not (base and keep == "all")
        if is_default and not self._has_other_classifier():
            options = TrainingOptions(self.vocab.lang, base=base, keep=keep).apply_default_base()
            if settings := intent_training.choose_network(get_examples(), self.spans_key, options):
                base, keep = options.base, options.keep
        pretrained = self._load_base(base) if base else None
        initializer = Initializer(
            self.name, self.model, self.spans_key, get_examples, nlp, pretrained, keep, settings
        )
        if checkpoint := initializer.create_checkpoint(labels, self._added_labels):
            checkpoint.vocabulary = checkpoint.vocabulary.add_lexicon(Lexicon.from_disk(values))
            self.shim.set_checkpoint(checkpoint)
            self._added_labels, self._is_network_new = [], not (base and keep == "all")
            if nlp is not None:
                enable_export_callback(nlp)
        self.shim.is_initialized = self.checkpoint is not None
        self._has_score_weights, self._has_seen_gold = True, checkpoint is not None

    def _load_base(self, base: str) -> checkpoints.Checkpoint:
        raise NotImplementedError

    def update(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | None = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        """Accumulate the gradient on a batch.

        examples: The batch.
        drop: The dropout rate.
        sgd: If given, the optimizer that then updates the weights.
        losses: The running losses by component name, which are updated and returned.
        """
        if not self.shim.is_initialized:
            raise NeuralChunkError(
                f"'{self.name}' was updated before it was initialized. Call nlp.initialize first."
            )
        examples, key, losses = list(examples), self.spans_key, {} if losses is None else losses
        validate_examples(examples, f"{type(self).__name__}.update")
        losses.setdefault(self.name, 0.0)
        if not any(map(len, examples)):
            return losses
        self._update_count += 1
        self._has_seen_gold |= any(key in example.reference.spans for example in examples)
        if self._update_count == _MAX_UPDATES_WITHOUT_GOLD and not self._has_seen_gold:
            raise make_missing_gold_error(examples, key, self.name)
        self._check_categories(examples)
        batch = build_targets(examples, key, self.checkpoint, split_sentences=self.split_sentences)
        set_dropout_rate(self.model, drop)
        losses[self.name] += thinc_model.accumulate_gradients(self.model, batch, drop)
        if sgd:
            self.finish_update(sgd)
        return losses

    def _check_categories(self, examples: list[Example]) -> None:
        """Warn once if `examples` have categories that no component learns."""
        if self._has_checked_categories or self.nested or self.intents:
            return
        if docs := [example.reference for example in examples if example.reference.cats]:
            self._has_checked_categories = True
            if not self._has_other_classifier():
                config = self.shim.config if self._is_network_new else None
                intent_training.warn_of_ignored_categories(self.name, docs, config)

    def calibrate(self, examples: Iterable[Example]) -> None:
        """Fit the scores to held-out `examples`, on which earlier components have already run."""
        examples = [example for example in examples if self.spans_key in example.reference.spans]
        batches = iterate_batches(examples, len, len(examples), MAX_BATCH_TOKENS)
        pairs = ((b, output) for b in batches if (output := self.predict(eg.predicted for eg in b)))
        calibrate_checkpoint(pairs, self.spans_key, self.checkpoint)

    def _has_other_classifier(self) -> bool:
        """Whether another component of the pipeline, enabled or not, writes `doc.cats`."""
        nlp = self._get_pipeline()
        return nlp is not None and any(
            other.predicts_intents
            if isinstance(other, PredictingPipe)
            else "doc.cats" in nlp.get_pipe_meta(name).assigns
            for name, other in nlp.components
            if other is not self
        )
