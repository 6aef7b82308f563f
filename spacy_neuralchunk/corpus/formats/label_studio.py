"""Label Studio's exports, converted to records with `text`, `spans` and `cats`.

The JSON export has an object per task. JSON-MIN and CSV have a flat record per annotation, in
which each control of the labelling interface is a field next to the task's data.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ...errors import NeuralChunkError
from ...spans.chunks import UNKNOWN
from .json_text import Fields, NumberedFields
from .offsets import is_same_text
from .records import TEXT_FIELDS, NotACorpusError, Source

_ANNOTATION_FIELDS = ("annotations", "completions")  # the second is from before version 1
_FLAT_METADATA = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
_URL = re.compile(r"[a-z][a-z\d+-]*://\S+|/data/(upload|local-files)/.*|/tasks/\d+/\w+/\?.*")


class _Annotation(NamedTuple):
    number: int
    task_key: object
    data: dict[str, str]
    results: list[Fields]
    is_submitted: bool
    priority: tuple[bool, str] = (False, "")  # whether it is the ground truth, and its timestamp


def is_export(numbered: Iterable[tuple[int, object]]) -> bool:
    """Whether the records are Label Studio's tasks or flat annotations.

    numbered: The parsed records of a file, each with its number.
    """
    objects = [record for _, record in numbered if isinstance(record, dict)]
    if not objects or _is_task(objects[0]):
        return bool(objects)
    flat = (record for record in objects if "annotation_id" in record)
    return any(record.keys() >= _FLAT_METADATA or _has_regions(record) for record in flat)


def _is_task(record: Fields) -> bool:
    has_results = any(name in record for name in (*_ANNOTATION_FIELDS, "predictions"))
    return has_results and isinstance(record.get("data"), dict)


def _has_regions(record: Fields) -> bool:
    return any(map(_is_region_list, record.values()))


def _is_region_list(value: object) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and _get_region_type(first) is not None


def _get_region_type(region: Fields) -> str | None:
    return next((key for key in region if key.endswith("labels") or key == "taxonomy"), None)


def convert_export(source: Source, numbered: NumberedFields, column: str | None) -> NumberedFields:
    """Convert one annotation per task to numbered records with `text`, `spans` and `cats`.

    source: The file and the reading options.
    numbered: The numbered records of the export.
    column: The control to read, if several produce spans or several produce choices.
    """
    annotations = _select_annotations(source, numbered, column)
    excluded = _find_excluded_controls(source, annotations, column)
    quote_counts: Counter[str] = Counter()
    inline_fields = set()
    for annotation in annotations:
        for name, text in annotation.data.items():
            quote_counts[name] += _count_quotes(text, annotation.results)
            if not _URL.fullmatch(text):
                inline_fields.add(name)
    records = []
    for annotation in annotations:
        results = [item for item in annotation.results if item.get("from_name") not in excluded]
        with source.guard_record():
            annotation = annotation._replace(results=results)
            records += _convert_annotation(source, annotation, quote_counts, inline_fields)
    return records


def _select_annotations(
    source: Source, numbered: NumberedFields, column: str | None
) -> list[_Annotation]:
    """Return each task's ground truth annotation, or else its latest."""
    by_task: dict[object, list[_Annotation]] = defaultdict(list)
    for number, record in numbered:
        if _is_task(record):
            by_task[number] += _parse_task(source, number, record)
        else:
            annotation = _parse_flat_record(number, record, column)
            by_task[annotation.task_key].append(annotation)
    for group in (group for group in by_task.values() if len(group) > 1):
        description = "task(s)' other annotations, for the ground truth or else the latest"
        source.count_skipped(description, group[0].number)
    return [max(reversed(group), key=lambda item: item.priority) for group in by_task.values()]


def _parse_task(source: Source, number: int, task: Fields) -> list[_Annotation]:
    data = {name: text for name, text in task["data"].items() if isinstance(text, str)}
    annotations = [
        _Annotation(number, number, data, item["result"] or [], True, _get_priority(item))
        for name in _ANNOTATION_FIELDS
        for item in task.get(name) or ()
        if not (item.get("was_cancelled") or item.get("skipped"))
    ]
    if not annotations and (task.get("predictions") or task.get("drafts")):
        source.count_skipped("task(s)' unsubmitted predictions or drafts", number)
    return annotations or [_Annotation(number, number, data, [], False)]


def _parse_flat_record(number: int, record: Fields, column: str | None) -> _Annotation:
    data, results = {}, []
    for name, value in record.items():
        if _is_region_list(value):
            results += [{"from_name": name, "value": region} for region in value]
        elif name in _FLAT_METADATA or not (value or name in TEXT_FIELDS):
            continue
        elif name in ("intent", column) and isinstance(value, (str, dict)):
            choices = {"choices": [value]} if isinstance(value, str) else value
            results.append({"from_name": name, "value": choices})
        elif isinstance(value, str):
            data[name] = value
    text = next((data[name] for name in TEXT_FIELDS if name in data), None)
    task_key = (str(record["id"]), text) if record.get("id") not in (None, "") else number
    is_submitted = record.get("annotation_id") not in (None, "") or _has_regions(record)
    return _Annotation(number, task_key, data, results, is_submitted, _get_priority(record))


