"""Compare `noun_chunks = true` with `en_core_web_sm` on the raw text of an English treebank.

Matching is by character offsets, so tokenization and sentence segmentation errors count.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import typer
from spacy.tokens import Doc, Span

from spacy_neuralchunk.phrases import verb_groups

from . import pages
from .conllu import OBJECT, SUBJECT, Paragraph, read_paragraphs
from .systems import SYSTEMS

SPACY_ROLES = {"nsubj": SUBJECT, "nsubjpass": SUBJECT, "dobj": OBJECT}


class Argument(NamedTuple):
    """A predicted subject or object, in character offsets."""

    role: str
    verbs: set[int]
    phrase: range

    @classmethod
    def from_span(cls, role: str, verbs: set[int], phrase: Span) -> "Argument":
        return cls(role, verbs, range(phrase.start_char, phrase.end_char))

    def matches_link(self, role: str, verb: int, word: int) -> bool:
        return role == self.role and verb in self.verbs and word in self.phrase


def extract_verb_group_arguments(doc: Doc) -> Iterator[Argument]:
    for group in verb_groups(doc):
        for role, phrase in ((SUBJECT, group.subject), (OBJECT, group.object)):
            if phrase is not None:
                yield Argument.from_span(role, {verb.idx for verb in group.verbs}, phrase)


def extract_parse_arguments(doc: Doc) -> Iterator[Argument]:
    """Expand each argument to its noun chunk, to be comparable with a verb group's phrases."""
    chunks = {token.i: chunk for chunk in doc.noun_chunks for token in chunk}
    for token in doc:
        if token.dep_ in SPACY_ROLES:
            phrase = chunks.get(token.i, doc[token.i : token.i + 1])
            yield Argument.from_span(SPACY_ROLES[token.dep_], {token.head.idx}, phrase)


def format_percentage(outcomes: Sequence[bool]) -> str:
    return f"{100 * sum(outcomes) / len(outcomes):.2f}" if outcomes else ""


def score_docs(
    paragraphs: list[Paragraph],
    docs: list[Doc],
    extract_arguments: Callable[[Doc], Iterator[Argument]],
) -> dict[str, str]:
    tags, recalled, correct = [], [], []
    gold_starts, starts = set(), set()
    for n, (gold, doc) in enumerate(zip(paragraphs, docs, strict=True)):
        extents = ((token.idx, token.idx + len(token)) for token in doc)
        tags += [
            gold.tags[extent] == t.tag_
            for extent, t in zip(extents, doc, strict=True)
            if extent in gold.tags
        ]
        gold_starts |= {(n, start) for start in gold.sentence_starts}
        starts |= {(n, sentence.start_char) for sentence in doc.sents}
        arguments = [argument for argument in extract_arguments(doc) if argument.verbs & gold.verbs]
        recalled += [
            any(argument.matches_link(*link) for argument in arguments) for link in gold.links
        ]
        allowed = gold.links | gold.implied_links
        correct += [any(argument.matches_link(*link) for link in allowed) for argument in arguments]
    paragraph_starts = {(n, 0) for n in range(len(docs))}
    return {
        "Tag accuracy": format_percentage(tags),
        "Sentence starts, F1": _format_f1(starts, gold_starts),
        "Sentence starts inside paragraphs, F1": _format_f1(
            starts - paragraph_starts, gold_starts - paragraph_starts
        ),
        "Subjects and objects, recall": format_percentage(recalled),
        "Subjects and objects, precision": format_percentage(correct),
    }


def _format_f1(predicted: set, gold: set) -> str:
    hits = [item in gold for item in predicted] + [item in predicted for item in gold]
    return format_percentage(hits)


def run_comparison(block_name: str, build_table: Callable[[Path], str]) -> None:
    """Run the command line of a comparison on a treebank.

    block_name: The block of `accuracy.md` that holds the result on en_ewt's test set.
    build_table: Returns the result on a CoNLL-U file.
    """

    def main(file: Path | None = None, data: Path = Path("assets"), dev: bool = False) -> None:
        """Score on --file, or else on en_ewt. Only en_ewt's test set is written to the docs."""
        path = file or data / "treebanks" / f"en_ewt-ud-{'dev' if dev else 'test'}.conllu.xz"
        if file or dev:
            print(build_table(path))
        else:
            pages.publish_block("accuracy.md", block_name, build_table(path))

    typer.run(main)


def build_treebank_table(path: Path) -> str:
    paragraphs = list(read_paragraphs(path))
    texts = [paragraph.text for paragraph in paragraphs]
    chunker_docs, parser_docs = (
        list(SYSTEMS[name].load().pipe(texts)) for name in ("noun_chunks", "sm")
    )
    chunker_scores, parser_scores = (
        score_docs(paragraphs, chunker_docs, extract_verb_group_arguments),
        score_docs(paragraphs, parser_docs, extract_parse_arguments),
    )
    lemmas = [
        token.lemma_ == other[0].lemma_
        for doc, parsed in zip(chunker_docs, parser_docs, strict=True)
        for token in doc
        if (other := parsed.char_span(token.idx, token.idx + len(token))) and len(other) == 1
    ]
    rows = [(name, chunker_scores[name], parser_scores[name]) for name in chunker_scores]
    rows.append(("Lemma agreement with `en_core_web_sm`", format_percentage(lemmas), ""))
    return pages.format_table(["", "This package", "`en_core_web_sm`"], rows)


if __name__ == "__main__":
    run_comparison("treebank", build_treebank_table)
