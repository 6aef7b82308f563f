"""Column files, CSV and TSV, with one token or one sentence per row."""

import re
from collections.abc import Iterator
from itertools import islice

from ...spans.chunks import BRACKETS, Chunk, UnbalancedBracketsError, decode_brackets, decode_tags
from ...spans.notation import DOCUMENT_START, format_bracketed_line, unescape_text
from . import sentence_rows
from .columns import SENTENCE_HEADER, TAG_HEADER, WORD_HEADER, ColumnLayout, find_columns
from .records import Source, TokenRecord, parse_intent_comment, unescape_labels
from .rows import SPREADSHEET_SUFFIXES, CsvRow, find_declared_columns, is_annotation, split_rows

_MAX_TITLE_ROWS = 10
_SAMPLE_WORDS = 12
_ID_RANGE = re.compile(r"(\d{1,6})-(\d{1,6})")
_ESCAPED_COMMA = re.compile(r"(?<![A-Z])COMMA(?![A-Z])")  # also inside numbers, but not COMMAND


def read_table(source: Source) -> list[TokenRecord]:
    """Infer the delimiter and the layout, and read a record per sentence.

    source: The file and the reading options.
    """
    rows = split_rows(source)
    if layout := sentence_rows.find_layout(source, rows):
        records = list(sentence_rows.read_rows(source, rows, layout))
        _note_sample(source, records, layout.words, layout.tags)
        return records
    rows = [CsvRow(row.line, []) if DOCUMENT_START in row.cells[:2] else row for row in rows]
    header, rows = _split_header(source, rows)
    return _read_token_rows(source, header, list(_drop_range_rows(source, rows)))


def _read_token_rows(source: Source, header: list[str], rows: list[CsvRow]) -> list[TokenRecord]:
    body = [row for row in rows if row.cells]
    body = [row for row in body if not _is_possible_comment(row.cells)] or body
    if not body:
        return []
    layout, records = find_columns(source, header, body), []
    # CoNLL-2001 writes every comma as COMMA. This package writes tabs and literal commas.
    words = (word for row in body for word in row.cells[layout.word :][:1])
    escapes_commas = layout.nested and not any("," in word for word in words)
    escapes_commas &= layout.pos is not None or "\t" not in source.first_line
    for sentence, comments in _split_sentences(source, rows, layout, header):
        with source.guard_record():
            records.append(_build_record(source, sentence, layout, escapes_commas))
            intent = _get_cell(sentence[0].cells, layout, layout.intent)
            records[-1].intent = intent or parse_intent_comment(map(unescape_text, comments))
    if layout.label_tags or not any(map(WORD_HEADER.fullmatch, header)):
        _note_sample(source, records, layout.word, layout.target)
    return records


