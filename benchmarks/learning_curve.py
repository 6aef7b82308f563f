"""Measure test F1 by training set size on slot corpora, with `ner` and CRFsuite as baselines.

Completed runs are cached under training/benchmark/curve.
"""

import argparse
import random
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import spacy

from spacy_neuralchunk.corpus.docs import save_docs
from spacy_neuralchunk.corpus.splitting import split_train_dev

from . import corpora, crf, pages, spacy_training

CORPORA = {"atis": "ATIS", "restaurant": "MIT Restaurant"}
SIZES = (100, 300, 1000, None)
# spaCy's default `patience` of 1,600 steps is hundreds of epochs on the small samples.
NER_STOPPING = {"patience": 600, "max_steps": 3000}
FEATURE_SET = "crfsuite-lean"
SYSTEMS = {"neuralchunk": "`neuralchunk train`", "ner": "spaCy `ner`", "crfsuite": "CRFsuite"}


def measure_f1(data: Path, corpus: str, size: int | None, system: str) -> float:
    """Return the test F1 of `system` after training on `size` sentences, including any dev set."""
    directory = pages.RUNS / "curve" / f"{corpus}-{size or 'all'}-{system}"
    if not (directory / "f1").exists():
        docs, test = corpora.load_corpus(data, corpus)
        docs = random.Random(0).sample(docs, size) if size else docs
        start = time.time()
        if system == "crfsuite":
            crf.train_model(FEATURE_SET, docs, directory)
        elif system == "ner":
            config = spacy_training.make_baseline_config("ner")
            config["training"].update(NER_STOPPING)
            spacy_training.train_pipeline(config, *split_train_dev(docs), directory)
        else:
            save_docs(docs, corpus_path := directory / "corpus.spacy")
            command = ["-m", "spacy_neuralchunk", "train", corpus_path, directory, "--overwrite"]
            subprocess.run([sys.executable, *command], check=True)
        print(f"{directory.name}: trained in {time.time() - start:.0f} s")
        if system == "crfsuite":
            nlp = crf.load_pipeline(FEATURE_SET, directory)
        else:
            nlp = spacy.load(directory / "model-best")
        (directory / "f1").write_text(str(corpora.compute_f1(nlp, test)))
    return float((directory / "f1").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("assets"))
    parser.add_argument("--only", choices=SYSTEMS, help="Update only this system's rows.")
    options = parser.parse_args()
    cells = pages.read_rows("accuracy.md", "learning-curve")
    for corpus, system in product(CORPORA, [options.only] if options.only else SYSTEMS):
        scores = (measure_f1(options.data, corpus, size, system) for size in SIZES)
        cells[f"{CORPORA[corpus]}, {SYSTEMS[system]}"] = [f"{score:.2f}" for score in scores]
    rows = [[title, *row] for title, row in cells.items()]
    header = ["Training sentences", *(f"{size:,}" if size else "all" for size in SIZES)]
    pages.publish_block("accuracy.md", "learning-curve", pages.format_table(header, rows))


if __name__ == "__main__":
    main()
