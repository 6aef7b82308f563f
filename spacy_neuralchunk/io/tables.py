"""CSV and TSV tables with a header, as spreadsheets and scripts save them."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from ..errors import CorpusError
from .delimited import DELIMITER_LINE, NO_DELIMITER, NumberedLine, RowParser, unquote_cell

_DELIMITERS = ",;\t|"
_NUMBER = re.compile(r"-?\d[\d.,]*")
_SAMPLE_SIZE = 50  # lines that are searched for the header, and rows that determine the quoting
_MAX_LISTED_COLUMNS = 40


class MissingColumnError(CorpusError):
    """No header has the expected column. The message lists the columns of the probable header."""


class _Candidate(NamedTuple):
    """A non-empty row that may be the header."""

    line: int
    delimiter: str
    cells: list[str]
    filled_count: int
    is_data: bool  # whether it is probably below another header


class Table:
    """Finds the header, below any title, as the first row that has one of `column_names`.

    lines: Each line number, with the line or its decoding error.
    location: The prefix of a line number in an error, such as `a.csv, line`.
    column_names: In order of preference for `text_column`. An exact match outranks one that
        differs in case.
    max_length: The maximum number of characters in a row that spans lines.
    """

    def __init__(
        self,
        lines: Iterable[NumberedLine],
        location: str,
        column_names: Sequence[str],
        max_length: int = sys.maxsize,
    ) -> None:
        lines = ((n, line.rstrip("\n") if isinstance(line, str) else line) for n, line in lines)
        sample = list(islice(lines, _SAMPLE_SIZE))
        self._header, self._text_index = _find_header(sample, location, column_names)
        cells = self._header.cells
        self._all_names = _make_names_unique(cells)
        self.names = self._all_names[: _get_extent(cells)]
        self.text_column, self.header_line = self.names[self._text_index], self._header.line
        delimiter = self._header.delimiter if len(cells) > 1 else NO_DELIMITER
        self._parser = RowParser(location, delimiter, len(cells), max_length)
        self._lines = chain(sample[self.header_line - 1 :], lines)

    def read_rows(self) -> Iterator[tuple[int, dict[str, str] | CorpusError]]:
        """Yield each row's first line number, and its cells by column name or its error."""
        rows = self._parser.parse_rows(self._lines, _SAMPLE_SIZE)
        _, header = next(rows, (0, []))
        # Elsewhere a leading space belongs to the text, and character offsets count it.
        is_padded = isinstance(header, list) and any(cell[:1] == " " for cell in header[1:])
        for number, cells in rows:
            if isinstance(cells, CorpusError):
                yield number, cells
            elif "".join(cells).strip() and not (cells == header and len(cells) > 1):
                cells = [cell.lstrip(" ") for cell in cells] if is_padded else cells
                yield number, self._name_cells(number, cells)

    def _name_cells(self, number: int, cells: list[str]) -> dict[str, str] | CorpusError:
        extent, width = _get_extent(cells), len(self._all_names)
        if len(cells) <= self._text_index or (len(cells) > width and extent > len(self.names)):
            problem = f"the row has {len(cells)} cell(s), but the header has {width}."
            hint = f"A text with {self._header.delimiter!r} or a line break needs quotation marks."
            return CorpusError(f"{self._parser.location} {number}", f"{problem} {hint}")
        names = self._all_names[: max(extent, len(self.names))]
        return dict(zip(names, cells + [""] * (len(names) - len(cells)), strict=False))


def _get_extent(cells: list[str]) -> int:
    """Return the number of cells up to and including the last non-blank one."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1].strip()), 0)


def _find_candidates(sample: list[NumberedLine], parser: RowParser) -> Iterator[_Candidate]:
    """A row is data if a row as wide precedes it in its block, or if it has a number."""
    is_double_spaced = not any(line for _, line in sample[1::2])
    block_extent, follows_columns = 0, False
    for number, raw_cells in parser.split_raw_rows(sample):
        if isinstance(raw_cells, CorpusError):
            continue
        cells = [unquote_cell(cell).strip() for cell in raw_cells]
        filled_count, extent = sum(map(bool, cells)), _get_extent(cells)
        if filled_count:
            has_number = any(map(_NUMBER.fullmatch, cells))
            is_data = filled_count <= block_extent or (follows_columns and has_number)
            yield _Candidate(number, parser.delimiter, cells, filled_count, is_data)
            block_extent = max(block_extent, extent if filled_count > 1 else 1)
            follows_columns |= extent > max(1, len(cells) / 2)
        elif not is_double_spaced:
            block_extent, follows_columns = 0, False


def _find_header(
    sample: list[NumberedLine], location: str, column_names: Sequence[str]
) -> tuple[_Candidate, int]:
    """Return the header and the index of its text column."""
    delimiters = _DELIMITERS
    if sample and (declared := DELIMITER_LINE.fullmatch(str(sample[0][1]))):
        delimiters, sample = declared[1], sample[1:]
    parsers = (RowParser(location, delimiter) for delimiter in delimiters)
    rows = [row for parser in parsers for row in _find_candidates(sample, parser)]
    rows.sort(key=lambda row: (row.filled_count < 2, row.line, -row.filled_count))
    for row in rows:
        matches = [indices for name in column_names if (indices := _find_column(row.cells, name))]
        if len(matches) > 1 or (matches and not row.is_data):
            if repeated := [row.cells[indices[0]] for indices in matches if len(indices) > 1]:
                problem = f"two columns are named '{repeated[0]}'. Rename one."
                raise CorpusError(f"{location} {row.line}", problem)
            return row, matches[0][0]
    if errors := [line for _, line in sample if isinstance(line, CorpusError)]:
        raise errors[0]
    if not rows:
        return _Candidate(1, ",", [column_names[0]], 1, False), 0
    raise _make_missing_column_error(rows, location, column_names[0])


def _make_missing_column_error(rows: list[_Candidate], location: str, name: str) -> CorpusError:
    """List the cells of the probable header: the first row that has the most frequent width."""
    wide = [row for row in rows if _get_extent(row.cells) > 1] or rows
    counts = Counter((row.delimiter, len(row.cells)) for row in wide)
    header = min(wide, key=lambda row: (-counts[row.delimiter, len(row.cells)], row.line))
    listed = ", ".join(repr(cell[:60]) for cell in header.cells[:_MAX_LISTED_COLUMNS] if cell)
    problem = f"there is no column '{name}'. The columns are {listed}."
    return MissingColumnError(f"{location} {header.line}", problem)


def _find_column(cells: list[str], name: str) -> list[int]:
    indices = [i for i, cell in enumerate(cells) if cell.casefold() == name.casefold()]
    return [i for i in indices if cells[i] == name] or indices


def _make_names_unique(cells: list[str]) -> list[str]:
    """Append the column number to each blank or repeated name."""
    names: dict[str, None] = {}
    given = set(cells)
    for number, cell in enumerate(cells, 1):
        name = cell
        while not name or name in names or (name != cell and name in given):
            name = f"{name or 'column'} {number}"
        names[name] = None
    return list(names)
