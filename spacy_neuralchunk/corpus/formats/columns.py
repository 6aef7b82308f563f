"""Inferring the role of each column of a token-per-row table from its header and contents."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import mode, multimode

from ...errors import CorpusError
from ...spans.chunks import BRACKETS, OUTSIDE, TAG
from .labels import NO_LABEL, map_unprefixed_labels
from .records import NotACorpusError, Source
from .rows import CsvRow, is_annotation

WORD_HEADER = re.compile(r"(words?|tokens?|form|text)", re.IGNORECASE)
SENTENCE_HEADER = re.compile(
    r"(sent(ence)?|utt(erance)?|query)s?[ _.-]?(id|idx|no|nr|num|number|index|#)?\.?", re.IGNORECASE
)
TAG_HEADER = re.compile(r"((ner|ne|slot|entity|bio|iob)[ _]?)?(tag|label)s?|ner|slot|entity", re.I)
INTENT_HEADER = re.compile(r"intents?", re.IGNORECASE)
_DIGIT = re.compile(r"\d")
_PLACEHOLDERS = {"", "_", "-", "-X-"}

Columns = Sequence[Sequence[str]]  # the cells of a table, column by column


@dataclass
class ColumnLayout:
    """The 0-based index of the column that has each role, or None if no column has it.

    width: The number of columns.
    word: The tokens.
    target: The tags or brackets to read.
    nested: Whether `target` holds clause brackets.
    sentence_id: An ID that changes between sentences.
    word_number: A counter whose reset to 0 or 1 is the only sentence boundary.
    pos: The part-of-speech tags of a clause corpus.
    given_chunks: The chunk tags of a clause corpus.
    intent: The intent of the sentence.
    label_tags: The tag for each label in `target`, if the labels have no B- or I- prefix.
    """

    width: int
    word: int
    target: int
    nested: bool
    sentence_id: int | None = None
    word_number: int | None = None
    pos: int | None = None
    given_chunks: int | None = None
    intent: int | None = None
    label_tags: dict[str, str] = field(default_factory=dict)


def find_columns(source: Source, header: list[str], body: list[CsvRow]) -> ColumnLayout:
    """Infer the layout of a table from the rows that have the most frequent width.

    source: The file and the reading options.
    header: The column names, or an empty list.
    body: The non-empty rows below the header.
    """
    columns = _transpose_rows(body)
    width = len(columns)
    header = _align_header(header, columns)
    tagged, bracketed = _find_annotation_columns(header, columns)
    if not (tagged or bracketed or source.column):
        problem = "no column holds tags such as B-NP, I-NP and O. Expected a word and tag per line."
        raise NotACorpusError(source.get_location(body[0].line), problem)
    target = choose_column(source, header, bracketed or tagged, width)
    others = [i for i in range(width) if i != target and any(columns[i])]
    untagged = [i for i in others if i not in tagged]
    sentence_id = _find_sentence_column(header, columns, others, untagged)
    others = [i for i in others if i != sentence_id]
    if not others:
        raise source.make_error(body[0].line, "expected a word and a tag on each line.")
    word = _find_word_column(header, columns, others)
    layout = ColumnLayout(width, word, target, target in bracketed, sentence_id)
    layout.intent = min(_match_header(INTENT_HEADER, header, others), default=None)
    if sentence_id is None and body[-1].line - body[0].line < len(body):
        _set_boundary_column(layout, columns, untagged)
    if layout.nested:
        layout.given_chunks = min(tagged, default=None)
        layout.pos = min(set(others).difference(range(word + 1), tagged, bracketed), default=None)
    else:
        layout.label_tags = _map_labels(source, columns[word], columns[target])
    return layout


def choose_column(source: Source, header: list[str], candidates: list[int], width: int) -> int:
    """Return the index of the column that `source.column` selects, or of the only candidate.

    source: The file and the reading options.
    header: The column names, or an empty list.
    candidates: The indices of the columns that hold annotations.
    width: The number of columns.
    """
    if source.column is None:
        if len(candidates) == 1:
            return candidates[0]
        numbers = " and ".join(str(i + 1) for i in candidates)
        problem = f"columns {numbers} hold tags. Select one, as in --column {candidates[-1] + 1}."
        raise CorpusError(source.path, problem)
    choices = {name.lower(): i for i, name in enumerate(header[:width])}
    choices |= {str(number): i for i in range(width) for number in (i + 1, i - width)}
    if source.column.lower() not in choices:
        problem = f"--column is '{source.column}', but the columns are 1 to {width}."
        raise CorpusError(source.path, problem)
    return choices[source.column.lower()]


def _transpose_rows(body: list[CsvRow]) -> Columns:
    """Return the columns of the rows that have the most frequent width."""
    width = max(multimode(len(row.cells) for row in body))
    return list(zip(*(row.cells for row in body if len(row.cells) == width), strict=True))


def _align_header(header: list[str], columns: Columns) -> list[str]:
    """Add the header cell that R omits for its row numbers, so they are not read as the words."""
    is_short = 0 < len(header) == len(columns) - 1 and any(columns[-1])
    is_shifted = is_short and _is_counter(columns[0]) and len(set(columns[0])) == len(columns[0])
    return ["", *header] if is_shifted and is_annotation(columns[-1][0]) else header


def _find_annotation_columns(header: list[str], columns: Columns) -> tuple[list[int], list[int]]:
    """Return the indices of the tag columns and of the bracket columns."""
    tags, brackets = (_compute_match_rates(pattern, columns) for pattern in (TAG, BRACKETS))
    if len(columns) > 1 and all(1 in (tags[i], brackets[i]) for i in range(1, len(columns))):
        del tags[0], brackets[0]  # only column 0 can be the words, although "B-52" matches TAG
    tagged = [i for i, rate in tags.items() if rate >= 0.5]
    # "-" and "I" are both tags and words, so a column with labels such as B-NP is preferred.
    labelled = [i for i in tagged if any(cell[1:2] == "-" for cell in set(columns[i]))]
    tagged = labelled or [i for i in tagged if tags[i] == max(tags.values())]
    bracketed = [i for i, rate in brackets.items() if rate >= 0.5]
    if not tagged:
        return [] if bracketed else _find_unprefixed_tags(header, columns), bracketed
    return tagged, [i for i in bracketed if set(columns[i]) != {"*"}]


def _compute_match_rates(pattern: re.Pattern[str], columns: Columns) -> dict[int, float]:
    """Return the fraction of cells that match `pattern`, by column index."""
    counts = (sum(n for cell, n in Counter(c).items() if pattern.fullmatch(cell)) for c in columns)
    return {i: count / len(columns[i]) for i, count in enumerate(counts)}


def _find_unprefixed_tags(header: list[str], columns: Columns) -> list[int]:
    """Return the columns with a tag header, or else the last if its mode means "no label"."""
    is_last = len(columns) > 1 and mode(columns[-1]).lower() in NO_LABEL - _PLACEHOLDERS
    named = _match_header(TAG_HEADER, header, range(len(columns)))
    return named or ([len(columns) - 1] if is_last else [])


def _match_header(name: re.Pattern[str], header: list[str], indices: Iterable[int]) -> list[int]:
    return [i for i in indices if i < len(header) and name.fullmatch(header[i])]


def _find_sentence_column(
    header: list[str], columns: Columns, others: list[int], untagged: list[int]
) -> int | None:
    """Prefer a sentence header. Under any other header, infer the IDs from their contents."""
    if named := _match_header(SENTENCE_HEADER, header, others):
        return named[0]
    return _find_id_column(columns, untagged) if header and len(untagged) > 1 else None


def _find_word_column(header: list[str], columns: Columns, others: list[int]) -> int:
    """Prefer a word header, then the first non-ID column with over half the most distinct cells."""
    named = _match_header(WORD_HEADER, header, others)
    distinct = {i: len(set(columns[i])) for i in named or _find_text_columns(columns, others)}
    if named:
        return max(named, key=distinct.__getitem__)
    diverse = [i for i, count in distinct.items() if 2 * count > max(distinct.values())]
    return next((i for i in diverse if _find_id_column(columns, [i]) is None), diverse[0])


def _find_text_columns(columns: Columns, others: list[int]) -> list[int]:
    """Exclude annotations, placeholders and numbers from `others`, keeping at least one column."""
    untagged = [i for i in others if not all(map(is_annotation, set(columns[i])))] or others[:1]
    filled = [i for i in untagged if not set(columns[i]) <= _PLACEHOLDERS] or untagged
    digit_counts = {i: sum(map(bool, map(_DIGIT.search, columns[i]))) for i in filled}
    textual = [i for i in filled if digit_counts[i] < 0.9 * len(columns[i])]
    return textual or [i for i in filled if not _is_counter(columns[i])][-1:] or filled


def _is_counter(column: Sequence[str]) -> bool:
    """Whether the cells count up from 0 or 1, possibly with resets."""
    if not all(cell.isdecimal() and len(cell) < 9 for cell in column) or int(column[0]) > 1:
        return False
    return all(new in (old + 1, int(column[0])) for old, new in pairwise(map(int, column)))


def _find_id_column(columns: Columns, candidates: list[int]) -> int | None:
    """An ID repeats only on adjacent rows. Return the candidate with the most IDs, if any."""
    best_index, max_runs = None, 1
    for i in candidates:
        ids = list(filter(None, columns[i]))
        run_count = 1 + sum(before != after for before, after in pairwise(ids))
        if run_count == len(set(ids)) and max_runs < run_count <= len(columns[i]) * 0.6:
            best_index, max_runs = i, run_count
    return best_index


def _set_boundary_column(layout: ColumnLayout, columns: Columns, untagged: list[int]) -> None:
    """Without empty rows, a word number or an ID left of the words separates the sentences."""
    before = [i for i in untagged if i < layout.word]
    layout.word_number = next((i for i in before if _is_counter(columns[i])), None)
    if layout.word_number is None:
        layout.sentence_id = _find_id_column(columns, before)


def _map_labels(source: Source, words: Sequence[str], labels: Sequence[str]) -> dict[str, str]:
    """Return the tag for each unprefixed label. Empty if `labels` are already tags or tag IDs."""
    names = [name for name, _ in Counter(labels).most_common()]
    if all(name.lstrip("-").isdecimal() or is_annotation(name) for name in names):
        return {}
    tags = map_unprefixed_labels(names)
    if tags and 2 * sum(" " in word for word in words) > len(words):
        raise NotACorpusError(source.path, "it has a label for each whole text, and no spans.")
    if tags and OUTSIDE not in tags.values():
        problem = f"its labels ({', '.join(map(repr, names[:5]))}) have no B- or I- prefix"
        raise NotACorpusError(source.path, f"{problem}. Write the label of non-span words as O.")
    return tags
