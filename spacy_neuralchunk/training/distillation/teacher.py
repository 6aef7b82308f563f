"""The teacher: any spaCy pipeline, wrapped to label sentences."""

import hashlib
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import filter_spans

from ...corpus.docs import ENTITIES, list_annotation_names, set_tree_chunks
from ...corpus.formats.conllu import TREE_COLUMN
from ...dependency_rules.parses import is_parsed
from ...dependency_rules.trees import PARSE_ATTRIBUTES
from ...errors import NeuralChunkError
from ...io.batching import iterate_batches
from ...pipeline import loading
from ...pipeline.base import get_span_pipes
from ...spans.alignment import convert_to_chunks, get_intent
from ...spans.chunks import find_conflicts, get_flat_key
from ...text.lexicon import Lexicon
from ..augmentation.variation import copy_attributes
from ..transformers import iterate_transformers
from .quantization import quantize_module
from .sentence_stream import Sentence

SOURCE_KEY = "source"  # The key, in a labelled Doc's user_data, of its file's name.
_TOKENS_PER_BATCH = 8000
_TOKENS_PER_CPU_TRANSFORMER_BATCH = 400  # Small batches have similar lengths and little padding.


class Teacher:
    """Labels sentences with the student's target spans, and keeps the pipeline's other annotation.

    It is pickled without the pipeline, which each worker process loads on first use.

    model: The pipeline's name or path, or "shipped" for the bundled weights.
    key: The student's span group, to which the target spans are written.
    sample: Sentences for calibrating int8 scales and for selecting the annotation.
    nested: Whether the student's spans may nest.
    on_cpu: Whether the pipeline runs on the CPU, where its transformers are quantized.
    """

    def __init__(
        self, model: str, key: str, sample: Sequence[Sentence], *, nested: bool, on_cpu: bool
    ) -> None:
        self.model, self.key, self.nested, self.on_cpu = model, key, nested, on_cpu
        self._sample = sample
        self.annotation = key  # the source of the target spans: a span group, ENTITIES or TREE
        self.intents: set[str] = set()  # the intents to copy to the labels

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "nlp"}

    @cached_property
    def nlp(self) -> Language:
        """The pipeline."""
        os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")  # Its threads are not fork-safe.
        nlp = loading.load_pipeline_or_bundled(self.model, nested=self.nested)
        for transformer in iterate_transformers(nlp) if self.on_cpu else ():
            quantize_module(transformer.module, lambda: [*nlp.pipe(_make_docs(nlp, self._sample))])
        return nlp

    @property
    def lexicon(self) -> Lexicon:
        """The value lists and synonyms of the component that writes `annotation`."""
        pipes = [pipe for pipe in get_span_pipes(self.nlp) if pipe.spans_key == self.annotation]
        return pipes[-1].checkpoint.vocabulary.lexicon if pipes else Lexicon()

    def compute_hash(self) -> str:
        """Return a hash of the pipeline and the selected annotation, which determine the labels."""
        digest = hashlib.sha256(b"" if self.annotation == self.key else self.annotation.encode())
        if self.nlp.path is None:
            digest.update(self.nlp.to_bytes(exclude=["vocab", "tokenizer", "meta.json"]))
        for file in sorted(Path(self.nlp.path).rglob("*")) if self.nlp.path else ():
            digest.update(file.read_bytes() if file.is_file() else b"")
        return digest.hexdigest()

    def select_annotation(self, requested: str | None, gold_labels: set[str]) -> None:
        """Set `annotation` to the span group or entities with gold labels, or else to the parse.

        requested: The value of `--teacher-key`, which overrides that choice.
        gold_labels: The gold corpus's span labels. Empty if it has only intents.
        """
        if not gold_labels:
            return
        docs, note = self.annotate_sentences(self._sample), ""
        has_match = any(labels & gold_labels for labels in _collect_labels(docs).values())
        needs_parse = requested == TREE_COLUMN or not has_match
        if needs_parse and not set_tree_chunks(docs, TREE_COLUMN) and any(map(is_parsed, docs)):
            note = " Its parser's relations are not those of Universal Dependencies."
        labels = _collect_labels(docs)
        matches = [name for name in labels if labels[name] & gold_labels]
        default = matches[0] if len(matches) == 1 else self.key
        self.annotation = default if requested is None else requested
        if self.annotation not in (matches if requested is None else labels):
            predicted = "; ".join(f"{name}: {', '.join(sorted(labels[name]))}" for name in labels)
            raise NeuralChunkError(
                f"On the gold sentences the teacher predicts {predicted or 'no spans'}. Expected "
                f"{', '.join(sorted(gold_labels))}. Select an annotation with --teacher-key.{note}"
            )

    def label_sentences(self, sentences: Sequence[Sentence]) -> list[Doc]:
        """Return a training Doc for each sentence, with its target spans under `key`.

        sentences: The sentences to label.
        """
        docs, predictions = _make_docs(self.nlp, sentences), self.annotate_sentences(sentences)
        for doc, sentence, predicted in zip(docs, sentences, predictions, strict=True):
            copy_attributes(PARSE_ATTRIBUTES, predicted, doc)
            doc.user_data[SOURCE_KEY] = sentence.source
            if (intent := get_intent(predicted)) in self.intents:
                doc.cats = {intent: 1.0}
            names = predicted.spans.keys() - {TREE_COLUMN, *map(get_flat_key, predicted.spans)}
            groups = {name: list(predicted.spans[name]) for name in names}
            groups[self.key] = self._select_target_spans(predicted)
            for name in sorted(groups):
                doc.spans[name] = [Span(doc, s.start, s.end, s.label) for s in groups[name]]
                if name in predicted.spans and len(predicted.spans[name]) == len(groups[name]):
                    doc.spans[name].attrs = predicted.spans[name].attrs
        return docs

    def annotate_sentences(self, sentences: Sequence[Sentence]) -> list[Doc]:
        """Return the pipeline's output for each sentence, computed in batches of similar length.

        sentences: The sentences. The pipeline does not segment them further.
        """
        docs = _make_docs(self.nlp, sentences)
        sizes, max_tokens = list(map(len, docs)), _TOKENS_PER_BATCH
        if transformer := next(iterate_transformers(self.nlp), None):
            sizes = list(map(len, transformer.encode_docs(docs)))
            max_tokens = _TOKENS_PER_CPU_TRANSFORMER_BATCH if self.on_cpu else max_tokens
        order = sorted(range(len(docs)), key=sizes.__getitem__)
        for batch in iterate_batches(order, sizes.__getitem__, len(docs), max_tokens):
            annotated = self.nlp.pipe([docs[i] for i in batch], batch_size=len(batch))
            for i, doc in zip(batch, annotated, strict=True):
                doc.user_data.clear()  # A transformer stores its output tensors there.
                docs[i] = doc
        if self.annotation == TREE_COLUMN:
            set_tree_chunks(docs, TREE_COLUMN)
        return docs

    def _select_target_spans(self, doc: Doc) -> list[Span]:
        """Drop the overlaps that a span categorizer can predict but the student cannot."""
        spans = _get_spans(doc, self.annotation)
        if not self.nested:
            return filter_spans(spans)
        conflicts = find_conflicts(convert_to_chunks(doc, spans), nested=True)
        crossing = {later for _, later in conflicts}
        return [span for span in spans if (span.start, span.end, span.label_) not in crossing]


def _make_docs(nlp: Language, sentences: Sequence[Sentence]) -> list[Doc]:
    return [
        Doc(nlp.vocab, words, spaces, sent_starts=[i == 0 for i in range(len(words))])
        for words, spaces, _ in sentences
    ]


def _collect_labels(docs: Sequence[Doc]) -> dict[str, set[str]]:
    names = list_annotation_names(docs)
    return {name: {span.label_ for doc in docs for span in _get_spans(doc, name)} for name in names}


def _get_spans(doc: Doc, name: str) -> list[Span]:
    return list(doc.spans.get(name, doc.ents if name == ENTITIES else ()))
