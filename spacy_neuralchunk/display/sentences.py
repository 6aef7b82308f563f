"""Splitting Docs into sentences of words and spans, the input of every sentence-level format."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from spacy.tokens import Doc

from ..spans.chunks import Chunk
from ..spans.groups import get_aligned_group, get_span_scores, is_nested
from ..text.sentences import TokenTable


class Layer(NamedTuple):
    """One span group of a sentence.

    spans: Word offsets and labels, sorted by start and outermost first.
    scores: One score per span.
    nested: Whether the spans may nest.
    """

    spans: list[Chunk]
    scores: list[float]
    nested: bool


class DisplaySentence(NamedTuple):
    """A sentence to render.

    words: Its tokens, without whitespace tokens.
    layers: One layer per span group.
    intent: Its predicted intent, if any.
    """

    words: list[str]
    layers: list[Layer]
    intent: str | None = None


def iterate_display_sentences(
    docs: Sequence[Doc], keys: Sequence[str], intents: Collection[str] = ()
) -> Iterator[DisplaySentence]:
    """Split where the components do, but never inside a span or a Doc that has an intent.

    docs: The annotated Docs.
    keys: The span groups to include.
    intents: The `Doc.cats` keys that are intents.
    """
    if not docs:
        return
    table = TokenTable(docs)
    is_start, offsets = table.find_sentence_starts(), table.doc_offsets.tolist()
    doc_intents = [get_top_intent(doc, intents) for doc in docs]
    for intent, (start, end) in zip(doc_intents, pairwise(offsets), strict=True):
        is_start[start:end] &= not intent
    groups = [_concatenate_groups(docs, offsets, key) for key in keys]
    for start, end, _ in (span for group in groups for span in group.spans):
        is_start[start + 1 : end] = False
    batch = table.split_sentences(is_start, keep_markup=True)
    words = [batch.words[i] for i in batch.word_ids.tolist()]
    word_indices = np.searchsorted(batch.positions, np.arange(len(is_start) + 1)).tolist()
    for first, length in zip(batch.starts.tolist(), batch.lengths.tolist(), strict=True):
        low, high = int(batch.positions[first]), int(batch.positions[first + length - 1]) + 1
        layers = []
        for spans, scores, nested in groups:
            inside = slice(bisect_left(spans, (low,)), bisect_left(spans, (high,)))
            shifted = [
                Chunk(word_indices[start] - first, word_indices[end] - first, label)
                for start, end, label in spans[inside]
            ]
            layers.append(Layer(shifted, scores[inside], nested))
        intent = doc_intents[bisect_right(offsets, low) - 1]
        yield DisplaySentence(words[first : first + length], layers, intent)


def get_top_intent(doc: Doc, intents: Collection[str]) -> str | None:
    """Return the most probable intent, or None if all are tied, as for a text without words.

    doc: An annotated Doc.
    intents: The `Doc.cats` keys that are intents.
    """
    best = max(intents, key=doc.cats.__getitem__, default=None)
    is_tied = len(intents) > 1 and best == min(intents, key=doc.cats.__getitem__)
    return None if is_tied else best


def _concatenate_groups(docs: Sequence[Doc], offsets: list[int], key: str) -> Layer:
    """Merge the groups `key` of all Docs, shifting each by its Doc's token offset."""
    pairs, nested = [], False
    for doc, offset in zip(docs, offsets, strict=False):
        if key in doc.spans:
            group = get_aligned_group(doc, key)
            nested |= is_nested(key, group.attrs)
            spans = list(group)
            for span, score in zip(spans, get_span_scores(group, spans), strict=True):
                chunk = Chunk(offset + span.start, offset + span.end, span.label_)
                pairs.append((chunk, 1.0 if score is None else score))
    pairs.sort(key=lambda pair: (pair[0].start, -pair[0].end))
    return Layer([span for span, _ in pairs], [score for _, score in pairs], nested)
