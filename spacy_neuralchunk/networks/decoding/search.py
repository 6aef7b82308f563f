"""Greedy search and beam search over a chunk decoder, batched across sentences."""

from functools import cache
from math import inf
from typing import NamedTuple, Protocol

import numpy as np

from ..labels import Spans
from ..layout import Bools, Floats, Ints, Rows, concatenate_ranges
from ..ops import MASKED_LOGIT

_MAX_ROUNDS = 12
_BEFORE_FIRST = np.array([-1])

# For each rank: the spans of all sentences, and the log-probability [sentences] of each analysis.
RankedAnalyses = list[tuple[Spans, Floats]]


class Decoder(Protocol):
    """Scores every length and label of a chunk. The search masks those that are not allowed."""

    n_lengths: int

    def score_first_lengths(self, sentences: Ints, start: Ints) -> Floats:
        """Score the lengths [n, n_lengths] of each sentence's first chunk.

        sentences: [n] Sentence indices.
        start: [n] Their first rows.
        """

    def extend_paths(self, parents: Ints, start: Ints, end: Ints) -> tuple[Floats, Floats]:
        """Append one chunk to each of n paths.

        parents: [n] Indices into the previous call's paths, or sentence indices in the first call.
        start: [n] The first row of each chunk.
        end: [n] Its exclusive end.
        Returns the length scores [n, n_lengths] of the following chunks, and the label
        log-probabilities [n, labels + 1] of these chunks.
        """


class DraftDecoder(Decoder, Protocol):
    """A decoder that can also score whole segmentations in one call."""

    def score_chunks(
        self, sentences: Ints, counts: Ints, start: Ints, end: Ints, queried: Ints
    ) -> tuple[Floats, Floats]:
        """Read consecutive chunks from the start of each sentence.

        sentences: [n] Sentence indices, in ascending order.
        counts: [n] The number of chunks in each sentence.
        start: [chunks] The first row of each chunk.
        end: [chunks] Its exclusive end.
        queried: [queries] The indices of the chunks whose lengths are scored.
        Returns length scores [queries, n_lengths] and label log-probabilities [chunks, labels + 1].
        """

    def label_chunks(self, counts: Ints, start: Ints, end: Ints) -> Floats:
        """Return only the labels of `score_chunks` for `counts`, `start` and `end`, which cover
        all sentences."""


class _Constraints:
    """A chunk stays inside its region, and a fixed span is exactly one chunk."""

    def __init__(self, rows: Rows, n_lengths: int) -> None:
        self._regions, self._n_lengths = rows.regions, n_lengths
        self.region_lasts = (rows.regions[1:] != rows.regions[:-1]).nonzero()[0]

    def mask_lengths(self, start: Ints, scores: Floats) -> tuple[Floats, Ints]:
        """Normalize the length scores over the allowed lengths.

        start: [chunks] The first row of each chunk.
        scores: [chunks, n_lengths] Unnormalized scores.
        Returns log-probabilities [chunks, n_lengths], and the end [chunks] that column 0 denotes.
        """
        end = self.region_lasts[self.region_lasts.searchsorted(start)] + 1
        is_fixed = self._regions[start] > 0
        n_allowed = np.where(is_fixed, 1, np.minimum(end - start, self._n_lengths))
        return _normalize_lengths(scores, n_allowed), np.where(is_fixed, end, start + 1)


def _normalize_lengths(scores: Floats, n_allowed: Ints | list[int]) -> Floats:
    """Take the log-softmax of `scores` [chunks, lengths] over each row's first `n_allowed`."""
    scores = scores + _build_length_mask(scores.shape[1]).take(n_allowed, 0)
    scores -= np.maximum.reduce(scores, 1, keepdims=True)
    # Summed in double precision, so that the number of masked columns cannot change the result.
    scores -= np.log(np.add.reduce(np.exp(scores), 1, np.float64, keepdims=True)).astype(np.float32)
    return scores


