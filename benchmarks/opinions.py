"""Score `extract_opinions` on the laptop and restaurant dev sets of ASTE-Data-V2.

python -m benchmarks.opinions --data assets
"""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import spacy
import typer
from spacy.language import Language
from spacy.tokens import Doc

from spacy_neuralchunk.phrases import extract_opinions

from . import pages

FILES = {"Laptops": "14lap.dev.txt", "Restaurants": "14res.dev.txt"}
MAX_SPAN_LENGTH = 6  # tokens; a pair with a longer span is incorrect

Pair = tuple[set[int], set[int]]  # the token indices of an aspect and of its opinion


class PairCounts(NamedTuple):
    n_correct: int
    n_predicted: int
    n_gold: int


def read_sentences(path: Path) -> Iterator[tuple[list[str], list[Pair]]]:
    """Yield the words and the gold pairs of each line of the file `path`."""
    for line in path.read_text("utf-8").splitlines():
        text, triples = line.split("####")
        yield text.split(), [(set(a), set(o)) for a, o, _ in ast.literal_eval(triples)]


def count_matches(predicted: list[Pair], gold: list[Pair]) -> int:
    """Match each of `predicted` to at most one unmatched pair of `gold` that it overlaps twice."""
    unmatched = list(gold)
    for aspect, opinion in predicted:
        matches = [pair for pair in unmatched if pair[0] & aspect and pair[1] & opinion]
        if matches and max(len(aspect), len(opinion)) <= MAX_SPAN_LENGTH:
            unmatched.remove(matches[0])
    return len(gold) - len(unmatched)


def count_pairs(nlp: Language, path: Path) -> list[PairCounts]:
    """Return the counts of each sentence of the file `path`, which `nlp` gets as gold tokens."""
    sentences, counts = list(read_sentences(path)), []
    docs = nlp.pipe(Doc(nlp.vocab, words) for words, _ in sentences)
    for doc, (_, gold) in zip(docs, sentences, strict=True):
        predicted = [
            ({token.i for token in item.aspect}, {token.i for token in item.opinion})
            for item in extract_opinions(doc)
        ]
        counts.append(PairCounts(count_matches(predicted, gold), len(predicted), len(gold)))
    return counts


def compute_scores(counts: list[PairCounts]) -> tuple[float, float, float]:
    """Return precision, recall and F1 in percent."""
    n_correct, n_predicted, n_gold = map(sum, zip(*counts, strict=True))
    totals = n_predicted, n_gold, (n_predicted + n_gold) / 2
    precision, recall, f1 = (100 * n_correct / max(total, 1) for total in totals)
    return precision, recall, f1


def main(data: Path = Path("assets"), parser: str | None = None) -> None:
    """With --parser, use that pipeline's trees, and do not update the docs."""
    nlp = spacy.load(parser or "spacy_neuralchunk")
    if not nlp.has_pipe("neural_chunker"):
        nlp.add_pipe("neural_chunker")
    parts = {title: count_pairs(nlp, data / "opinions" / name) for title, name in FILES.items()}
    files = list(parts.values())
    parts["Both, odd lines (development)"] = [c for counts in files for c in counts[::2]]
    parts["Both, even lines (held out)"] = [c for counts in files for c in counts[1::2]]
    parts["Both"] = [c for counts in files for c in counts]
    rows = [[title, *(f"{x:.1f}" for x in compute_scores(c))] for title, c in parts.items()]
    table = pages.format_table(["Reviews", "Precision", "Recall", "F1"], rows)
    print(table) if parser else pages.publish_block("phrases.md", "opinions", table)


if __name__ == "__main__":
    typer.run(main)
