"""The `Chunk` tuple, and its conversion to and from IOB tags and bracket columns."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

CHUNKS_KEY = "chunks"
CLAUSES_KEY = "clauses"
NOUN_PHRASE = "NP"
OUTSIDE = "O"
UNKNOWN = "-"
SYNTHETIC_KEY = "made_up"  # an empty group that flags a gold Doc's slot values as synthetic
BARE_LABEL = "CHUNK"  # for corpora that tag with a bare B and I

TAG = re.compile(r"[Oo-]|[BIMESLUbimeslu]-\S.*|[BI]")
BRACKETS = re.compile(r"((?:\([^\s()*]+)*)\*((?:[^\s()*]*\))*)")
_TAG_SEPARATOR = re.compile(r"[|+#;,]")


class Chunk(NamedTuple):
    """A labelled range of tokens. `end` is exclusive."""

    start: int
    end: int
    label: str


class UnbalancedBracketsError(ValueError):
    """An invalid bracket column. `index` is the index of the cell that `problem` describes."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(problem)
        self.index = index


def get_unknown_key(spans_key: str) -> str:
    """Return the key of the group that holds the unannotated ranges of the group `spans_key`."""
    return f"{spans_key}_unknown"


def get_flat_key(spans_key: str) -> str:
    """Return the key of the group that holds the flat view of the group `spans_key`."""
    return f"{spans_key}_flat"


def decode_tags(tags: Iterable[str]) -> list[Chunk]:
    """Decode IOB1, IOB2, BIOES, BMES or BILOU tags into chunks.

    tags: One for each token. A `-` becomes a chunk labelled `UNKNOWN`. Stacked tags, such as
        `B-org|B-city`, give overlapping chunks.
    """
    chunks: list[Chunk] = []
    open_indices: list[int] = []
    for i, cell in enumerate(tags):
        previous, open_indices = open_indices, []
        for tag in _split_stacked_tags(cell):
            prefix, label = tag[0].upper(), tag[2:] or BARE_LABEL
            if prefix == OUTSIDE:
                continue
            if prefix in "IMEL" and (same := [n for n in previous if chunks[n].label == label]):
                previous.remove(index := same[0])
                chunks[index] = Chunk(chunks[index].start, i + 1, label)
            else:
                index = len(chunks)
                chunks.append(Chunk(i, i + 1, UNKNOWN if prefix == UNKNOWN else label))
            if prefix in "BIM":
                open_indices.append(index)
    return chunks


def _split_stacked_tags(cell: str) -> list[str]:
    parts = _TAG_SEPARATOR.split(cell)
    return parts if len(parts) > 1 and all(map(TAG.fullmatch, parts)) else [cell]


def encode_tags(chunks: Iterable[Chunk], n_tokens: int) -> list[str]:
    """Encode the disjoint `chunks` of a sequence of `n_tokens` tokens as IOB2 tags."""
    tags = [OUTSIDE] * n_tokens
    for start, end, label in chunks:
        tags[start:end] = [f"B-{label}"] + [f"I-{label}"] * (end - start - 1)
    return tags


def decode_brackets(cells: Sequence[str]) -> list[Chunk]:
    """Decode `cells` such as `(S(S*`, `*` and `*S)` into spans, sorted outermost first."""
    chunks = []
    pending: list[tuple[int, str]] = []
    for i, cell in enumerate(cells):
        opening, closing = cell.split("*")
        pending += [(i, label) for label in opening.split("(")[1:]]
        for closed in closing.split(")")[:-1]:
            if not pending:
                raise UnbalancedBracketsError(i, f"'{cell}' closes a bracket that is not open")
            start, label = pending.pop()
            if closed and closed != label:
                raise UnbalancedBracketsError(i, f"'{cell}' closes {closed}, but {label} is open")
            chunks.append(Chunk(start, i + 1, label))
    if pending:
        start, label = pending[-1]
        raise UnbalancedBracketsError(start, f"the bracket '({label}' is never closed")
    return sort_outermost_first(reversed(chunks))


def encode_brackets(chunks: Iterable[Chunk], n_tokens: int) -> list[str]:
    """Encode the nested `chunks` of a sequence of `n_tokens` tokens as a bracket column."""
    opening, closing = [""] * n_tokens, [""] * n_tokens
    for start, end, label in sort_outermost_first(chunks):
        opening[start] += f"({label}"
        closing[end - 1] = f"{label}){closing[end - 1]}"
    return [f"{left}*{right}" for left, right in zip(opening, closing, strict=True)]


def sort_outermost_first(chunks: Iterable[Chunk]) -> list[Chunk]:
    """Sort `chunks` by start, and those with the same start by descending length."""
    return sorted(chunks, key=lambda chunk: (chunk.start, -chunk.end))


def find_conflicts(chunks: Iterable[Chunk], *, nested: bool) -> list[tuple[Chunk, Chunk]]:
    """Return the pairs of `chunks` that overlap or, if `nested` is true, that cross."""
    conflicts = []
    enclosing: list[Chunk] = []
    for chunk in sort_outermost_first(chunks):
        while enclosing and enclosing[-1].end <= chunk.start:
            enclosing.pop()
        if enclosing and (not nested or chunk.end > enclosing[-1].end):
            conflicts.append((enclosing[-1], chunk))
        else:
            enclosing.append(chunk)
    return conflicts


def find_parents(chunks: Sequence[Chunk]) -> list[int]:
    """Return the index of each span's parent, or -1. `chunks` are sorted outermost first."""
    parents: list[int] = []
    for i, chunk in enumerate(chunks):
        parent = i - 1
        while parent >= 0 and chunks[parent].end < chunk.end:
            parent = parents[parent]
        parents.append(parent)
    return parents
