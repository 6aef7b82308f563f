"""The `neural_chunker` component."""

import math
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from spacy.attrs import DEP, SENT_START
from spacy.language import Language
from spacy.scorer import get_ner_prf
from spacy.tokens import Doc, Span
from spacy.training import Example

from ..compat import count_components
from ..errors import NeuralChunkError
from ..evaluation.scorer import Scorer, build_score_weights
from ..model.thinc_model import SpanModel
from ..networks.layout import Ints
from ..spans.alignment import convert_to_chunks
from ..spans.chunks import CHUNKS_KEY, NOUN_PHRASE
from ..spans.group_index import get_group_index
from ..spans.groups import SCORES, build_score_attrs, create_group
from ..tasks.registry import TASKS
from ..text.languages import get_language_rules
from ..text.sentences import SentenceBatch, TokenTable
from .base import DEFAULT_CONFIG, SpanPipe
from .noun_chunks import DocNounChunks, install_noun_chunks, uninstall_noun_chunks
from .predicted_syntax import PredictedSyntax
from .predicting_pipe import UntrainedError
from .prediction import Prediction, map_spans_to_batch, set_canonical_values
from .syntax import cache_syntax, register_syntax_provider
from .token_annotations import TAG_ATTRIBUTES, ChunkBounds, TokenAnnotations

_MAX_BEAM_WIDTH = 10_000
_MAX_N_BEST_LENGTH = 2_000  # tokens
_MIN_BEAM_WIDTH = 16  # for `n_best`: a beam of width n misses some of the n best analyses
_YIELDED_ATTRIBUTES = "token.tag", "token.dep", "token.is_sent_start"  # by field of `_Outputs`


class _Outputs(NamedTuple):
    """Which token attributes a chunker writes, once its defaults are resolved."""

    tags: bool
    deps: bool
    sents: bool


class Analysis(NamedTuple):
    """One way to chunk a sequence: its `spans`, and the network's uncalibrated `probability`."""

    spans: list[Span]
    probability: float


