"""Compare the ready pipeline's tags and heads with `en_core_web_sm`'s, on a treebank's tokens.

Universal Dependencies and spaCy's English scheme differ, so a head counts only where they agree.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from spacy.language import Language
from spacy.tokens import Doc

from . import pages
from .conllu import read_sentences
from .systems import SYSTEMS
from .treebank import format_percentage, run_comparison

SHARED_RELATIONS = {
    *("nsubj", "nsubj:pass", "obj", "iobj", "acl", "acl:relcl"),
    *("advcl", "xcomp", "ccomp", "advmod", "amod"),
}
OBLIQUE_RELATIONS = {"obl", "obl:agent", "nmod"}
TITLES = ("Tags", "Attachments", "Prepositional attachments")


class Word(NamedTuple):
    text: str
    pos: str
    tag: str
    head: int  # an index into the sentence, or -1 for the root
    relation: str


def read_words(path: Path) -> Iterator[list[Word]]:
    """Yield the words of each sentence of the CoNLL-U file `path`."""
    for lines in read_sentences(path):
        rows = (line.split("\t") for line in lines)
        yield [Word(r[1], r[3], r[4], int(r[6]) - 1, r[7]) for r in rows if r[0].isdigit()]


def iterate_outcomes(words: list[Word], doc: Doc) -> Iterator[tuple[str, bool]]:
    """Yield the title of each decision in `doc` that is scored, and whether `words` confirm it."""
    predicates = {word.head for word in words if word.relation == "cop"}
    for i, word in enumerate(words):
        yield TITLES[0], doc[i].tag_ == word.tag
        if word.head in predicates:
            continue
        if word.relation in SHARED_RELATIONS and i not in predicates:
            yield TITLES[1], doc[i].head.i == word.head
        cases = [
            j for j, w in enumerate(words) if (w.head, w.relation, w.pos) == (i, "case", "ADP")
        ]
        if word.relation in OBLIQUE_RELATIONS and len(cases) == 1:
            yield TITLES[2], doc[cases[0]].head.i == word.head


def score_pipeline(nlp: Language, sentences: list[list[Word]]) -> dict[str, list[bool]]:
    """Return the outcomes of `nlp` on the gold tokens and boundaries of `sentences`, by title."""
    docs = (
        Doc(nlp.vocab, [w.text for w in words], sent_starts=[w is words[0] for w in words])
        for words in sentences
    )
    outcomes: dict[str, list[bool]] = {title: [] for title in TITLES}
    for words, doc in zip(sentences, nlp.pipe(docs), strict=True):
        for title, is_correct in iterate_outcomes(words, doc):
            outcomes[title].append(is_correct)
    return outcomes


def build_attachment_table(path: Path) -> str:
    sentences = list(read_words(path))
    results = [score_pipeline(SYSTEMS[name].load(), sentences) for name in ("noun_chunks", "sm")]
    rows = [
        (title, f"{len(results[0][title]):,}", *(format_percentage(r[title]) for r in results))
        for title in TITLES
    ]
    return pages.format_table(["", "Words", "This package", "`en_core_web_sm`"], rows)


if __name__ == "__main__":
    run_comparison("attachments", build_attachment_table)
