"""The records that every format is parsed into, and the state of the file being parsed."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, compress
from pathlib import Path
from typing import NamedTuple

from ...errors import CorpusError, NeuralChunkError
from ...io.files import get_format_suffix, read_file_lines
from ...io.locations import LINE, Location
from ...spans.chunks import CHUNKS_KEY, TAG, UNKNOWN, Chunk, decode_tags
from ...spans.notation import unescape_text
from .json_text import Fields, parse_json_records

TEXT_FIELDS = ("text", "sentence", "utt", "utterance", "query", "content", "data")
_INTENT_COMMENT = re.compile(r"#\s*intent\s*[=:]\s*(\S.*)")
_IGNORED_TAG_ID = -100  # excluded from the loss in Hugging Face's training code
_MAX_LISTED_ERRORS = 20


class NotACorpusError(CorpusError):
    """The file contains no annotation. In a directory it is skipped with a note."""


class Parse(NamedTuple):
    """A treebank's annotation, one item per token. The fields are keyword arguments of `Doc`."""

    lemmas: list[str]
    pos: list[str]
    morphs: list[str]
    heads: list[int] | None
    deps: list[str] | None


@dataclass
class TokenRecord:
    """A tokenized sentence.

    location: Its file and line.
    words: The tokens.
    spans: Token offsets and labels, or None if the sentence has only a parse.
    nested: Whether `spans` are clauses, which may nest.
    pos_tags: The part-of-speech tag of each token.
    given_chunks: The chunks that a clause corpus provides in addition to its clauses.
    spaces: Whether a space follows each token.
    parse: The treebank annotation.
    intent: The intent label.
    values: The canonical value of each span that has one.
    """

    location: Location
    words: list[str]
    spans: list[Chunk] | None
    nested: bool = False
    pos_tags: list[str] | None = None
    given_chunks: list[Chunk] | None = None
    spaces: list[bool] | None = None
    parse: Parse | None = None
    intent: str | None = None
    values: dict[Chunk, str] = field(default_factory=dict)


@dataclass
class TextRecord:
    """An untokenized text.

    location: Its file and line.
    text: The raw text.
    spans: Character offsets and labels, or None if the text is unannotated.
    is_partial: Whether the text outside `spans` is unannotated.
    intent: The intent label.
    values: The canonical value of each span that has one.
    """

    location: Location
    text: str
    spans: list[Chunk] | None
    is_partial: bool = False
    intent: str | None = None
    values: dict[Chunk, str] = field(default_factory=dict)


Record = TokenRecord | TextRecord


