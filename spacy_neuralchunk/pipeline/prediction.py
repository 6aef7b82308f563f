"""A component's output for a batch of Docs: writing it to them, and calibrating its scores."""

from collections.abc import Iterable, Sequence
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np
from spacy.tokens import Doc, Span
from spacy.training import Example

from ..evaluation.comparison import compare_examples
from ..inference.vocabulary import index_names
from ..model import calibration
from ..model.checkpoint import Checkpoint
from ..networks.labels import Spans
from ..networks.layout import Floats
from ..spans.alignment import get_intent
from ..spans.groups import FINGERPRINTS, NESTED, SCORES, compute_span_fingerprint, create_group
from ..text.lexicon import Lexicon
from ..text.sentences import SentenceBatch
from ..text.token_flags import Flags
from .predicted_syntax import PredictedSyntax


class Prediction(NamedTuple):
    """The result of a component's `predict`."""

    checkpoint: Checkpoint  # the model that made it
    spans: Spans  # in batch tokens
    scores: Floats  # [spans]
    sentences: SentenceBatch
    sentence_starts: Flags | None  # [batch tokens]
    syntax: PredictedSyntax | None
    intents: Floats | None  # [docs, intents] logits

    def write_annotations(self, docs: Iterable[Doc], key: str) -> None:
        """Write the spans to the group `key` of `docs`, and any intents to their `cats`."""
        self._write_spans(docs, key)
        if self.intents is not None:
            names, scale = self.checkpoint.vocabulary.intents, self.checkpoint.intent_scale
            probabilities = calibration.compute_intent_probabilities(self.intents, scale)
            for doc, row in zip(self.sentences.docs, probabilities.tolist(), strict=True):
                doc.cats.update(zip(names, row, strict=True))

    def split_chunks_at_sentence_starts(self) -> "Prediction":
        """Split each chunk in which `syntax` starts a sentence after an abbreviation, as in
        "vitamin C. Spinach". Both parts have its label and its score."""
        if self.syntax is None or self.sentence_starts is None or not len(self.scores):
            return self
        sentences, (starts, ends, *_) = self.sentences, self.spans
        (cuts,) = self.syntax.find_run_on_starts().nonzero()
        chunks = starts.searchsorted(cuts) - 1
        previous = sentences.word_ids[sentences.positions.searchsorted(cuts) - 1].tolist()
        is_split = np.array([sentences.words[i].endswith(".") for i in previous], bool)
        is_split &= (chunks >= 0) & (cuts < ends[chunks])
        if not is_split.any():
            return self
        indices = np.sort(np.append(np.arange(len(starts)), chunks[is_split]))
        cuts = cuts[is_split]
        new_ends = sentences.positions[sentences.positions.searchsorted(cuts) - 1] + 1
        start, end = np.sort(np.append(starts, cuts)), np.sort(np.append(ends, new_ends))
        spans = self.spans.select(indices)._replace(start=start, end=end)
        return self._replace(spans=spans, scores=self.scores[indices])

    def _write_spans(self, docs: Iterable[Doc], key: str) -> None:
        vocabulary, doc_offsets = self.checkpoint.vocabulary, self.sentences.doc_offsets
        starts, ends, label_ids, _ = self.spans
        hashes, ranges = vocabulary.label_hashes[label_ids], [0, len(starts)]
        if len(doc_offsets) > 2:
            bounds = starts.searchsorted(doc_offsets)
            shift = doc_offsets[:-1].repeat(bounds[1:] - bounds[:-1])
            starts, ends, ranges = starts - shift, ends - shift, bounds.tolist()
        span_keys = compute_span_fingerprint(starts.view(np.uint64), ends.view(np.uint64), hashes)
        first, stop, labels = starts.tolist(), ends.tolist(), hashes.tolist()
        characters, token_ranges = self.sentences.character_offsets, pairwise(doc_offsets.tolist())
        attrs: dict[str, object] = {NESTED: True} if self.checkpoint.task.nested else {}
        vocab, lexicon = None, vocabulary.lexicon
        for doc, (a, b), (i, j) in zip(docs, pairwise(ranges), token_ranges, strict=False):
            if doc.vocab is not vocab:  # it differs from that of a sourced component
                vocab = doc.vocab
                for label_id in set(label_ids.tolist()):
                    vocab.strings.add(vocabulary.labels[label_id - 1])
            attrs[SCORES], attrs[FINGERPRINTS] = self.scores[a:b], span_keys[a:b]
            columns = first[a:b], stop[a:b], labels[a:b]
            spans = list(map(Span, repeat(doc), *columns))
            if lexicon.synonyms:
                set_canonical_values(spans, lexicon)
            offsets = None if characters is None else characters[i:j]
            doc.spans[key] = group = create_group(doc, key, spans, attrs, offsets)
            group.columns = columns


def calibrate_checkpoint(
    batches: Iterable[tuple[Sequence[Example], Prediction]], key: str, checkpoint: Checkpoint
) -> None:
    """Fit the calibration of `checkpoint`.

    batches: Held-out examples, with the checkpoint's predictions for them.
    key: The span group of the gold spans.
    """
    decisions, is_correct, logits, intents = [], [], [], []
    intent_ids = index_names(checkpoint.vocabulary.intents)
    for batch, prediction in batches:
        prediction.write_annotations([example.predicted for example in batch], key)
        starts, _, _, log_probabilities = prediction.spans
        firsts = starts.searchsorted(prediction.sentences.doc_offsets)
        for first, comparison in zip(firsts, compare_examples(batch, key), strict=False):
            decisions.append(log_probabilities[first:][comparison.indices])
            is_correct += comparison.is_correct
        for i, intent in enumerate(get_intent(example.reference) for example in batch):
            if prediction.intents is not None and intent in intent_ids:
                logits.append(prediction.intents[i])
                intents.append(intent_ids[intent])
    if intents:
        checkpoint.intent_scale = calibration.fit_intent_scale(np.stack(logits), intents)
    if is_correct:
        labels = np.array(is_correct)
        checkpoint.calibration = calibration.fit_calibration(np.concatenate(decisions), labels)


def set_canonical_values(spans: list[Span], lexicon: Lexicon) -> None:
    """Store the value in `lexicon` of each of `spans` as its `kb_id`, which a DocBin saves."""
    for span in spans:
        span.kb_id_ = lexicon.get_canonical_value(span.label_, span.text)


def map_spans_to_batch(spans: Spans, sentences: SentenceBatch) -> Spans:
    """Convert `spans` from the visible tokens of `sentences` to all of the batch's tokens."""
    if len(sentences.positions) == sentences.doc_offsets[-1] and not sentences.hyphens:
        return spans
    start, end = sentences.map_to_batch(spans.start, spans.end)
    spans = spans._replace(start=start, end=end)
    return spans.select(start < end) if sentences.hyphens else spans
