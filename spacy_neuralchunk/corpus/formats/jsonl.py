"""JSON and JSON Lines: tokens with tags, or text with spans (Prodigy, doccano, spaCy, `chunk`)."""

from collections.abc import Iterator

from ...errors import CorpusError
from .fields import EXPECTED_FIELDS, INLINE_FIELDS, TOKEN_FIELDS, read_fields
from .records import TEXT_FIELDS, NotACorpusError, Record, Source

_WRAPPER_FIELDS = ("annotations", "data", "examples", "records")


def read_json(source: Source) -> Iterator[Record]:
    """Read a record per line or per list item.

    source: The file and the reading options.
    """
    numbered = source.json
    if len(numbered) == 1 and (records := _unwrap_records(numbered[0][1])):
        source.unit, numbered = "record", list(enumerate(records, 1))
    numbered = [(number, _convert_pair(value)) for number, value in numbered if value is not None]
    if not any(isinstance(value, CorpusError) or _has_words(value) for _, value in numbered):
        raise NotACorpusError(source.get_location(1), EXPECTED_FIELDS)
    return read_fields(source, numbered)


def read_label_studio(source: Source) -> Iterator[Record]:
    """Read a record per annotated text of a Label Studio export.

    source: The file and the reading options.
    """
    return read_fields(source, source.json)


def _has_words(value: object) -> bool:
    names = (*TEXT_FIELDS, *TOKEN_FIELDS, *INLINE_FIELDS)
    return isinstance(value, dict) and any(isinstance(value.get(n), (str, list)) for n in names)


def _unwrap_records(value: object) -> list[object] | None:
    """Return the records of a file that is one object with all of them in one field."""
    if isinstance(value, dict) and "text" not in value:
        for records in map(value.get, _WRAPPER_FIELDS):
            if isinstance(records, list) and any(map(_has_words, map(_convert_pair, records))):
                return records
    return None


def _convert_pair(value: object) -> object:
    """Convert spaCy 2's `[text, annotations]` to one object. Other values are unchanged."""
    match value:
        case [str(text), dict(annotations)]:
            return {**annotations, "text": text}
    return value
