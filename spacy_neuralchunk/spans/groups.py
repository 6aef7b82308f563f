"""The span groups that the components write, and their realignment after retokenization."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
from spacy.attrs import IDX, LENGTH
from spacy.tokens import Doc, Span, SpanGroup

from ..compat import StoredSpan, read_stored_spans
from .chunks import CHUNKS_KEY, CLAUSES_KEY, Chunk, find_conflicts
from .token_offsets import TokenOffsets

# Keys of `SpanGroup.attrs`.
SCORES = "scores"
FINGERPRINTS = "fingerprints"  # identify each score's span, even after the group is edited
NESTED = "nested"
MERGED = "merged"
_PARENTS = "parents"  # identifies a nested group in a Doc saved by version 0.2

_BASE_ATTRS = vars(SpanGroup)["attrs"]  # the descriptor that `LiveGroup.attrs` overrides
SpanColumns = tuple[list[int], list[int], list[int]]  # the starts, the ends and the label hashes
_Number = TypeVar("_Number", int, np.ndarray)


class LiveGroup(SpanGroup):
    """A span group that realigns itself at the first read after its Doc is retokenized.

    A plain `SpanGroup` keeps the old token indices when tokens are merged or split.
    """

    __slots__ = ("token_offsets", "n_edits", "columns")
    token_offsets: TokenOffsets
    n_edits: int
    columns: SpanColumns | None  # what the group was built from, until an edit

    def _sync_tokens(self, token_indices: Iterable[int] | None = None) -> bool:
        """Returns whether the Doc was retokenized. `TokenOffsets` documents `token_indices`."""
        try:
            doc = self.doc
        except RuntimeError:  # The Doc was garbage-collected. The length and attrs stay readable.
            return False
        if self.token_offsets.is_current(doc, token_indices):
            return False
        self.token_offsets = TokenOffsets(doc)
        _realign_spans(self, self.name)
        return True

    @property
    def attrs(self) -> dict[str, Any]:
        self._sync_tokens(())
        return _BASE_ATTRS.__get__(self)

    @attrs.setter
    def attrs(self, attrs: dict[str, Any]) -> None:
        _BASE_ATTRS.__set__(self, attrs)

    def __len__(self) -> int:
        self._sync_tokens(())
        return SpanGroup.__len__(self)

    def __iter__(self) -> Iterator[Span]:
        self._sync_tokens()
        return map(partial(SpanGroup.__getitem__, self), range(SpanGroup.__len__(self)))

    def __getitem__(self, i: int) -> Span:
        self._sync_tokens(())
        span = SpanGroup.__getitem__(self, i)
        is_moved = self._sync_tokens((span.start, span.end))
        return SpanGroup.__getitem__(self, i) if is_moved else span

    def __setitem__(self, i: int, span: Span) -> None:
        self._record_edit()
        SpanGroup.__setitem__(self, i, span)  # type: ignore[index]

    def __delitem__(self, i: int) -> None:
        """spaCy's method deletes the preceding span, and corrupts memory if `i` is 0."""
        del (spans := list(self))[i]
        _replace_spans(self, SpanGroup(self.doc, spans=spans), self.attrs)

    def to_bytes(self) -> bytes:
        self._sync_tokens()
        return SpanGroup.to_bytes(self)

    def from_bytes(self, bytes_data: bytes) -> Self:
        self._record_edit()
        SpanGroup.from_bytes(self, bytes_data)
        return self

    def _record_edit(self) -> None:
        self._sync_tokens(())
        self.n_edits, self.columns = self.n_edits + 1, None


def create_group(
    doc: Doc, key: str, spans: list[Span], attrs: dict[str, Any], offsets: np.ndarray | None = None
) -> LiveGroup:
    """Create a group for `doc.spans[key]` from `spans` and a copy of `attrs`.

    offsets: As in `TokenOffsets`.
    """
    group = LiveGroup(doc, name=key, attrs=attrs, spans=spans)
    group.token_offsets, group.n_edits, group.columns = TokenOffsets(doc, offsets), 0, None
    return group


def list_bounds(group: SpanGroup) -> list[tuple[int, int, int]]:
    """Return the start, end and label hash of each span of the aligned `group`."""
    columns, n_spans = getattr(group, "columns", None), SpanGroup.__len__(group)
    if columns and len(columns[0]) == n_spans:  # Creating the Spans takes ten times as long.
        return list(zip(*columns, strict=True))
    spans = map(partial(SpanGroup.__getitem__, group), range(n_spans))
    return [(span.start, span.end, span.label) for span in spans]


def get_aligned_group(doc: Doc, key: str) -> SpanGroup:
    """Return `doc.spans[key]`, realigned in place if `doc` was retokenized."""
    group = doc.spans[key]
    if isinstance(group, LiveGroup):
        group._sync_tokens()
    elif len(group):
        _realign_spans(group, key)
    return group


def get_edit_stamp(group: SpanGroup) -> tuple[int, ...]:
    """Return a value that changes when `group` is edited. Skips the slower retokenization check."""
    n_scores = len(_BASE_ATTRS.__get__(group).get(SCORES, ()))
    return SpanGroup.__len__(group), n_scores, getattr(group, "n_edits", 0)


def _realign_spans(group: SpanGroup, key: str) -> None:
    """Recompute the token indices of the spans from their character offsets, if any differ."""
    doc, spans = group.doc, read_stored_spans(group)
    if not all(_is_aligned(doc, span) for span in spans):
        moved = remap_group(doc, key, spans, group.attrs)
        _replace_spans(group, moved, moved.attrs)


