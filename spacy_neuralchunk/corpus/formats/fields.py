"""Records with named fields: the common form of JSON, Parquet and most tools' exports."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeVar

from ...errors import CorpusError, NeuralChunkError
from . import label_studio, offsets, prodigy
from .inline import parse_inline_slots
from .json_text import Fields, NumberedFields
from .offsets import RawSpan
from .records import TEXT_FIELDS, NotACorpusError, Record, Source, TextRecord, TokenRecord

T = TypeVar("T")

# Two tiers of names. The second is used only in a record that has no field of the first.
TAG_FIELDS = ("tags", "ner_tags", "chunk_tags", "labels"), ("ner", "label", "slots", "bio_tags")
SPAN_FIELDS = ("spans", "entities", "label", "labels"), ("ents", "annotations", "slots")
TOKEN_FIELDS = ("tokens", "words", "sentence", "text")
INLINE_FIELDS = ("annot_utt", "sentence_annotation", "answer_annotation")
EXPECTED_FIELDS = "expected 'tokens' with 'tags', or 'text' with 'spans'."
_LABEL_FIELDS = ("label", "labels", "entity", "type", "tag")
_NON_DOCCANO_FIELDS = {"spans", "answer", "annotation_id"}


class _ParsedRecord(NamedTuple):
    """A record whose `raw_spans`, if any, are validated once the file's offset unit is known."""

    number: int
    record: Record
    raw_spans: list[RawSpan] | None = None
    is_doccano: bool = False


def read_fields(source: Source, numbered: Iterable[tuple[int, object]]) -> Iterator[Record]:
    """Convert the objects of one file to records.

    source: The file and the reading options.
    numbered: Each record's number, with its fields or with the CorpusError from parsing it.
    """
    objects, parsed = _collect_objects(source, numbered), []
    for number, fields in objects:
        with source.guard_record():
            if item := _parse_record(source, number, fields):
                parsed.append(item)
    if len(partitions := sorted({str(fields.get("partition")) for _, fields in objects})) > 1:
        source.add_note(f"all its partitions are read as one ({', '.join(partitions)}).")
    texts = [(r.text, spans) for _, r, spans, _ in parsed if spans and isinstance(r, TextRecord)]
    is_utf16 = offsets.has_utf16_offsets(source, texts, default=any(p.is_doccano for p in parsed))
    records = []
    for item in parsed:
        with source.guard_record():
            records.append(_resolve_spans(source, item, is_utf16=is_utf16))
    return _merge_partial_records(records)


def _collect_objects(source: Source, numbered: Iterable[tuple[int, object]]) -> NumberedFields:
    """Reject non-objects, convert a Label Studio export, and check that `source.column` exists."""
    objects: NumberedFields = []
    for number, fields in numbered:
        with source.guard_record():
            if isinstance(fields, CorpusError):
                raise fields
            if not isinstance(fields, dict):
                raise source.make_error(number, f"expected an object, found {fields!r:.40}.")
            objects.append((number, fields))
    if label_studio.is_export(objects):
        column, source.column = None if source.column in TEXT_FIELDS else source.column, None
        objects = label_studio.convert_export(source, objects, column)
    if source.column and objects and not any(source.column in fields for _, fields in objects):
        problem = f"--column is '{source.column}', but the fields are: "
        raise NotACorpusError(source.path, f"{problem}{', '.join(map(str, objects[0][1]))}.")
    return objects


def _resolve_spans(source: Source, item: _ParsedRecord, *, is_utf16: bool) -> Record:
    number, record, raw_spans, is_doccano = item
    if raw_spans is None or not isinstance(record, TextRecord):
        return record
    record.spans = []
    for raw in offsets.convert_utf16_offsets(record.text, raw_spans) if is_utf16 else raw_spans:
        if span := offsets.validate_span(source, number, record.text, raw):
            record.spans.append(span)
            if raw.value:
                record.values[span] = raw.value
    if is_doccano and not (record.spans or record.intent):
        caveat = "though doccano exports unannotated records the same way"
        source.count_occurrence(f"record(s) with no spans are read as all O, {caveat}", number)
    return record


def _merge_partial_records(records: Iterable[Record]) -> Iterator[Record]:
    """Merge the spans of equal texts. Prodigy's binary recipes export one record per span."""
    merged: dict[int | str, Record] = {}
    for i, record in enumerate(records):
        if not (isinstance(record, TextRecord) and record.is_partial and record.spans):
            merged[i] = record
        elif (first := merged.setdefault(record.text, record)) is not record:
            first.spans = [*(first.spans or ()), *record.spans]
            added = ((start, end, record.location.number) for start, end, _ in record.spans)
            merged_spans = (*first.location.merged_spans, *added)
            first.location = replace(first.location, merged_spans=merged_spans)
    return iter(merged.values())


def _get_field(fields: Fields, names: Iterable[str], value_type: type[T]) -> T | None:
    """Return the value of the first field in `names` that is a `value_type`."""
    return next((fields[name] for name in names if isinstance(fields.get(name), value_type)), None)


