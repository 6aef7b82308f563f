"""Compare chunkers trained on five treebanks with CRFsuite and `ner`, for docs/treebanks.md.

The results of completed runs are cached.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, NamedTuple

import spacy
import typer
from spacy.language import Language
from spacy.tokens import Doc

from spacy_neuralchunk.corpus.reading import read_corpus
from spacy_neuralchunk.corpus.splitting import split_train_dev
from spacy_neuralchunk.evaluation.metrics import count_spans
from spacy_neuralchunk.training import evaluation

from . import corpora, crf, pages, spacy_training


class Treebank(NamedTuple):
    title: str
    name: str
    part: str  # the split that is used for training
    max_ner_steps: int

    @property
    def lang(self) -> str:
        return self.name.partition("_")[0]

    def find_file(self, data: Path, part: str) -> Path:
        """Return the path of the split `part`, which may be compressed."""
        stem = data / "treebanks" / f"{self.name}-ud-{part}.conllu"
        return stem if stem.exists() else stem.with_suffix(".conllu.xz")

    def read_docs(self, data: Path, part: str) -> list[Doc]:
        return read_corpus(self.find_file(data, part), spacy.blank(self.lang)).docs


TREEBANKS = [
    Treebank("Portuguese, Bosque", "pt_bosque", "train", 2000),
    Treebank("French, Sequoia", "fr_sequoia", "train", 1600),
    Treebank("Turkish, BOUN", "tr_boun", "dev", 1200),
    Treebank("German, GSD", "de_gsd", "dev", 1200),
    Treebank("Chinese, GSDSimp", "zh_gsdsimp", "dev", 1200),
]


def train_neuralchunk(treebank: Treebank, data: Path, directory: Path) -> Callable[[], Language]:
    corpus = treebank.find_file(data, treebank.part)
    arguments = [corpus, directory, "--lang", treebank.lang, "--overwrite"]
    subprocess.run([sys.executable, "-m", "spacy_neuralchunk", "train", *arguments], check=True)
    return lambda: spacy.load(directory / "model-best")


def train_crfsuite(treebank: Treebank, data: Path, directory: Path) -> Callable[[], Language]:
    train, _ = split_train_dev(treebank.read_docs(data, treebank.part))
    crf.train_model("crfsuite", train, directory)
    return lambda: crf.load_pipeline("crfsuite", directory)


def train_ner(treebank: Treebank, data: Path, directory: Path) -> Callable[[], Language]:
    config = spacy_training.make_baseline_config("ner")
    config["nlp"]["lang"] = treebank.lang
    config["training"]["max_steps"] = treebank.max_ner_steps
    for corpus in config["corpora"].values():
        corpus["gold_preproc"] = True  # use the gold tokens, as in evaluation
    train, dev = split_train_dev(treebank.read_docs(data, treebank.part))
    spacy_training.train_pipeline(config, train, dev, directory)
    return lambda: spacy.load(directory / "model-best")


TRAINERS = {"neuralchunk": train_neuralchunk, "crfsuite": train_crfsuite, "ner": train_ner}


def get_cpu_seconds() -> float:
    """Return the CPU time of this process and its children."""
    return sum(os.times()[:4])


def measure_system(
    treebank: Treebank, system: str, data: Path, directory: Path
) -> dict[str, float]:
    start = get_cpu_seconds()
    load_pipeline = TRAINERS[system](treebank, data, directory)
    result = {"seconds": get_cpu_seconds() - start}
    result["f1"] = corpora.compute_f1(load_pipeline(), treebank.read_docs(data, "test"))
    if system == "neuralchunk":
        model, test_path = str(directory / "model-best"), treebank.find_file(data, "test")
        nlp, pipe, corpus = evaluation.load_model_and_corpus(model, test_path)
        comparisons = evaluation.evaluate_corpus(nlp, pipe, corpus, raw=True)
        result["raw_f1"] = 100 * count_spans(comparisons).f1
        result["words"] = sum(map(len, read_corpus(directory / "train.spacy", nlp).docs))
    return result


def format_row(treebank: Treebank, results: dict[str, dict[str, float]]) -> list[str]:
    cells = [
        f"{result['f1']:.1f} in {result['seconds']:.0f} s" if result else "not run"
        for result in map(results.get, TRAINERS)
    ]
    n_words, raw_f1 = "", "not run"
    if chunker := results.get("neuralchunk"):
        n_words, raw_f1 = f"{chunker['words']:,}", f"{chunker['raw_f1']:.1f}"
    title = f"{treebank.title} ({treebank.part})"
    return [title, n_words, *cells, f"{treebank.max_ner_steps:,}", raw_f1]


def main(
    only: Annotated[list[str] | None, typer.Argument(help="For example fr, ner or fr/ner.")] = None,
    data: Path = Path("assets"),
    runs: Path = pages.RUNS / "languages",
) -> None:
    rows = []
    for treebank in TREEBANKS:
        results = {}
        for system in TRAINERS:
            name = f"{treebank.lang}/{system}"
            path = runs / f"{name}.json"
            if not path.exists() and (not only or {treebank.lang, system, name} & set(only)):
                path.write_text(json.dumps(measure_system(treebank, system, data, runs / name)))
            if path.exists():
                results[system] = json.loads(path.read_text())
        rows.append(format_row(treebank, results))
    header = ["Training file", "Words", "`neural_chunker`", "CRFsuite", "`ner`"]
    header += ["`ner` step limit", "`neural_chunker`, raw text"]
    pages.publish_block("treebanks.md", "languages", pages.format_table(header, rows))


if __name__ == "__main__":
    typer.run(main)
