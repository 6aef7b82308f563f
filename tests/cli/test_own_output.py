"""No command reads a file that its own output is redirected to."""

import os
from contextlib import contextmanager

import pytest

from spacy_neuralchunk.bulk.chunking import ChunkJob
from spacy_neuralchunk.io.files import open_input_file
from tests.toy import SAW

TEXT = "Tom saw a small dog.\n\n"
COLUMNS = "Tom\tB-NP\nsaw\tB-VP\n\n"


@contextmanager
def redirect_descriptor(descriptor, path):
    """Point `descriptor` at `path`, as the shell's `>>` and `<` do."""
    saved_descriptor = os.dup(descriptor)
    with path.open("ab" if descriptor else "rb") as file:
        os.dup2(file.fileno(), descriptor)
        try:
            yield
        finally:
            os.dup2(saved_descriptor, descriptor)
            os.close(saved_descriptor)


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "a.txt").write_text(TEXT)
    return tmp_path


@pytest.mark.parametrize("descriptor", [1, 2])
@pytest.mark.parametrize("make_link", [None, "symlink_to", "hardlink_to"])
def test_chunk_skips_a_redirected_file_in_a_directory(chunk, directory, descriptor, make_link):
    output_path = directory / "out.txt"
    output_path.write_text(TEXT)
    if make_link:
        getattr(directory / "link.txt", make_link)(output_path)
    with redirect_descriptor(descriptor, output_path):
        outcome = chunk(directory)
    assert (outcome.status, outcome.out) == (0, SAW)
    assert f"Left out {output_path}: standard" in outcome.err


def test_chunk_writes_to_dev_stdout_inside_input_directory(chunk, directory):
    with redirect_descriptor(1, directory / "out.txt"):
        assert chunk(directory, "-o", "/dev/stdout").status == 0
    assert (directory / "out.txt").read_text() == SAW


@pytest.mark.parametrize("descriptor", [1, 2])
@pytest.mark.parametrize("command", ["chunk", "chunk-ray", "check", "evaluate", "convert"])
def test_named_input_that_is_redirected_to_is_refused(cli, tmp_path, command, descriptor):
    path = tmp_path / "a.txt"
    path.write_text(COLUMNS)
    arguments = {"chunk-ray": ["-o", tmp_path / "out"], "convert": [tmp_path / "out.jsonl"]}
    with redirect_descriptor(descriptor, path):
        outcome = cli(command, path, *arguments.get(command, []))
    outcome.assert_refused(f"{path}: it is also the standard")
    assert path.read_text() == COLUMNS


def test_standard_input_that_is_also_standard_output_is_refused(chunk, directory):
    with redirect_descriptor(0, directory / "a.txt"), redirect_descriptor(1, directory / "a.txt"):
        chunk().assert_refused("standard input: it is also the standard output")


@pytest.mark.parametrize("command", ["check", "evaluate"])
def test_report_redirected_into_a_corpus_directory_is_not_read(cli, tmp_path, command):
    (tmp_path / "a.conll").write_text(COLUMNS)
    expected = cli(command, tmp_path).out
    (tmp_path / "report.txt").write_text(expected)
    with redirect_descriptor(1, tmp_path / "report.txt"):
        outcome = cli(command, tmp_path)
    assert (outcome.status, outcome.out) == (0, expected)


def test_chunk_skips_a_file_that_a_pipe_fills(chunk, directory, monkeypatch):
    """As in `chunk directory | tee directory/out.txt`."""
    output_path = directory / "out.txt"
    output_path.touch()

    def fill_output(_):  # called after the directory is listed and before it is read
        output_path.write_text(SAW)
        return []

    monkeypatch.setattr(ChunkJob, "added_fields", property(fill_output))
    assert chunk(directory).out == SAW


def test_bytes_appended_to_an_open_input_are_not_read(directory):
    """As in `chunk a.txt | tee -a a.txt`."""
    with open_input_file(directory / "a.txt") as (stream, _):
        with (directory / "a.txt").open("a") as file:
            file.write(SAW)
        assert b"".join(stream) == TEXT.encode()
