"""The part of a component that holds its model and annotates Docs."""

import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import ClassVar

from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.tokenizer import Tokenizer
from spacy.tokens import Doc

from .. import compat
from ..errors import NeuralChunkError
from ..evaluation.scorer import Scorer
from ..inference.predictor import Predictor
from ..io.batching import iterate_batches
from ..model import checkpoint as checkpoints
from ..model import schema, thinc_model
from ..model.calibration import compute_span_scores
from ..model.shim import NetworkShim
from ..networks.layout import Ints
from ..tasks.registry import TASKS
from ..text.languages import get_language_rules
from ..text.sentences import SentenceBatch, TokenTable, build_single_sentence
from ..text.token_flags import Flags
from .extensions import register_extensions
from .predicted_syntax import PredictedSyntax
from .prediction import Prediction, map_spans_to_batch
from .subtokens import SubtokenAlignment, find_subtokens, merge_subtokens
from .syntax import predict_bundled_syntax

MAX_BATCH_TOKENS = 50_000


class UntrainedError(NeuralChunkError, AttributeError):
    """Also an AttributeError, since spaCy calls `hasattr(pipe, "labels")` while it loads one."""


class PredictingPipe(TrainablePipe):
    """Writes one span group. `SpanPipe` documents the parameters."""

    default_key: ClassVar[str]
    nested: ClassVar[bool]  # whether spans may contain each other
    beam_width = 1

    def __init__(
        self,
        nlp: Language,
        name: str,
        model: thinc_model.SpanModel,
        spans_key: str,
        split_sentences: bool,
        tuned: bool,
        scorer: Scorer | None,
    ) -> None:
        super().__init__(nlp.vocab, model, name)
        self.spans_key, self.split_sentences, self.tuned = spans_key, split_sentences, tuned
        self.scorer = scorer
        if (task := TASKS[thinc_model.get_shim(model).network_name]).nested != self.nested:
            raise NeuralChunkError(f"{model.name} is a model for {task.factory}, not '{name}'.")
        self._added_labels: list[str] = []
        self._pipeline: Callable[[], Language | None] | None = weakref.ref(nlp)
        self._check_key_is_unique(is_added=False)
        # For a component that is sourced or unpickled, and so has lost its pipeline.
        self._tokenizer = nlp.tokenizer if isinstance(nlp.tokenizer, Tokenizer) else None
        register_extensions(spans_key, nested=self.nested)

    @property
    def shim(self) -> NetworkShim:
        return self.model.shims[0]

    @property
    def checkpoint(self) -> checkpoints.Checkpoint:
        self._require_weights()
        return self.shim.ensure_checkpoint()

    @property
    def labels(self) -> tuple[str, ...]:
        if self.shim.checkpoint:
            return tuple(self.shim.checkpoint.vocabulary.labels)
        if not self.shim.uses_bundled:
            return tuple(self._added_labels)
        self._require_weights()
        return checkpoints.read_bundled_labels(self.nested)

    @property
    def intents(self) -> tuple[str, ...]:
        """The intents whose probabilities are written to `doc.cats`."""
        return tuple(self.shim.checkpoint.vocabulary.intents) if self.shim.checkpoint else ()

    @property
    def predicts_intents(self) -> bool:
        """Whether the model has intents or, before it is initialized, is configured for them."""
        is_configured = getattr(self.shim.config, "intents", False)
        return bool(self.intents) if self.shim.checkpoint else is_configured

    @property
    def has_only_intents(self) -> bool:
        """Whether the model has intents and no span labels."""
        return bool(self.intents) and not self.labels

    @property
    def label_data(self) -> schema.Json:
        return schema.serialize_vocabulary(self.checkpoint.vocabulary)

    def list_assigned_attributes(self) -> list[str]:
        """Return what this component writes with its settings, as `analyze_pipes` reports it."""
        return ["doc.spans"]

    def _get_pipeline(self) -> Language | None:
        return self._pipeline() if self._pipeline else None

    def _list_enabled_pipes(self) -> list["PredictingPipe"]:
        """Return the pipeline's chunkers and clause finders, or none if it has been lost."""
        components = nlp.pipeline if (nlp := self._get_pipeline()) else []
        return [pipe for _, pipe in components if isinstance(pipe, PredictingPipe)]

    def _require_weights(self) -> None:
        if self.shim.checkpoint is not None:
            return
        if not self.shim.uses_bundled:
            reason = "its architecture comes with no weights"
        elif not get_language_rules(self.vocab.lang).has_weights:
            reason = f"the bundled weights are for English, not '{self.vocab.lang}'"
        elif self._added_labels:
            reason = f"the bundled weights lack the added labels {self._added_labels}"
        else:
            return
        raise UntrainedError(
            f"'{self.name}' is not trained, and {reason}. Train it with `neuralchunk train CORPUS "
            f"OUT_DIR --lang {self.vocab.lang}` or `spacy train`, or call nlp.initialize with "
            "examples and then nlp.update."
        )

    def _check_key_is_unique(self, is_added: bool = True) -> None:
        nlp = self._get_pipeline()
        has_others = nlp and compat.count_components(nlp) > is_added
        for other in self._list_enabled_pipes() if has_others else ():
            if other is not self and other.spans_key == self.spans_key:
                raise NeuralChunkError(
                    f"'{other.name}' and '{self.name}' would both write "
                    f"doc.spans['{self.spans_key}']. Give one of them another spans_key."
                )

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        """Annotate the Docs of `stream`, at most `batch_size` and 50,000 tokens at a time."""
        for docs in iterate_batches(stream, len, batch_size, MAX_BATCH_TOKENS):
            try:
                self.set_annotations(docs, self.predict(docs))
            except Exception as error:
                self.get_error_handler()(self.name, self, docs, error)
            else:
                yield from docs

    def predict(self, docs: Iterable[Doc]) -> Prediction | None:
        """Run the model on `docs` without modifying them. Returns None if there are none."""
        docs = list(docs)
        self._require_weights()
        self._check_key_is_unique()  # a sourced component is added without a call of its factory
        if not docs:
            return None
        return self._predict_batch(docs, self._find_companion(), with_syntax=self._needs_syntax())

    def _get_predictor(self) -> Predictor:
        return self.shim.get_predictor(tuned=self.tuned, find_peers=self._find_pipeline_shims)

    def _find_pipeline_shims(self) -> list[NetworkShim]:
        return [pipe.shim for pipe in self._list_enabled_pipes()]

    def _find_companion(self) -> Predictor | None:
        """Return the predictor of a later component that may reuse this one's encoder pass."""
        nlp = self._get_pipeline()
        if nlp is None or compat.count_components(nlp) == 1:
            return None
        pipes = self._list_enabled_pipes()
        for other in pipes[pipes.index(self) + 1 :] if self in pipes else ():
            if other.nested != self.nested and other.beam_width == 1:
                with suppress(UntrainedError):
                    other._require_weights()
                    return other._get_predictor()
        return None

    def _needs_syntax(self) -> bool:
        raise NotImplementedError

    def _predict_batch(
        self, docs: list[Doc], companion: Predictor | None = None, *, with_syntax: bool
    ) -> Prediction:
        predictor, checkpoint = self._get_predictor(), self.checkpoint
        sentences, starts, table = self._split_docs(docs, with_syntax=with_syntax)
        if subtokens := self._find_subtokens(sentences.words):
            alignment = SubtokenAlignment(docs, subtokens)
            sentences, starts, _ = self._split_docs(alignment.split_docs)
            sentences = alignment.map_sentences(sentences)
            starts = None if starts is None else alignment.map_sentence_starts(starts)
        has_context = self.model.layers and len(sentences.starts)
        context = self.model.predict(docs).vectors if has_context else None
        regions, runs_heads = self._build_regions(sentences), checkpoint.has_syntax_heads
        needs_syntax = with_syntax and runs_heads
        spans, words, intents = predictor.predict(
            sentences, context, regions, self.beam_width, companion, with_syntax=needs_syntax
        )
        if subtokens:
            sentences, spans, words = merge_subtokens(sentences, spans, words, checkpoint.config)
        spans = map_spans_to_batch(spans, sentences)
        scores = compute_span_scores(spans.decision_log_probabilities, checkpoint.calibration)
        syntax = None
        if words is not None:
            syntax = PredictedSyntax.from_output(words, sentences, starts, checkpoint)
        elif table and with_syntax:
            syntax = predict_bundled_syntax(table, starts, tuned=self.tuned)
        return Prediction(checkpoint, spans, scores, sentences, starts, syntax, intents)

    def _split_docs(
        self, docs: list[Doc], *, with_syntax: bool = True
    ) -> tuple[SentenceBatch, Flags | None, TokenTable | None]:
        """Also returns the sentence starts and the table, unless a single short Doc needs none."""
        vocabulary = self.checkpoint.vocabulary
        visible, max_length = vocabulary.visible_punctuation, vocabulary.max_unsplit_length
        is_single = len(docs) == 1 and not with_syntax
        if is_single and (sentences := build_single_sentence(docs[0], visible, max_length)):
            return sentences, None, None
        table = TokenTable(docs)
        starts = table.find_sentence_starts(max_length) if self.split_sentences else None
        return self._split_table(table, starts), starts, table

    def _split_table(self, table: TokenTable, starts: Flags | None) -> SentenceBatch:
        visible, is_raw = self.checkpoint.vocabulary.visible_punctuation, not self.split_sentences
        return table.split_sentences(starts, keep_punctuation=visible, keep_markup=is_raw)

    def _find_subtokens(self, words: list[str]) -> dict[str, list[str]]:
        tokenizer = nlp.tokenizer if (nlp := self._get_pipeline()) else self._tokenizer
        return find_subtokens(words, tokenizer) if isinstance(tokenizer, Tokenizer) else {}

    def _build_regions(self, sentences: SentenceBatch) -> Ints | None:
        """Return [visible tokens] region ids, as in `Rows.regions`, if some spans are fixed."""
        return None

    def set_annotations(self, docs: Iterable[Doc], prediction: Prediction | None) -> None:
        """Write `prediction` to `docs`."""
        if prediction is not None:
            prediction.write_annotations(docs, self.spans_key)
