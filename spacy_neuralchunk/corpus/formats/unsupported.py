"""Formats that are recognized but not supported. The error names the format and a workaround."""

import re
from pathlib import Path
from typing import NoReturn

from ...io.files import get_format_suffix
from .records import NotACorpusError, Source

_UNPACK, _AS_XLSX = "Unpack it, and pass the directory.", "Save it as .xlsx or .csv."
_EXPORT = "Export the annotations as CoNLL or JSON Lines."
_BY_SUFFIX = {
    **dict.fromkeys((".zip", ".tar", ".tgz", ".7z", ".rar", ".zst"), ("an archive", _UNPACK)),
    ".xls": ("an old Excel workbook", _AS_XLSX),
    ".ods": ("an OpenDocument spreadsheet", _AS_XLSX),
    **dict.fromkeys((".pkl", ".pickle"), ("a pickle, which could run code", _EXPORT)),
    **dict.fromkeys((".db", ".sqlite", ".sqlite3"), ("a database", _EXPORT)),
    **dict.fromkeys((".pdf", ".doc", ".docx"), ("a document", _EXPORT)),
    ".py": ("Python code", "Write its data to a file with json.dump."),
    ".xmi": ("UIMA CAS XMI", "Export it as WebAnno TSV 3."),
}
_BY_FIRST_LINE = {
    r"<\?xml|<!DOCTYPE": ("XML", _EXPORT),
    r"version https://git-lfs": ("a Git LFS pointer", "Fetch the file with git lfs pull."),
    r"# (de\.tudarmstadt|webanno\.custom)": ("WebAnno TSV 2", "Export it as WebAnno TSV 3."),
    r".*\[IN:[A-Z_]+ ": ("a TOP parse", _EXPORT),
}
_BY_FIELD = {
    "paragraphs": ("spaCy 2's training format", "Run spacy convert on it."),
    "annotation": ("a Dataturks export", _EXPORT),
    "%FEATURE_STRUCTURES": ("UIMA CAS JSON", "Export it as WebAnno TSV 3."),
    "luis_schema_version": ("a LUIS application", _EXPORT),
    "passages": ("BioC JSON", _EXPORT),
}


def has_unsupported_suffix(path: Path) -> bool:
    """Whether a file is rejected by its suffix, without being opened.

    path: The file.
    """
    return get_format_suffix(path) in _BY_SUFFIX


def is_unsupported(source: Source) -> bool:
    """Whether the suffix or the contents identify an unsupported format.

    source: The file.
    """
    return bool(_identify_formats(source))


def raise_unsupported_format(source: Source) -> NoReturn:
    """Raise a NotACorpusError that names the format and a workaround.

    source: A file for which `is_unsupported` is true.
    """
    name, workaround = _identify_formats(source)[0]
    raise NotACorpusError(source.path, f"this is {name}, which is not supported. {workaround}")


def _identify_formats(source: Source) -> list[tuple[str, str]]:
    """Return the name and the workaround of each matching format."""
    if has_unsupported_suffix(source.path):
        return [_BY_SUFFIX[source.suffix]]
    formats = [item for start, item in _BY_FIRST_LINE.items() if re.match(start, source.first_line)]
    if not source.first_object.keys() & {"text", "tokens"}:
        formats += [item for field, item in _BY_FIELD.items() if field in source.first_object]
    return formats