@dataclass
class Source:
    """A file being read, the reading options, and the results shared by all files of a corpus.

    path: The file.
    encoding: Its text encoding.
    column: The column, field or layer to read, if there are several.
    key: The spans key. A JSON field of this name may hold the spans.
    labels: The tag for each integer tag ID.
    skip_bad: Whether to skip invalid records instead of raising.
    tokenize: The pipeline's tokenizer.
    unit: What the record numbers in messages count, such as `line` or `row`.
    notes: Shared. Messages for the user.
    synonyms: Shared. Maps lowercase text to its canonical value.
    lookups: Shared. Value lists by name.
    patterns: Shared. Regular expressions by name, each with its location.
    layers: Shared. Maps each WebAnno layer that was read to its first file.
    """

    path: Path
    encoding: str = "utf-8"
    column: str | None = None
    key: str = CHUNKS_KEY
    labels: Sequence[str] = ()
    skip_bad: bool = False
    tokenize: Callable[[str], list[str]] = str.split
    unit: str = LINE
    notes: list[str] = field(default_factory=list)
    synonyms: dict[str, str] = field(default_factory=dict)
    lookups: dict[str, list[str]] = field(default_factory=dict)
    patterns: dict[str, dict[str, Location]] = field(default_factory=dict)
    layers: dict[str, Path] = field(default_factory=dict)
    _occurrences: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    _skipped_errors: list[str] = field(default_factory=list)
    _left_out_parts: dict[str, list[object]] = field(default_factory=dict)  # by problem

    def copy_for_path(self, path: Path) -> "Source":
        """Return a source with the same options and shared results for another file.

        path: The other file.
        """
        return replace(self, path=path, unit=LINE)

    @property
    def suffix(self) -> str:
        return get_format_suffix(self.path)

    @cached_property
    def lines(self) -> list[str]:
        return read_file_lines(self.path, self.encoding)

    @property
    def filled_lines(self) -> Iterator[tuple[int, str]]:
        """The non-blank lines with their 1-based numbers."""
        return ((number, line) for number, line in enumerate(self.lines, 1) if line.strip())

    @property
    def first_line(self) -> str:
        return next((line.strip() for _, line in self.filled_lines), "")

    @cached_property
    def json(self) -> list[tuple[int, object]]:
        """The numbered records of a JSON or JSON Lines file. An invalid line is a CorpusError."""
        self.unit, values = parse_json_records(self.path, self.lines)
        return values

    @property
    def first_object(self) -> Fields:
        return next((value for _, value in self.json if isinstance(value, dict)), {})

    def get_location(self, number: int) -> Location:
        """Return a location such as `a.csv, line 3`.

        number: The 1-based number of the line or record.
        """
        return Location(self.path, number, self.unit)

    def make_error(self, number: int, problem: str) -> CorpusError:
        """Return an error located in this file.

        number: The number of the invalid line or record.
        problem: The message.
        """
        return CorpusError(self.get_location(number), problem)

    @contextmanager
    def guard_record(self) -> Iterator[None]:
        """Wrap the parsing of one record. With `skip_bad`, log a CorpusError and suppress it."""
        try:
            yield
        except CorpusError as error:
            if not self.skip_bad:
                raise
            self._skipped_errors.append(f"Skipped {error}")

    @contextmanager
    def guard_part(self, part_count: int) -> Iterator[None]:
        """Wrap the reading of one file or sheet. Among several, a NotACorpusError becomes a note.

        part_count: The number of files in the corpus, or of sheets in the workbook.
        """
        try:
            yield
        except NotACorpusError as error:
            if part_count == 1:
                raise
            location, problem = error.args
            self._left_out_parts.setdefault(problem, []).append(location)

    def add_note(self, message: str) -> None:
        """Add a note that starts with the file's path.

        message: The rest of the note.
        """
        self.notes.append(f"{self.path}: {message}")

    def count_occurrence(self, description: str, number: int, prefix: str = "") -> None:
        """Count an event. `add_summary_notes` writes one note per description, with the total.

        description: The text after the total.
        number: The number of the line or record.
        prefix: The text before the total.
        """
        location = f"{self.unit} {number} of {self.path}"
        self._occurrences.setdefault((prefix, description), []).append(location)

    def count_skipped(self, description: str, number: int) -> None:
        """Count an item that is not read.

        description: The type of item, such as `empty span(s)`.
        number: The number of the line or record.
        """
        self.count_occurrence(description, number, "Skipped ")

    def add_summary_notes(self) -> None:
        """Append the left-out parts, the counted occurrences and the skipped records to `notes`."""
        for problem, (first, *others) in self._left_out_parts.items():
            parts = f"{first} and {len(others)} more" if others else first
            self.notes.append(f"Left out {CorpusError(parts, problem)}")
        for (prefix, description), locations in self._occurrences.items():
            self.notes.append(f"{prefix}{len(locations)} {description}, from {locations[0]}.")
        if errors := self._skipped_errors:
            self.notes += errors[:_MAX_LISTED_ERRORS]
            self.notes.append(f"Skipped {len(errors)} bad record(s) in all.")

    def parse_tag(self, number: int, cell: object) -> str:
        """Validate a tag, or look an integer tag ID up in `labels`.

        number: The number of the line or record.
        cell: The tag or ID.
        """
        if isinstance(cell, str) and TAG.fullmatch(cell):
            return cell
        problem = f"{cell!r} is not a tag such as B-NP, I-NP or O."
        if not re.fullmatch(r"-?\d{1,6}", str(cell)):
            raise self.make_error(number, problem)
        if not self.labels:  # not a CorpusError: it affects every record, so it cannot be skipped
            hint = "If the tags are integer IDs, list them in order: --labels O,B-city,I-city."
            raise NeuralChunkError(f"{self.get_location(number)}: {problem} {hint}")
        tag_id, max_id = int(str(cell)), len(self.labels) - 1
        if not (0 <= tag_id <= max_id or tag_id == _IGNORED_TAG_ID):
            raise self.make_error(number, f"expected a tag ID from 0 to {max_id}, found {tag_id}.")
        return UNKNOWN if tag_id == _IGNORED_TAG_ID else self.labels[tag_id]

    def build_record(self, line: int, words: Sequence[str], tags: Sequence[object]) -> TokenRecord:
        """Build the record of a sentence whose words and tags are on one line.

        line: The number of the line or record.
        words: The tokens.
        tags: The tag or tag ID of each token.
        """
        if len(words) != len(tags):
            raise self.make_error(line, f"there are {len(words)} words but {len(tags)} tags.")
        spans = unescape_labels(decode_tags(self.parse_tag(line, tag) for tag in tags))
        record = TokenRecord(self.get_location(line), list(words), spans)
        return self.drop_blank_tokens(record, [line] * len(words))

    def drop_blank_tokens(self, record: TokenRecord, lines: Sequence[int]) -> TokenRecord:
        """Remove empty and whitespace-only tokens, and shift the spans accordingly.

        record: The record, which is modified in place and returned.
        lines: The line number of each token.
        """
        is_kept = [bool(word.strip()) for word in record.words]
        if all(is_kept):
            return record
        new_index = [0, *accumulate(is_kept)]
        for start, end, label in record.spans or ():
            if new_index[start] == new_index[end] and label != UNKNOWN:
                raise self.make_error(lines[start], f"the word is missing from a {label!r} span.")
        for line in compress(lines, (not kept for kept in is_kept)):
            self.count_skipped("blank token(s)", line)

        def shift_spans(spans: list[Chunk]) -> list[Chunk]:
            shifted = (Chunk(new_index[start], new_index[end], name) for start, end, name in spans)
            return [span for span in shifted if span.start < span.end]

        record.words = list(compress(record.words, is_kept))
        record.spans = shift_spans(record.spans or [])
        record.pos_tags = record.pos_tags and list(compress(record.pos_tags, is_kept))
        record.given_chunks = record.given_chunks and shift_spans(record.given_chunks)
        return record


def unescape_labels(spans: Iterable[Chunk]) -> list[Chunk]:
    """Decode the escape sequences in span labels.

    spans: Spans whose labels are as written in a column file.
    """
    return [Chunk(start, end, unescape_text(label)) for start, end, label in spans]


def parse_intent_comment(comments: Iterable[str]) -> str | None:
    """Return the intent in the first comment of the form `# intent = book`, if any.

    comments: The lines above a sentence.
    """
    return next((match[1].strip() for match in map(_INTENT_COMMENT.match, comments) if match), None)
