"""Rasa's training data, in YAML and in the earlier Markdown and JSON formats."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator

import yaml

from ...errors import CorpusError
from ...spans.chunks import Chunk
from .fields import read_fields
from .json_text import Fields, parse_json
from .records import NotACorpusError, Record, Source, TextRecord

_ROLE = "role"  # the value of --column that appends roles to labels, as in `city.departure`
_SECTION_TYPES = ("intent", "synonym", "regex", "lookup")
_STORY = "story"  # the type of any other Markdown section
_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\(([^:()]+)(?::([^)]+))?\)|(\{[^}]+\}|\[\s*\{.*?\}\s*\]))")
_HEADING = re.compile(rf"##\s*({'|'.join(_SECTION_TYPES)})\s*:\s*(.*\S)")
_ITEM = re.compile(r"\s*[-*+]\s*(.*\S)\s*")
_JSON_ROOT = "rasa_nlu_data"
# One message for stories, rules, responses and the domain, so that a project gets one note.
_NO_EXAMPLES = (
    "expected Rasa examples, in a YAML 'nlu' list or under Markdown '## intent:' headings."
)
_MAX_ALIAS_EXPANSION = 20  # as a multiple of the file's length
_COMMENT = re.compile(r"(?s)(<!--.*?(?:-->|\Z))")

NumberedLine = tuple[int, str]
Section = tuple[str, str, list[NumberedLine]]  # the type ("intent"), the name ("book"), the lines


class _Scalar(str):
    """A YAML scalar. `is_literal` means that its line breaks are those of the file."""

    line_number: int
    is_literal: bool


class _Loader(yaml.BaseLoader):
    """Produces only strings, so the intent "no" does not become False, and records their lines."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        # YAML's own line count also includes separators such as U+2028.
        self._line_ends = [match.start() for match in re.finditer("\n", text)]

    def construct_scalar(self, node: yaml.ScalarNode) -> str:
        scalar, style = _Scalar(super().construct_scalar(node)), node.style
        has_header_line = style in ("|", ">")
        scalar.line_number = bisect_left(self._line_ends, node.start_mark.index) + 1
        scalar.line_number += has_header_line
        scalar.is_literal = style == "|"
        return scalar


def read_yaml(source: Source) -> Iterator[TextRecord]:
    """Read a record per example, and add the synonyms, lookup tables and regexes to `source`.

    source: The file and the reading options.
    """
    text = "\n".join(source.lines)
    try:
        documents = list(yaml.load_all(text, _Loader))
        blocks = [root["nlu"] for root in documents if isinstance(root, dict) and root.get("nlu")]
        expanded_size = _compute_expanded_size(blocks, {})
    except (yaml.YAMLError, RecursionError) as error:
        raise CorpusError(source.path, f"not valid YAML: {' '.join(str(error).split())}") from None
    if not blocks:
        raise NotACorpusError(source.path, _NO_EXAMPLES)
    if expanded_size > _MAX_ALIAS_EXPANSION * len(text):
        problem = f"YAML aliases expand it past the limit of {_MAX_ALIAS_EXPANSION} times its size."
        raise CorpusError(source.path, problem)
    return _read_sections(source, (_parse_entry(source, e) for block in blocks for e in block))


def _compute_expanded_size(node: object, cache: dict[int, int]) -> int:
    """Count characters and nodes, with each alias counted as a copy of its anchor."""
    if not isinstance(node, (list, dict)):
        return 1 + len(str(node))
    if id(node) not in cache:
        children = node.values() if isinstance(node, dict) else node
        cache[id(node)] = 1 + sum(_compute_expanded_size(child, cache) for child in children)
    return cache[id(node)]


def _parse_entry(source: Source, entry: object) -> Section:
    if not isinstance(entry, dict) or not (keys := [k for k in _SECTION_TYPES if k in entry]):
        raise CorpusError(source.path, f"an 'nlu' entry has none of the keys {_SECTION_TYPES}.")
    name, examples = str(entry[keys[0]]), entry.get("examples", [])
    if isinstance(examples, list):  # the form in which each example may have metadata
        texts = [item.get("text", "") if isinstance(item, dict) else item for item in examples]
        lines = [f"- {' '.join(str(text).splitlines())}" for text in texts]
        numbers = [_get_line_number(text, entry) for text in texts]
    else:
        lines, first = str(examples).split("\n"), _get_line_number(examples, entry)
        is_literal = isinstance(examples, _Scalar) and examples.is_literal
        numbers = [first + index * is_literal for index in range(len(lines))]
    return keys[0], name, list(zip(numbers, lines, strict=True))


def _get_line_number(node: object, entry: Iterable[_Scalar]) -> int:
    """Return the first line of `node`, or that of its `entry` if it is not a scalar."""
    return (node if isinstance(node, _Scalar) else next(iter(entry))).line_number


def is_markdown(source: Source) -> bool:
    """Whether the file is Markdown with `##` headings.

    source: The file.
    """
    return source.suffix == ".md" and any(line.startswith("##") for line in source.lines)


