"""Tables with one sentence per row: its words in one cell, and their tags in another."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from ...spans.chunks import TAG
from .columns import INTENT_HEADER, choose_column
from .records import Source, TokenRecord
from .rows import CsvRow

_SAMPLE_ROWS = 200
_LIST = re.compile(r"\[\s*(['\"\d].*)?\]", re.DOTALL)
_LIST_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\d+""")


class SentenceRowLayout(NamedTuple):
    """The layout of a sentence-per-row table.

    header: The header row. Without one, an empty row at line 0.
    words, tags: The 0-based indices of those columns.
    """

    header: CsvRow
    words: int
    tags: int


def find_layout(source: Source, rows: list[CsvRow]) -> SentenceRowLayout | None:
    """Return the layout if most rows have a list of tags and an equally long list of words.

    source: The file and the reading options.
    rows: All rows of the file.
    """
    sample = list(islice((row for row in rows if len(row.cells) > 1), _SAMPLE_ROWS))
    width = max((len(row.cells) for row in sample), default=0)
    word_columns, first_lines = {}, []  # the word column of each tag column
    for column in range(width):
        tagged = [r for r in sample if column < len(r.cells) and _is_tag_list(r.cells[column])]
        multiword = [cells for _, cells in tagged if len(_split_tags(cells[column])) > 1]
        for other in range(width) if len(tagged) >= len(sample) / 2 else ():
            if sum(_is_aligned(cells, other, column) for cells in multiword) > len(multiword) / 2:
                word_columns[column] = other
                first_lines.append(tagged[0].line)
                break
    if not word_columns:
        return None
    header = next((row for row in reversed(sample) if row.line < min(first_lines)), CsvRow(0, []))
    tags = choose_column(source, header.cells, list(word_columns), width)
    return SentenceRowLayout(header, word_columns.get(tags, min(word_columns.values())), tags)


def read_rows(
    source: Source, rows: list[CsvRow], layout: SentenceRowLayout
) -> Iterator[TokenRecord]:
    """Read a record per row below the header.

    source: The file and the reading options.
    rows: All rows of the file.
    layout: The result of `find_layout`.
    """
    header, words, tags = layout
    for line, cells in rows:
        if line <= header.line or cells in ([], header.cells):
            continue
        with source.guard_record():
            if len(cells) <= max(words, tags):
                problem = f"expected words in column {words + 1} and tags in column {tags + 1}."
                raise source.make_error(line, problem)
            record = source.build_record(line, _split_list(cells[words]), _split_tags(cells[tags]))
            named = zip(header.cells, cells, strict=False)
            record.intent = next((c for name, c in named if INTENT_HEADER.fullmatch(name)), None)
            yield record


def _split_list(cell: str) -> list[str]:
    """Split a list as Python, NumPy or JSON prints it, or else split on whitespace."""
    if _LIST.fullmatch(cell) and not _LIST_ITEM.sub("", cell[1:-1]).replace(",", "").strip():
        with suppress(SyntaxError, ValueError):
            return [i if i.isdigit() else ast.literal_eval(i) for i in _LIST_ITEM.findall(cell)]
    return cell.split()


def _split_tags(cell: str) -> list[str]:
    return _split_list(cell if cell.startswith("[") else cell.replace(",", " "))


def _is_tag_list(cell: str) -> bool:
    tags = _split_tags(cell)
    return bool(tags) and (all(map(TAG.fullmatch, tags)) or all(map(str.isdecimal, tags)))


def _is_aligned(cells: list[str], words: int, tags: int) -> bool:
    """Whether column `words` has one word for each tag in column `tags`."""
    has_words = words < len(cells) and not _is_tag_list(cells[words])
    return has_words and len(_split_list(cells[words])) == len(_split_tags(cells[tags]))
