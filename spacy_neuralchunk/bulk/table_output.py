"""CSV output for spreadsheets: one row per predicted span, with its record's input columns."""

import csv
import io
import json
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from ..display.text import make_unique_name
from ..errors import escape_controls
from .inputs import InputRecord

PHRASE_COLUMNS = ["head", "subject", "verb", "verbs", "object", "complement"]
PHRASE_COLUMNS += ["negation", "particle", "auxiliary", "is_passive"]
PHRASE_COLUMNS += ["subjects", "objects", "agent", "indirect_object", "prepositional_phrases"]
PHRASE_COLUMNS += ["aspect", "opinion", "is_negated"]

# A longer input cell is written only in its record's first row, or the output would be quadratic.
_MAX_REPEATED_LENGTH = 5_000  # characters
_ROWS_PER_PART = 1000
_BYTE_ORDER_MARK = "\ufeff".encode()  # Excel needs it to detect UTF-8
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+([.,][0-9]+)?")
_CONTROL_CODE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")


class RowGroup(NamedTuple):
    """The escaped cells of one record.

    file: The name of its source file.
    input_cells: Its input columns, by name.
    rows: The prediction columns of each row, by name.
    """

    file: str
    input_cells: dict[str, str]
    rows: list[dict[str, object]]


def build_row_group(record: InputRecord, result: Mapping[str, object]) -> RowGroup:
    """Build a record's rows. A record without spans gets one row, so that it is not lost.

    record: The input record.
    result: Its predictions. Each item of a list is a row, and other values go in every row.
    """
    lists = {name: value for name, value in result.items() if isinstance(value, list)}
    shared = {name: _format_cell(value) for name, value in result.items() if name not in lists}
    rows = [
        {"kind": key, **shared} | {name: _format_cell(value, name) for name, value in item.items()}
        for key, items in lists.items()
        for item in items
    ]
    rows.sort(key=itemgetter("start"))
    input_cells = {
        name: value if _NEGATIVE_NUMBER.fullmatch(value) else _escape_cell(value)
        for name, value in _parse_input_cells(record).items()
    }
    return RowGroup(_escape_cell(record.file), input_cells, rows or [shared])


def _parse_input_cells(record: InputRecord) -> dict[str, str]:
    if record.json_line is None:
        return {"text": record.text}
    cells = json.loads(record.json_line, parse_float=str)  # 1.10 stays 1.10
    for name, value in json.loads(record.json_line).items():
        if not isinstance(cells[name], str):
            cells[name] = "" if value is None else json.dumps(value, ensure_ascii=False)
    return cells


def _format_cell(value: object, column: str = "") -> object:
    separator = " " if column == "verbs" else "; "
    value = separator.join(value) if isinstance(value, list) else value
    return _escape_cell(value) if isinstance(value, str) else value


def _escape_cell(text: str) -> str:
    """Escape control codes, and prefix an apostrophe to text that would run as a formula."""
    text = escape_controls(text, _CONTROL_CODE)
    return f"'{text}" if _FORMULA.match(text) else text


def concatenate_tables(
    parts: Iterable[bytes], extra_columns: Sequence[str], spool_directory: Path | None
) -> Iterator[bytes]:
    """Yield one CSV table. The parts are spooled to disk first, since any may add a column.

    parts: Pickled lists of `RowGroup`.
    extra_columns: The prediction columns after `kind`, `phrase`, `start` and `end`.
    spool_directory: Where to create the temporary file, or None for the system's default.
    """
    input_names: dict[str, str] = {}  # each maps to the cell of a record that lacks it
    files, n_parts = set(), 0
    with tempfile.TemporaryFile(dir=spool_directory) as spool:
        for part in parts:
            for group in pickle.loads(part):
                input_names |= dict.fromkeys(group.input_cells, "")
                files.add(group.file)
            spool.write(part)
            n_parts += 1
        spool.seek(0)
        id_columns = ["record", "file"] if len(files) > 1 else ["record"]
        columns = ["kind", "text", "start", "end", *extra_columns]
        taken_names = set(map(str.casefold, input_names))
        titles = [*id_columns, *("phrase" if name == "text" else name for name in columns)]
        header = [make_unique_name(title, taken_names) for title in titles]
        header[len(id_columns) : len(id_columns)] = map(_escape_cell, input_names)
        yield _BYTE_ORDER_MARK + _encode_rows([header])
        groups = (group for _ in range(n_parts) for group in pickle.load(spool))
        for number, (file, input_cells, rows) in enumerate(groups, 1):
            first = [number, file][: len(id_columns)] + list((input_names | input_cells).values())
            repeated = ["" if len(str(cell)) > _MAX_REPEATED_LENGTH else cell for cell in first]
            for start in range(0, len(rows), _ROWS_PER_PART):
                yield _encode_rows(
                    [*(repeated if index else first), *map(row.get, columns)]
                    for index, row in enumerate(rows[start : start + _ROWS_PER_PART], start)
                )


def encode_table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[bytes]:
    """Yield a CSV table with the column names `header`, and the escaped cells of `rows`."""
    cells = [list(map(_format_cell, row)) for row in rows]
    yield _BYTE_ORDER_MARK + _encode_rows([header, *cells])


def _encode_rows(rows: Iterable[Sequence[object]]) -> bytes:
    # Every string is quoted, since some spreadsheets also split at semicolons and tabs.
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue().encode()