@cache
def _build_length_mask(n_lengths: int) -> Floats:
    """Return an additive mask [n_lengths + 1, n_lengths] whose row r allows the first r lengths."""
    return np.triu(np.full((n_lengths + 1, n_lengths), MASKED_LOGIT, np.float32))


def search_greedy(decoder: DraftDecoder, rows: Rows, draft: Floats, threshold: float) -> Spans:
    """Run the paper's greedy search speculatively, without a decoder call for each chunk.

    All chunks of a draft segmentation are scored in one call. A sentence is finished when the
    pointer agrees with every chunk. Otherwise the pointer's choices replace the draft's, and the
    sentence is scored again. Each round permanently resolves the first disagreement, so the result
    equals that of greedy search for any draft.

    decoder: Scores the chunks.
    rows: The sentences and their regions.
    draft: [rows] The logit that a chunk ends at each row.
    threshold: A chunk is accepted without the pointer if the absolute value of each of its draft
        logits exceeds this.
    """
    constraints = _Constraints(rows, decoder.n_lengths)
    is_last = (draft > 0) & (rows.regions < 0)
    is_last[constraints.region_lasts] = True
    sentences, tokens = np.arange(len(rows.first)), rows.regions.nonzero()[0]
    finished = []
    for _ in range(_MAX_ROUNDS):
        # Segment the remaining sentences, and run the decoder over their chunks.
        is_end, logits = is_last[tokens], draft[tokens]
        bounds = np.concatenate([_BEFORE_FIRST, is_end.nonzero()[0]]) + 1
        start, end = tokens[bounds[:-1]], tokens[bounds[1:] - 1] + 1
        sequence = rows.first[sentences].searchsorted(start, "right") - 1
        margin = np.minimum.reduceat(np.where(is_end, logits, -logits), bounds[:-1])
        uncertain = ((margin <= threshold) | (end - start > decoder.n_lengths)).nonzero()[0]
        ends, labels = decoder.score_chunks(sentences, np.bincount(sequence), start, end, uncertain)
        label = labels.argmax(1)
        end_score = _estimate_end_scores(margin)
        decisions = start, end, label, end_score, labels[np.arange(len(label)), label]

        # The pointer chooses the end of each uncertain chunk.
        rejected = chosen_end = uncertain
        if len(uncertain):
            ends, min_end = constraints.mask_lengths(start[uncertain], ends)
            end_score[uncertain], chosen_end = ends.max(1), min_end + ends.argmax(1)
            is_rejected = chosen_end != end[uncertain]
            rejected, chosen_end = uncertain[is_rejected], chosen_end[is_rejected]
        if not len(rejected):
            finished.append(decisions)
            sentences = sentences[:0]
            break

        # Finish the sentences without a rejected chunk, and correct the drafts of the others.
        unfinished, first_rejected = np.unique(sequence[rejected], return_index=True)
        is_finished = np.bincount(unfinished, minlength=len(sentences))[sequence] == 0
        finished.append(tuple(array[is_finished] for array in decisions))
        sentences = sentences[unfinished]
        tokens = concatenate_ranges(rows.first[sentences], rows.lengths[sentences])
        is_last[chosen_end - 1] = True
        is_last[concatenate_ranges(start[rejected], chosen_end - start[rejected] - 1)] = False
        is_last[chosen_end[first_rejected] - 1] = True

    merged = map(np.concatenate, zip(*finished, strict=True)) if len(finished) > 1 else finished[0]
    spans = _build_spans(rows, *merged)
    if not len(sentences):
        return spans
    # Where the draft keeps failing, as on one repeated word, one call for each chunk is faster.
    [(remaining_spans, _)] = search_beam(decoder, rows, 1, 1, sentences)
    return Spans.concatenate([spans, remaining_spans])