def _note_sample(source: Source, records: list[TokenRecord], words: int, tags: int) -> None:
    """Show an excerpt, so that the user can verify the inferred columns `words` and `tags`."""
    if not records:
        return
    record = next((record for record in records if record.spans), records[0])
    offset = max(record.spans[0].start - _SAMPLE_WORDS // 2, 0) if record.spans else 0
    excerpt = record.words[offset : offset + _SAMPLE_WORDS]
    visible = (span for span in record.spans or () if 0 <= span.start - offset < len(excerpt))
    spans = [Chunk(a - offset, min(b - offset, len(excerpt)), label) for a, b, label in visible]
    chunks, clauses = ([], spans) if record.nested else (spans, [])
    columns = f"words from column {words + 1} and spans from column {tags + 1}"
    source.add_note(f"{columns}, as in: {format_bracketed_line(excerpt, chunks, clauses)}")


def _drop_range_rows(source: Source, rows: list[CsvRow]) -> Iterator[CsvRow]:
    """Drop a multiword token, such as "im" with ID 2-3, if its words 2 and 3 follow it."""
    for i, row in enumerate(rows):
        match = len(row.cells) > 2 and _ID_RANGE.fullmatch(row.cells[0])
        next_ids = [part.cells[:1] for part in rows[i + 1 : i + 3]] if match else []
        if match and next_ids == [[match[1]], [str(int(match[1]) + 1)]]:
            source.count_skipped("row(s) for a range of words", row.line)
        else:
            yield row


def _is_possible_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not (len(cells) > 1 and all(map(is_annotation, cells[1:])))


def _has_content(row: CsvRow) -> bool:
    return bool(row.cells) and not row.cells[0].startswith("#")


def _split_header(source: Source, rows: list[CsvRow]) -> tuple[list[str], list[CsvRow]]:
    """Return the column names, which may be empty, and the rows below them."""
    if declared := find_declared_columns(source):
        return declared, rows
    if not (header := _find_named_header(rows) or _infer_header(source, rows)):
        return [], rows
    index = rows.index(header)
    for row in filter(_has_content, rows[:index]):
        source.count_skipped("row(s) above the header", row.line)
    return header.cells, rows[index + 1 :]


def _find_named_header(rows: list[CsvRow]) -> CsvRow | None:
    """Return the first row before any tag that names both a word column and a tag column."""
    for row in islice(filter(_has_content, rows), _MAX_TITLE_ROWS):
        if any(map(is_annotation, row.cells)):
            break
        if any(map(WORD_HEADER.fullmatch, row.cells)) and any(map(TAG_HEADER.fullmatch, row.cells)):
            return row
    return None


def _infer_header(source: Source, rows: list[CsvRow]) -> CsvRow | None:
    """Return the last row before the first tag, if it is plausibly a header."""
    has_tag = (any(map(is_annotation, cells)) and cells[0][:2] != "# " for _, cells in rows)
    first_tagged = next((i for i, is_tagged in enumerate(has_tag) if is_tagged), 0)
    leading = list(filter(_has_content, rows[:first_tagged]))
    if not 0 < len(leading) <= _MAX_TITLE_ROWS:
        return None
    line, cells = leading[-1]
    if len(cells) < 2 or any(re.match(r"[BI][-_]|0$", cell) for cell in cells):
        return None  # a data row with a missing or malformed tag
    if not any(map(WORD_HEADER.fullmatch, cells)):
        if source.suffix not in SPREADSHEET_SUFFIXES:
            return None
        source.notes.append(f"{source.get_location(line)}: taken as the header.")
    return leading[-1]


def _split_sentences(
    source: Source, rows: list[CsvRow], layout: ColumnLayout, header: list[str]
) -> Iterator[tuple[list[CsvRow], list[str]]]:
    """Yield the rows of each sentence, and the comments above it."""
    sentence: list[CsvRow] = []
    comments, next_comments = list[str](), list[str]()
    has_id_header = any(map(SENTENCE_HEADER.fullmatch, header))
    current_id, has_gap = "", True
    for line, cells in rows:
        while len(cells) > layout.width and not cells[-1]:
            cells = cells[:-1]
        if _is_comment(cells, layout, is_inside_sentence=not has_gap):
            next_comments.append(" ".join(cells))
            if not parse_intent_comment(next_comments[-1:]):
                source.count_skipped("comment line(s)", line)
        elif cells == header:  # concatenated files repeat the header
            current_id, has_gap = "", True
        elif _is_separator(cells, layout):
            has_gap = True
        else:
            row_id = _get_cell(cells, layout, layout.sentence_id)
            has_gap = has_gap or _is_counter_reset(sentence[0].cells, cells, layout)
            # An unchanged sentence ID overrides an empty row.
            is_same_id = has_id_header and row_id == current_id != ""
            if sentence and (row_id not in ("", current_id) or has_gap and not is_same_id):
                yield sentence, comments
                sentence = []
            if not sentence:
                comments, next_comments = next_comments, []
            current_id, has_gap = row_id or current_id, False
            sentence.append(CsvRow(line, cells))
    if sentence:
        yield sentence, comments


def _get_cell(cells: list[str], layout: ColumnLayout, index: int | None) -> str:
    """Return an empty string if there is no such column, or the row has the wrong width."""
    return cells[index] if index is not None and len(cells) == layout.width else ""


def _is_separator(cells: list[str], layout: ColumnLayout) -> bool:
    has_no_token = len(cells) == layout.width and not (cells[layout.word] or cells[layout.target])
    return has_no_token or not cells


def _is_counter_reset(first_cells: list[str], cells: list[str], layout: ColumnLayout) -> bool:
    """Whether a row has the same word number as the first row of the current sentence."""
    index, is_complete = layout.word_number, len(cells) == layout.width
    return index is not None and is_complete and first_cells[index : index + 1] == [cells[index]]


def _is_comment(cells: list[str], layout: ColumnLayout, *, is_inside_sentence: bool) -> bool:
    if not (cells and cells[0].startswith("#")):
        return False
    if is_inside_sentence:  # a hashtag with an invalid tag is a malformed row, not a comment
        return " ".join(cells).startswith("# ") and len(cells) != layout.width
    return not is_annotation(_get_cell(cells, layout, layout.target))


def _build_record(
    source: Source, sentence: list[CsvRow], layout: ColumnLayout, escapes_commas: bool
) -> TokenRecord:
    for line, cells in sentence:
        if len(cells) != layout.width:
            raise source.make_error(line, f"expected {layout.width} columns, found {len(cells)}.")

    def decode_text(index: int) -> list[str]:
        cells = (row.cells[index] for row in sentence)
        return [unescape_text(_ESCAPED_COMMA.sub(",", c) if escapes_commas else c) for c in cells]

    def decode_chunks(index: int) -> list[Chunk]:
        cells = ((row.line, row.cells[index]) for row in sentence)
        tags = (source.parse_tag(line, layout.label_tags.get(cell, cell)) for line, cell in cells)
        return unescape_labels(decode_tags(tags))

    location, target = source.get_location(sentence[0].line), layout.target
    spans = _decode_clauses(source, sentence, target) if layout.nested else decode_chunks(target)
    record = TokenRecord(location, decode_text(layout.word), spans, layout.nested)
    if layout.pos is not None:
        record.pos_tags = decode_text(layout.pos)
    if layout.given_chunks is not None:
        record.given_chunks = decode_chunks(layout.given_chunks)
    return source.drop_blank_tokens(record, [row.line for row in sentence])


def _decode_clauses(source: Source, sentence: list[CsvRow], index: int) -> list[Chunk]:
    for line, cells in sentence:
        if not BRACKETS.fullmatch(cells[index]):
            raise source.make_error(line, f"{cells[index]!r} is not of the form (S*, * or *S).")
    try:
        return unescape_labels(decode_brackets([row.cells[index] for row in sentence]))
    except UnbalancedBracketsError as error:
        raise source.make_error(sentence[error.index].line, f"{error}.") from None
