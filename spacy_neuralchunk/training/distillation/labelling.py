"""The labelled directory: a teacher's output, written so that an interrupted run can resume."""

import hashlib
import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from spacy.tokens import Doc, DocBin

from ...bulk.inputs import RecordReader
from ...bulk.workers import map_in_order
from ...compat import cache_msgpack_codecs
from ...corpus.reading import Corpus
from ...dependency_rules.trees import PARSE_ATTRIBUTES
from ...errors import NeuralChunkError
from ...io.batching import iterate_batches
from ...io.files import write_atomically, write_together
from ...io.messages import create_progress_bar
from .sentence_stream import Sentence, SentenceStream, collect_overlap_keys, extract_words
from .teacher import Teacher

TRAIN, HELD_OUT, _STATE_FILE = "train", "held-out", "state.json"
TOKENS_PER_FILE = 20_000
_HELD_OUT_INTERVAL = 100  # One sentence in this many is held out.
# The key in `state.json` of each field of `LabellingState`.
_STATE_SCHEMA = {name: name for name in ("inputs", "n_files", "n_words", "n_tokens", "is_complete")}
_STATE_SCHEMA["skipped_counts"] = "left_out"

_Shard = tuple[int, list[Sentence]]  # a file's index and its sentences


@dataclass(frozen=True)
class LabellingOptions:
    """How the teacher labels the text.

    teacher: The pipeline's name or path, or "shipped" for the bundled weights.
    teacher_key: The annotation to learn, or None for the one with the gold corpus's labels.
    files: The text files.
    reader: Reads a file's records.
    excluded: The test corpora. Sentences that overlap them or the dev set are skipped.
    directory: The labelled directory.
    max_words: The number of words to label, or None for all.
    n_workers: The number of processes, as for `map_in_order`.
    """

    teacher: str
    teacher_key: str | None
    files: Sequence[Path]
    reader: RecordReader
    excluded: Sequence[Corpus]
    directory: Path
    max_words: int | None
    n_workers: int | None


@dataclass
class LabellingState:
    """The progress of a labelled directory.

    inputs: The hash of each input that the labels depend on. Empty for imported labels.
    n_files: The number of shards written.
    n_words: The number of whitespace-separated words in the training split.
    n_tokens: The number of tokens in the training split.
    is_complete: Whether the whole text is labelled.
    skipped_counts: The number of skipped sentences, by reason.
    """

    inputs: dict[str, str]
    n_files: int = 0
    n_words: int = 0
    n_tokens: int = 0
    is_complete: bool = False
    skipped_counts: dict[str, int] = field(default_factory=dict)


def label_text(
    teacher: Teacher, lang: str, dev: list[Doc], options: LabellingOptions
) -> LabellingState:
    """Label sentences until the directory has `options.max_words` words or the text ends.

    teacher: Labels the sentences.
    lang: The language whose default tokenizer splits the text.
    dev: The gold dev set. Sentences that overlap it are skipped.
    options: The text, and a directory that is empty or that the same inputs have partly filled.
    Returns the saved state.
    """
    directory, max_words = options.directory, options.max_words
    keys = collect_overlap_keys([*dev, *(doc for test in options.excluded for doc in test.docs)])
    stream = SentenceStream(options.files, options.reader, lang, keys)
    state = _resume_state(directory, _hash_inputs(teacher, stream))
    if state.is_complete or (max_words and state.n_words >= max_words):
        return state
    shards = _iterate_shards(stream, state.n_files, max_words)
    label_shard = partial(_label_shard, teacher, directory)
    style = {"unit": " words", "unit_scale": True, "desc": "Labelling", "smoothing": 0.05}
    with create_progress_bar(initial=state.n_words, total=max_words, **style) as progress:
        for n_words, n_tokens in map_in_order(label_shard, shards, options.n_workers):
            state.n_files += 1
            state.n_words += n_words
            state.n_tokens += n_tokens
            state.skipped_counts = stream.skipped_counts
            save_state(state, directory)
            progress.update(n_words)
    if not state.n_words:
        reasons = "".join(f" {n} are {reason}." for reason, n in stream.skipped_counts.items())
        raise NeuralChunkError(f"The text has no sentences to label.{reasons}")
    state.is_complete = not max_words or state.n_words < max_words
    save_state(state, directory)
    return state