def search_single(decoder: DraftDecoder, rows: Rows, draft: Floats, threshold: float) -> Spans:
    """Run `search_greedy` on one sentence without fixed spans. The spans are sorted.

    Its first round is computed on lists, because a numpy call costs more than a loop over one
    sentence. If the pointer rejects a chunk, the general search runs instead.
    """
    logits, first = draft.tolist(), rows.first.item()
    stop, n_lengths = first + rows.lengths.item(), decoder.n_lengths
    bounds, margins, uncertain, margin = [first], [], [], inf
    for end, logit in enumerate(logits[first:stop], first + 1):
        if logit > 0 or end == stop:
            margins.append(min(margin, logit))
            if margins[-1] <= threshold or end - bounds[-1] > n_lengths:
                uncertain.append(len(bounds) - 1)
            bounds.append(end)
            margin = inf
        elif -logit < margin:
            margin = -logit

    n_chunks = len(margins)
    numbers = np.array([0, n_chunks, *bounds, *uncertain])  # one allocation for five arrays
    starts, ends = numbers[2 : n_chunks + 2], numbers[3 : n_chunks + 3]
    counts, queried = numbers[1:2], numbers[n_chunks + 3 :]
    end_scores = [0.0, *_estimate_end_scores(np.array(margins, np.float32)).tolist()]
    if not uncertain:
        labels = decoder.label_chunks(counts, starts, ends)
    else:
        scores, labels = decoder.score_chunks(numbers[:1], counts, starts, ends, queried)
        n_allowed = [min(stop - bounds[i], n_lengths) for i in uncertain]
        for i, row in zip(uncertain, _normalize_lengths(scores, n_allowed).tolist(), strict=True):
            end_scores[i + 1] = max(row)
            if row.index(end_scores[i + 1]) != bounds[i + 1] - bounds[i] - 1:
                return search_greedy(decoder, rows, draft, threshold).sort()

    triples: list[int] = []
    log_probabilities: list[float] = []
    for i, label in enumerate(labels.argmax(1).tolist()):
        if label:
            triples += bounds[i], bounds[i + 1], label
            log_probabilities += end_scores[i], end_scores[i + 1], labels.item(i, label)
    table, decisions = np.array(triples, np.int64), np.array(log_probabilities, np.float32)
    return Spans(table[::3], table[1::3], table[2::3], decisions.reshape(-1, 3))


def _estimate_end_scores(margins: Floats) -> Floats:
    """Approximate the draft's log-probability of each chunk from its least certain logit."""
    return -np.exp(-np.abs(margins))


class _Paths(NamedTuple):
    """Partial or complete analyses, as parallel arrays."""

    sentence: Ints
    score: np.ndarray  # the cumulative log-probability
    node: Ints  # the index of the last chunk in the search history; -1 for an empty path

    def select(self, index: Ints | Bools) -> "_Paths":
        return _Paths(*(array[index] for array in self))


