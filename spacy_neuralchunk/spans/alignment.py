"""Alignment of gold spans to the predicted Doc's tokens, by character offsets."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np
from spacy.attrs import ORTH, SENT_START
from spacy.tokens import Doc, Span
from spacy.training import Example

from ..errors import NeuralChunkError
from .chunks import UNKNOWN, Chunk, find_conflicts, get_unknown_key


@dataclass
class Gold:
    """One example's annotation, in the token indices of its predicted Doc."""

    spans: list[Chunk] = field(default_factory=list)
    unknown: list[Chunk] = field(default_factory=list)  # unannotated ranges
    misaligned: list[Chunk] = field(default_factory=list)  # expanded to token boundaries
    sentence_starts: list[int] | None = None


def convert_to_chunks(doc: Doc, spans: Iterable[Span]) -> list[Chunk]:
    """Convert the `spans` of `doc` to tuples, without leading or trailing whitespace tokens."""
    chunks = []
    for span in spans:
        start, end = span.start, span.end
        while start < end and doc[start].is_space:
            start += 1
        while start < end and doc[end - 1].is_space:
            end -= 1
        if start < end:
            chunks.append(Chunk(start, end, span.label_))
    return chunks


def read_gold(example: Example, key: str) -> Gold | None:
    """Return the gold spans of `example` under `key`, or None if it has no such span group."""
    reference, predicted = example.reference, example.predicted
    if key not in reference.spans:
        return None
    spans = convert_to_chunks(reference, reference.spans[key])
    unknown = convert_to_chunks(reference, reference.spans.get(get_unknown_key(key), ()))
    unknown += [span for span in spans if span.label == UNKNOWN]
    gold = Gold([span for span in spans if span.label != UNKNOWN], unknown)
    sent_start = reference.to_array(SENT_START)
    if sent_start[1:].any():
        gold.sentence_starts = np.flatnonzero(sent_start == 1).tolist()
    return gold if has_same_tokens(example) else _align_gold(gold, reference, predicted)


def get_intent(doc: Doc) -> str | None:
    """Return the top category of a gold or predicted `doc`, or None if there is no unique one."""
    scores = list(doc.cats.values())
    best = max(scores, default=0)
    return list(doc.cats)[scores.index(best)] if best > 0 and scores.count(best) == 1 else None


def has_same_tokens(example: Example) -> bool:
    """Whether the two Docs of `example` are tokenized identically."""
    return np.array_equal(example.reference.to_array(ORTH), example.predicted.to_array(ORTH))


def _align_gold(gold: Gold, reference: Doc, predicted: Doc) -> Gold:
    source, target = compute_offsets(reference), compute_offsets(predicted)
    if source[-1] != target[-1]:
        texts = f"{_format_excerpt(predicted[:])} and {_format_excerpt(reference[:])}"
        raise NeuralChunkError(f"An example's predicted and reference texts differ: {texts}.")

    def project_span(span: Chunk) -> Chunk:
        start = bisect_right(target, source[span.start]) - 1
        return Chunk(start, bisect_left(target, source[span.end]), span.label)

    result = Gold(unknown=list(map(project_span, gold.unknown)))
    for span in gold.spans:
        start, end, _ = projected = project_span(span)
        is_aligned = (target[start], target[end]) == (source[span.start], source[span.end])
        (result.spans if is_aligned else result.misaligned).append(projected)
    if gold.sentence_starts is not None:
        result.sentence_starts = [bisect_left(target, source[i]) for i in gold.sentence_starts]
    return result


def find_covering_tokens(example: Example) -> np.ndarray:
    """[predicted tokens] Return the index of the reference token that contains each predicted
    token of `example`, or -1 if it overlaps several."""
    source, target = (np.array(compute_offsets(d)) for d in (example.reference, example.predicted))
    first = source.searchsorted(target[:-1], "right") - 1
    return np.where(first == source.searchsorted(target[1:]) - 1, first, -1)


def compute_offsets(doc: Doc) -> list[int]:
    """Return the character offsets of the token boundaries of `doc`, ignoring whitespace."""
    return [0, *accumulate(len("".join(token.text.split())) for token in doc)]


def describe_conflicts(doc: Doc, key: str, *, nested: bool) -> list[str]:
    """Return a message for each pair of gold spans that cannot both be predicted.

    doc: A gold Doc.
    key: The key of its span group.
    nested: Whether spans may contain one another.
    """
    spans = dict.fromkeys(convert_to_chunks(doc, doc.spans.get(key, ())))
    conflicts = find_conflicts((span for span in spans if span.label != UNKNOWN), nested=nested)
    verb = "crosses" if nested else "overlaps"
    return [f"{describe_chunk(doc, a)} {verb} {describe_chunk(doc, b)}" for a, b in conflicts]


def describe_chunk(doc: Doc, chunk: Chunk) -> str:
    """Return the label, text and token range of a `chunk` of `doc`, for use in a message."""
    text = _format_excerpt(doc[chunk.start : chunk.end])
    return f"{chunk.label} {text} (tokens {chunk.start} to {chunk.end})"


def _format_excerpt(span: Span, max_tokens: int = 12) -> str:
    return repr(span[:max_tokens].text + (" ..." if len(span) > max_tokens else ""))
