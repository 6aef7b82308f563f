"""Parsing CSV and TSV lines into cells.

The `csv` module is not used because it does not report which cells were quoted. TSV is often
written without quoting, and then its quotation marks belong to the text.
"""

import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from ..errors import CorpusError

NumberedLine = tuple[int, str | CorpusError]
NumberedCells = tuple[int, list[str] | CorpusError]

NO_DELIMITER = "\x1f"  # for a table of one column, which need not quote its commas
DELIMITER_LINE = re.compile(r'"?sep=([^ "])"?[,;\t]*\s*', re.IGNORECASE)
_QUOTED_CONTENT = r'[^"]*(?:""[^"]*)*'
_QUOTED_CELL = re.compile(rf' *"({_QUOTED_CONTENT})" *')
_NEEDS_QUOTING = re.compile(r'[",;\t\n]')
_MAX_REPARSES_PER_LINE, _MIN_REPARSE_LIMIT = 10, 2_500
_INVALID_QUOTING = (
    "a quotation mark is not closed, or is followed by text. Quote the whole cell, and write each "
    '" inside it as "". A cell that holds only " is written """".'
)


def unquote_cell(cell: str) -> str:
    """Remove the quotes around a cell and undouble those inside it.

    cell: A raw cell. It is returned unchanged if it is not quoted.
    """
    match = '"' in cell and _QUOTED_CELL.fullmatch(cell)
    return match[1].replace('""', '"') if match else cell


@dataclass
class RowParser:
    """Parses numbered lines into rows. An invalid row is yielded as an error, not raised.

    location: The prefix of a line number in an error, such as `a.csv, line`.
    delimiter: The character between cells.
    column_count: The width of the header, or 0 if it is unknown.
    max_length: The maximum number of characters in a row that spans lines.
    multiline_start: A regular expression for the start of a quoted cell that may span lines.
    """

    location: str
    delimiter: str
    column_count: int = 0
    max_length: int = sys.maxsize
    multiline_start: str = ""

    def __post_init__(self) -> None:
        delimiter = re.escape(self.delimiter)
        cell = rf'( *"{_QUOTED_CONTENT}" *|(?! *")[^{delimiter}]*){delimiter}'
        self._cell, self._row = re.compile(cell), re.compile(f"(?:{cell})*")
        self._unclosed_row = re.compile(rf'(?:{cell})* *"(?P<content>{_QUOTED_CONTENT})')

    def parse_rows(
        self, lines: Iterable[NumberedLine], sample_size: int | None = None
    ) -> Iterator[NumberedCells]:
        """Yield each row's first line number and its unquoted cells.

        lines: Each line number, with the line or its decoding error.
        sample_size: How many rows are read ahead to infer the quoting of TSV. None reads all.
        """
        rows = self.split_raw_rows(lines)
        sample = list(islice(rows, sample_size if self.delimiter == "\t" else 0))
        filled = [cells for _, cells in sample if isinstance(cells, list) and any(cells)]
        quoted_count = sum(map(_has_quoted_cell, filled))
        always_unquote = self.delimiter != "\t" or quoted_count > len(filled) / 2
        is_literal = any(map(_has_bare_quote, filled))
        for number, cells in chain(sample, rows):
            if isinstance(cells, list) and '"' in "".join(cells):
                is_literal = is_literal or (not always_unquote and _has_bare_quote(cells))
                for i, cell in enumerate(cells):
                    if always_unquote or self._is_quoted_by_writer(cell, is_literal=is_literal):
                        cells[i] = unquote_cell(cell)
            yield number, cells

    def _is_quoted_by_writer(self, cell: str, *, is_literal: bool) -> bool:
        """Whether a TSV writer that quotes only where necessary added the quotes of `cell`."""
        if is_literal:
            return "\n" in cell or "\t" in cell
        return bool(_NEEDS_QUOTING.search(cell[1:-1]) or (cell == '""' and self.column_count))

    def split_raw_rows(self, lines: Iterable[NumberedLine]) -> Iterator[NumberedCells]:
        """Yield each row's first line number and its cells, which keep their quotes.

        The lines that an unmatched quote consumed are parsed again as rows.

        lines: Each line number, with the line or its decoding error.
        """
        remaining, reparse_count = iter(lines), 0
        pending: deque[NumberedLine] = deque()

        def read_line() -> NumberedLine | None:
            return pending.popleft() if pending else next(remaining, None)

        for number, line in iter(read_line, None):
            if isinstance(line, CorpusError) or '"' not in line:
                yield number, line.split(self.delimiter) if isinstance(line, str) else line
                continue
            consumed = list(self._read_continuation(line, iter(read_line, None)))
            row_lines = [line, *(text if isinstance(text, str) else "" for _, text in consumed)]
            text = "\n".join(row_lines) + self.delimiter
            if self._row.fullmatch(text) and not self._is_unquoted_tsv(row_lines):
                errors = (error for _, error in consumed if isinstance(error, CorpusError))
                yield number, next(errors, None) or self._cell.findall(text)
                continue
            pending.extendleft(reversed(consumed))
            reparse_count += len(consumed)
            error = CorpusError(f"{self.location} {number}", _INVALID_QUOTING)
            line_count = number + len(consumed)
            if reparse_count > max(_MAX_REPARSES_PER_LINE * line_count, _MIN_REPARSE_LIMIT):
                raise error
            may_be_unquoted = self.delimiter in ("\t", NO_DELIMITER)
            yield number, line.split(self.delimiter) if may_be_unquoted else error

    def _read_continuation(
        self, first_line: str, following: Iterator[NumberedLine]
    ) -> Iterator[NumberedLine]:
        """Yield the lines over which a quoted cell that opens on `first_line` extends."""
        unclosed, length = self._unclosed_row.fullmatch(first_line), len(first_line)
        if unclosed and re.match(self.multiline_start, unclosed["content"]):
            for number, line in following:
                yield number, line
                text = line if isinstance(line, str) else ""
                length += len(text) + 1
                if length > self.max_length or not self._unclosed_row.fullmatch(f'"{text}'):
                    return

    def _is_unquoted_tsv(self, lines: list[str]) -> bool:
        """Whether `lines`, which are valid as one quoted row, are more probably unquoted TSV."""
        if self.delimiter != "\t":
            return False
        first, last = lines[0].split("\t"), lines[-1].split("\t")
        if len(lines) == 1:
            return self.column_count in (0, len(first))
        has_same_id_type = last[0].isdecimal() if first[0].isdecimal() else bool(last[0])
        are_complete = len(first) == len(last) == self.column_count > 1
        return are_complete and has_same_id_type and not _has_quoted_cell(first + last)


def _has_quoted_cell(cells: list[str]) -> bool:
    return any(cell != '""' and _QUOTED_CELL.fullmatch(cell) for cell in cells)


def _has_bare_quote(cells: list[str]) -> bool:
    """A writer that quotes never leaves a quote in an unquoted cell. `#` starts a comment."""
    has_quote = any('"' in cell and not _QUOTED_CELL.fullmatch(cell) for cell in cells)
    return has_quote and not cells[0].startswith("#")
