"""Streaming unannotated records from files, directories, standard input or a string."""

import io
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple, TextIO

from ..corpus.formats.json_text import parse_json
from ..errors import CorpusError, NeuralChunkError
from ..io.batching import iterate_batches
from ..io.files import (
    STANDARD_STREAM,
    check_inputs_are_not_redirected,
    check_output_is_not_input,
    get_format_suffix,
    open_input_file,
    scan_lines,
    walk_files,
)
from ..io.messages import create_progress_bar, log_message
from ..io.tables import MissingColumnError, Table
from ..text.markdown import FenceTracker
from .html_text import HtmlTextParser

MAX_RECORD_LENGTH = 5_000_000  # characters
PARQUET = ".parquet"
_FORMATS_BY_SUFFIX = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".tsv": "csv"}
_TEXT_SUFFIXES = (".txt", ".text", ".md", "", *_FORMATS_BY_SUFFIX)
_HTML_SUFFIXES = (".html", ".htm", ".xhtml")
_HTML_BATCH_LENGTH = 1_000_000  # characters
_MAX_LOGGED_ERRORS = 100
_RECORDS_PER_BATCH, _CHARACTERS_PER_BATCH = 2000, 200_000


class InputRecord(NamedTuple):
    """One text to annotate.

    text: The text.
    json_line: All the fields of a JSON record or table row, as JSON. None for plain text.
    file: The name of the source file, if known.
    """

    text: str
    json_line: str | None = None
    file: str = ""


NumberedLines = Iterable[tuple[int, str | CorpusError]]
ParsedRecords = Iterator[InputRecord | CorpusError]


def batch_records(records: Iterable[InputRecord]) -> Iterator[list[InputRecord]]:
    """Group records into batches that are bounded in both records and characters.

    records: The records, in order.
    """
    return iterate_batches(
        records, lambda r: len(r.json_line or r.text), _RECORDS_PER_BATCH, _CHARACTERS_PER_BATCH
    )


@dataclass
class SkippedRecords:
    """Counts bad records, and logs the first `_MAX_LOGGED_ERRORS` to standard error.

    log_file: If given, every error is written to this file instead.
    count: The number of bad records so far.
    """

    log_file: TextIO | None = None
    count: int = 0

    def add_error(self, error: CorpusError | str) -> None:
        """Count and log one bad record.

        error: The record's location and problem.
        """
        self.count += 1
        if self.log_file:
            print(error, file=self.log_file)
        elif self.count <= _MAX_LOGGED_ERRORS:
            log_message(f"Skipped {error}")

    def log_total(self) -> None:
        """Log the total, if any record was skipped."""
        if self.count:
            log_message(f"Skipped {self.count:,} bad record(s) in all.")