def is_held_out(sentence: Sentence) -> bool:
    """Return whether a sentence is in the held-out split, whatever its case and punctuation.

    sentence: The sentence.
    """
    return zlib.crc32("".join(extract_words(sentence.words)).encode()) % _HELD_OUT_INTERVAL == 0


@write_together()
def write_docs(directory: Path, index: int, train: Sequence[Doc], held_out: Sequence[Doc]) -> None:
    """Write one shard's two files atomically. An empty split gets no file.

    directory: The labelled directory.
    index: The shard's index, which names its files.
    train: The Docs of the training split.
    held_out: The Docs of the held-out split.
    """
    for split, docs in ((TRAIN, train), (HELD_OUT, held_out)):
        if docs:
            path = directory / split / f"{index:06}.spacy"
            with cache_msgpack_codecs(), write_atomically(path) as temporary_path:
                doc_bin = DocBin(["SENT_START", *PARSE_ATTRIBUTES], store_user_data=True, docs=docs)
                doc_bin.to_disk(temporary_path)


def read_state(directory: Path) -> LabellingState:
    """Read `state.json`.

    directory: The labelled directory.
    """
    data = json.loads((directory / _STATE_FILE).read_bytes())
    return LabellingState(**{name: data[key] for name, key in _STATE_SCHEMA.items() if key in data})


def save_state(state: LabellingState, directory: Path) -> None:
    """Write `state.json` atomically.

    state: The state to save.
    directory: The labelled directory.
    """
    data = {key: getattr(state, name) for name, key in _STATE_SCHEMA.items()}
    with write_atomically(directory / _STATE_FILE) as temporary_path:
        temporary_path.write_text(json.dumps(data, indent=2))


def _iterate_shards(
    sentences: Iterable[Sentence], first_index: int, max_words: int | None
) -> Iterator[_Shard]:
    n_words = 0
    batches = iterate_batches(sentences, lambda s: len(s.words), TOKENS_PER_FILE, TOKENS_PER_FILE)
    for index, batch in enumerate(batches):
        if index >= first_index:
            yield index, batch
        n_words += sum(s.word_count for s in batch if not is_held_out(s))
        if max_words and n_words >= max_words:
            return


def _label_shard(teacher: Teacher, directory: Path, shard: _Shard) -> tuple[int, int]:
    """Label and write a shard. Returns the word count and token count of its training split."""
    index, sentences = shard
    train, held_out, n_words = [], [], 0
    for sentence, doc in zip(sentences, teacher.label_sentences(sentences), strict=True):
        if is_held_out(sentence):
            held_out.append(doc)
        else:
            train.append(doc)
            n_words += sentence.word_count
    write_docs(directory, index, train, held_out)
    return n_words, sum(map(len, train))


def _hash_inputs(teacher: Teacher, stream: SentenceStream) -> dict[str, str]:
    """Return `LabellingState.inputs`. Its keys are stored, and also appear in error messages."""
    reader = stream.reader
    text = hashlib.sha256(f"{reader.input_format} {reader.text_field} {reader.encoding}".encode())
    for path in stream.files:
        with path.open("rb") as file:
            text.update(hashlib.file_digest(file, "sha256").digest())
    keys = hashlib.sha256(" ".join(sorted(stream.excluded_keys)).encode()).hexdigest()
    return {"teacher": teacher.compute_hash(), "text": text.hexdigest(), "dev or test data": keys}


def _resume_state(directory: Path, inputs: dict[str, str]) -> LabellingState:
    """Return the state to continue from. Raises if the directory has labels of other inputs."""
    if not (directory / _STATE_FILE).exists():
        if directory.exists() and any(p.name[0] != "." for p in directory.iterdir()):
            raise NeuralChunkError(
                f"Cannot write labels to {directory}: expected an empty or labelled directory, "
                "but it contains other files. Pass another directory to --labelled."
            )
        save_state(LabellingState(inputs), directory)
    state = read_state(directory)
    if not any(directory.glob("*/*.spacy")):
        return LabellingState(inputs)
    if state.inputs and (changed := [k for k in inputs if inputs[k] != state.inputs.get(k)]):
        raise NeuralChunkError(
            f"The {' and the '.join(changed)} changed after {directory} was labelled. "
            "Delete that directory, or pass another to --labelled."
        )
    return state
