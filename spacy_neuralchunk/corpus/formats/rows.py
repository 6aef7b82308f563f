"""Splitting the lines of a column file or a spreadsheet into cells."""

import re
from statistics import mode, multimode
from typing import NamedTuple

from ...errors import CorpusError
from ...io.delimited import RowParser
from ...spans.chunks import BRACKETS, TAG
from .records import Source

SPREADSHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")
_WHITESPACE = re.compile(r"[ \t]+")
_LIST_START = r"""\[['"\d]"""  # NumPy prints a long list on several lines
_LIST_LINE_BREAK = re.compile(r"""(?<=['"\d])\n(?= ['"]| \d+[ \]])""")
_METADATA_COMMENT = re.compile(r"# \S+ ?[=:] ")  # such as "# text = I"
_GLOBAL_COLUMNS = re.compile(r'\s*"?#\s*global\.columns\s*=([^"]*)')
_SAMPLE_LINES = 500


class CsvRow(NamedTuple):
    """A row of a table.

    line: The 1-based number of its first line.
    cells: Its unquoted cells. Empty for a blank line, which ends a sentence.
    """

    line: int
    cells: list[str]


def is_annotation(cell: str) -> bool:
    """Whether a cell is a tag such as `B-NP`, or clause brackets such as `(S*`.

    cell: The text of the cell.
    """
    return bool(TAG.fullmatch(cell) or BRACKETS.fullmatch(cell))


def split_rows(source: Source) -> list[CsvRow]:
    """Split on tabs, commas or semicolons if most lines have them, and otherwise on spaces.

    source: The file and the reading options.
    """
    lines = [line for _, line in source.filled_lines]
    sample = ([line for line in lines if line[0] != "#"] or lines)[:_SAMPLE_LINES]
    sample = _LIST_LINE_BREAK.sub("", "\n".join(sample)).split("\n")
    line_counts = {delimiter: sum(delimiter in line for line in sample) for delimiter in "\t;,"}
    if line_counts["\t"] > len(sample) / 2:
        return split_tabs(source)
    delimiter = max(";,", key=line_counts.__getitem__)
    is_spaced = (delimiter not in s or any(map(is_annotation, s.split()[1:])) for s in sample)
    is_csv = source.suffix == ".csv" or sum(is_spaced) < len(sample) / 2
    if is_csv and line_counts[delimiter] > len(sample) / 2:
        return _split_delimited(source, delimiter)
    return _split_spaces(source)


def _split_spaces(source: Source) -> list[CsvRow]:
    rows = [CsvRow(number, _split_whitespace(line)) for number, line in enumerate(source.lines, 1)]
    width = max(multimode(len(row.cells) for row in rows if row.cells[-1:] == ["O"]), default=0)
    notes = []
    for (number, cells), line in zip(rows, source.lines, strict=True):
        if len(cells) == width - 1 > 0 and line[0] == " " and is_annotation(cells[-1]):
            cells.insert(0, "")  # the token is itself a space
        elif len(cells) > width > 1 and _is_tag_with_spaces(cells[width - 1 :]):
            cells[width - 1 :] = [" ".join(cells[width - 1 :])]
            notes.append(f"{source.get_location(number)}: {cells[-1]!r} is taken as one tag.")
    source.notes += notes[:1]
    return rows


def _is_tag_with_spaces(cells: list[str]) -> bool:
    """Label Studio does not escape the spaces in a label: `B-Arrival City`."""
    starts_with_tag = len(cells[0]) > 2 and bool(TAG.fullmatch(cells[0]))
    has_other_tags = any(len(cell) > 1 and is_annotation(cell) for cell in cells[1:])
    return starts_with_tag and not has_other_tags and cells[-1] != "O"


def _split_whitespace(line: str) -> list[str]:
    return _WHITESPACE.split(line.strip(" \t")) if line.strip() else []


def _split_delimited(source: Source, delimiter: str) -> list[CsvRow]:
    parser = RowParser(f"{source.path}, {source.unit}", delimiter, multiline_start=_LIST_START)
    rows = []
    for number, cells in parser.parse_rows(enumerate(source.lines, 1)):
        if isinstance(cells, CorpusError):
            if not source.skip_bad:
                raise cells
            cells = [source.lines[number - 1]]  # invalidates its sentence, which is then skipped
        cells = [cell.strip(" " if delimiter == "\t" else None) for cell in cells]
        rows.append(CsvRow(number, cells if "".join(cells).strip() else []))
    return rows


def split_tabs(source: Source) -> list[CsvRow]:
    """Split on tabs, or on any whitespace where only that gives a row the most frequent width.

    Manually edited files mix tabs with spaces, or align columns with several tabs.

    source: The file and the reading options.
    """
    rows = _split_delimited(source, "\t")
    width = mode(len(row.cells) for row in rows if row.cells)
    for row in (row for row in rows if len(row.cells) != width):
        line = source.lines[row.line - 1]
        if len(cells := _split_whitespace(line)) == width and not _METADATA_COMMENT.match(line):
            row.cells[:] = cells
    return rows


def find_declared_columns(source: Source) -> list[str]:
    """Return the names in the `# global.columns` comment of CoNLL-U Plus, or an empty list.

    source: The file.
    """
    declarations = filter(None, map(_GLOBAL_COLUMNS.match, source.lines[:_SAMPLE_LINES]))
    return next((declaration[1].split() for declaration in declarations), [])
