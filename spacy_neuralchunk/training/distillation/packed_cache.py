"""A cache of what training derives from a directory of labelled DocBins."""

import bz2
import hashlib
import io
import json
import shutil
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from spacy.tokens import Doc

from ...dependency_rules.trees import PARSE_ATTRIBUTES
from ...errors import NeuralChunkError
from ...inference.vocabulary import SyntaxVocabulary
from ...io.files import write_atomically
from ...networks.labels import Spans
from ...networks.layout import Ints
from ...pipeline.base import SpanPipe
from ..packed_corpus import PackedCorpus, WordTable

CACHE_DIRECTORY, _CHECKSUM_FILE, _HEADER_FILE = "cache", "checksums.json", "header.json.bz2"
_FORMAT_VERSION = 1


class PackedCache:
    """The subdirectory `cache` of a labelled directory. It is cleared when a DocBin changes.

    Without any DocBins it stays valid, so it can be copied to another machine in their place. If
    it cannot be written, nothing is cached.

    labelled: The directory of model-labelled `.spacy` files.
    """

    def __init__(self, labelled: Path) -> None:
        self._directory = Path(labelled, CACHE_DIRECTORY)
        paths = sorted(Path(labelled).glob("*.spacy"))
        self._checksums = json.dumps({path.name: zlib.crc32(path.read_bytes()) for path in paths})
        path = self._directory / _CHECKSUM_FILE
        self._is_valid = path.is_file() and (not paths or path.read_text() == self._checksums)

    def get_path(self, name: str, key: object) -> Path:
        """Return the path of an entry, which may not exist.

        name: The type of the entry.
        key: Everything besides the DocBins that the entry depends on, as JSON-serializable data.
        """
        data = json.dumps([_FORMAT_VERSION, key], sort_keys=True).encode()
        digest = hashlib.sha256(data).hexdigest()
        return self._directory / f"{name}-{digest[:16]}"

    def has_entry(self, path: Path) -> bool:
        """Whether the entry at `path`, a result of `get_path`, exists for the present DocBins."""
        return self._is_valid and path.exists()

    def write_entry(self, path: Path, content: bytes | dict[str, bytes]) -> None:
        """Write an entry atomically.

        path: A result of `get_path`.
        content: A file's data, or the data of each file of a directory by name.
        """
        with suppress(OSError, NeuralChunkError):
            if not self._is_valid:
                if (self._directory / _CHECKSUM_FILE).exists():  # otherwise it is not a cache
                    shutil.rmtree(self._directory)
                with write_atomically(self._directory / _CHECKSUM_FILE) as temporary_path:
                    temporary_path.write_text(self._checksums)
                self._is_valid = True
            with write_atomically(path) as temporary_path:
                if isinstance(content, bytes):
                    temporary_path.write_bytes(content)
                else:
                    temporary_path.mkdir()
                    for name, data in content.items():
                        (temporary_path / name).write_bytes(data)

    def load_or_pack_corpus(
        self, pipe: SpanPipe, source: object, pack: Callable[[], PackedCorpus]
    ) -> PackedCorpus:
        """Return a corpus from the cache, or else pack and save it.

        pipe: The component. An entry is valid only for the same labels and syntax vocabulary.
        source: Identifies the sentences, as JSON-serializable data. None stands for the DocBins.
        pack: Returns the corpus, with a `WordTable` of its own.
        """
        vocabulary, config = pipe.checkpoint.vocabulary, pipe.checkpoint.config
        syntax = vocabulary.syntax
        key = [
            [source, pipe.spans_key, pipe.shim.network_name, config.syntax, config.side_tasks],
            [vocabulary.labels, vocabulary.max_span_length, vocabulary.words.is_punctuated],
            [vocabulary.tags, syntax.word_tags, syntax.morphs, syntax.relations],
        ]
        if self.has_entry(path := self.get_path("corpus", key)):
            with suppress(OSError, ValueError, EOFError):  # A damaged entry is replaced.
                return _read_corpus(path, syntax)
        self.write_entry(path, _serialize_corpus(corpus := pack()))
        return corpus


def compute_checksum(docs: Iterable[Doc]) -> int:
    """Return a checksum of the tokens, parses and span groups of `docs`."""
    checksum = 0
    for doc in docs:
        groups = sorted(doc.spans.items())
        spans = [(key, [(s.start, s.end, s.label) for s in group]) for key, group in groups]
        tokens = doc.to_array(["ORTH", "SPACY", "SENT_START", *PARSE_ATTRIBUTES])
        checksum = zlib.crc32(tokens.tobytes() + repr(spans).encode(), checksum)
    return checksum


def _serialize_corpus(corpus: PackedCorpus) -> dict[str, bytes]:
    """Return the data of one compressed file for each column."""
    spans, order = corpus.spans, corpus.word_ids.argsort(kind="stable")
    # A word predicts its annotation, so that compresses best when it is sorted by word.
    span_order = corpus.word_ids[spans.start].argsort(kind="stable")
    span_counts = np.bincount(spans.start, minlength=len(corpus))
    columns = [span_counts, corpus.has_space_after, *corpus.side_tags.T, *corpus.syntax.T]
    arrays = {
        "word_ids": corpus.word_ids,
        "lengths": corpus.lengths,
        "span_lengths": spans.lengths[span_order],
        "span_labels": spans.label[span_order],
        **{f"column_{i}": column[order] for i, column in enumerate(columns)},
    }
    header = [corpus.side_tags.shape[1], len(columns), corpus.word_table.words]
    with ThreadPoolExecutor() as pool:
        files = dict(zip(arrays, pool.map(_compress_array, arrays.values()), strict=True))
    return files | {_HEADER_FILE: bz2.compress(json.dumps(header).encode())}


def _read_corpus(directory: Path, vocabulary: SyntaxVocabulary) -> PackedCorpus:
    header = json.loads(bz2.decompress((directory / _HEADER_FILE).read_bytes()))
    side_task_count, column_count, words = header
    names = ["word_ids", "lengths", "span_lengths", "span_labels"]
    names += [f"column_{i}" for i in range(column_count)]
    with ThreadPoolExecutor() as pool:
        arrays = list(pool.map(_read_array, (directory / name for name in names)))
    word_ids, lengths = (array.astype(np.int64) for array in arrays[:2])
    columns = np.empty((len(word_ids), column_count), np.int16)
    columns[word_ids.argsort(kind="stable")] = np.column_stack(arrays[4:])
    table, start = WordTable(), np.arange(len(word_ids)).repeat(columns[:, 0])
    span_lengths, labels = span_columns = np.empty((2, len(start)), np.int64)
    span_columns[:, word_ids[start].argsort(kind="stable")] = arrays[2:4]
    table.intern_words(words)
    return PackedCorpus(
        table,
        vocabulary,
        np.append(0, lengths.cumsum()),
        Spans(start, start + span_lengths, labels, np.zeros((len(start), 0), np.float32)),
        word_ids,
        columns[:, 1] > 0,
        columns[:, 2 : 2 + side_task_count].copy(),
        columns[:, 2 + side_task_count :].copy(),
    )


def _compress_array(array: Ints) -> bytes:
    low, high = int(array.min(initial=0)), int(array.max(initial=0))
    dtype = np.min_scalar_type(min(low, -high - 1)).newbyteorder(">")  # the smallest signed type
    np.save(buffer := io.BytesIO(), array.astype(dtype))
    return bz2.compress(buffer.getvalue())


def _read_array(path: Path) -> np.ndarray:
    return np.load(io.BytesIO(bz2.decompress(path.read_bytes())))