def _get_priority(annotation: Fields) -> tuple[bool, str]:
    timestamp = annotation.get("updated_at") or annotation.get("created_at") or ""
    return bool(annotation.get("ground_truth")), str(timestamp)


def _find_excluded_controls(
    source: Source, annotations: list[_Annotation], column: str | None
) -> set[str]:
    """Return the other controls of the same type (spans or choices) as the control `column`."""
    controls: dict[bool, set[str]] = {True: set(), False: set()}  # by whether they produce spans
    for result in (result for annotation in annotations for result in annotation.results):
        controls["start" in result.get("value", ())].add(result.get("from_name") or "")
    if column and column not in (names := controls[True] | controls[False]):
        problem = f"--column is '{column}', but its controls are: {', '.join(sorted(names))}."
        raise NotACorpusError(source.path, problem)
    return {name for names in controls.values() if column in names for name in names} - {column}


def _convert_annotation(
    source: Source, annotation: _Annotation, quote_counts: Counter[str], inline_fields: set[str]
) -> NumberedFields:
    """Return a record per labelled text. Its data field is inferred from the spans' quotes.

    quote_counts: How well each data field matches the quotes, summed over the export.
    inline_fields: The data fields that hold a text, not a URL, in at least one task.
    """
    number, data, is_submitted = annotation.number, annotation.data, annotation.is_submitted
    if not data:
        raise source.make_error(number, "expected a string field in the task's 'data'.")
    regions, choices = _split_results(source, number, annotation.results)

    def rank_field(name: str, target: str | None) -> tuple[int | str, ...]:
        evidence = _count_quotes(data[name], regions[target]), name == target, quote_counts[name]
        return *evidence, name in TEXT_FIELDS, name in inline_fields, len(data[name]), name

    spans_by_field: dict[str, list[Fields]] = defaultdict(list)
    for target in list(regions) or [None]:
        name, group = max(data, key=lambda name: rank_field(name, target)), regions[target]
        is_url = _URL.fullmatch(data[name]) and (group or name not in inline_fields)
        if is_url and not _count_quotes(data[name], group):
            problem = f"the text is not in the export: '{name}' holds only its URL, {data[name]!r}."
            raise source.make_error(number, f"{problem} Replace each URL with the file's contents.")
        spans_by_field[name] += _convert_regions(source, number, group)
    return [
        (number, {"text": data[name], "cats": choices, "spans": spans if is_submitted else None})
        for name, spans in spans_by_field.items()
    ]


def _split_results(
    source: Source, number: int, results: list[Fields]
) -> tuple[defaultdict[str | None, list[Fields]], list[str]]:
    """Return the text regions by the object that they label, and the task-level choices."""
    regions: defaultdict[str | None, list[Fields]] = defaultdict(list)
    choices: dict[str | None, list[str]] = defaultdict(list)
    for result in results:
        value = result.get("value") or {}
        result_type = result.get("type") or _get_region_type(value)
        if "startOffset" in value:
            raise NeuralChunkError(
                f"{source.get_location(number)}: regions of type '{result_type}' have unsupported "
                "offsets into HTML nodes or paragraphs. Label plain text, with the <Text> tag."
            )
        if isinstance(value.get("start"), int):
            regions[result.get("to_name") or result.get("from_name")].append(result)
        elif "choices" in value and "start" not in value:
            choices[result.get("from_name")] += value["choices"]
        else:
            source.count_skipped(f"result(s) of type '{result_type}'", number)
    return regions, choices.get("intent") or [name for names in choices.values() for name in names]


def _convert_regions(source: Source, number: int, results: list[Fields]) -> list[Fields]:
    """Merge the results of each region, one per control. Labels take precedence over a taxonomy."""
    by_offsets = defaultdict(list)
    for result in results:
        by_offsets[result["value"]["start"], result["value"].get("end")].append(result["value"])
    spans = []
    for (start, end), values in by_offsets.items():
        labels = [label for value in values for label in value.get("labels") or ()]
        if any("labels" not in value and (labels or "taxonomy" not in value) for value in values):
            source.count_skipped("span(s)' per-region choices, ratings or comments", number)
        labels = labels or [path[-1] for v in values for path in v.get("taxonomy", ()) if path]
        if not labels:
            source.count_occurrence("span(s) have no label, and are unknown", number)
        quote = next(filter(None, map(_get_quote, values)), None)
        spans.append({"start": start, "end": end, "text": quote, "labels": labels or [UNKNOWN]})
    return spans


def _get_quote(value: Fields) -> str | None:
    return quote if isinstance(quote := value.get("text"), str) else None


def _count_quotes(text: str, results: list[Fields]) -> int:
    """Score 2 for each quote that is at its offsets in `text`, and 1 for each that is elsewhere."""
    count = 0
    for value in (result.get("value") or {} for result in results):
        if (quote := _get_quote(value)) and isinstance(start := value.get("start"), int):
            is_aligned = is_same_text(text[start : value.get("end")], quote)
            count += 2 if is_aligned else quote in text and not _URL.fullmatch(text)
    return count