def search_beam(
    decoder: Decoder, rows: Rows, width: int, n_best: int, subset: Ints | None = None
) -> RankedAnalyses:
    """Run beam search, with one decoder call for each chunk position.

    decoder: Scores the chunks.
    rows: The sentences and their regions.
    width: The number of paths that are kept for each sentence.
    n_best: The maximum number of analyses to return for each sentence.
    subset: The indices of the sentences to decode, or None for all.
    """
    constraints = _Constraints(rows, decoder.n_lengths)
    sentences = states = np.arange(len(rows.first)) if subset is None else subset
    paths = _Paths(sentences, np.zeros(len(sentences)), np.full(len(sentences), -1))
    start, finished = rows.first[sentences], paths.select(sentences[:0])
    end_scores = decoder.score_first_lengths(sentences, start)
    history, n_nodes = [], 0
    min_scores = np.full(len(rows.first), MASKED_LOGIT / 2)
    while len(start):
        # Choose the end of each path's next chunk.
        end_scores, min_end = constraints.mask_lengths(start, end_scores)
        paths, kept, choice = _expand_paths(paths, end_scores, min_scores, width)
        if not len(kept):
            break
        start, end, end_score = start[kept], min_end[kept] + choice, end_scores[kept, choice]

        # Choose the labels of those chunks. A fixed span is forced to label 0.
        end_scores, label_scores = decoder.extend_paths(states[kept], start, end)
        forced_scores = np.where(np.arange(label_scores.shape[1]), MASKED_LOGIT, 0)
        label_scores = np.where(rows.regions[start, None] > 0, forced_scores, label_scores)
        paths, kept, label = _expand_paths(paths, label_scores, min_scores, width)
        end, label_score = end[kept], label_scores[kept, label]
        history.append((paths.node, start[kept], end, label, end_score[kept], label_score))
        paths = paths._replace(node=n_nodes + np.arange(len(kept)))
        n_nodes += len(kept)

        # Remove the complete paths. The n-th best of them is a lower bound for the remaining ones.
        is_complete = rows.regions[end] == 0
        finished = _Paths(*map(np.append, finished, paths.select(is_complete)))
        best, ranks = _rank_within_groups(finished.sentence, finished.score, n_best)
        finished = finished.select(best)
        worst = finished.select(ranks == n_best - 1)
        min_scores[worst.sentence] = worst.score
        paths, start, states = paths.select(~is_complete), end[~is_complete], kept[~is_complete]
        end_scores = end_scores[states]

    parents, *decisions = map(np.concatenate, zip(*history, strict=True))
    analyses = []
    for ranked in (finished.select(ranks == rank) for rank in range(ranks.max() + 1)):
        nodes = _follow_backpointers(parents, ranked.node)
        scores = np.full(len(rows.first), -np.inf, np.float32)
        scores[ranked.sentence] = ranked.score
        analyses.append((_build_spans(rows, *(array[nodes] for array in decisions)), scores))
    return analyses


def _expand_paths(
    paths: _Paths, scores: np.ndarray, min_scores: np.ndarray, width: int
) -> tuple[_Paths, Ints, Ints]:
    """Extend the paths by `scores` [paths, choices], and keep each sentence's best `width`.

    A path is pruned unless it exceeds its sentence's entry of `min_scores`. Returns the new paths,
    and the row and the column of each in `scores`.
    """
    totals = paths.score[:, None] + scores
    is_viable = totals > min_scores[paths.sentence, None]
    if totals.shape[1] > width:
        is_viable &= totals >= np.partition(totals, -width, axis=1)[:, -width, None]
    row, column = np.nonzero(is_viable)
    best, _ = _rank_within_groups(paths.sentence[row], totals[row, column], width)
    row, column = row[best], column[best]
    return paths.select(row)._replace(score=totals[row, column]), row, column


def _rank_within_groups(groups: Ints, scores: np.ndarray, n: int) -> tuple[Ints, Ints]:
    """Return the indices of the best `n` scores of each group, and their ranks in the group."""
    order = np.lexsort((-scores, groups))
    ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return order[ranks < n], ranks[ranks < n]


def _follow_backpointers(parents: Ints, nodes: Ints) -> Ints:
    """Return `nodes` and all their ancestors."""
    levels = []
    while len(nodes):
        levels.append(nodes)
        nodes = parents[nodes]
        nodes = nodes[nodes >= 0]
    return np.concatenate(levels)


def _build_spans(
    rows: Rows, start: Ints, end: Ints, label: Ints, end_score: Floats, label_score: Floats
) -> Spans:
    """Drop O chunks and fixed spans. A chunk's start score is the previous chunk's end score."""
    boundary_scores = np.zeros(len(rows.regions), np.float32)
    boundary_scores[end] = end_score
    log_probabilities = np.array([boundary_scores[start], end_score, label_score], np.float32).T
    kept = ((label > 0) & (rows.regions[start] < 0)).nonzero()[0]
    return Spans(start, end, label, log_probabilities).select(kept)