def _parse_record(source: Source, number: int, fields: Fields) -> _ParsedRecord | None:
    """Return None for a record that the annotator rejected or ignored."""
    inline = _get_field(fields, [source.column] if source.column else INLINE_FIELDS, str)
    answer = str(fields.get("answer") or "accept").strip().lower() if inline is None else "accept"
    if answer not in ("accept", "reject", "ignore"):
        raise source.make_error(number, f"'answer' is {answer!r}, not accept, reject or ignore.")
    if answer != "accept":
        source.count_skipped("record(s) that were not accepted", number)
        return None
    text = _get_field(fields, TEXT_FIELDS, str)
    if inline is not None:
        item = _ParsedRecord(number, parse_inline_slots(source.get_location(number), inline, text))
    elif record := _parse_token_record(source, number, fields):
        item = _ParsedRecord(number, record)
    elif text is not None:
        item = _parse_text_record(source, number, text, fields)
    else:
        raise source.make_error(number, EXPECTED_FIELDS)
    item.record.intent = _parse_intent(source, number, fields)
    if fields.get("relations"):
        source.count_skipped("record(s)' relations", number)
    return item


def _parse_intent(source: Source, number: int, fields: Fields) -> str | None:
    cats, scenario = fields.get("cats") or prodigy.get_choices(fields), fields.get("scenario")
    if isinstance(cats, dict):
        cats = [name for name, score in cats.items() if score == 1]
    intent = cats[0] if isinstance(cats, list) and len(cats) == 1 else fields.get("intent")
    if intent is None and isinstance(cats, list) and len(cats) > 1:
        source.count_skipped("record(s)' categories, since a text can have only one intent", number)
    has_scenario = scenario and isinstance(scenario, str) and fields.keys() & INLINE_FIELDS
    if has_scenario and isinstance(intent, str):
        # In SLURP and HWU64 an intent is the pair of a scenario and an action.
        intent = f"{scenario}_{str(fields.get('action', intent)).removeprefix(f'{scenario}_')}"
    return str(intent).strip() if isinstance(intent, (str, int)) else None


def _get_annotation(
    source: Source, number: int, fields: Fields, *tiers: tuple[str, ...]
) -> list[object] | None:
    """Return the list in `source.column`, or else in the first of `tiers` that has one."""
    for names in [(source.column,)] if source.column else tiers:
        present = [name for name in dict.fromkeys(names) if isinstance(fields.get(name), list)]
        filled = [name for name in present if fields[name]]
        if len(filled) > 1:  # not a CorpusError: it affects every record, so it cannot be skipped
            problem = f"both {' and '.join(filled)} hold labels. Select one with --column."
            raise NeuralChunkError(f"{source.get_location(number)}: {problem}")
        if present:
            return fields[(filled or present)[0]]
    return None


def _parse_token_record(source: Source, number: int, fields: Fields) -> TokenRecord | None:
    """Return None unless `fields` has a list of tokens and a list of tags."""
    tokens = _get_field(fields, TOKEN_FIELDS, list)
    tags = None if tokens is None else _get_annotation(source, number, fields, *TAG_FIELDS)
    if tokens is None or tags is None or (tags and isinstance(tags[0], (dict, list))):
        return None
    if invalid := [token for token in tokens if not isinstance(token, str)]:
        raise source.make_error(number, f"every token must be a string, found {invalid[0]!r:.40}.")
    return source.build_record(number, tokens, tags)


def _parse_text_record(source: Source, number: int, text: str, fields: Fields) -> _ParsedRecord:
    items = _get_annotation(source, number, fields, (source.key, *SPAN_FIELDS[0]), SPAN_FIELDS[1])
    is_annotated, items = items is not None, items or []
    is_partial = prodigy.is_partial(fields, items)
    if not items and not source.column and (name := _find_span_field(fields)):
        description = f"record(s)' spans under '{name}', which --column {name} reads"
        source.count_skipped(description, number)
    elif fields.get("answer") and not is_partial:
        is_annotated = True  # Prodigy omits the field when a text has no spans
    accepted = list(filter(prodigy.is_accepted, items))
    is_partial |= len(accepted) < len(items)
    spans = [span for item in accepted for span in _parse_span(source, number, item, text)]
    is_unknown = not is_annotated or (is_partial and not spans)
    is_doccano = "id" in fields and not fields.keys() & {*_NON_DOCCANO_FIELDS, source.key}
    text = offsets.restore_line_ends([text], spans)
    record = TextRecord(source.get_location(number), text, None, is_partial)
    return _ParsedRecord(number, record, None if is_unknown else spans, is_doccano)


def _find_span_field(fields: Fields) -> str | None:
    """Return the name of the first field that holds labelled spans, if any."""
    for name, value in fields.items():
        match value:
            case [[int(), int(), str()], *_]:
                return name
            case [{"start": int()} | {"start_offset": int()} as span, *_] if name != "tokens":
                if any(span.get(key) for key in _LABEL_FIELDS):
                    return name
    return None


def _parse_span(source: Source, number: int, item: object, text: str) -> list[RawSpan]:
    """Return one span for each label of `item`."""
    match item:
        case [int(start), int(end), str(label)] if label:
            return [RawSpan(start, end, label)]
        case dict(
            {"start": int(start), "end": int(end)}
            | {"start_offset": int(start), "end_offset": int(end)}
        ):
            labels = _get_field(item, _LABEL_FIELDS, list) or [_get_field(item, _LABEL_FIELDS, str)]
            quote = _get_field(item, ["text"], str)
            value = _get_field(item, ["value", "kb_id"], str)
            if all(label and isinstance(label, str) for label in labels):
                value = None if value == text[start:end] else value
                return [RawSpan(start, end, str(label), quote, value) for label in labels]
    problem = f"the span {item!r} needs a start, an end (integers) and a label."
    raise source.make_error(number, problem)
