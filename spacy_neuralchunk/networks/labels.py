"""Training targets and predictions, and the loss functions that skip unknown labels."""

from enum import IntEnum
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from torch.nn import functional

from ..spans.chunks import Chunk
from .layout import Bools, Floats, HostLayout, Ints, concatenate_ranges

UNKNOWN_LABEL = -1

sum_cross_entropy = partial(functional.cross_entropy, ignore_index=UNKNOWN_LABEL, reduction="sum")
sum_nll_loss = partial(functional.nll_loss, ignore_index=UNKNOWN_LABEL, reduction="sum")
sum_binary_cross_entropy = partial(functional.binary_cross_entropy_with_logits, reduction="sum")


class Spans(NamedTuple):
    """Spans as parallel arrays. Inside `networks`, their offsets are rows of a batch."""

    start: Ints  # [spans]
    end: Ints  # [spans] exclusive
    label: Ints  # [spans]
    # [spans, decisions] the log-probability of each decision that produced a predicted span
    decision_log_probabilities: Floats

    @classmethod
    def from_triples(cls, triples: ArrayLike, n_decisions: int = 0) -> "Spans":
        """Build spans whose log-probabilities are all 0.

        triples: [spans, 3] The start, end and label of each span.
        n_decisions: The number of columns of `decision_log_probabilities`.
        """
        start, end, label = np.array(triples, dtype=np.int64).reshape(-1, 3).T
        return cls(start, end, label, np.zeros((len(start), n_decisions), np.float32))

    @classmethod
    def concatenate(cls, parts: list["Spans"]) -> "Spans":
        """Concatenate `parts`, which must not be empty."""
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def lengths(self) -> Ints:
        """[spans] The number of tokens in each span."""
        return self.end - self.start

    @property
    def covered_indices(self) -> Ints:
        """[total length] The offsets of the tokens of each span, concatenated."""
        return concatenate_ranges(self.start, self.lengths)

    def shift_by(self, distance: int | Ints) -> "Spans":
        """Add `distance`, a scalar or an array [spans], to the starts and the ends."""
        start, end, label, log_probabilities = self
        return Spans(start + distance, end + distance, label, log_probabilities)

    def sort(self) -> "Spans":
        """Return the spans by ascending start and then descending end: outermost first."""
        if len(self.start) < 2:
            return self
        return self.select(((self.start << 32) - self.end).argsort(kind="stable"))

    def select(self, index: Ints | Bools | slice) -> "Spans":
        """Return the spans at `index`, which may be indices, a mask or a slice."""
        start, end, label, log_probabilities = self
        return Spans(start[index], end[index], label[index], log_probabilities[index])


class TreeColumn(IntEnum):
    """The columns of a tree array, which has one row for each word. An unknown target is -1.

    The first three index the lists of a `SyntaxVocabulary`. A prediction lacks the last two.
    """

    TAG = 0
    MORPH = 1
    RELATION = 2  # 0 for a root
    HEAD = 3  # the head's offset from the word: 0 for a root, and unknown if `RELATION` is
    STARTS_SENTENCE = 4  # 1 where a sentence starts inside a sequence, and otherwise 0
    CLAUSE_STARTS = 5  # the number of clauses whose first word this is
    CLAUSE_ENDS = 6  # the number of clauses whose last word this is


class WordTargets(NamedTuple):
    """Per-word training targets. An entry of `UNKNOWN_LABEL` is excluded from the loss."""

    side_tags: Ints  # [words, side tasks]
    syntax: Ints  # [words, len(TreeColumn)], or [words, 0]
    intents: Ints  # [words, 1] the intent of the word's text, or [words, 0]


def build_annotation_mask(layout: HostLayout, gold: Spans) -> Floats:
    """Return [rows, 1]: 1.0 for each token that is outside every unknown span, else 0.0.

    layout: The layout of the batch.
    gold: The gold spans, including those with `UNKNOWN_LABEL`.
    """
    mask = layout.is_token.copy()
    mask[gold.select(gold.label == UNKNOWN_LABEL).covered_indices] = 0
    return mask


def make_unlabelled_chunks(start: Ints, end: Ints) -> list[Chunk]:
    """Convert the offsets `start` and `end`, both [spans], to chunks with an empty label."""
    return [Chunk(*pair, "") for pair in zip(start.tolist(), end.tolist(), strict=True)]
