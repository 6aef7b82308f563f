"""The files of `--values`: one value per line, a JSON list, or spaCy match patterns."""

from collections.abc import Iterator

from ...errors import CorpusError
from ...io.delimited import DELIMITER_LINE, RowParser, unquote_cell
from ...text.normalization import normalize_for_matching
from .records import Source
from .rows import SPREADSHEET_SUFFIXES
from .workbook import is_workbook, read_sheets

_MAX_VALUE_LENGTH = 200  # characters
_MAX_TITLE_ROWS = 5
_HEADER_NAMES = ("name", "names", "value", "values", "text")
_TEXT_ATTRIBUTES = ("lower", "text", "orth", "norm")


def read_values(source: Source, label: str) -> list[str]:
    """Read a value list.

    source: The file and its encoding.
    label: The slot label. It selects patterns in a patterns file, and may be a table's header.
    """
    if source.suffix in (".yml", ".yaml"):
        raise CorpusError(source.path, "expected one value a line, found YAML.")
    values = []
    for sheet in read_sheets(source) if is_workbook(source) else [source]:
        for number, value in (_read_json if sheet.json else _read_lines)(sheet, label.casefold()):
            if "\t" in value or len(value) > _MAX_VALUE_LENGTH:
                limit = f"with no tab and at most {_MAX_VALUE_LENGTH} characters"
                raise sheet.make_error(number, f"expected one value a line, {limit}.")
            values += [value] if normalize_for_matching(value) else []
    if not values:
        raise CorpusError(source.path, "the file has no values. Expected one value a line.")
    return values


def _read_lines(source: Source, label: str) -> list[tuple[int, str]]:
    """Parse the lines as CSV: spreadsheets quote values with commas, and may add empty columns."""
    lines = {n: line.strip() for n, line in enumerate(source.lines, 1) if line.strip(" \t,;")}
    lines = {n: line for n, line in lines.items() if not DELIMITER_LINE.fullmatch(line)}
    delimiter = max(",;", key=lambda candidate: sum(candidate in line for line in lines.values()))
    parser = RowParser(str(source.path), delimiter, multiline_start="(?!)")
    values, multicolumn_count = [], 0
    for number, cells in parser.split_raw_rows(lines.items()):
        texts = [unquote_cell(cell).strip() for cell in cells] if isinstance(cells, list) else []
        filled = list(filter(None, texts))
        multicolumn_count += len(filled) > 1
        values.append((number, filled[0] if len(filled) == 1 else lines[number].strip(",; ")))
    if source.suffix not in SPREADSHEET_SUFFIXES:
        return values
    if multicolumn_count > len(values) / 2:
        raise CorpusError(source.path, "it has several columns. Save only the column of values.")
    for index, (number, value) in enumerate(values[:_MAX_TITLE_ROWS]):
        starts_table = lines.get(number - 1, "#").startswith("#")  # after an empty row or a comment
        if starts_table and value.casefold() in (label, *_HEADER_NAMES):
            return values[index + 1 :]
    return values


def _read_json(source: Source, label: str) -> Iterator[tuple[int, str]]:
    lists = ((n, value if isinstance(value, list) else [value]) for n, value in source.json)
    items = [(number, item) for number, values in lists for item in values]
    labels = {str(item.get("label")).casefold() for _, item in items if isinstance(item, dict)}
    if len(labels) > 1 and label not in labels:
        listed = ", ".join(map(repr, sorted(labels)))
        raise CorpusError(source.path, f"no pattern has the label {label!r}. It has {listed}.")
    for number, item in items:
        match item:
            case CorpusError():
                raise item
            case {"label": other} if len(labels) > 1 and str(other).casefold() != label:
                continue
            case str(text) | {"pattern": str(text)}:
                yield number, text.strip()
            case {"pattern": list(tokens)}:
                yield number, " ".join(_get_token_text(source, number, token) for token in tokens)
            case _:
                raise source.make_error(number, "expected a string, or an object with a 'pattern'.")


def _get_token_text(source: Source, number: int, token: object) -> str:
    match list(token.items()) if isinstance(token, dict) else None:
        case [(attribute, str(text))] if attribute.lower() in _TEXT_ATTRIBUTES:
            return text
    problem = f'expected a literal token such as {{"lower": "oslo"}}, found {token!r:.60}.'
    raise source.make_error(number, problem)
