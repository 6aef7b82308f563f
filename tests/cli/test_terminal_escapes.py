"""No label or file name sends a control character to the terminal."""

import json
import os

import pytest

from spacy_neuralchunk.errors import CorpusError, NeuralChunkError
from tests.toy import run_python

# It sets the window's title, clears the screen, and reverses the direction of text.
RAW = "x\x1b]0;t\x07\x9b2J\u202e"
ESCAPED = r"x\u{1b}]0;t\u{7}\u{9b}2J\u{202e}"


def assert_escaped(text):
    assert not set(text) & set("\x1b\x07\x9b\u202e")
    assert "]0;t" in text  # the name is printed, escaped by this package, by JSON or by typer


def write_corpus(path, boundaries):
    spans = [{"start": start, "end": end, "label": RAW} for start, end in boundaries]
    records = [{"text": f"Tom saw dog {i}", "spans": spans, "intent": RAW} for i in range(10)]
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


@pytest.mark.parametrize(
    "command",
    [
        "check {directory}/missing.conll",
        "check {directory}",
        "chunk {directory}/a.txt {directory}/bad.jsonl --skip-bad --model {model}",
        "chunk {directory} --model {model}",
        "chunk --text Tom --model {model} -o {directory}/a.txt/out.txt",
        "chunk --text Tom --model {directory}",
        "chunk-ray {directory}/a.txt -o {directory}",
        "convert {corpus} {directory}/out.jsonl",
        "train {corpus} {directory}/a.txt",
        "distill shipped {corpus} {directory} {directory}/out",
        "calibrate {directory} {corpus}",
        "evaluate {corpus} {directory}",
    ],
)
def test_file_names_are_escaped(cli, toy_directory, tmp_path, command):
    directory = tmp_path / RAW
    directory.mkdir()
    (directory / "a.txt").write_text("Tom")
    (directory / "bad.jsonl").write_text("{\n")
    (directory / "link.txt").symlink_to("missing")
    corpus = write_corpus(tmp_path / "corpus.jsonl", [(0, 3)])
    paths = {"directory": directory, "corpus": corpus, "model": toy_directory}
    outcome = cli(*(argument.format(**paths) for argument in command.split()))
    assert_escaped(outcome.out + outcome.err)


@pytest.mark.parametrize(
    "command",
    [
        "check {corpus}",
        "convert {corpus} {output}.jsonl",
        "train {corpus} {output} --base none --steps 1",
        "evaluate {corpus} --model {model} --overlaps longest --errors",
        "evaluate {corpus} --model {model} --overlaps longest --errors --json",
        "calibrate {model} {corpus} --overlaps longest",
    ],
)
def test_labels_are_escaped(cli, toy_directory, tmp_path, command):
    corpus = write_corpus(tmp_path / "corpus.jsonl", [(0, 7), (4, 11)])
    paths = {"corpus": corpus, "model": toy_directory, "output": tmp_path / "out"}
    outcome = cli(*(argument.format(**paths) for argument in command.split()))
    assert_escaped(outcome.out + outcome.err)


def test_non_utf8_file_name_is_escaped(cli, chunk, tmp_path):
    corpus = write_corpus(tmp_path / os.fsdecode(b"\x9b.jsonl"), [(0, 7), (4, 11)])
    assert r"\u{dc9b}.jsonl" in cli("check", corpus).out
    other_corpus = write_corpus(tmp_path / "other.jsonl", [])
    assert r"\u{dc9b}.jsonl" in chunk(corpus, other_corpus, "--format", "csv").out


def test_newline_and_tab_in_file_name_are_escaped_in_errors(cli, tmp_path):
    path, expected = tmp_path / "a\n\tb.jsonl", r"a\u{a}\u{9}b.jsonl"
    assert expected in cli("check", path).err  # an OSError
    path.write_text("{")
    assert expected in cli("check", path).err  # a CorpusError


def test_exceptions_are_escaped_outside_the_command():
    assert str(NeuralChunkError(RAW)) == ESCAPED
    assert str(CorpusError(RAW, RAW)) == f"{ESCAPED}: {ESCAPED}"


def test_warnings_and_tracebacks_are_escaped():
    probe = f"""
import sys, warnings
from spacy_neuralchunk import cli

@cli.app.command()
def fail():
    warnings.warn({RAW!r})
    raise RuntimeError({RAW!r})

sys.argv[1:] = ["fail"]
try:
    cli.main()
except RuntimeError:
    sys.excepthook(*sys.exc_info())
"""
    stderr = run_python("-c", probe).stderr
    assert_escaped(stderr)
    assert f"UserWarning: {ESCAPED}" in stderr and f"RuntimeError: {ESCAPED}" in stderr
