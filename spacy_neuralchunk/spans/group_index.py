"""Lookup tables over a span group, built at the first read so that later reads take O(1) time."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any
from weakref import WeakKeyDictionary

from spacy.strings import get_string_id
from spacy.tokens import Doc, Span, SpanGroup
from spacy.util import filter_spans

from ..errors import NeuralChunkError
from .chunks import Chunk, encode_tags, find_parents
from .groups import LiveGroup, find_score_indices, get_aligned_group, get_edit_stamp, list_bounds
from .token_offsets import TokenOffsets

_N_CHECKED_NEIGHBORS = 4  # spans on each side of a partial read


class GroupIndex:
    """The tables of `group`, which may be unsorted. Holds no Span, which would keep the Doc alive.

    derived: A cache for results that other modules compute from the group.
    """

    def __init__(self, group: SpanGroup) -> None:
        self.group, self._stamp = group, get_edit_stamp(group)
        self._token_offsets = TokenOffsets(group.doc)
        self.derived: dict[object, Any] = {}
        if not isinstance(group, LiveGroup):
            self._order  # noqa: B018  Takes the snapshot that reveals edits to a plain group.

    @cached_property
    def chunks(self) -> list[Chunk]:
        """The spans as tuples, in the group's order."""
        return list(map(_make_chunk, self.group))

    @cached_property
    def _order(self) -> list[int]:
        chunks = self.chunks
        return sorted(range(len(chunks)), key=lambda i: (chunks[i].start, -chunks[i].end))

    @cached_property
    def disjoint_bounds(self) -> list[tuple[int, int, int]]:
        """The start, end and label hash of each span of `get_disjoint_spans`.

        Builds no other table if the group is already sorted and disjoint.
        """
        bounds, previous_end = list_bounds(self.group), 0
        for start, end, _ in bounds:
            if not previous_end <= start < end:
                return [(s.start, s.end, s.label) for s in self.get_disjoint_spans()]
            previous_end = end
        return bounds

    def find_bounds(self, label: str) -> list[tuple[int, int]]:
        """Return the start and end of each of `disjoint_bounds` that has `label`."""
        label_id = get_string_id(label)
        return [(start, end) for start, end, other in self.disjoint_bounds if other == label_id]

    def is_current(self, group: SpanGroup, token_indices: Sequence[int]) -> bool:
        """Whether the tables are valid for `group`. `token_indices` is as in `get_group_index`."""
        is_partial = bool(token_indices and token_indices[0])
        if group is not self.group or get_edit_stamp(group) != self._stamp:
            return False
        if not self._token_offsets.is_current(group.doc, token_indices if is_partial else None):
            return False
        if isinstance(group, LiveGroup):
            return True
        # A plain group does not record `group[i] = span`. A loop over the Doc compares all spans
        # at token 0, and afterwards only those near the token that it reads.
        checked = self._order
        if is_partial:
            i = bisect_left(checked, token_indices[0], key=lambda i: self.chunks[i].start)
            checked = checked[max(i - _N_CHECKED_NEIGHBORS, 0) : i + _N_CHECKED_NEIGHBORS]
        return all(_make_chunk(group[i]) == self.chunks[i] for i in checked)

    def find_span_index(self, span: Span) -> int | None:
        """Return the index of `span` in the group. A span without a label matches by its range."""
        return self._indices.get(_make_chunk(span))

    @cached_property
    def _indices(self) -> dict[Chunk, int]:
        items = reversed(list(enumerate(self.chunks)))  # the first of equal spans is kept
        return {Chunk(a, b, name): i for i, (a, b, label) in items for name in ("", label)}

    @cached_property
    def _disjoint_indices(self) -> list[int]:
        return [self._indices[_make_chunk(span)] for span in filter_spans(self.group) if len(span)]

    def get_disjoint_spans(self, start: int = 0, end: int | None = None) -> list[Span]:
        """Return the sorted spans from token `start` to `end`. The longest wins an overlap."""
        order = self._disjoint_indices
        first = bisect_left(order, start, key=lambda i: self.chunks[i].start)
        stop = None if end is None else bisect_right(order, end, key=lambda i: self.chunks[i].end)
        return [self.group[i] for i in order[first:stop]]

    @cached_property
    def tags(self) -> list[str]:
        """The IOB2 tag of each token."""
        return encode_tags((self.chunks[i] for i in self._disjoint_indices), len(self.group.doc))

    @cached_property
    def score_indices(self) -> list[int | None]:
        """The index of each span's score in the group's attrs."""
        return find_score_indices(list(self.group), self.group.attrs)

    @cached_property
    def parents(self) -> dict[int, int | None]:
        """The index of each span's parent, by the span's index, with the outermost span first."""
        order = self._order
        parents = find_parents([self.chunks[i] for i in order])
        return {i: order[p] if p >= 0 else None for i, p in zip(order, parents, strict=True)}

    @cached_property
    def depths(self) -> dict[int, int]:
        """The number of each span's ancestors, by the span's index."""
        depths: dict[int, int] = {}
        for i, parent in self.parents.items():
            depths[i] = 0 if parent is None else depths[parent] + 1
        return depths


_indexes: WeakKeyDictionary[Doc, dict[str, GroupIndex]] = WeakKeyDictionary()
_get_chunk_fields = attrgetter("start", "end", "label_")


def get_group_index(doc: Doc, key: str, *token_indices: int) -> GroupIndex:
    """Return the cached index of a span group, rebuilt if the group or the tokens have changed.

    doc: The Doc that has the group.
    key: The group's key in `doc.spans`.
    token_indices: The index of the token, or the start and end of the span, that will be read.
        Without them, the whole group is checked for changes.
    """
    if (group := doc.spans.get(key)) is None:
        raise NeuralChunkError(f"This Doc has no spans under '{key}'. Run neural_chunker on it.")
    indexes = _indexes.setdefault(doc, {})
    if key not in indexes or not indexes[key].is_current(group, token_indices):
        indexes[key] = GroupIndex(get_aligned_group(doc, key))
    return indexes[key]


def _make_chunk(span: Span) -> Chunk:
    return Chunk._make(_get_chunk_fields(span))
