"""CoNLL-U, the format of the Universal Dependencies treebanks, and CoNLL-U Plus."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from ...spans.chunks import OUTSIDE, TAG, Chunk, decode_tags
from .columns import choose_column
from .records import Parse, Source, TokenRecord, parse_intent_comment
from .rows import CsvRow, find_declared_columns, split_tabs

TREE_COLUMN = "tree"  # the value of --column that ignores the entity tags
_ANY_ENTITY_COLUMN = (None, "ents", "-1")
_COLUMNS = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
_NO_SPACE = "SpaceAfter=No"
_FIRST_ROW = re.compile(r'"?(1|1-\d+|0\.1)"?(\t[^\t]+){5}\t"?(\d+|_)"?(\t[^\t]+){3}')
_ID = re.compile(r"(\d{1,6})(?:([-.])(\d{1,6}))?")
_ENTITY = re.compile(r"(?:^|\|)(?:(?:name|ne|ner|entity|label)=)?([^|=]+)(?=\||$)", re.IGNORECASE)


class _Word(NamedTuple):
    """A syntactic word: one node of the tree."""

    line: int
    entity: str | None
    form: str
    lemma: str
    upos: str
    xpos: str
    features: str
    head: str
    relation: str


class _Token(NamedTuple):
    """A surface token. German "im" is one token of two syntactic words, "in" and "dem"."""

    form: str
    misc: str
    words: range


def is_conllu(source: Source) -> bool:
    """Whether the file is CoNLL-U, and `source.column` selects its trees or its entities.

    source: The file and the reading options.
    """
    if declared := find_declared_columns(source):
        return {"ID", "FORM", "HEAD"} <= set(declared)
    first = next((line for _, line in source.filled_lines if not line.startswith(("#", '"#'))), "")
    numbers = map(str, range(len(_COLUMNS), first.count("\t") + 2))
    columns = (TREE_COLUMN, "misc", "MISC", *_ANY_ENTITY_COLUMN, *numbers)
    return source.column in columns and bool(_FIRST_ROW.match(first))


def read_conllu(source: Source) -> Iterator[TokenRecord]:
    """Read a record per sentence, with its parse and any entities.

    source: The file and the reading options.
    """
    rows, names = split_tabs(source), find_declared_columns(source) or _COLUMNS
    entity_index = (
        None if source.column == TREE_COLUMN else _find_entity_column(source, rows, names)
    )
    for block in (list(run) for filled, run in groupby(rows, lambda r: bool(r.cells)) if filled):
        if body := [row for row in block if not row.cells[0].startswith("#")]:
            with source.guard_record():
                body = [_standardize_row(source, row, names, entity_index) for row in body]
                record = _build_record(source, body, has_entities=entity_index is not None)
                record.intent = parse_intent_comment(row.cells[0] for row in block)
                yield record


def _find_entity_column(source: Source, rows: list[CsvRow], names: list[str]) -> int | None:
    """Return the index of the column in `source.column`, or else of the last with entity tags."""
    body = [cells for _, cells in rows if cells and not cells[0].startswith("#")]
    width = max(map(len, body), default=0)
    indices = [i for i in range(width) if i >= len(names) or names[i] not in _COLUMNS[:-1]]
    if source.column not in _ANY_ENTITY_COLUMN:
        indices = [choose_column(source, names, [], width)]
    tagged = [i for i in indices if _has_entities(body, i)]
    if source.column and not tagged:
        raise source.make_error(1, f"--column {source.column} has no entity tags such as B-PER.")
    if tagged and not source.column:
        *others, last = (names[i] if i < len(names) else str(i + 1) for i in tagged)
        hints = [f"--column {TREE_COLUMN} gives chunks."]
        hints += [f"--column {name} gives others." for name in others]
        source.add_note(f"read its entities from column {last}. {' '.join(hints)}")
    return tagged[-1] if tagged else None


def _has_entities(body: list[list[str]], index: int) -> bool:
    return any(_find_entity_tag(cells[index : index + 1]) not in (None, OUTSIDE) for cells in body)


def _find_entity_tag(cells: list[str]) -> str | None:
    tags = (tag for cell in cells for tag in _ENTITY.findall(cell))
    return next((tag for tag in tags if tag != "-" and TAG.fullmatch(tag)), None)


def _standardize_row(source: Source, row: CsvRow, names: list[str], index: int | None) -> CsvRow:
    """Return the ten standard cells, followed by the entity cell at `index`."""
    cells = dict(zip(names, row.cells, strict=False))
    if len(row.cells) < len(names) or not cells["FORM"]:
        problem = f"expected the {len(names)} columns of CoNLL-U, tab-separated and with a FORM."
        raise source.make_error(row.line, problem)
    entity = [] if index is None else row.cells[index : index + 1]
    return CsvRow(row.line, [cells.get(name, "_") for name in _COLUMNS] + entity)


def _build_record(source: Source, rows: list[CsvRow], *, has_entities: bool) -> TokenRecord:
    words, tokens = _parse_rows(source, rows)
    tokens = [part for token in tokens for part in _split_token(source, token, words)]
    token_index = [i for i, token in enumerate(tokens) for _ in token.words]
    record = TokenRecord(source.get_location(rows[0].line), [token.form for token in tokens], None)
    record.spaces = [_NO_SPACE not in token.misc for token in tokens[:-1]] + [False]
    heads = _parse_heads(source, words)
    depths = _compute_depths(source, words, heads) if heads else [0] * len(words)
    # A multiword token takes the annotation of its word that is closest to the root.
    top_indices = [min(token.words, key=depths.__getitem__) for token in tokens]
    token_heads = [token_index[heads[i]] for i in top_indices] if heads else None
    _set_annotation(record, [words[i] for i in top_indices], token_heads)
    if has_entities:
        spans = decode_tags(word.entity or OUTSIDE for word in words)
        record.spans = [Chunk(token_index[a], token_index[b - 1] + 1, name) for a, b, name in spans]
    return record


def _set_annotation(record: TokenRecord, words: list[_Word], heads: list[int] | None) -> None:
    """Set the tags and the parse. `words` and `heads` have one item per token."""
    record.pos_tags = [_decode_cell(word.xpos) or _decode_cell(word.upos) for word in words]
    lemmas = [word.lemma if word.form == "_" else _decode_cell(word.lemma) for word in words]
    morphs = [word.features if "=" in word.features else "" for word in words]
    relations = ["ROOT" if word.head == "0" else word.relation for word in words] if heads else None
    record.parse = Parse(lemmas, [word.upos for word in words], morphs, heads, relations)


def _decode_cell(cell: str) -> str:
    return "" if cell == "_" else cell


def _split_token(source: Source, token: _Token, words: list[_Word]) -> list[_Token]:
    """Split a multiword token, such as "don't", if the tokenizer splits it into the same words."""
    forms = [words[i].form for i in token.words]
    if len(forms) == 1 or "".join(forms) != token.form or source.tokenize(token.form) != forms:
        return [token]
    parts = [_Token(words[i].form, _NO_SPACE, range(i, i + 1)) for i in token.words]
    return [*parts[:-1], parts[-1]._replace(misc=token.misc)]


def _parse_rows(source: Source, rows: list[CsvRow]) -> tuple[list[_Word], list[_Token]]:
    words: list[_Word] = []
    tokens: list[_Token] = []
    for line, cells in rows:
        match = _ID.fullmatch(cells[0])
        if match and match[2] == ".":
            continue  # an empty node, which has no surface form
        start, end = len(words), int(match[3] or match[1]) if match else 0
        is_inside = bool(tokens) and start < tokens[-1].words.stop  # of a multiword token
        if not match or int(match[1]) != start + 1 or end <= start or (match[2] and is_inside):
            raise source.make_error(line, f"expected word number {start + 1}, found {cells[0]!r}.")
        if not is_inside:
            tokens.append(_Token(cells[1], cells[9], range(start, end)))
        if not match[2]:
            words.append(_Word._make([line, _find_entity_tag(cells[len(_COLUMNS) :]), *cells[1:8]]))
    if not words or tokens[-1].words.stop > len(words):
        raise source.make_error(rows[-1].line, "the sentence ends before its last word.")
    return words, tokens


def _parse_heads(source: Source, words: list[_Word]) -> list[int] | None:
    """Return the 0-based index of each word's head. A root is its own head."""
    if all(word.head == "_" for word in words):
        return None
    indices = {str(i + 1): i for i in range(len(words))}
    for word in words:
        if word.head != "0" and word.head not in indices:
            raise source.make_error(word.line, f"HEAD is {word.head!r}, not 0 to {len(words)}.")
    return [indices.get(word.head, i) for i, word in enumerate(words)]


def _compute_depths(source: Source, words: list[_Word], heads: list[int]) -> list[int]:
    depths = {i: 0 for i, word in enumerate(words) if word.head == "0"}
    for i in range(len(words)):
        path = []
        while i not in depths:
            path.append(i)
            i = heads[i]
            if len(path) > len(words):
                raise source.make_error(words[i].line, "the heads form a cycle. Expected a tree.")
        depths |= {word: depths[i] + n for n, word in enumerate(reversed(path), 1)}
    return [depths[i] for i in range(len(words))]
