"""Converting Examples to the sentences, gold spans and word targets that a network trains on."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from spacy.tokens import Doc
from spacy.training import Example

from ..errors import NeuralChunkError
from ..inference.batching import SequenceWindows
from ..inference.vocabulary import index_names
from ..networks.encoders.words import WordFeatures
from ..networks.labels import UNKNOWN_LABEL, Spans, WordTargets
from ..networks.layout import Ints, concatenate_ranges
from ..spans import alignment
from ..spans.chunks import Chunk
from ..text.sentences import SentenceBatch, TokenTable
from ..text.token_flags import Flags
from .checkpoint import Checkpoint
from .tree_targets import build_tree_targets

_MAX_GOLD_SPAN_LENGTH = 256  # tokens
# The arguments with which each Doc has passed `check_gold`. A Doc recurs in every epoch.
_checked_docs: WeakKeyDictionary[Doc, set[tuple[str, bool]]] = WeakKeyDictionary()


class Targets(NamedTuple):
    """One batch of training data. All indices count visible tokens.

    sentences: The input.
    windows: The sequences that the network reads.
    gold: The gold spans, with label ids.
    words: The targets of each token.
    features: The features of `sentences.words`, if they are already computed.
    """

    sentences: SentenceBatch
    windows: SequenceWindows
    gold: Spans
    words: WordTargets
    features: WordFeatures[np.ndarray] | None = None


class PackedBatch(Doc):
    """A batch whose `targets` are already built. It subclasses Doc because an Example's reference
    is the only object that `nlp.update` passes to a component without copying it."""

    targets: Targets


def check_gold(doc: Doc, key: str, nested: bool, location: str = "") -> None:
    """Raise if a network could never predict the gold spans.

    doc: The gold Doc.
    key: Its span group.
    nested: Whether spans may contain each other.
    location: The file and line of `doc`, for the message.
    """
    if (key, nested) in _checked_docs.get(doc, ()):
        return
    rule = "Gold spans must nest" if nested else "Gold chunks must not overlap"
    problems = [
        f"{conflict}. {rule}. To keep the longest, read the corpus with --overlaps longest."
        for conflict in alignment.describe_conflicts(doc, key, nested=nested)
    ]
    for span in doc.spans.get(key, ()):
        if len(span) > _MAX_GOLD_SPAN_LENGTH:
            name = alignment.describe_chunk(doc, Chunk(span.start, span.end, span.label_))
            problems.append(f"{name} is too long. The limit is {_MAX_GOLD_SPAN_LENGTH} tokens.")
    if problems:
        location = location or f"In the text that starts {doc[:8].text!r}"
        raise NeuralChunkError(f"{location}: {problems[0]}")
    _checked_docs.setdefault(doc, set()).add((key, nested))


def build_targets(
    examples: Sequence[Example], key: str, checkpoint: Checkpoint, *, split_sentences: bool
) -> Targets:
    """Align the gold annotation with the predicted tokens, and encode it.

    examples: A batch, or one Example whose reference is a `PackedBatch`.
    key: The span group of the gold spans.
    checkpoint: The model that is being trained.
    split_sentences: If false, each Doc is one sequence.
    """
    if packed := [eg.reference for eg in examples if isinstance(eg.reference, PackedBatch)]:
        if len(examples) > 1:
            raise NeuralChunkError("Packed.v1 yields whole batches. Give its batcher a size of 1.")
        return packed[0].targets
    vocabulary, task = checkpoint.vocabulary, checkpoint.task
    table = TokenTable([example.predicted for example in examples])
    starts = table.find_sentence_starts(vocabulary.max_unsplit_length) & split_sentences
    label_ids, triples = index_names(vocabulary.labels, 1), set[tuple[int, int, int]]()
    for example, offset in zip(examples, table.doc_offsets.tolist(), strict=False):
        check_gold(example.reference, key, task.nested)
        length = len(example.predicted)
        gold = alignment.read_gold(example, key) or alignment.Gold(unknown=[Chunk(0, length, "")])
        if gold.sentence_starts is not None and split_sentences:
            starts[offset : offset + length] = False
            starts[[offset + i for i in gold.sentence_starts if i < length]] = True
        triples |= {(offset + a, offset + b, i) for a, b, i in _encode_spans(gold, label_ids)}
    spans = Spans.from_triples(sorted(triples))
    starts[_get_inner_indices(spans)] = False
    punctuation, keep_markup = vocabulary.visible_punctuation, not split_sentences
    sentences = table.split_sentences(starts, keep_punctuation=punctuation, keep_markup=keep_markup)
    visible = sentences.positions
    start, end = np.searchsorted(visible, [spans.start, spans.end])
    spans = spans._replace(start=start, end=end).select(start < end)
    if not task.nested:
        spans = _mask_long_spans(spans, vocabulary.max_span_length)
    intents = task.encode_intents(examples, vocabulary)[visible]
    tags = task.encode_auxiliary_tags(examples, vocabulary, checkpoint.config.side_tasks)[visible]
    trees = np.zeros((len(visible), 0), np.int64)
    if checkpoint.config.syntax:
        trees = build_tree_targets(examples, vocabulary.syntax, visible)
    words = WordTargets(tags, trees, intents)
    has_intent = (intents != UNKNOWN_LABEL).any(1)
    windows = _split_between_spans(sentences, spans, has_intent, checkpoint.network.window)
    return Targets(sentences, windows, spans, words)


def _encode_spans(gold: alignment.Gold, label_ids: dict[str, int]) -> list[tuple[int, int, int]]:
    if new_labels := [span.label for span in gold.spans if span.label not in label_ids]:
        raise NeuralChunkError(
            f"The label '{new_labels[0]}' is new to this model. Call add_label first, or name "
            "the model as `base` in the component's [initialize.components] block."
        )
    unknown = [(start, end, UNKNOWN_LABEL) for start, end, _ in gold.unknown + gold.misaligned]
    return unknown + [(start, end, label_ids[label]) for start, end, label in gold.spans]


def find_unknown_indices(spans: Spans) -> Ints:
    """Return the indices of the tokens in those of `spans` whose label is unknown."""
    unknown = spans.select(spans.label == UNKNOWN_LABEL)
    return concatenate_ranges(unknown.start, unknown.end - unknown.start)


def _get_inner_indices(spans: Spans) -> Ints:
    """Return the token indices at which a boundary would split a span with a known label."""
    known = spans.select(spans.label != UNKNOWN_LABEL)
    return concatenate_ranges(known.start + 1, known.end - known.start - 1)


def _mask_long_spans(spans: Spans, max_length: int) -> Spans:
    is_too_long = (spans.end - spans.start > max_length) & (spans.label != UNKNOWN_LABEL)
    if is_too_long.any():
        warnings.warn(
            f"Gold chunks longer than this model's longest, {max_length} tokens, count as unknown. "
            "To learn them, initialize on this corpus with the model as `base`.",
            stacklevel=1,
        )
    return spans._replace(label=np.where(is_too_long, UNKNOWN_LABEL, spans.label))


def _split_between_spans(
    sentences: SentenceBatch, gold: Spans, has_intent: Flags, max_length: int
) -> SequenceWindows:
    """Split sentences over `max_length` between gold spans. Drop windows without any target."""
    is_boundary, is_known = np.ones(len(has_intent) + 1, bool), np.ones(len(has_intent), bool)
    is_boundary[_get_inner_indices(gold)] = False
    is_known[find_unknown_indices(gold)] = False
    is_known[gold.start[gold.label != UNKNOWN_LABEL]] = True
    is_known |= has_intent
    boundaries, windows = np.flatnonzero(is_boundary), []
    for start, length in zip(sentences.starts.tolist(), sentences.lengths.tolist(), strict=True):
        end = start + length
        while start < end:
            stop = min(boundaries[boundaries.searchsorted(start + max_length, "right") - 1], end)
            if is_known[start:stop].any():
                windows.append((start, stop - start))
            start = stop
    return SequenceWindows.from_sentences(*np.array(windows, np.int64).reshape(-1, 2).T)
