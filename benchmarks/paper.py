"""Train the four models of Zhai et al. 2017 on their three corpora, and write docs/paper.md.

Completed runs are cached under training/paper.
"""

import contextlib
import inspect
import json
import shutil
from collections import Counter
from functools import partial
from itertools import product
from pathlib import Path

import spacy
import typer
from spacy.cli.train import train as spacy_train
from spacy.util import load_config, registry
from thinc.api import Config

from spacy_neuralchunk.bulk.workers import map_in_order
from spacy_neuralchunk.corpus.docs import load_docs
from spacy_neuralchunk.evaluation.report import build_report
from spacy_neuralchunk.io.files import write_atomically
from spacy_neuralchunk.pipeline import loading
from spacy_neuralchunk.training import evaluation

from . import corpora, paper_page
from .paper_page import CORPORA, MODELS, TUNED

ROOT = Path(__file__).parents[1]
STEPS = {"conll2000": 5000, "atis": 3000, "large": 6000}
CHUNKING = {"static_vectors": True, "character_filters": 30, "word_width": 80, "chunk_width": 80}
_SHARED = {"shared_draft": True, "tag_loss": True, "min_score": 0.4, "L2": 0.2}
TUNED_SETTINGS = {
    "conll2000": {
        **_SHARED,
        "max_steps": 12000,
        "total_steps": 20000,  # stop at a high learning rate, and rely on weight averaging
        "average_power": 1.0,
        "dropout": 0.3,
        "word_dropout": 0.4,
        "embedding_width": 96,
        "character_filters": 48,
        "affix_width": 16,
        "word_width": 126,
        "hidden_width": 126,
        "n_layers": 2,
        "decoder_width": 128,
        "chunk_width": 96,
        "pointer_width": 64,
    },
    "atis": {**_SHARED, "max_steps": 6000, "dropout": 0.4, "word_dropout": 0.1, "swap_values": 0.3},
}


def make_config(corpus: str, model: str, seed: int, steps: int | None, vectors: str) -> Config:
    config = load_config(ROOT / "configs" / "paper.cfg")
    component, training = config["components"]["neural_chunker"], config["training"]
    settings = component["model"] | {"max_steps": STEPS[corpus]}
    settings |= CHUNKING if corpus == "conll2000" else {}
    settings |= TUNED_SETTINGS[corpus] if model == TUNED else {}
    architecture = f"spacy_neuralchunk.{'ModelIII' if model == TUNED else model}.v1"
    accepted = inspect.signature(registry.architectures.get(architecture)).parameters
    component["model"] = {"@architectures": architecture} | {
        name: value for name, value in settings.items() if name in accepted
    }
    reader, optimizer = config["corpora"]["train"], training["optimizer"]
    for block in (component, reader, training, optimizer, optimizer["learn_rate"]):
        block |= {name: value for name, value in settings.items() if name in block}
    training["max_steps"] = steps or training["max_steps"]
    training["eval_frequency"] = max(training["max_steps"] // 10, 1)
    config["paths"]["vectors"] = vectors if corpus == "conll2000" else None
    config["system"]["seed"] = seed
    return config


def run_experiment(
    experiment: tuple[str, str, int], runs: Path, steps: int | None, vectors: str, gpu_id: int
) -> dict:
    """Return the test report of the best dev checkpoint for one corpus, model and seed."""
    corpus, model, seed = experiment
    directory, data = runs / f"{corpus}-{model}-{seed}", runs / corpus
    if not (directory / "test.json").exists():
        directory.mkdir(exist_ok=True)
        config = make_config(corpus, model, seed, steps, vectors)
        config["paths"] |= {part: str(data / f"{part}.spacy") for part in ("train", "dev")}
        config.to_disk(directory / "config.cfg", interpolate=False)
        with (directory / "log.txt").open("w") as log, contextlib.redirect_stdout(log):
            spacy_train(directory / "config.cfg", directory, use_gpu=gpu_id)
        shutil.rmtree(directory / "model-last")  # with static vectors it takes half a gigabyte
        model_path = directory / "model-best"
        evaluation.calibrate_model(
            *evaluation.load_model_and_corpus(str(model_path), data / "dev.spacy"), model_path
        )
        model_and_corpus = evaluation.load_model_and_corpus(str(model_path), data / "test.spacy")
        report = build_report(evaluation.evaluate_corpus(*model_and_corpus), nested=False)
        with write_atomically(directory / "test.json") as temporary_path:
            temporary_path.write_text(json.dumps(report))
        print(f"{directory.name}: {report['f1']}", flush=True)
    return json.loads((directory / "test.json").read_text())


def count_lengths(*paths: Path) -> Counter[int]:
    docs = (doc for path in paths for doc in load_docs(path, spacy.blank("en").vocab))
    return Counter(min(len(span), 3) for doc in docs for span in doc.spans["chunks"])


def main(
    data: Path = Path("assets"),
    runs: Path = Path("training/paper"),
    metrics: Path = Path("metrics"),
    page: Path = Path("docs/paper.md"),
    vectors: str = "en_core_web_lg",
    seeds: int = 3,
    steps: int | None = None,
    workers: int = 1,
    gpu_id: int = -1,
) -> None:
    loading.load_pipeline(vectors)  # fail before training if the vectors are not installed
    hammerton = {
        size: json.loads((metrics / f"hammerton-{size}.json").read_text())["f1"]
        for size in ("2000", "all")
    }
    lengths = {}
    for corpus in CORPORA:
        train, _, test = (runs / corpus / f"{part}.spacy" for part in corpora.PARTS)
        if not test.exists():
            corpora.save_splits(corpus, runs / corpus, data, 0.1 if corpus == "conll2000" else 0.2)
        lengths[corpus] = count_lengths(train), count_lengths(test)

    rows = [*product(CORPORA, MODELS), *product(TUNED_SETTINGS, [TUNED])]
    plan = [(corpus, model, seed) for seed in range(seeds) for corpus, model in rows]
    job = partial(run_experiment, runs=runs, steps=steps, vectors=vectors, gpu_id=gpu_id)
    reports: paper_page.Reports = {}
    for (corpus, model, _), report in zip(plan, map_in_order(job, plan, workers), strict=True):
        reports.setdefault((corpus, model), []).append(report)
    step_counts = {corpus: steps or STEPS[corpus] for corpus in CORPORA}
    text = paper_page.format_page(reports, lengths, hammerton, step_counts, vectors, TUNED_SETTINGS)
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    typer.run(main)