@dataclass
class RecordReader:
    """Reads input records in constant memory.

    input_format: paragraphs, lines, jsonl, csv or html. None selects it by file suffix.
    text_field: The column or JSON field that holds the text.
    encoding: The encoding of the files.
    skip_bad: Whether a bad record is added to `skipped` instead of raising.
    reserved_fields: Names that a record must not have, because the output would overwrite them.
    skipped: The bad records so far.
    """

    input_format: str | None = None
    text_field: str = "text"
    encoding: str = "utf-8"
    skip_bad: bool = False
    reserved_fields: Sequence[str] = ()
    skipped: SkippedRecords = field(default_factory=SkippedRecords)
    _closed_file_bytes: int = 0
    _open_file: BinaryIO | None = None

    @property
    def _bytes_read(self) -> int:
        return self._closed_file_bytes + (self._open_file.tell() if self._open_file else 0)

    def get_input_format(self, path: Path) -> str | None:
        """Return the format that `input_format` or the suffix selects, or None for plain text.

        path: An input file.
        """
        suffix = get_format_suffix(path)
        return self.input_format or (
            "html" if suffix in _HTML_SUFFIXES else _FORMATS_BY_SUFFIX.get(suffix)
        )

    def find_files(self, paths: Iterable[Path], *extra_suffixes: str) -> list[Path]:
        """Expand each directory recursively into its text files, sorted by name.

        paths: Files and directories.
        extra_suffixes: Further suffixes to accept in directories.
        """
        files, suffixes = [], [*_TEXT_SUFFIXES, *extra_suffixes]
        if self.input_format == "html":
            suffixes = list(_HTML_SUFFIXES)
        elif self.input_format not in (None, "csv"):
            suffixes = [suffix for suffix in suffixes if _FORMATS_BY_SUFFIX.get(suffix) != "csv"]
        for path in paths:
            files += self._list_text_files(path, suffixes) if path.is_dir() else [path]
        has_fields = PARQUET in map(get_format_suffix, files)
        has_fields |= not {None, "html"}.issuperset(map(self.get_input_format, files))
        if self.text_field != "text" and not has_fields:
            problem = f"--text-field {self.text_field} needs a table or JSON Lines, not plain text."
            raise NeuralChunkError(f"{problem} Add --input csv or --input jsonl.")
        return files

    def select_sources(self, source: list[Path] | str, output: Path | None) -> Sequence[Path | str]:
        """Return the sources to read, and raise if the output would overwrite one of them.

        source: Files and directories, or a string that is itself the input.
        output: The output file, or None for standard output.
        """
        if isinstance(source, str):
            return [source]
        files, named_paths = self.find_files(source), set(source)
        check_output_is_not_input(output, *files)
        check_inputs_are_not_redirected(*files)
        # Skip empty files in directories: `tee` may be about to fill one with the output.
        return [file for file in files if file in named_paths or file.stat().st_size]

    def _list_text_files(self, directory: Path, suffixes: Sequence[str]) -> list[Path]:
        files, listed = list(walk_files(directory, log_message)), ", ".join(filter(None, suffixes))
        text_files = [file for file in files if get_format_suffix(file) in suffixes]
        if not text_files:
            raise CorpusError(directory, f"expected {listed} files. Pass other files by name.")
        if others := [file for file in files if get_format_suffix(file) not in suffixes]:
            summary = f"left out {len(others)} file(s) that are not {listed}"
            log_message(f"{directory}: {summary}. The first: {others[0]}.")
        # A table without the text column may be only an index of the other files.
        errors = {file: error for file in text_files if (error := self._find_header_error(file))}
        if len(errors) == len(text_files):
            raise errors[text_files[0]]
        log_message(*(f"Left out {error}" for error in errors.values()))
        return [file for file in text_files if file not in errors]

    def _find_header_error(self, path: Path) -> CorpusError | None:
        if _FORMATS_BY_SUFFIX.get(get_format_suffix(path)) == "csv":
            with open_input_file(path) as (stream, _):
                try:
                    self._open_table(_number_lines(stream, path, self.encoding), path)
                except CorpusError as error:
                    return error
        return None

    def _open_table(self, lines: NumberedLines, name: Path | str) -> Table:
        try:
            return Table(lines, f"{name}, line", [self.text_field], MAX_RECORD_LENGTH)
        except MissingColumnError as error:
            hint = "Name one with --text-field. If each line is one text, use --input lines."
            raise CorpusError(name, f"{error.args[1]} {hint}") from None

    def read_sources(self, sources: Sequence[Path | str], *, quiet: bool) -> Iterator[InputRecord]:
        """Yield the records of all sources with `file` set, and show a progress bar.

        sources: As for `read_records`. Progress counts bytes if all are files, else records.
        quiet: Whether to hide the progress bar.
        """
        files = [source for source in sources if isinstance(source, Path) and source.is_file()]
        size = sum(file.stat().st_size for file in files) if files == sources else None
        units = {"unit": "B", "unit_scale": True} if size else {"unit": " records"}
        with create_progress_bar(total=size, delay=2, disable=quiet, **units) as progress:
            for source in sources:
                file = str(source) if isinstance(source, Path) else ""
                for batch in batch_records(self.read_records(source)):
                    progress.update(self._bytes_read - progress.n if size else len(batch))
                    yield from (record._replace(file=file) for record in batch)

    def read_records(self, source: Path | str) -> Iterator[InputRecord]:
        """Yield the valid records of one source.

        source: A file, `Path("-")` for standard input, or a string that is itself the input.
        """
        records = self._read_string(source) if isinstance(source, str) else self._read_file(source)
        for record in records:
            if isinstance(record, CorpusError):
                self.reject_record(record)
            else:
                yield record

    def reject_record(self, error: CorpusError) -> None:
        """Raise for a bad record or, with `skip_bad`, count it.

        error: The record's location and problem.
        """
        if not self.skip_bad:
            raise error
        self.skipped.add_error(error)

    def check_reserved_fields(self, names: Iterable[str], location: Path | str, noun: str) -> None:
        """Raise if the output would overwrite one of the input's fields.

        names: The input's field or column names.
        location: The file or line, for the error message.
        noun: "field" or "column", for the error message.
        """
        for name in self.reserved_fields:
            if name in names:
                problem = f"the output would overwrite the {noun} '{name}'. Rename it."
                raise CorpusError(location, problem)

    def _read_string(self, text: str) -> ParsedRecords:
        lines = _number_lines(io.BytesIO(text.encode(errors="surrogateescape")), "--text", "utf-8")
        if self.input_format:
            return self._parse_records(lines, "--text", self.input_format)
        parts = [line for _, line in lines]
        errors = [part for part in parts if isinstance(part, CorpusError)]
        return iter([errors[0] if errors else InputRecord("".join(map(str, parts)))])

    def _read_file(self, path: Path) -> ParsedRecords:
        name = "standard input" if path == STANDARD_STREAM else path
        with open_input_file(path) as (stream, file):
            self._open_file = file if file.seekable() else None
            lines = _number_lines(stream, name, self.encoding)
            yield from self._parse_records(lines, name, self.get_input_format(path) or "paragraphs")
            self._closed_file_bytes, self._open_file = self._bytes_read, None

    def _parse_records(
        self, lines: NumberedLines, name: Path | str, input_format: str
    ) -> ParsedRecords:
        if input_format == "paragraphs":
            yield from _parse_paragraphs(lines, name)
        elif input_format == "html":
            yield from _parse_html(lines, name)
        elif input_format == "csv":
            yield from self._parse_table(lines, name)
        else:
            for number, line in lines:
                if isinstance(line, CorpusError):
                    yield line
                elif input_format == "lines":
                    # Empty lines are records too, so that line n of JSON output matches line n of
                    # the input.
                    yield InputRecord(line.rstrip("\n"))
                elif line.strip():
                    yield self._parse_json_line(line, f"{name}, line {number}")

    def _parse_table(self, lines: NumberedLines, name: Path | str) -> ParsedRecords:
        table = self._open_table(lines, name)
        self.check_reserved_fields(table.names, name, "column")
        for _, row in table.read_rows():
            if isinstance(row, CorpusError):
                yield row
            else:
                yield InputRecord(row[table.text_column], json.dumps(row, ensure_ascii=False))

    def _parse_json_line(self, line: str, location: str) -> InputRecord | CorpusError:
        try:
            if not isinstance(fields := parse_json(line, location), dict):
                problem = f"expected one JSON object a line, found {fields!r:.40}."
                raise CorpusError(location, problem)
            if not isinstance(text := fields.get(self.text_field), str):
                problem = f"expected text in '{self.text_field}'. Name the field with --text-field."
                raise CorpusError(location, problem)
            self.check_reserved_fields(fields, location, "field")
        except CorpusError as error:
            return error
        return InputRecord(text, line)