def read_markdown(source: Source) -> Iterator[TextRecord]:
    """Read a record per example, and add the synonyms, lookup tables and regexes to `source`.

    source: The file and the reading options.
    """
    sections: list[Section] = []
    for number, line in _remove_comments("\n".join(source.lines)):
        if heading := _HEADING.match(line.strip()):
            sections.append((heading[1], heading[2], []))
        elif line.startswith("## "):
            sections.append((_STORY, "", [(number, line)]))
        elif sections:
            sections[-1][2].append((number, line))
    if all(section_type == _STORY for section_type, _, _ in sections):
        raise NotACorpusError(source.path, _NO_EXAMPLES)
    return _read_sections(source, sections)


def _remove_comments(text: str) -> Iterator[NumberedLine]:
    """Yield the lines without HTML comments. Each has the number of its first non-blank part."""
    number, first_number, line = 1, 1, ""
    for index, part in enumerate(_COMMENT.split(text)):
        if index % 2:  # a comment
            number += part.count("\n")
            first_number = first_number if line.strip() else number
            continue
        continuation, *new_lines = part.split("\n")
        line += continuation
        for new_line in new_lines:
            yield first_number, line
            number += 1
            first_number, line = number, new_line
    yield first_number, line


def _read_sections(source: Source, sections: Iterable[Section]) -> Iterator[TextRecord]:
    for section_type, name, lines in sections:
        if section_type == _STORY:
            source.count_skipped("story or response section(s)", lines[0][0])
            continue
        for number, line in lines:
            if not line.strip() or line.lstrip().startswith("#"):
                continue
            if not (item := _ITEM.fullmatch(line)) and section_type == "lookup" and "." in line:
                _note_lookup_file(source, name, line.strip())
            elif not item:
                source.count_skipped("example(s) that do not start with '- ', as Rasa does", number)
            elif section_type == "synonym":
                source.synonyms[item[1].lower()] = name
            elif section_type == "regex":
                source.patterns.setdefault(name, {})[item[1]] = source.get_location(number)
            elif section_type == "lookup":
                source.lookups.setdefault(name, []).append(item[1])
            else:
                with source.guard_record():
                    yield _parse_example(source, number, item[1], name)


def _note_lookup_file(source: Source, name: str, file: str) -> None:
    """`file` is not opened: a corpus is untrusted input, and must not select other files."""
    source.add_note(f"the lookup table '{name}' is in {file}. Add it with --values LABEL=FILE.")


def _parse_example(source: Source, number: int, annotated: str, intent: str) -> TextRecord:
    text, values, offset, location = "", {}, 0, source.get_location(number)
    for match in _ENTITY.finditer(annotated):
        words, name, value, details = match.groups()
        text += annotated[offset : match.start()]
        offset = match.end()
        parsed = {"entity": name, "value": value}
        parsed = parse_json(details, location, is_line=False) if details else parsed
        for entity in parsed if isinstance(parsed, list) else [parsed]:
            if not (isinstance(entity, dict) and entity.get("entity") and words.strip()):
                raise CorpusError(location, f"{match[0]!r} needs non-blank text and an 'entity'.")
            span = Chunk(len(text), len(text) + len(words), _build_label(source, number, entity))
            values[span] = str(entity.get("value") or "")
        text += words
    text += annotated[offset:]
    return TextRecord(location, text, list(values), intent=intent, values=values)


def _build_label(source: Source, number: int, entity: Fields) -> str:
    label, role = str(entity["entity"]).strip(), entity.get(_ROLE)
    if entity.get("group") not in (None, ""):
        source.count_skipped("entity group(s)", number)
    if role and source.column != _ROLE:
        source.count_skipped(f"role(s), which --column {_ROLE} adds to the labels", number)
    return f"{label}.{role}" if role and source.column == _ROLE else label


def is_json(source: Source) -> bool:
    """Whether the file is a JSON object with the key `rasa_nlu_data`.

    source: The file.
    """
    return _JSON_ROOT in source.first_object


def read_json(source: Source) -> Iterator[Record]:
    """Read a record per example, and add the synonyms, lookup tables and regexes to `source`.

    source: The file and the reading options.
    """
    data = source.first_object[_JSON_ROOT]
    for entry in data.get("entity_synonyms", ()):
        source.synonyms |= {text.lower(): str(entry["value"]) for text in entry["synonyms"]}
    for table in data.get("lookup_tables", ()):
        if isinstance(values := table["elements"], str):
            _note_lookup_file(source, table["name"], values)
        else:
            source.lookups.setdefault(str(table["name"]), []).extend(map(str, values))
    source.unit = "regex"
    for number, regex in enumerate(data.get("regex_features", ()), 1):
        locations = source.patterns.setdefault(str(regex.get("name")), {})
        locations[str(regex.get("pattern", ""))] = source.get_location(number)
    source.unit, numbered = "example", list(enumerate(data.get("common_examples", ()), 1))
    for number, example in numbered:
        for entity in example.setdefault("entities", []):
            entity["label"] = _build_label(source, number, entity)
    source.column = None
    return read_fields(source, numbered)
