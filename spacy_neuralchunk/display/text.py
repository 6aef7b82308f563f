"""The line-based output formats: brackets, CoNLL columns and JSON Lines."""

import json
from collections.abc import Container, Mapping, Sequence

from spacy.tokens import Doc

from ..spans import notation
from ..spans.chunks import sort_outermost_first
from ..spans.groups import get_aligned_group, get_span_scores
from .sentences import DisplaySentence, get_top_intent

INTENT, INTENT_SCORE = "intent", "intent_score"
OPINIONS = "opinions"


def format_brackets(sentence: DisplaySentence) -> str:
    """Format `(S [NP She] [VP left] .)`, with one line per flat span group.

    sentence: The words and spans.
    """
    words, layers, intent = sentence
    clauses = sort_outermost_first(span for layer in layers if layer.nested for span in layer.spans)
    flat_groups = [layer.spans for layer in layers if not layer.nested] or [[]]
    lines = (notation.format_bracketed_line(words, spans, clauses) + "\n" for spans in flat_groups)
    return notation.format_intent_line(intent) + "".join(lines)


def format_conll(sentence: DisplaySentence) -> str:
    """Format one word per line, with a column of IOB tags or brackets for each span group.

    sentence: The words and spans.
    """
    words, layers, intent = sentence
    columns = [
        notation.format_span_column(spans, len(words), nested=nested) for spans, _, nested in layers
    ]
    return notation.format_intent_line(intent) + notation.format_column_lines(words, columns)


def format_json_line(text: str, json_line: str | None, result: Mapping[str, object]) -> str:
    """Append predictions to a JSON record. It is extended as text, so its fields cannot change.

    text: The record's text, used if `json_line` is None.
    json_line: The input's JSON object, or None for plain text.
    result: The fields to add.
    """
    if json_line is None:
        json_line = json.dumps({"text": text}, ensure_ascii=False)
    if INTENT in result or OPINIONS in result:  # an annotated input may have such a field
        taken = json.loads(json_line)
        while not taken.keys().isdisjoint(result):
            result = {f"found_{key}" if key in taken else key: result[key] for key in result}
    added = json.dumps(result, ensure_ascii=False)
    return notation.escape_json(f"{json_line.strip()[:-1]}, {added[1:]}\n")


def make_unique_name(name: str, taken_names: Container[str]) -> str:
    """Prefix `found_` to an output column's name until it differs from the input's columns.

    name: The output column's default name.
    taken_names: The names to avoid.
    """
    while name in taken_names:
        name = f"found_{name}"
    return name


def build_intent_fields(doc: Doc, intents: Sequence[str]) -> dict[str, object]:
    """Return the JSON fields for the top intent and its score, both None if there is none.

    doc: An annotated Doc.
    intents: The `Doc.cats` keys that are intents.
    """
    best = get_top_intent(doc, intents)
    return {INTENT: best, INTENT_SCORE: round(doc.cats[best], 4) if best else None}


def build_span_records(
    doc: Doc, text: str, key: str, *, with_values: bool = False
) -> list[dict[str, object]]:
    """Return a JSON object for each span, with character offsets.

    doc: An annotated Doc.
    text: `doc.text`, which is slow to rebuild from tokens.
    key: The span group.
    with_values: Whether to add each span's canonical `value`, which defaults to its text.
    """
    group, records = get_aligned_group(doc, key), []
    for span, score in zip(group, get_span_scores(group), strict=True):
        start, end = span.start_char, span.end_char
        record = {"start": start, "end": end, "text": text[start:end], "label": span.label_}
        if score is not None:
            record["score"] = round(score, 4)
        if with_values:
            record["value"] = span.kb_id_ or record["text"]
        records.append(record)
    return records