@Language.factory(
    "neural_chunker",
    assigns=["doc.spans"],
    default_config={
        "model": {"@architectures": "spacy_neuralchunk.DefaultChunker.v1"},
        "spans_key": CHUNKS_KEY,
        "noun_chunks": False,
        "set_tags": None,
        "set_deps": None,
        "set_sents": None,
        "set_ents": False,
        "fixed_spans_key": None,
        "beam_width": 1,
        "min_score": 0.0,
        **DEFAULT_CONFIG,
    },
    default_score_weights=build_score_weights(CHUNKS_KEY),
)
class NeuralChunker(SpanPipe):
    """Writes sorted, disjoint chunks to `doc.spans[spans_key]`. `SpanPipe` has further parameters.

    noun_chunks: Whether to serve `doc.noun_chunks`.
    set_tags: Whether to write tags, morphology and lemmas. None follows `noun_chunks`.
    set_deps: Whether to write dependency trees. None follows `noun_chunks`.
    set_sents: Whether to write sentence starts. None follows `noun_chunks`.
    set_ents: Whether to also write the chunks to `doc.ents`.
    fixed_spans_key: A span group whose spans are kept as chunks.
    beam_width: 1 for greedy search.
    min_score: Chunks with a lower score are left out.
    """

    default_key = CHUNKS_KEY
    nested = False

    def __init__(
        self,
        nlp: Language,
        name: str,
        model: SpanModel,
        spans_key: str,
        split_sentences: bool,
        tuned: bool,
        scorer: Scorer | None,
        noun_chunks: bool,
        set_tags: bool | None,
        set_deps: bool | None,
        set_sents: bool | None,
        set_ents: bool,
        fixed_spans_key: str | None,
        beam_width: int,
        min_score: float,
    ) -> None:
        super().__init__(nlp, name, model, spans_key, split_sentences, tuned, scorer)
        _check_range("beam_width", beam_width, 1, _MAX_BEAM_WIDTH)
        _check_range("min_score", min_score, 0, 1)
        if beam_width > 1 or fixed_spans_key:
            self._check_beam_search("beam_width" if beam_width > 1 else "fixed_spans_key")
        self.fixed_spans_key, self.beam_width = fixed_spans_key, beam_width
        self.noun_chunks, self.set_tags, self.set_sents = noun_chunks, set_tags, set_sents
        self.set_deps, self.set_ents, self.min_score = set_deps, set_ents, min_score
        register_syntax_provider(self, spans_key, self.vocab)
        if noun_chunks:
            install_noun_chunks(self.vocab, spans_key, nlp)
        else:
            uninstall_noun_chunks(self.vocab, spans_key)

    @property
    def has_role_heads(self) -> bool:
        """Whether the model is of format 2, and so predicts roles and flags instead of trees."""
        checkpoint = self.shim.checkpoint
        return bool(checkpoint and checkpoint.has_syntax_heads and checkpoint.config.role_heads)

    def predict_syntax(self, doc: Doc) -> PredictedSyntax | None:
        """Run the syntax heads on `doc`. Returns None if the model has none for its language."""
        with suppress(UntrainedError):
            if self.vocab.lang == doc.lang_ and self.checkpoint.has_syntax_heads:
                return self._predict_batch([doc], with_syntax=True).syntax
        return None

    def list_assigned_attributes(self) -> list[str]:
        """Return what this component writes with its settings, as `analyze_pipes` reports it."""
        outputs, checkpoint = self._select_outputs(), self.shim.checkpoint
        has_bundled = get_language_rules(self.vocab.lang).has_weights
        has_syntax = has_bundled or checkpoint is None or checkpoint.has_syntax_heads
        has_trees = has_syntax and not self.has_role_heads
        is_written = {
            "doc.spans": True,
            "doc.cats": self.predicts_intents,
            "token.tag token.pos token.lemma": outputs.tags and has_syntax,
            "token.morph": outputs.tags and has_trees,
            "token.dep token.head": outputs.deps and has_trees,
            "token.is_sent_start doc.sents": outputs.sents or outputs.deps and has_trees,
            "doc.ents token.ent_iob token.ent_type": self.set_ents,
        }
        return [name for names, flag in is_written.items() if flag for name in names.split()]

    def score(self, examples: Iterable[Example], **kwargs: object) -> dict[str, object]:
        """As `SpanPipe.score`. With `set_ents`, gold entities also give the scores of `ner`."""
        scores = super().score(examples := list(examples), **kwargs)
        if self.set_ents and self.scorer and _has_gold_entities(examples):
            scores |= get_ner_prf(examples)
        return scores

    def _check_evaluated_spans(self, examples: list[Example]) -> None:
        if not (self.set_ents and _has_gold_entities(examples)):
            super()._check_evaluated_spans(examples)

    def _needs_syntax(self) -> bool:
        return bool(self.noun_chunks or self.set_tags or self.set_deps or self.set_sents)

    def _select_outputs(self, *, should_warn: bool = False) -> _Outputs:
        """A setting of None follows `noun_chunks`, unless another component assigns the attribute.

        A tree determines the sentences, so it also yields to a later component that sets those.
        """
        nlp, assigned, segmenter, is_later = self._get_pipeline(), set[str](), None, False
        has_others = self.noun_chunks and nlp is not None and count_components(nlp) > 1
        for name, pipe in nlp.pipeline if nlp and has_others else ():
            is_later |= pipe is self
            if nlp and not isinstance(pipe, SpanPipe):
                assigned.update(attributes := nlp.get_pipe_meta(name).assigns)
                segmenter = name if is_later and "token.is_sent_start" in attributes else segmenter
        settings = self.set_tags, self.set_deps, self.set_sents
        tags, deps, sents = (
            self.noun_chunks and attribute not in assigned if setting is None else setting
            for setting, attribute in zip(settings, _YIELDED_ATTRIBUTES, strict=True)
        )
        if deps and self.set_deps is None and segmenter:
            deps = False
            if should_warn:
                warnings.warn(
                    f"'{self.name}' writes no dependency tree, because '{segmenter}' sets the "
                    f"sentence boundaries after it. Add '{segmenter}' with before='{self.name}', "
                    "or set set_deps explicitly.",
                    stacklevel=1,
                )
        return _Outputs(tags, deps, sents)

    def _check_syntax(self, syntax: PredictedSyntax | None) -> None:
        if syntax is None and (self.set_tags or self.set_deps):
            setting, content = ("set_tags", "tags") if self.set_tags else ("set_deps", "trees")
            raise NeuralChunkError(
                f"{setting} needs a model that knows the {content} of '{self.vocab.lang}'. Train "
                f"'{self.name}' on a treebank."
            )
        if syntax and self.set_deps and not syntax.has_trees:
            raise NeuralChunkError(
                f"set_deps needs a model that predicts trees, but that of '{self.name}' is of "
                "format 2, which does not. Train it again on a treebank, or remove set_deps."
            )

    def _write_syntax(
        self, docs: list[Doc], prediction: Prediction, fixed: list[list[Span]]
    ) -> None:
        self._check_syntax(syntax := prediction.syntax)
        if not prediction.sentences.doc_offsets[-1]:
            return
        has_trees = syntax is not None and syntax.has_trees
        outputs = self._select_outputs(should_warn=has_trees)
        annotations, chunks = TokenAnnotations(docs), _get_chunk_bounds(prediction, fixed)
        # Without `set_sents`, a written tree has only the sentences at which the input was split.
        run_ons = None if outputs.deps and has_trees and not outputs.sents else syntax
        starts = annotations.add_sentence_starts(prediction.sentence_starts, run_ons, chunks)
        columns = annotations.add_syntax(syntax, starts, chunks) if syntax else None
        attributes = TAG_ATTRIBUTES * outputs.tags + [DEP] * outputs.deps
        annotations.write_attributes(attributes + [SENT_START] * outputs.sents)
        if columns is not None:
            cache_syntax(annotations, self.spans_key, columns)

    def _check_beam_search(self, setting: str) -> None:
        if not TASKS[name := self.shim.network_name].has_beam_search:
            raise NeuralChunkError(
                f"{setting} needs Model III's pointer, but the network is a {name}. "
                "Use spacy_neuralchunk.ModelIII.v1."
            )

    def _get_fixed_spans(self, doc: Doc, start: int = 0, end: int | None = None) -> list[Span]:
        if self.fixed_spans_key is None or self.fixed_spans_key not in doc.spans:
            return []
        index = get_group_index(doc, self.fixed_spans_key, start, len(doc) if end is None else end)
        return [
            Span(doc, *chunk, kb_id=span.kb_id, span_id=span.id)
            for span in index.get_disjoint_spans(start, end)
            for chunk in convert_to_chunks(doc, [span])
        ]

    def _build_regions(self, sentences: SentenceBatch) -> Ints | None:
        if self.fixed_spans_key is None:
            return None
        regions, is_start = np.zeros((2, sentences.doc_offsets[-1]), np.int64)
        for doc, offset in zip(sentences.docs, sentences.doc_offsets.tolist(), strict=False):
            for span in self._get_fixed_spans(doc):
                regions[offset + span.start : offset + span.end] = offset + span.end
                is_start[offset + span.start] = 1
        # Each free region has its own id, so no chunk crosses a fixed span of invisible tokens.
        return np.where(regions, regions, -1 - np.cumsum(is_start))[sentences.positions]

    def set_annotations(self, docs: Iterable[Doc], prediction: Prediction | None) -> None:
        """Write `prediction` to `docs`, with whatever else the settings ask for."""
        docs = list(docs)
        fixed = [self._get_fixed_spans(doc) for doc in docs] if self.fixed_spans_key else []
        if prediction and prediction.syntax and self._select_outputs().sents:
            prediction = prediction.split_chunks_at_sentence_starts()
        if prediction and self.min_score:
            is_kept = prediction.scores >= self.min_score
            spans, scores = prediction.spans.select(is_kept), prediction.scores[is_kept]
            prediction = prediction._replace(spans=spans, scores=scores)
        super().set_annotations(docs, prediction)
        for doc, fixed_spans in zip(docs, fixed, strict=False):
            if fixed_spans:
                _insert_fixed_spans(doc, self.spans_key, fixed_spans)
        for doc in docs if self.set_ents else ():
            free = [s for s in doc.spans[self.spans_key] if not any(t.ent_type for t in s)]
            doc.ents = (*doc.ents, *free)
        if prediction and self._needs_syntax():
            self._write_syntax(docs, prediction, fixed)
        elif docs:  # their vocab differs from that of a sourced component
            register_syntax_provider(self, self.spans_key, docs[0].vocab)
        vocab = None
        for doc in docs if self.noun_chunks else ():
            if doc.vocab is not vocab:
                vocab = doc.vocab
                iterator = DocNounChunks(self, install_noun_chunks(vocab, self.spans_key).replaced)
            doc.noun_chunks_iterator = iterator  # type: ignore[attr-defined]

    def n_best(self, doc_or_span: Doc | Span, n: int) -> list[Analysis]:
        """Return up to `n` distinct analyses of `doc_or_span` as one sequence, best first."""
        self._check_beam_search("n_best")
        _check_range("n", n, 1, _MAX_BEAM_WIDTH)
        span = doc_or_span if isinstance(doc_or_span, Span) else doc_or_span[:]
        if len(span) > _MAX_N_BEST_LENGTH:
            raise NeuralChunkError(
                f"n_best reads one sequence of up to {_MAX_N_BEST_LENGTH} tokens, not {len(span)}. "
                "Pass it a sentence at a time."
            )
        doc, vocabulary = span.doc, self.checkpoint.vocabulary
        fixed = self._get_fixed_spans(doc, span.start, span.end)
        # A listener needs the whole Doc. Otherwise the cost should not grow with the Doc's length.
        offset = 0 if self.model.layers else span.start
        view = doc if self.model.layers else _copy_tokens(span, self.fixed_spans_key, fixed)
        sentence = self._split_table(TokenTable([view]), None)
        sentence = sentence.restrict_to_range(span.start - offset, span.end - offset)
        if not len(sentence.starts):
            return [Analysis(fixed, 1.0)]
        predictor = self.shim.get_predictor(tuned=self.tuned)
        context, regions = self.model.predict([view]).vectors, self._build_regions(sentence)
        width, analyses = max(n, self.beam_width, _MIN_BEAM_WIDTH), []
        for visible, log_probability in predictor.predict_n_best(
            sentence, context, regions, width, n
        ):
            triples = zip(*map_spans_to_batch(visible, sentence).shift_by(offset)[:3], strict=True)
            spans = [Span(doc, start, end, vocabulary.labels[i - 1]) for start, end, i in triples]
            set_canonical_values(spans, vocabulary.lexicon)
            spans = sorted(spans + fixed, key=lambda chunk: chunk.start)
            analyses.append(Analysis(spans, math.exp(log_probability)))
        return analyses


