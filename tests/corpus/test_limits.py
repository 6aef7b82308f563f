"""Reading a corpus takes memory linear in its size, and bounded for compressed files."""

import gzip
import json
import tracemalloc
import zlib
from contextlib import contextmanager

import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest

from spacy_neuralchunk.errors import NeuralChunkError
from spacy_neuralchunk.spans.alignment import get_intent

RECORD = {"text": "to Oslo", "label": [[3, 7, "city"]]}


def write_gzip(path, prefix, byte, megabytes):
    """Concatenated gzip members decompress as one stream."""
    path.write_bytes(gzip.compress(prefix) + gzip.compress(byte * 1_000_000) * megabytes)


@contextmanager
def expect_error_in_bounded_memory(message):
    tracemalloc.start()
    try:
        with pytest.raises(NeuralChunkError, match=message):
            yield
        assert tracemalloc.get_traced_memory()[1] < 30_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "name, prefix, byte, megabytes, message",
    [
        ("a.conll.gz", b"to O\n", b"a", 50, "line 2: .* limit of 5,000,000 bytes"),
        ("a.csv.gz", b"", b"a", 50, "line 1: .* limit of 5,000,000 bytes"),
        ("a.jsonl.gz", b'{"text": "', b"a", 101, "line 1: .* limit of 100,000,000 bytes"),
        ("a.txt.gz", b"", b"\n", 21, "limit of 20,000,000 lines"),
        ("a.parquet.gz", b"", b"a", 251, "limit of 250,000,000 bytes"),
    ],
)
def test_oversized_compressed_file_is_refused(
    tmp_path, read_path, name, prefix, byte, megabytes, message
):
    write_gzip(tmp_path / name, prefix, byte, megabytes)
    with expect_error_in_bounded_memory(message):
        read_path(tmp_path / name)


def test_overlong_line_in_a_companion_file_is_refused(tmp_path, read_path):
    (tmp_path / "seq.in").write_text("to Oslo")
    (tmp_path / "seq.out").write_text("O" * 5_000_001)
    with expect_error_in_bounded_memory("seq.out, line 1: .* limit"):
        read_path(tmp_path)


@pytest.mark.parametrize("name", ["a.spacy", "a.parquet", "a.arrow"])
def test_internal_compression_counts_towards_the_limit(tmp_path, read_path, monkeypatch, name):
    monkeypatch.setattr("spacy_neuralchunk.corpus.limits.MAX_DECOMPRESSED_BYTES", 100_000)
    path, table = tmp_path / name, pyarrow.table({"text": ["a" * 10_000] * 500})
    if name == "a.spacy":
        path.write_bytes(zlib.compress(bytes(5_000_000)))
    else:
        write = pyarrow.feather.write_feather if name == "a.arrow" else pyarrow.parquet.write_table
        write(table, path, compression="zstd")
    with expect_error_in_bounded_memory("decompresses to more than the limit"):
        read_path(path)


def test_long_json_line_is_read_and_overlong_text_is_refused(
    tmp_path, read_path, read_records, format_docs
):
    padding, path = "a" * 5_000_001, tmp_path / "a.json.gz"
    path.write_bytes(gzip.compress(json.dumps([RECORD | {"comment": padding}]).encode()))
    assert format_docs(read_path(path)) == [("to Oslo", ["city Oslo"])]
    with pytest.raises(NeuralChunkError, match="line 1: .* limit of 5,000,000 characters"):
        read_records(RECORD | {"text": padding})


@pytest.mark.parametrize("intent_count, cats_size", [(256, 256), (257, 1)])
def test_cats_omit_zeros_only_when_there_are_many_intents(read_records, intent_count, cats_size):
    intents = [f"intent_{index}" for index in range(intent_count)]
    corpus = read_records(*({"text": "hi", "intent": name} for name in intents))
    assert list(map(get_intent, corpus.docs)) == intents
    assert {len(doc.cats) for doc in corpus.docs} == {cats_size}
    assert ("textcat" in " ".join(corpus.notes)) == (cats_size == 1)
