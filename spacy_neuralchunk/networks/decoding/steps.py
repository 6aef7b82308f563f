"""Index arrays for the chunk decoder, which reads all chunks of a batch in one call."""

from functools import cache
from typing import Generic, NamedTuple

import numpy as np

from ..labels import UNKNOWN_LABEL, Spans
from ..layout import ArrayT, Bools, Ints, concatenate_ranges


class Step(NamedTuple, Generic[ArrayT]):
    """The input of one decoder call: any number of consecutive chunks in each of n sequences."""

    before: ArrayT  # [chunks] the row before each chunk
    last: ArrayT  # [chunks] its last row
    length: ArrayT  # [chunks] clipped to `max_span_length`, which a fixed span may exceed
    filter_rows: ArrayT  # [filtered words, chunks] rows of `ChunkTables.filters`
    grid: ArrayT  # [time steps, n] the chunk at each time step
    # The next two index the decoder's states, of which the first n are the initial states.
    state_after: ArrayT  # [chunks] the state after each chunk
    query_state: ArrayT  # [queries] the state from which the pointer scores a chunk's ends
    query_lasts: ArrayT  # [lengths, queries] the candidate last rows of that chunk
    query_start: ArrayT  # [queries] its first row
    offsets: ArrayT  # [lengths, 1] 0, 1, 2, ...


class StepPlanner(NamedTuple):
    """Builds the decoder's input for one batch."""

    offsets: Ints  # [lengths, 1] 0, 1, 2, ...: one for each length that the pointer scores
    n_rows: int
    max_span_length: int
    filtered_words: int = 0  # how many of a chunk's last words CNNMax reads; 0 means all

    def plan_step(
        self, start: Ints, end: Ints, counts: Ints, queried: Ints | slice | None
    ) -> Step[np.ndarray]:
        """Lay out the chunks of one decoder call.

        start: [chunks] The first row of each chunk, ordered by sequence.
        end: [chunks] Its exclusive end.
        counts: [sequences] The number of chunks in each sequence.
        queried: The chunks whose ends the pointer scores. With None, it scores the ends of the
            chunk that follows each chunk.
        """
        offsets, n_rows, max_span_length, filtered_words = self
        if len(counts) == 1:
            before = np.arange(len(start))
            grid = before[:, None]
        else:
            steps = np.arange(counts.max())[:, None]
            is_chunk = steps < counts
            grid = (counts.cumsum() - counts + steps) * is_chunk
            sequence, step = is_chunk.T.nonzero()
            before = step * len(counts) + sequence
        after, length = before + len(counts), np.minimum(end - start, max_span_length)
        state, first = (after, end) if queried is None else (before[queried], start[queried])
        lasts = np.minimum(first + offsets, n_rows - 1)
        n_filtered = min(filtered_words or int(length.max()), max_span_length)
        rows = _build_filter_offsets(n_filtered, max_span_length).take(length, 1) + (start + start)
        return Step(start - 1, end - 1, length, rows, grid, after, state, lasts, first, offsets)


@cache
def _build_filter_offsets(n_filtered: int, max_length: int) -> Ints:
    """Return [n_filtered, max_length + 1]: `Step.filter_rows` of a chunk at row 0, by length."""
    # The filters read backward from a chunk's last word, and repeat its first as padding.
    last = np.arange(max_length + 1) - 1
    distance = np.minimum(np.arange(n_filtered)[:, None], last)
    return 2 * (last - distance) + (distance > 0)


def tile_sentences(is_token: Bools, gold: Spans) -> Spans:
    """Segment the sentences into the gold chunks and one-token chunks for all other tokens.

    is_token: [rows] False in padding rows.
    gold: Non-overlapping spans. Each token of an unknown span becomes an unknown chunk.
    """
    label = np.zeros(len(is_token), np.int64)
    label[gold.covered_indices] = gold.label.repeat(gold.lengths)
    known = gold.select(gold.label != UNKNOWN_LABEL)
    is_start = is_token.copy()
    is_start[concatenate_ranges(known.start + 1, known.lengths - 1)] = False
    end = np.arange(len(label)) + 1
    end[known.start] = known.end
    start = np.flatnonzero(is_start)
    return Spans(start, end[start], label[start], gold.decision_log_probabilities)
