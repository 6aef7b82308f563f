"""Measure the agreement of chunks derived from Penn trees with the CoNLL-2000 converter's."""

from pathlib import Path

import spacy
import typer

from spacy_neuralchunk.corpus.reading import read_corpus


def compute_agreement(trees: Path, chunks: Path) -> float:
    """Return labelled span F1 in percent between the files `trees` and `chunks`."""
    nlp = spacy.blank("en")
    derived, expected = (
        {
            (i, span.start, span.end, span.label)
            for i, doc in enumerate(read_corpus(path, nlp).docs)
            for span in doc.spans["chunks"]
        }
        for path in (trees, chunks)
    )
    return 200 * len(derived & expected) / (len(derived) + len(expected))


def main(data: Path = Path("assets")) -> None:
    for name in ("masc", "craft"):
        stem = data / "treebanks" / name
        f1 = compute_agreement(stem.with_suffix(".mrg.xz"), stem.with_suffix(".chunks.txt.xz"))
        print(f"{name}: {f1:.2f} F1")


if __name__ == "__main__":
    typer.run(main)
