"""Train the chunker and the baselines on CoNLL-2000, and write F1 and times to docs/speed.md.

Completed runs are cached under training/benchmark.
"""

import json
from pathlib import Path
from typing import Annotated

import spacy
import torch
import typer
from spacy.language import Language
from spacy.util import load_config

from . import corpora, crf, machine, pages, spacy_training

TITLES = {
    "chunker": "`configs/conll2000.cfg`",
    "crfsuite": "CRFsuite",
    "crfsuite-lean": "CRFsuite, lean",
    "ner": "spaCy `ner`",
    "spancat": "spaCy `spancat`",
}
SHORT_STEPS = 200


def get_run_directory(name: str) -> Path:
    """Return the full run of `name`, or else its short run, whose network has the same size."""
    full_run = pages.RUNS / name
    return full_run if (full_run / "training.json").exists() else pages.RUNS / f"{name}-short"


def load_pipeline(name: str) -> Language:
    if name in crf.FEATURE_SETS:
        return crf.load_pipeline(name, get_run_directory(name))
    return spacy.load(get_run_directory(name) / "model-best")


def train_if_missing(data: Path, name: str, *, short: bool) -> dict:
    """Train `name` unless it is cached, and return its `training.json`.

    short: Train a spaCy baseline for only `SHORT_STEPS`, which is enough for timing it.
    """
    short = short and name not in crf.FEATURE_SETS
    directory = get_run_directory(name) if short else pages.RUNS / name
    if not (directory / "training.json").exists():
        torch.set_num_threads(1)
        train, dev = corpora.load_train_and_dev(data, "conll2000")
        if name in crf.FEATURE_SETS:
            crf.train_model(name, train, directory)
        else:
            if name == "chunker":
                config = load_config(pages.ROOT / "configs" / "conll2000.cfg")
            else:
                config = spacy_training.make_baseline_config(name)
            if short:
                config["training"] |= dict.fromkeys(("max_steps", "eval_frequency"), SHORT_STEPS)
            spacy_training.train_pipeline(config, train, dev, directory)
    return json.loads((directory / "training.json").read_text())


def main(
    data: Path = Path("assets"),
    only: Annotated[
        list[str] | None, typer.Option(help=f"Update only these rows: {', '.join(TITLES)}.")
    ] = None,
) -> None:
    if not set(only or ()) <= TITLES.keys():
        raise typer.BadParameter(f"--only is {only}; expected any of {', '.join(TITLES)}.")
    runs = {name: train_if_missing(data, name, short=False) for name in only or TITLES}
    _, test = corpora.load_corpus(data, "conll2000")
    cells = pages.read_rows("speed.md", "training")
    for name, run in runs.items():
        f1 = corpora.compute_f1(load_pipeline(name), test)
        cells[TITLES[name]] = [f"{f1:.2f}", f"{run['seconds']:.0f} s", machine.describe_processor()]
    rows = [(title, *cells[title]) for title in TITLES.values() if title in cells]
    table = pages.format_table(["", "Test F1", "Training time", "Processor"], rows)
    pages.publish_block("speed.md", "training", table)
    if "chunker" in runs and "ner" in runs:
        text = format_convergence(runs["chunker"], runs["ner"])
        pages.publish_block("speed.md", "catching-up", text)


def format_convergence(chunker: dict, ner: dict) -> str:
    ner_seconds, ner_best = max(ner["curve"], key=lambda point: point[1])
    seconds = next((elapsed for elapsed, f1 in chunker["curve"] if f1 >= ner_best), float("inf"))
    return (
        f"{TITLES['chunker']} reaches the best dev F1 of `ner`, {ner_best:.2f}, "
        f"in {seconds:.0f} s, against {ner_seconds:.0f} s for `ner` "
        f"({machine.describe_processor()})."
    )


if __name__ == "__main__":
    typer.run(main)
