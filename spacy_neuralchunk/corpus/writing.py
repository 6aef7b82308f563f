"""Writing gold Docs as a DocBin, columns or JSON Lines. All three round-trip."""

import json
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

from spacy.tokens import Doc, Span

from ..errors import NeuralChunkError
from ..io.files import get_format_suffix, write_output
from ..spans import notation
from ..spans.alignment import convert_to_chunks, describe_conflicts, get_intent
from ..spans.chunks import CHUNKS_KEY, CLAUSES_KEY, OUTSIDE, UNKNOWN, Chunk, get_unknown_key
from .docs import list_gold_spans, save_docs
from .sources import DOC_BIN

COLUMNS, JSON_LINES = ".conll", ".jsonl"


def check_output_suffix(path: Path) -> None:
    """Raise unless `write_corpus` supports the file's suffix.

    path: The output file.
    """
    if path.suffix != DOC_BIN and get_format_suffix(path) not in (COLUMNS, JSON_LINES):
        raise NeuralChunkError(f"{path}: expected the suffix {DOC_BIN}, {COLUMNS} or {JSON_LINES}.")


def write_corpus(docs: Sequence[Doc], path: Path, key: str, *, nested: bool) -> None:
    """Write gold Docs atomically.

    docs: The gold Docs.
    path: The output file, whose suffix selects the format.
    key: The span group to write to a text format.
    nested: Whether the spans are clauses.
    """
    if path.suffix == DOC_BIN:
        save_docs(docs, path)
    else:
        format_doc = _format_columns if get_format_suffix(path) == COLUMNS else _format_json_line
        write_output((format_doc(doc, key, nested=nested) for doc in docs), path)


def _format_columns(doc: Doc, key: str, *, nested: bool) -> str:
    columns = [_build_bracket_column(doc, key) if nested else _build_tag_column(doc, key)]
    if nested and key != CHUNKS_KEY and CHUNKS_KEY in doc.spans:
        columns.insert(0, _build_tag_column(doc, CHUNKS_KEY))
    is_word = [not token.is_space for token in doc]
    words = [token.text for token in compress(doc, is_word)]
    lines = notation.format_column_lines(words, [list(compress(c, is_word)) for c in columns])
    return notation.format_intent_line(get_intent(doc)) + lines


def _build_bracket_column(doc: Doc, key: str) -> list[str]:
    has_unknown = key not in doc.spans or doc.spans.get(get_unknown_key(key))
    if has_unknown or describe_conflicts(doc, key, nested=True):
        problem = f"Brackets cannot hold spans that cross or are unknown, as in {doc[:8].text!r}."
        raise NeuralChunkError(f"{problem} Write {JSON_LINES}.")
    spans = convert_to_chunks(doc, doc.spans[key])
    return notation.format_span_column(spans, len(doc), nested=True)


def _build_tag_column(doc: Doc, key: str) -> list[str]:
    """Return one IOB tag per token. The tags of overlapping spans are stacked: `B-org|B-city`."""
    if key not in doc.spans:
        return [UNKNOWN] * len(doc)
    stacks: list[list[str]] = [[] for _ in doc]
    for start, end, label in convert_to_chunks(doc, doc.spans[key]):
        length = end - start
        tags = notation.format_span_column([Chunk(0, length, label)], length, nested=False)
        for stack, tag in zip(stacks[start:end], tags, strict=True):
            stack.append(tag)
    unknown = {t.i: UNKNOWN for span in doc.spans.get(get_unknown_key(key), ()) for t in span}
    return ["|".join(stack) or unknown.get(i, OUTSIDE) for i, stack in enumerate(stacks)]


def _format_json_line(doc: Doc, key: str, *, nested: bool) -> str:
    text = doc.text.rstrip(" ") if doc.has_unknown_spaces else doc.text
    fields: dict[str, object] = {"text": text}
    if key in doc.spans:
        name = CLAUSES_KEY if nested else "spans"
        fields[name] = list(map(_build_span_fields, list_gold_spans(doc, key)))
    if doc.has_unknown_spaces and not nested:  # the source had tokens but no raw text
        fields |= {"tokens": [token.text for token in doc], "tags": _build_tag_column(doc, key)}
    if intent := get_intent(doc):
        fields["intent"] = intent
    return notation.escape_json(json.dumps(fields, ensure_ascii=False)) + "\n"


def _build_span_fields(span: Span) -> dict[str, object]:
    fields = {"start": span.start_char, "end": span.end_char, "text": span.text}
    return fields | {"label": span.label_} | ({"value": span.kb_id_} if span.kb_id else {})
