"""The supported corpus formats. A file is read by the first format that detects it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from ...errors import CorpusError
from ...io.locations import LINE
from . import jsonl, parallel, rasa, span_table, unsupported
from .arrow import read_arrow
from .brackets import read_bracketed
from .brat import read_brat
from .conllu import is_conllu, read_conllu
from .inline import has_inline_slots, read_inline_slots
from .label_studio import is_export
from .penn import is_penn, read_penn
from .records import Record, Source, TextRecord
from .snips import is_snips, read_snips
from .table import read_table
from .webanno import is_webanno, read_webanno
from .workbook import is_workbook, read_workbook

_MAX_SOURCE_LINE_LENGTH = 1000


def _match_suffix(*suffixes: str) -> Callable[[Source], bool]:
    return lambda source: source.suffix in suffixes


# Each format's name, its detector and its reader, in order of precedence.
FORMATS: dict[str, tuple[Callable[[Source], bool], Callable[[Source], Iterable[Record]]]] = {
    "Parquet or Arrow": (_match_suffix(".parquet", ".arrow", ".feather"), read_arrow),
    "an Excel workbook": (is_workbook, read_workbook),
    "seq.in and seq.out": (parallel.is_seq_file, parallel.read_seq_files),
    "bracketed lines": (_match_suffix(".chunks"), read_bracketed),
    "brat standoff": (_match_suffix(".ann"), read_brat),
    "Rasa YAML": (_match_suffix(".yml", ".yaml"), rasa.read_yaml),
    "an unsupported format": (unsupported.is_unsupported, unsupported.raise_unsupported_format),
    "Rasa Markdown": (rasa.is_markdown, rasa.read_markdown),
    "Rasa JSON": (rasa.is_json, rasa.read_json),
    "Snips JSON": (is_snips, read_snips),
    "Label Studio JSON": (lambda source: is_export(source.json), jsonl.read_label_studio),
    "JSON": (lambda source: bool(source.json), jsonl.read_json),
    "WebAnno TSV": (is_webanno, read_webanno),
    "CoNLL-U": (is_conllu, read_conllu),
    "Penn trees": (is_penn, read_penn),
    "ATIS": (parallel.is_atis, parallel.read_atis),
    "a table of texts and spans": (span_table.is_span_table, span_table.read_span_table),
    "inline slots": (has_inline_slots, read_inline_slots),
    "columns": (lambda source: True, read_table),
}


def read_file(source: Source) -> Iterator[Record]:
    """Detect the format of a file and yield its records.

    source: The file and the reading options.
    """
    name = next(name for name, (is_detected, _) in FORMATS.items() if is_detected(source))
    _, read_records = FORMATS[name]
    try:
        yield from (_add_source_line(source, record) for record in read_records(source))
    except (AttributeError, KeyError, TypeError) as error:
        if source.suffix not in (".json", ".jsonl"):
            raise
        # The readers access an export's nested fields by its documented schema, without validation.
        problem = f"it starts as {name}, but a field is missing or has the wrong type ({error})."
        raise CorpusError(source.path, problem) from None


def _add_source_line(source: Source, record: Record) -> Record:
    """Keep the line of a record whose text cannot be found in it, as with inline annotation."""
    location = record.location
    if isinstance(record, TextRecord) and location.unit == LINE and location.number:
        line = "".join(source.lines[location.number - 1 : location.number]).strip()
        if len(line) <= _MAX_SOURCE_LINE_LENGTH and record.text not in line:
            record.location = replace(location, source_line=line)
    return record
