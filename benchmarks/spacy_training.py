"""Timed runs of `spacy train`, for spaCy's components and this package's."""

import json
import time
from collections.abc import Sequence
from pathlib import Path

import spacy
from spacy.cli.init_config import init_config
from spacy.cli.train import train as spacy_train
from spacy.tokens import Doc
from thinc.api import Config

from spacy_neuralchunk.corpus.docs import save_docs

MAX_SPAN_LENGTH = 8
SPANCAT_STEPS = 5600  # the last 3,000 steps gain only 0.1 F1, but enough to prevent early stopping


def make_baseline_config(component: str) -> Config:
    """Return the `spacy init config --optimize efficiency` config, with the span key `chunks`."""
    config = init_config(lang="en", pipeline=[component], optimize="efficiency")
    if component == "spancat":
        settings = config["components"]["spancat"]
        settings["spans_key"] = "chunks"
        settings["suggester"]["sizes"] = list(range(1, MAX_SPAN_LENGTH + 1))
        config["training"]["max_steps"] = SPANCAT_STEPS
        weights = config["training"]["score_weights"]
        config["training"]["score_weights"] = dict.fromkeys(weights) | {"spans_chunks_f": 1.0}
    return config


@spacy.registry.loggers("benchmarks.Curve.v1")
def make_curve_logger(path: str):
    """Create a logger that appends the time and the dev F1 of each evaluation to `path`."""

    def set_up_logger(nlp, stdout, stderr):
        def log_step(info) -> None:
            if info:
                with Path(path).open("a") as file:
                    print(json.dumps([time.time(), 100 * info["score"]]), file=file)

        return log_step, lambda: None

    return set_up_logger


def train_pipeline(
    config: Config, train_docs: Sequence[Doc], dev_docs: Sequence[Doc], directory: Path
) -> None:
    """Write `model-best`, and `training.json` with the training time and the dev F1 curve."""
    directory.mkdir(parents=True, exist_ok=True)
    for name, docs in (("train", train_docs), ("dev", dev_docs)):
        for doc in docs:
            doc.ents = list(doc.spans["chunks"])
        config["paths"][name] = str(directory / f"{name}.spacy")
        save_docs(docs, directory / f"{name}.spacy")
    log = directory / "curve.jsonl"
    log.unlink(missing_ok=True)
    config["training"]["logger"] = {"@loggers": "benchmarks.Curve.v1", "path": str(log)}
    config.to_disk(directory / "config.cfg", interpolate=False)
    start = time.time()
    spacy_train(directory / "config.cfg", directory)
    seconds = time.time() - start
    curve = [
        (timestamp - start, f1) for timestamp, f1 in map(json.loads, log.read_text().splitlines())
    ]
    (directory / "training.json").write_text(json.dumps({"seconds": seconds, "curve": curve}))