def _number_lines(stream: BinaryIO, name: Path | str, encoding: str) -> NumberedLines:
    return enumerate(scan_lines(stream, name, encoding, MAX_RECORD_LENGTH), 1)


def _parse_html(lines: NumberedLines, name: Path | str) -> ParsedRecords:
    """Yield the text of each block element."""
    parser = HtmlTextParser()
    # The parser rescans an incomplete script or comment on each call, so it is fed many lines.
    batches = iterate_batches(
        (line for _, line in lines),
        lambda line: len(str(line)),
        _HTML_BATCH_LENGTH,
        _HTML_BATCH_LENGTH,
    )
    for batch in chain(batches, [[]]):
        yield from (line for line in batch if isinstance(line, CorpusError))
        parser.feed("".join(line for line in batch if isinstance(line, str)))
        if not batch:
            parser.close()
        for text in parser.paragraphs:
            problem = f"a block is over the limit of {MAX_RECORD_LENGTH:,} characters. Split it."
            yield (
                InputRecord(text) if len(text) <= MAX_RECORD_LENGTH else CorpusError(name, problem)
            )
        parser.paragraphs.clear()


def _parse_paragraphs(lines: NumberedLines, name: Path | str) -> ParsedRecords:
    """Split at blank lines outside fenced code. A bad line invalidates its paragraph, which yields
    one error."""
    pending: list[str] = []
    length, is_invalid, fences = 0, False, FenceTracker()
    for number, line in chain(lines, [(0, "")]):  # a final blank line ends the last paragraph
        is_code = isinstance(line, str) and line != "" and fences.read_line(line)
        if isinstance(line, str) and not line.strip() and not is_code:
            if pending:
                yield InputRecord("".join(pending).rstrip("\n"))
            pending, length, is_invalid = [], 0, False
        elif is_invalid:
            continue
        elif isinstance(line, str) and length + len(line.rstrip("\n")) <= MAX_RECORD_LENGTH:
            pending.append(line)
            length += len(line)
        else:
            pending, is_invalid = [], True
            problem = f"the record is over the limit of {MAX_RECORD_LENGTH:,} characters."
            hint = "Split it or, if each line is a text, use --input lines."
            overflow = CorpusError(f"{name}, line {number}", f"{problem} {hint}")
            yield line if isinstance(line, CorpusError) else overflow
