"""WebAnno TSV 3, as WebAnno and INCEpTION export it."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ...errors import CorpusError
from ...spans.chunks import UNKNOWN, Chunk
from .records import NotACorpusError, Source, TokenRecord

_ROW = re.compile(r"(\d+)-\d+(\.\d+)?\t(\d{1,9})-(\d{1,9})\t(.*)")
_STACKED = re.compile(r"((?:\\.|[^\\|\[])+)(?:\[(\d+)\])?")
_ESCAPED = re.compile(r"\\(.)")
_WORD_LAYERS = {"POS", "Lemma", "Stem", "MorphologicalFeatures", "SurfaceForm", "Token", "Sentence"}
_IDENTIFIER = "identifier"  # the feature that links a span to its canonical value
_NAMED_ENTITY = "NamedEntity"  # a built-in layer, whose name is never a label

_Features = list[tuple[str, str]]  # the layer and the feature name of each column after the token


class _Row(NamedTuple):
    line: int
    sentence_id: str
    is_subtoken: bool  # part of the preceding token
    start: int  # in UTF-16 code units, from the start of the document
    end: int
    cells: list[str]  # the token, followed by each feature


def is_webanno(source: Source) -> bool:
    """Whether the file starts with the header of WebAnno TSV 3.

    source: The file.
    """
    return source.first_line.startswith("#FORMAT=WebAnno TSV 3")


def read_webanno(source: Source) -> Iterator[TokenRecord]:
    """Read a record per sentence, with the spans of one layer.

    source: The file and the reading options.
    """
    features, rows = _parse_lines(source)
    name, column = _choose_feature(source, features, rows)
    source.layers.setdefault(name, source.path)
    if len(source.layers) > 1:
        choices = " and ".join(f"{layer} in {path}" for layer, path in source.layers.items())
        raise CorpusError(source.path, f"{choices} hold spans. Select one with --column.")
    layer = features[column - 1][0]
    id_column = features.index((layer, _IDENTIFIER)) + 1 if (layer, _IDENTIFIER) in features else 0
    for row in rows:
        if row.start == row.end and _split_labels(row.cells[column]):
            source.count_skipped("empty span(s)", row.line)
    default_label = layer if name == layer else UNKNOWN
    for sentence in _group_sentences([row for row in rows if row.start != row.end], column):
        with source.guard_record():
            spans, values = _collect_spans(source, sentence, column, id_column, default_label)
            yield _build_record(source, sentence, spans, values)


def _parse_lines(source: Source) -> tuple[_Features, list[_Row]]:
    features, rows = [], []
    for number, line in source.filled_lines:
        if line.startswith("#T_SP="):
            layer, *names = line.strip().removeprefix("#T_SP=").split("|")
            features += [(layer.split(".")[-1], name) for name in names or [""]]
        elif match := _ROW.fullmatch(line):
            start, end, cells = int(match[3]), int(match[4]), match[5].split("\t")
            rows.append(_Row(number, match[1], bool(match[2]), start, end, cells))
        elif not line.startswith(("#", '"#')):
            raise source.make_error(number, "expected a token's number, its offsets and its text.")
    if short_lines := [row.line for row in rows if len(row.cells) <= len(features)]:
        raise source.make_error(short_lines[0], f"expected {len(features) + 3} columns.")
    return features, rows


def _choose_feature(source: Source, features: _Features, rows: list[_Row]) -> tuple[str, int]:
    """Return the name and the column of the only candidate feature that has spans.

    The name is `Layer.feature`, or `Layer` if the layer's name is the label of its spans.
    """
    labelled, unlabelled = {}, {}
    for i, (layer, name) in enumerate(features, 1):
        candidate_rows = rows if _is_candidate(layer, name, source.column) else []
        labels = {label for row in candidate_rows for label, _ in _split_labels(row.cells[i])}
        needs_label = name and (layer == _NAMED_ENTITY or source.column not in (None, layer))
        if labels == {"*"} and not needs_label:
            unlabelled[layer] = i
        elif labels:
            labelled[f"{layer}.{name}" if name else layer] = i
    layers = {features[i - 1][0] for i in labelled.values()}
    choices = labelled | {layer: i for layer, i in unlabelled.items() if layer not in layers}
    if len(choices) > 1:
        problem = f"{' and '.join(choices)} hold spans. Select one with --column."
        raise CorpusError(source.path, problem)
    if not choices:
        raise NotACorpusError(source.path, f"there are no spans in {source.column or 'any layer'}.")
    return choices.popitem()


def _is_candidate(layer: str, name: str, column: str | None) -> bool:
    """Whether a feature can label spans, given the value of --column."""
    is_link = name.startswith("ROLE_") or "." in name
    is_label = layer not in _WORD_LAYERS and name != _IDENTIFIER and not is_link
    is_named = bool(column) and column in (name, f"{layer}.{name}")
    return is_named or (is_label and (not column or column == layer))


def _split_labels(cell: str) -> list[tuple[str, str]]:
    """Split `LOC[1]|ORG[2]` into labels and span IDs. The tokens of one span share its ID."""
    return [] if cell == "_" else _STACKED.findall(cell)


def _group_sentences(rows: list[_Row], column: int) -> list[list[_Row]]:
    """Group rows by sentence, merging the sentences that a span crosses."""
    span_ids = [[key for _, key in _split_labels(row.cells[column]) if key] for row in rows]
    last_rows = {span_id: i for i, row_ids in enumerate(span_ids) for span_id in row_ids}
    sentences: list[list[_Row]] = []
    open_until = -1
    for i, row in enumerate(rows):
        if i > open_until and (i == 0 or row.sentence_id != rows[i - 1].sentence_id):
            sentences.append([])
        sentences[-1].append(row)
        open_until = max([open_until, *(last_rows[span_id] for span_id in span_ids[i])])
    return sentences


def _collect_spans(
    source: Source, rows: list[_Row], column: int, id_column: int, default_label: str
) -> tuple[dict[object, Chunk], dict[object, str]]:
    """Return the spans in UTF-16 offsets and their values, by span ID. `id_column` may be 0."""
    spans: dict[object, Chunk] = {}
    values: dict[object, str] = {}
    for row in rows:
        links = [link for link, _ in _split_labels(row.cells[id_column])] if id_column else []
        for i, (label, span_id) in enumerate(_split_labels(row.cells[column])):
            key = span_id or (row.line, i)
            start, end, _ = spans.get(key, (row.start, row.end, ""))
            label = default_label if label == "*" else _ESCAPED.sub(r"\1", label)
            if label == UNKNOWN and key not in spans:
                source.count_occurrence("span(s) have no label, and are unknown", row.line)
            spans[key] = Chunk(min(start, row.start), max(end, row.end), label)
            if i < len(links) and links[i] != "*":
                values[key] = _ESCAPED.sub(r"\1", links[i])
    return spans, values


def _build_record(
    source: Source, rows: list[_Row], spans: dict[object, Chunk], values: dict[object, str]
) -> TokenRecord:
    boundaries = {offset for span in spans.values() for offset in span[:2]}
    tokens = (part for row in rows if not row.is_subtoken for part in _split_token(row, boundaries))
    starts, ends, words = zip(*tokens, strict=True)
    first, last = ({offset: i for i, offset in enumerate(offsets)} for offsets in (starts, ends))
    if not all(span.start in first and span.end in last for span in spans.values()):
        raise source.make_error(rows[0].line, "a span of this sentence is not aligned with tokens.")
    spans = {key: Chunk(first[a], last[b] + 1, label) for key, (a, b, label) in spans.items()}
    record = TokenRecord(source.get_location(rows[0].line), list(words), list(spans.values()))
    record.spaces = [end < start for end, start in zip(ends, [*starts[1:], 0], strict=True)]
    record.values = {spans[key]: value for key, value in values.items()}
    return record


def _split_token(row: _Row, boundaries: set[int]) -> Iterator[tuple[int, int, str]]:
    """Split a token at span boundaries, and yield the start, end and text of each part."""
    encoded = row.cells[0].encode("utf-16-le")
    if len(encoded) > 2 * (row.end - row.start):
        encoded = _ESCAPED.sub(r"\1", row.cells[0]).encode("utf-16-le")
    stop = min(row.end, row.start + len(encoded) // 2)
    inside = [offset for offset in range(row.start + 1, stop) if offset in boundaries]
    for start, end in pairwise([row.start, *inside, row.end]):
        part = encoded[2 * (start - row.start) : 2 * (end - row.start) if end < row.end else None]
        yield start, end, part.decode("utf-16-le", "replace") or "_"