def _has_gold_entities(examples: list[Example]) -> bool:
    return any(example.reference.ents for example in examples)


def _get_chunk_bounds(prediction: Prediction, fixed: list[list[Span]]) -> ChunkBounds:
    """Return the predicted chunks, followed by each Doc's `fixed` spans."""
    spans, labels = prediction.spans, prediction.checkpoint.vocabulary.labels
    label_id = labels.index(NOUN_PHRASE) + 1 if NOUN_PHRASE in labels else -1
    chunks = ChunkBounds(spans.start, spans.end, spans.label == label_id)
    if not any(fixed):
        return chunks
    pairs = zip(prediction.sentences.doc_offsets.tolist(), fixed, strict=False)
    added = [(i + s.start, i + s.end, s.label_ == NOUN_PHRASE) for i, group in pairs for s in group]
    arrays = zip(chunks, ChunkBounds.from_triples(added), strict=True)
    return ChunkBounds._make(map(np.concatenate, arrays))


def _insert_fixed_spans(doc: Doc, key: str, fixed: list[Span]) -> None:
    group = doc.spans[key]
    scored = [*zip(group, group.attrs[SCORES], strict=True), *((span, 1.0) for span in fixed)]
    scored.sort(key=lambda pair: pair[0].start)
    spans, scores = [span for span, _ in scored], np.array([score for _, score in scored], "f")
    doc.spans[key] = create_group(doc, key, spans, build_score_attrs(spans, scores))


def _copy_tokens(span: Span, key: str | None, fixed: list[Span]) -> Doc:
    doc = Doc(span.doc.vocab, [t.text for t in span], [bool(t.whitespace_) for t in span])
    if key:
        doc.spans[key] = [doc[s.start - span.start : s.end - span.start] for s in fixed]
    return doc


def _check_range(name: str, value: float, minimum: int, maximum: int) -> None:
    if not minimum <= value <= maximum:
        raise NeuralChunkError(f"{name} must be between {minimum} and {maximum}, not {value}.")
