"""Parsing JSON and JSON Lines, with errors that give the location of invalid input."""

import json
import re
from pathlib import Path
from typing import Any

from ...errors import CorpusError
from ...io.files import get_format_suffix

Fields = dict[str, Any]  # a JSON object, or a row of a table

NumberedFields = list[tuple[int, Fields]]  # each with its line or record number
_SUFFIXES = (".jsonl", ".json", ".ndjson")
_JSON_START = re.compile(r'(\[\s*)?\{\s*"[^"\s][^"]*"\s*:|\[\s*\[\s*"[^"\s]|[\[{]$')


def parse_json(text: str, location: object, *, is_line: bool = True) -> Any:
    """Parse JSON, raising a CorpusError if it is invalid.

    text: The JSON text.
    location: The prefix of the error message.
    is_line: Whether `text` is one line of JSON Lines. Otherwise the error adds a line number.
    """
    try:
        value = json.loads(text)
        if "\\ud" in text or "\\uD" in text:
            json.dumps(value, ensure_ascii=False).encode()  # raises on an unpaired surrogate
        return value
    except json.JSONDecodeError as error:
        problem = f"not valid JSON ({error.msg}, column {error.colno})."
        if is_line:
            problem += " Write one object per line."
        else:
            location = f"{location}, line {error.lineno}"
    except UnicodeError:
        problem = "a \\u escape is an unpaired surrogate, which is only half of a character."
    except ValueError:  # Python limits the length of integer literals
        problem = "a number has too many digits. Write it as a string."
    except RecursionError:
        problem = "its lists or objects are nested too deeply."
    raise CorpusError(location, problem)


def parse_json_records(path: Path, lines: list[str]) -> tuple[str, list[tuple[int, object]]]:
    """Parse a file as JSON or as JSON Lines, whichever it is.

    path: The file, for its suffix and for messages.
    lines: Its lines.
    Returns the unit of numbering (`line` or `record`) and the numbered records, which are empty
    if the file is not JSON. The value of an invalid line of JSON Lines is its CorpusError.
    """
    filled = [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
    if not filled or not (get_format_suffix(path) in _SUFFIXES or _JSON_START.match(filled[0][1])):
        return "line", []
    first, second = filled[0][1], filled[1][1] if len(filled) > 1 else ""
    is_multiline = second and (first in "[{" or second[0] not in "[{" and first[-1] != "}")
    if is_multiline or re.match(r"\[\s*[\[{\]]", first):
        document = parse_json("\n".join(lines), path, is_line=False)
        return "record", list(enumerate(document if isinstance(document, list) else [document], 1))
    return "line", [(n, _parse_line(line, f"{path}, line {n}")) for n, line in filled]


def _parse_line(line: str, location: str) -> object:
    try:
        return parse_json(line, location)
    except CorpusError as error:
        return error
