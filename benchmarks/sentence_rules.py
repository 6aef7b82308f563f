"""Score rule-based sentence starts inside the paragraphs of a Universal Dependencies file.

python -m benchmarks.sentence_rules assets/treebanks/en_ewt-ud-dev.conllu.xz
"""

import lzma
from itertools import accumulate
from pathlib import Path

import spacy
import typer

from spacy_neuralchunk.text.sentences import TokenTable


def main(treebank: Path, lang: str = "en") -> None:
    paragraphs: list[list[str]] = [[]]
    for line in lzma.decompress(treebank.read_bytes()).decode().split("\n"):
        if line.startswith(("# newpar", "# newdoc")):
            paragraphs.append([])
        elif line.startswith("# text = "):
            paragraphs[-1].append(line.removeprefix("# text = "))
    nlp, n_gold, n_predicted, n_correct = spacy.blank(lang), 0, 0, 0
    for sentences in filter(None, paragraphs):
        doc = nlp(" ".join(sentences))
        gold = set(accumulate(len(sentence) + 1 for sentence in sentences[:-1]))
        predicted = {
            doc[i].idx for i in TokenTable([doc]).find_sentence_starts().nonzero()[0].tolist()
        }
        n_gold, n_predicted = n_gold + len(gold), n_predicted + len(predicted)
        n_correct += len(gold & predicted)
    precision, recall = n_correct / n_predicted, n_correct / n_gold
    print(f"Precision {precision:.1%}, recall {recall:.1%}, of {n_gold} starts")


if __name__ == "__main__":
    typer.run(main)
