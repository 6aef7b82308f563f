"""A command's outputs are committed together or not at all."""

import errno
import os
from itertools import count
from pathlib import Path

import pytest

from spacy_neuralchunk.io.files import write_atomically, write_output, write_together
from tests.toy import BOOKINGS, make_phrase_examples, save_examples


def read_tree(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@pytest.mark.parametrize("suffix", [".spacy", ".conll", ".jsonl"])
def test_convert_keeps_the_training_file_if_the_dev_file_fails(cli, tmp_path, suffix):
    train_path, blocker = tmp_path / f"train{suffix}", tmp_path / "file"
    train_path.write_text("earlier")
    blocker.touch()
    before = read_tree(tmp_path)
    outcome = cli("convert", BOOKINGS, train_path, "--hold-out", blocker / f"dev{suffix}")
    outcome.assert_refused(str(blocker))
    assert read_tree(tmp_path) == before
    assert "Wrote" not in outcome.err


def test_evaluate_keeps_the_predictions_if_the_report_fails(cli, toy_directory, tmp_path):
    corpus = save_examples(make_phrase_examples(3), tmp_path / "dev.spacy")
    predictions = tmp_path / "predictions.txt"
    predictions.write_text("earlier")
    before = read_tree(tmp_path)
    options = ["--model", toy_directory, "--predictions", predictions, "-o", corpus / "report.txt"]
    cli("evaluate", corpus, *options).assert_refused(str(corpus))
    assert read_tree(tmp_path) == before


def write_outputs(directory):
    with write_together():
        write_output(["new"], directory / "replaced.txt")
        for name in ("replaced", "added"):
            with write_atomically(directory / name) as staging_path:
                staging_path.mkdir()
                (staging_path / "new.txt").write_text("new")
        write_output(["new"], directory / "added.txt")


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
@pytest.mark.parametrize("fails_after_move", [False, True])
def test_failure_at_any_move_is_rolled_back(tmp_path, monkeypatch, error, fails_after_move):
    (tmp_path / "replaced").mkdir()
    for name in ("replaced.txt", "replaced/old.txt"):
        (tmp_path / name).write_text("old")
    before = read_tree(tmp_path)

    def move_or_fail(source, target):
        is_failing = next(move_indices) == failing_index
        if fails_after_move or not is_failing:
            os.replace(source, target)  # noqa: PTH105
        if is_failing:
            raise error

    monkeypatch.setattr(Path, "rename", move_or_fail)
    monkeypatch.setattr(Path, "replace", move_or_fail)
    for failing_index in range(5):
        move_indices = count()
        with pytest.raises(type(error)):
            write_outputs(tmp_path)
        assert read_tree(tmp_path) == before, failing_index
    write_outputs(tmp_path)
    expected = ["replaced.txt", "replaced/new.txt", "added/new.txt", "added.txt"]
    files = {path: data for path, data in read_tree(tmp_path).items() if data}
    assert files == {tmp_path / name: b"new" for name in expected}
