"""Fixtures that all test directories share."""

import gc
import os
import shutil
import signal
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pytest
import spacy
import torch
from filelock import FileLock
from hypothesis import HealthCheck, settings

from spacy_neuralchunk.cli import app, main

from .overhead import install_patches
from .toy import (
    ROOT,
    TRIPS,
    make_clause_examples,
    make_example,
    make_gold_doc,
    make_phrase_examples,
    train_pipeline,
)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")
# One thread in this process and its subprocesses, so that equal seeds give equal weights.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)
os.environ["OMP_WAIT_POLICY"] = "passive"  # where a test sets more, idle threads must not spin
install_patches()


def pytest_collection_finish():
    """Exclude the imported modules from garbage collection, whose full passes would scan them."""
    spacy.blank("en")  # imports every installed spaCy plugin
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def data():
    """A function that returns the path of a named corpus, or skips the test if it is missing."""
    directory = Path(os.environ.get("NEURALCHUNK_DATA", ROOT / "assets"))

    def find_corpus(name):
        if not (directory / name).exists():
            pytest.skip(f"{name} is not in {directory}. Set NEURALCHUNK_DATA to its directory.")
        return directory / name

    return find_corpus


@pytest.fixture(scope="session")
def build_once(tmp_path_factory):
    """`build_once(name, build)` returns a directory that all xdist workers share.

    The first worker to request `name` calls `build(directory)`, which must create the
    directory. Tests must not modify it.
    """
    root = tmp_path_factory.getbasetemp()
    root = (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / "shared"
    root.mkdir(exist_ok=True)

    def build_directory(name, build):
        directory, completion_marker = root / name, root / f"{name}.done"
        with FileLock(root / f"{name}.lock"):
            if not completion_marker.exists():
                shutil.rmtree(directory, ignore_errors=True)  # the output of a failed build
                build(directory)
                completion_marker.touch()
        return directory

    return build_directory


@pytest.fixture(scope="session")
def english():
    """A pipeline with both bundled models. Tests must not modify it."""
    nlp = spacy.blank("en")
    nlp.add_pipe("neural_chunker", config={"noun_chunks": True})
    nlp.add_pipe("clause_finder")
    return nlp


@pytest.fixture(scope="session")
def parse_example():
    """A function that builds an Example from a bracketed line and `make_gold_doc`'s options."""
    return lambda line, **options: make_example(make_gold_doc(line, **options))


@pytest.fixture(scope="session")
def toy_directory(build_once):
    """A saved pipeline with a small chunker that is trained on the toy grammar."""
    return build_once("toy", lambda path: train_pipeline(make_phrase_examples(60)).to_disk(path))


@pytest.fixture(scope="session")
def toy(toy_directory):
    """The pipeline of `toy_directory`. Tests must not modify it."""
    return spacy.load(toy_directory)


@pytest.fixture(scope="session")
def toy_pair(build_once, toy_directory):
    """A saved pipeline with the toy chunker and a toy clause finder."""

    def save_pipeline(directory):
        nlp = train_pipeline(make_clause_examples(30), "clause_finder")
        nlp.add_pipe("neural_chunker", source=spacy.load(toy_directory), first=True)
        nlp.to_disk(directory)

    return build_once("toy_pair", save_pipeline)


@pytest.fixture(scope="session")
def trips_directory(build_once):
    """A saved intent and slot model, trained with the command that the docs show."""

    def train_model(directory):
        app(["train", str(TRIPS), str(directory), "--spans-key", "slots"], standalone_mode=False)

    return build_once("trips", train_model) / "model-best"


class CommandResult(NamedTuple):
    status: int
    out: str
    err: str

    def assert_refused(self, message):
        """Assert that the command failed with `message`, no traceback and no standard output."""
        assert self.status != 0 and self.out == ""
        assert message in self.err and "Traceback" not in self.err


@pytest.fixture
def cli(monkeypatch, capfd):
    """A function that runs `neuralchunk` in this process, which avoids importing spaCy again."""
    signal_handlers = {number: signal.getsignal(number) for number in signal.Signals}

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["neuralchunk", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main()
        stdout, stderr = capfd.readouterr()
        exit_code = exit_info.value.code or 0
        if isinstance(exit_code, str):  # `sys.exit(message)` prints it and exits with status 1
            return CommandResult(1, stdout, stderr + exit_code)
        return CommandResult(exit_code, stdout, stderr)

    yield run_command
    for number, handler in signal_handlers.items():
        if signal.getsignal(number) != handler:  # `main` installs its own
            signal.signal(number, handler)


@pytest.fixture
def chunk(cli, toy_directory):
    """A function that runs `neuralchunk chunk` with the toy chunker."""
    return partial(cli, "chunk", "--model", toy_directory)
