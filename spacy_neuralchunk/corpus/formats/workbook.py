"""Excel workbooks. Each sheet is converted to tab-separated lines and read as a table."""

from __future__ import annotations

import re
import warnings
import zipfile
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from io import BytesIO
from typing import TYPE_CHECKING

from ...errors import CorpusError, require_packages
from ...io.cell_formats import format_cell, format_plain
from ...io.files import read_file_bytes
from .records import Record, Source
from .rows import is_annotation
from .span_table import is_span_table, read_span_table
from .table import read_table

if TYPE_CHECKING:
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet

_SparseRows = dict[int, dict[int, str]]  # non-empty cells by row and column number, both from 1

_LINE_BREAK_OR_TAB = re.compile(r"[\t\n\r]|_x000D_")
_MERGED_RANGE = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_MAX_ROW_COUNT = 1_048_576  # Excel's limit
_ALWAYS_KEPT_COLUMNS = 26  # kept even if empty, so that --column numbers match the sheet
# A workbook may expand to this multiple of its file size, and any workbook to the minimum.
_MAX_EXPANSION, _MIN_SIZE_LIMIT = 100, 20_000_000


def is_workbook(source: Source) -> bool:
    """Whether the file has the suffix `.xlsx`.

    source: The file.
    """
    return source.suffix == ".xlsx"


def read_workbook(source: Source) -> Iterator[Record]:
    """Read every sheet. If there are several, one without annotations is skipped with a note.

    source: The file and the reading options.
    """
    sheets = read_sheets(source)
    for sheet in sheets:
        with source.guard_part(len(sheets)):
            yield from read_span_table(sheet) if is_span_table(sheet) else read_table(sheet)


def read_sheets(source: Source) -> list[Source]:
    """Return a source for each non-empty sheet, with a line of quoted cells for each row.

    source: The workbook and the reading options.
    """
    require_packages(f"Reading {source.path}", "openpyxl", extra="tables")
    import openpyxl

    data, sheets = read_file_bytes(source.path), []
    budget = _SizeBudget(source, max(_MAX_EXPANSION * len(data), _MIN_SIZE_LIMIT))
    try:
        budget.add_size(sum(part.file_size for part in zipfile.ZipFile(BytesIO(data)).infolist()))
        with warnings.catch_warnings(action="ignore"):  # about unsupported workbook features
            book = openpyxl.load_workbook(BytesIO(data), read_only=True, data_only=True)
            for worksheet in book.worksheets:
                sheet = source.copy_for_path(source.path)
                sheet.unit = f"sheet '{worksheet.title}', row"
                if rows := _read_cells(sheet, worksheet, budget):
                    _fill_merged_cells(rows, worksheet, budget)
                    sheet.lines = _format_lines(rows, budget)
                    sheets.append(sheet)
    except CorpusError:
        raise
    except (zipfile.BadZipFile, zlib.error, LookupError, ValueError, SyntaxError, OSError):
        raise CorpusError(source.path, "it is cut short, corrupt or password-protected.") from None
    return sheets


class _SizeBudget:
    """Bounds the uncompressed bytes, cells and characters that a workbook expands to."""

    def __init__(self, source: Source, limit: int) -> None:
        self._path, self._limit, self._total = source.path, limit, 0

    def add_size(self, size: int) -> None:
        self._total += size
        if self._total > self._limit:
            problem = f"it expands to over {self._limit:,} bytes, the limit for its file size."
            raise CorpusError(self._path, f"{problem} Save its sheets as CSV.")


def _read_cells(sheet: Source, worksheet: ReadOnlyWorksheet, budget: _SizeBudget) -> _SparseRows:
    rows: _SparseRows = {}
    worksheet.reset_dimensions()  # they include cells that have only a style, and may be wrong
    for number, cells in enumerate(worksheet.iter_rows(), 1):
        if number > _MAX_ROW_COUNT:
            raise sheet.make_error(number, f"a sheet has at most {_MAX_ROW_COUNT:,} rows.")
        budget.add_size(len(cells) + 1)
        for cell in (cell for cell in cells if cell.value not in (None, "")):
            if (text := format_cell(cell.value, cell.number_format)) is None:
                text = format_plain(cell.value)
                description = f"number format(s) {cell.number_format!r} and read plain values"
                sheet.count_skipped(description, number)
            budget.add_size(len(text))
            rows.setdefault(number, {})[cell.column] = _LINE_BREAK_OR_TAB.sub(" ", text)
    return rows


def _fill_merged_cells(
    rows: _SparseRows, worksheet: ReadOnlyWorksheet, budget: _SizeBudget
) -> None:
    """Repeat a vertically merged value, such as an intent, in each non-empty row of its range."""
    from openpyxl.utils import range_boundaries

    with worksheet._get_source() as xml:  # a read-only worksheet does not expose merged ranges
        ranges = _MERGED_RANGE.findall(xml.read())
    numbers = list(rows)
    for column, top, _, bottom in (range_boundaries(cells.decode()) for cells in ranges):
        text = rows.get(top, {}).get(column, "")
        if text == "O" or (text and not is_annotation(text)):  # a repeated B- would split a span
            for number in numbers[bisect_left(numbers, top) : bisect_right(numbers, bottom)]:
                budget.add_size(len(text))
                rows[number][column] = text


def _format_lines(rows: _SparseRows, budget: _SizeBudget) -> list[str]:
    filled = {column for cells in rows.values() for column in cells}
    columns = sorted(filled.union(range(1, min(max(filled), _ALWAYS_KEPT_COLUMNS))))
    budget.add_size(len(rows) * len(columns))
    lines = [""] * max(rows)
    for number, cells in rows.items():
        escaped = (cells.get(column, "").replace('"', '""') for column in columns)
        lines[number - 1] = "\t".join(text and f'"{text}"' for text in escaped)
    return lines
