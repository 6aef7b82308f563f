"""Splitting long sentences into windows, and batching sequences of similar length."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..networks.labels import Spans, make_unlabelled_chunks
from ..networks.layout import EncoderInput, HostLayout, Ints, Rows, build_layout, concatenate_ranges
from ..spans.chunks import find_conflicts
from .features import Inputs


class SequenceWindows(NamedTuple):
    """The sequences that a network reads, as parallel arrays of offsets in visible tokens.

    Where windows overlap, a span is taken from the window whose core contains the span's start.
    """

    start: Ints
    length: Ints
    core_start: Ints
    core_end: Ints

    @classmethod
    def from_sentences(cls, starts: Ints, lengths: Ints) -> "SequenceWindows":
        """Create one window for each sentence, from `starts` and `lengths`, both [sentences]."""
        return cls(starts, lengths, starts, starts + lengths)

    def select(self, indices: Ints) -> "SequenceWindows":
        """Return the windows at `indices`."""
        return SequenceWindows(*(array[indices] for array in self))


class Batch(NamedTuple):
    """The input of one encoder call."""

    tokens: EncoderInput
    layout: HostLayout
    source: Ints  # [rows] the index of each row's visible token


def make_batch(
    windows: SequenceWindows, inputs: Inputs, rows_multiple: int = 1, length_multiple: int = 1
) -> Batch:
    """Lay out some windows as a batch.

    windows: The sequences of the batch.
    inputs: The input for all visible tokens.
    rows_multiple: The batch is padded to a multiple of this number of rows.
    length_multiple: The batch is padded to a multiple of this number of time steps.
    """
    if len(windows.length) == rows_multiple == 1:
        layout, _, _ = _build_single_layout(int(windows.length[0]), length_multiple)
    else:
        layout = build_layout(windows.length, rows_multiple, length_multiple)
    source = np.zeros(len(layout.cell), np.int64)
    source[layout.grid] = layout.grid + (windows.start - layout.first)
    source[0] = 0
    tokens = EncoderInput(inputs.vectors, inputs.vector_ids[source], inputs.tag_ids[source])
    return Batch(tokens, layout, source)


def make_single_batch(
    inputs: Inputs, length_multiple: int
) -> tuple[EncoderInput, HostLayout, Rows]:
    """Lay out all tokens of `inputs` as one sentence, which starts in row 1.

    length_multiple: As in `make_batch`.
    """
    layout, source, rows = _build_single_layout(len(inputs.vector_ids), length_multiple)
    tokens = EncoderInput(inputs.vectors, inputs.vector_ids[source], inputs.tag_ids.take(source, 0))
    return tokens, layout, rows


@lru_cache(128)
def _build_single_layout(length: int, length_multiple: int) -> tuple[HostLayout, Ints, Rows]:
    """Cached, because building these would take a tenth of the latency of a single sentence."""
    layout = build_layout(np.array([length]), 1, length_multiple)
    row = layout.neighbors[:, 1]
    return layout, np.maximum(row - 1, 0), Rows(layout.first, layout.lengths, -np.sign(row))


def batch_by_length(
    windows: SequenceWindows, *, max_tokens: int, max_padding: int, length_multiple: int = 1
) -> list[SequenceWindows]:
    """Sort the windows by descending length, and split them into batches.

    windows: The sequences to batch.
    max_tokens: The maximum number of tokens in a batch of several windows.
    max_padding: The maximum number of padding cells, beyond which a new batch costs less.
    length_multiple: Above 1, the lengths in a batch all round up to the same multiple of this.
    """
    if len(windows.length) < 2:
        return [windows] * len(windows.length)
    order = np.argsort(-windows.length, kind="stable")
    batch_starts, max_length, n_tokens, padding = [], 0, max_tokens, 0
    max_padding *= length_multiple == 1
    padded_lengths = -(-windows.length[order] // length_multiple) * length_multiple
    for i, length in enumerate(padded_lengths.tolist()):
        n_tokens, padding = n_tokens + length, padding + max_length - length
        if n_tokens > max_tokens or padding > max_padding:
            batch_starts.append(i)
            max_length, n_tokens, padding = length, length, 0
    return [windows.select(indices) for indices in np.split(order, batch_starts[1:])]


def split_into_windows(starts: Ints, lengths: Ints, size: int) -> SequenceWindows:
    """Split long sentences into windows that overlap by a quarter.

    starts: [sentences] The first token of each sentence.
    lengths: [sentences] Its number of tokens.
    size: The maximum number of tokens in a window.
    """
    if lengths.max(initial=0) <= size:
        return SequenceWindows.from_sentences(starts, lengths)
    margin = size // 8
    stride = size - 2 * margin
    counts = 1 + np.maximum(-(-(lengths - size) // stride), 0)
    index = concatenate_ranges(np.zeros_like(counts), counts)
    start = np.repeat(starts, counts) + index * stride
    sentence_end = np.repeat(starts + lengths, counts)
    end = np.minimum(start + size, sentence_end)
    core = start + margin * (index > 0), end - margin * (end < sentence_end)
    return SequenceWindows(start, end - start, *core)


def resolve_window_conflicts(spans: Spans, *, nested: bool) -> Spans:
    """Where spans from two windows conflict, keep the span that starts first.

    spans: Sorted outermost first.
    nested: Whether one span may contain another.
    """
    chunks = make_unlabelled_chunks(spans.start, spans.end)
    dropped = {later for _, later in find_conflicts(chunks, nested=nested)}
    return spans.select(np.array([chunk not in dropped for chunk in chunks], bool))
