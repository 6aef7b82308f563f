"""Formatting of words and spans as text that is terminal-safe and parses back unchanged.

A character that a notation cannot contain is escaped as its code point, such as `\\u{1b}` for ESC.
"""

import re
from collections.abc import Sequence

from ..errors import CONTROL_CHARACTERS, escape_controls
from .chunks import Chunk, encode_brackets, encode_tags

DOCUMENT_START = "-DOCSTART-"

_ESCAPE = re.compile(r"\\u\{(10[0-9a-f]{4}|(?!d[89a-f][0-9a-f]{2}\})[1-9a-f][0-9a-f]{0,4}|0)\}")
_UNSAFE = rf"[{CONTROL_CHARACTERS}]|[^\S ]|\\(?=u\{{)"
_IN_TEXT = re.compile(_UNSAFE)
_IN_CELL = re.compile(rf'{_UNSAFE}|^ | $|^(?=".+"$)"|^(?={DOCUMENT_START}$)-')
_IN_LABEL = re.compile(rf"{_UNSAFE}|[ ()\[\]*]")
_IN_TAG = re.compile(rf"{_UNSAFE}|^ | $|[|+#;,](?=[\w-](?:$|[-|+#;,]))")
_IN_LINE = rf"{_UNSAFE}|-(?=[LR]SB)|^\((?=[^\W\d])"
_IN_CHUNK_LINE, _IN_CLAUSE_LINE = re.compile(_IN_LINE), re.compile(rf"{_IN_LINE}|(?<=.)\)$")
_RAW_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def _escape_unsafe(text: str, unsafe: re.Pattern[str]) -> str:
    return text if text.isalnum() else escape_controls(text, unsafe)


def escape_text(text: str) -> str:
    """Escape the control characters of `text`, and all whitespace except the space."""
    return _escape_unsafe(text, _IN_TEXT)


def escape_json(text: str) -> str:
    """Escape the control characters that JSON permits in strings. `text` is serialized JSON."""
    return _RAW_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def unescape_text(text: str) -> str:
    """Replace each escape in `text` by its character."""
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text) if "\\" in text else text


def unescape_bracketed_word(word: str) -> str:
    """Undo the escapes that `format_bracketed_line` applied to `word`."""
    return unescape_text(re.sub("-([LR])SB-", lambda match: "[" if match[1] == "L" else "]", word))


def format_bracketed_line(
    words: Sequence[str], chunks: Sequence[Chunk], clauses: Sequence[Chunk] = ()
) -> str:
    """Format a sentence as `(S [NP She] [VP left] .)`.

    words: The sentence's tokens.
    chunks, clauses: The spans in square and in round brackets, each sorted outermost first.
    """
    unsafe = _IN_CLAUSE_LINE if clauses else _IN_CHUNK_LINE
    cells = [_escape_unsafe(w, unsafe).replace("[", "-LSB-").replace("]", "-RSB-") for w in words]
    for spans, opening, closing in ((chunks, "[", "]"), (clauses, "(", ")")):
        for start, end, label in reversed(spans):
            cells[start] = f"{opening}{_escape_unsafe(label, _IN_LABEL)} {cells[start]}"
            cells[end - 1] += closing
    return " ".join(filter(None, cells))


def format_span_column(spans: Sequence[Chunk], n_words: int, *, nested: bool) -> list[str]:
    """Return one cell for each word.

    spans: The spans of a sentence.
    n_words: The sentence's length.
    nested: Whether to write brackets instead of IOB tags.
    """
    unsafe, encode = (_IN_LABEL, encode_brackets) if nested else (_IN_TAG, encode_tags)
    return encode([Chunk(a, b, _escape_unsafe(label, unsafe)) for a, b, label in spans], n_words)


def format_column_lines(
    words: Sequence[str], columns: Sequence[Sequence[str]], gap: str = "\t"
) -> str:
    """Format a sentence as one line for each word, followed by an empty line.

    words: The first column.
    columns: The other columns, each with one cell for each word.
    gap: The column delimiter.
    """
    rows = zip((_escape_unsafe(word, _IN_CELL) for word in words), *columns, strict=True)
    escaped_gap = f"\\u{{{ord(gap):x}}}"
    lines = (gap.join(cell.replace(gap, escaped_gap) for cell in row) for row in rows)
    return "".join(f"{line}\n" for line in lines) + "\n"


def format_intent_line(intent: str | None) -> str:
    """Return the comment line that precedes an utterance, or "" if it has no `intent`."""
    return f"# intent = {escape_text(intent)}\n" if intent else ""
