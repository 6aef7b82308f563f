"""Tables with one text per row, whose spans are a list in another cell or are annotated inline."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from ...errors import CorpusError
from ...io.tables import Table
from .columns import WORD_HEADER
from .fields import INLINE_FIELDS, read_fields
from .inline import SPACED_SLOT
from .records import TEXT_FIELDS, Record, Source
from .rows import SPREADSHEET_SUFFIXES

_SPAN_LIST = re.compile(r"""\[\s*(\{.{0,200}["']start|[\[(]\s*\d+,\s*\d+,\s*["'])""", re.DOTALL)
_TAG_SEQUENCE = re.compile(r"\W*(O|[BI]-[^\s,]+)([\s,'\"\]]|$)")
_ANNOTATION_HEADER = re.compile(r"tag|label|span|slot|annotations?$|entit|^(ents|ner)$", re.I)
_COLUMN_NAMES = (*TEXT_FIELDS, *INLINE_FIELDS, "intent", "spans", "entities", "label")
_SAMPLE_LINES = 200


def is_span_table(source: Source) -> bool:
    """Whether the file is a table with span lists, with inline slots, or with only intents.

    source: The file and the reading options.
    """
    if source.suffix not in SPREADSHEET_SUFFIXES and "\t" not in source.first_line:
        return False
    if any(map(_has_spans, source.lines[:_SAMPLE_LINES])):
        return True
    try:
        table = _open_table(source)
    except CorpusError:
        return False
    has_span_lists = bool(_SPAN_LIST.search("\n".join(source.lines)))
    return has_span_lists or (not source.column and _has_only_intents(table))


def read_span_table(source: Source) -> Iterator[Record]:
    """Read a record per row.

    source: The file and the reading options.
    """
    table, rows = _open_table(source), []
    for line, row in table.read_rows():
        with source.guard_record():
            if isinstance(row, CorpusError):
                raise row
            rows.append((line, {name.lower(): cell for name, cell in row.items()}))
    # One annotated cell per column. Without any, the text is read as inline text with no slots.
    samples = {name: cell for _, row in rows for name, cell in row.items() if _has_spans(cell)}
    samples = samples or {table.text_column.lower(): ""}
    inline_fields = [name for name in INLINE_FIELDS if name in samples]
    choices = [source.column.lower()] if source.column else inline_fields or list(samples)
    if len(choices) != 1 or choices[0] not in samples:
        raise source.make_error(table.header_line, f"set --column to one of: {', '.join(samples)}.")
    source.column = column = choices[0]
    is_list, numbered = _SPAN_LIST.match(samples[column].strip()), []
    for line, row in rows:
        with source.guard_record():
            cell = row.get(column, "").strip()
            annotation = _parse_span_list(source, line, cell) if is_list else cell
            numbered.append((line, {**row, column: annotation}))
    return read_fields(source, numbered)


def _has_spans(text: str) -> bool:
    return bool(_SPAN_LIST.search(text) or SPACED_SLOT.search(text))


def _open_table(source: Source) -> Table:
    return Table(enumerate(source.lines, 1), f"{source.path}, {source.unit}", _COLUMN_NAMES)


def _has_only_intents(table: Table) -> bool:
    """Whether `table` has texts and intents, and no other column holds words or annotations."""
    others = [name for name in table.names if name.lower() != "intent"]
    if len(others) == len(table.names) or table.text_column.lower() not in TEXT_FIELDS:
        return False
    others.remove(table.text_column)
    if any(_ANNOTATION_HEADER.search(name) or WORD_HEADER.fullmatch(name) for name in others):
        return False
    rows = [row for _, row in islice(table.read_rows(), _SAMPLE_LINES) if isinstance(row, dict)]
    tag_counts = (sum(bool(_TAG_SEQUENCE.match(row[name])) for row in rows) for name in others)
    return all(count <= len(rows) / 2 for count in tag_counts)


def _parse_span_list(source: Source, line: int, cell: str) -> list[object]:
    """Parse a JSON list or a Python literal."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(SyntaxError, TypeError, ValueError, RecursionError, MemoryError):
            return list(parse(cell or "[]"))
    raise source.make_error(line, f"expected a list of spans, found {cell[:40]!r}.")