def _replace_spans(group: SpanGroup, source: SpanGroup, attrs: dict[str, Any]) -> None:
    source.name, source.attrs = group.name, {}  # user-defined attrs may not be serializable
    group.from_bytes(source.to_bytes())
    group.attrs = attrs


def _is_aligned(doc: Doc, span: StoredSpan) -> bool:
    if span.start == span.end == len(doc):
        return True
    if max(span.start + 1, span.end) > len(doc) or doc[span.start].idx != span.start_char:
        return False
    last = doc[span.end - 1]
    return span.start == span.end or last.idx + len(last) == span.end_char


def is_nested(key: str, attrs: Mapping[str, object]) -> bool:
    """Whether the group with this `key` and these `attrs` holds nested spans."""
    return key == CLAUSES_KEY or NESTED in attrs or _PARENTS in attrs


def is_predicted(key: str, attrs: Mapping[str, object]) -> bool:
    """Whether a component of this package wrote the group with this `key` and these `attrs`.

    The default keys count even without scores, since joining Docs or filtering a group drops them.
    """
    return key in (CHUNKS_KEY, CLAUSES_KEY) or SCORES in attrs


def compute_span_fingerprint(start: _Number, end: _Number, label: _Number) -> _Number:
    """Combine a span's `start`, `end` and `label` hash, as ints or uint64 arrays, into 64 bits."""
    return label ^ (start << 32 | end)


def build_score_attrs(spans: Iterable[Span], scores: np.ndarray) -> dict[str, object]:
    """Return the group attrs that assign `scores`, of shape [spans], to `spans`."""
    fingerprints = [compute_span_fingerprint(span.start, span.end, span.label) for span in spans]
    return {SCORES: scores, FINGERPRINTS: np.array(fingerprints, np.uint64)}


def find_score_indices(
    spans: Sequence[Span | StoredSpan], attrs: dict[str, Any]
) -> list[int | None]:
    """Return the index in `attrs[SCORES]` of each of `spans`, or None for one added by an edit."""
    n_scores, saved = len(attrs.get(SCORES, ())), np.asarray(attrs.get(FINGERPRINTS, ())).tolist()
    if len(saved) != n_scores:  # Another component wrote the scores, so they match only by order.
        return list(range(n_scores)) if n_scores == len(spans) else [None] * len(spans)
    current = [compute_span_fingerprint(span.start, span.end, span.label) for span in spans]
    if current == saved:  # Equal spans keep their separate scores.
        return list(range(n_scores))
    return list(map({fingerprint: i for i, fingerprint in enumerate(saved)}.get, current))


def get_span_scores(group: SpanGroup, spans: Sequence[Span] | None = None) -> list[float | None]:
    """Return the score of each span of `group`, or None for a span without one.

    spans: `list(group)`, if the caller has it.
    """
    attrs = group.attrs
    indices = find_score_indices(list(group) if spans is None else spans, attrs)
    return [None if i is None else float(attrs[SCORES][i]) for i in indices]


def remap_group(doc: Doc, key: str, old: list[StoredSpan], attrs: dict[str, Any]) -> LiveGroup:
    """Create a group on the current tokens from the spans of an earlier tokenization.

    A boundary inside a token moves outward to the token's boundary.

    doc: The retokenized Doc.
    key: The group's key.
    old: The spans, of which the character offsets are used.
    attrs: The group's attrs. The scores are remapped with their spans.
    """
    first_chars, lengths = doc.to_array([IDX, LENGTH]).astype(np.int64).T
    starts = np.searchsorted(first_chars + lengths, [span.start_char for span in old], "right")
    ends = np.searchsorted(first_chars, [span.end_char for span in old])
    before = [Chunk(span.start_char, span.end_char, "") for span in old]
    ends = np.where([span.start < span.end for span in old], ends, starts)  # keep empty spans empty
    after = [Chunk(*bounds, "") for bounds in zip(starts.tolist(), ends.tolist(), strict=True)]
    kept = _resolve_overlaps(before, after, nested=is_nested(key, attrs))
    spans = {
        i: Span(doc, start, end, label=old[i].label, kb_id=old[i].kb_id, span_id=old[i].id)
        for i, (start, end, _) in kept.items()
    }
    indices = find_score_indices(old, attrs)
    if scored := {index: span for i, span in spans.items() if (index := indices[i]) is not None}:
        attrs = attrs | build_score_attrs(scored.values(), np.asarray(attrs[SCORES])[list(scored)])
    return create_group(doc, key, list(spans.values()), attrs)


def _resolve_overlaps(before: list[Chunk], after: list[Chunk], *, nested: bool) -> dict[int, Chunk]:
    """Drop or trim the spans of `after`, so that a disjoint or nested group stays so.

    Returns the remaining spans by their index in `before`.
    """
    if nested:
        order = sorted(range(len(after)), key=lambda i: (after[i].start, -after[i].end))
        crossing = {later for _, later in find_conflicts(after, nested=True)}
        # Of distinct spans that became equal, only the first is kept.
        source = {after[i]: before[i] for i in reversed(order) if after[i] not in crossing}
        return {i: after[i] for i in order if source.get(after[i]) == before[i]}
    if before != sorted(before) or find_conflicts(before, nested=False):
        return dict(enumerate(after))
    kept, previous_end = {}, 0
    for i, span in enumerate(after):
        if (start := max(span.start, previous_end)) < span.end:  # the earlier span keeps a token
            kept[i], previous_end = span._replace(start=start), span.end
    return kept
