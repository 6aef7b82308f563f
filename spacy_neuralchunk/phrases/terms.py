"""The ranked terms of a corpus."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from spacy.tokens import Doc, Span

from ..spans.chunks import CHUNKS_KEY
from .term_candidates import COMPOUND, NAME, PART, Candidate, find_term_candidates

_MIN_COHESION = 0.12  # the Dice coefficient of the two parts of a term
_MIN_WORD_WEIGHT, _MAX_WORD_WEIGHT = 0.05, 0.3  # of a single word. That of two words is 1.


@dataclass(frozen=True)
class Term:
    """A term with all its variants.

    text: Its most frequent spelling.
    count: The number of its occurrences.
    document_count: The number of documents that contain it.
    score: The value by which terms are ranked.
    """

    text: str
    count: int
    document_count: int
    score: float

    def to_dict(self) -> dict[str, object]:
        """Return the fields as JSON values."""
        return asdict(self)

    def __str__(self) -> str:
        return self.text


@dataclass(slots=True)
class _Counts:
    """The occurrences of one candidate key."""

    part_keys: tuple[str, ...]
    spellings: dict[str, int]
    count: int = 0
    name_count: int = 0  # of `count`, as a proper noun
    nested_count: int = 0  # of `count`, in a longer term
    part_count: int = 0
    compound_count: int = 0
    document_count: int = 0
    last_document: int = -1


def extract_terms(
    docs: Iterable[Doc | Span] | Doc | Span, spans_key: str = CHUNKS_KEY
) -> list[Term]:
    """Return the terms of a corpus, by descending score.

    docs: Chunked Docs or Spans, which are read once and not retained, or a single one.
    spans_key: The span group that holds the chunks.
    """
    docs = [docs] if isinstance(docs, Doc | Span) else docs
    return rank_terms(find_term_candidates(doc, spans_key) for doc in docs)


def rank_terms(documents: Iterable[list[Candidate]]) -> list[Term]:
    """Count the candidates of each of `documents`, and return the terms by descending score."""
    table = _count_candidates(documents)
    accepted = [counts for counts in table.values() if counts.count and _is_cohesive(counts, table)]
    for counts in accepted:
        for part in filter(None, map(table.get, counts.part_keys)):
            part.nested_count += counts.count
    terms = [_build_term(counts) for counts in accepted if counts.count > counts.nested_count]
    return sorted(terms, key=lambda term: (-term.score, term.text))


def _count_candidates(documents: Iterable[list[Candidate]]) -> dict[str, _Counts]:
    table: dict[str, _Counts] = {}
    for document_index, candidates in enumerate(documents):
        for key, text, usage, part_keys in candidates:
            if (counts := table.get(key)) is None:
                counts = table[key] = _Counts(part_keys, {})
            if usage == COMPOUND:
                counts.compound_count += 1
            elif usage == PART:
                counts.part_count += 1
            else:
                # One occurrence as a noun compound establishes a term, whatever its other tags.
                counts.part_keys = part_keys if counts.part_keys or not counts.count else ()
                counts.spellings[text] = counts.spellings.get(text, 0) + 1
                counts.count += 1
                counts.name_count += usage == NAME
                counts.document_count += counts.last_document != document_index
                counts.last_document = document_index
    return table


def _is_cohesive(counts: _Counts, table: dict[str, _Counts]) -> bool:
    """Whether the parts of a candidate occur together too often to be a free combination."""
    if not counts.part_keys or counts.name_count == counts.count:
        return True
    parts = filter(None, map(table.get, counts.part_keys))
    total = sum(part.count + part.part_count for part in parts)
    return total <= 2 if counts.count == 1 else 2 * counts.count >= _MIN_COHESION * total


def _build_term(counts: _Counts) -> Term:
    # Of equally frequent spellings, the lowercase and then the shortest is selected.
    _, _, _, text = min((-n, s[0].isupper(), len(s), s) for s, n in counts.spellings.items())
    if (word_count := text.count(" ") + 1) > 1:
        weight = math.log2(word_count)
    else:
        # A noun that is a name, or that modifies other nouns, is specific to the subject.
        specificity = min((counts.name_count + counts.compound_count) / counts.count, 1)
        weight = _MIN_WORD_WEIGHT + (_MAX_WORD_WEIGHT - _MIN_WORD_WEIGHT) * specificity
    frequency = counts.count - counts.nested_count
    score = weight * frequency * math.sqrt(counts.document_count / counts.count)
    return Term(text, counts.count, counts.document_count, round(score, 3))
