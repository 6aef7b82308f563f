"""The sentences that a teacher labels: plain text, segmented, filtered and deduplicated."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

from spacy.tokens import Doc

from ...bulk.inputs import RecordReader
from ...io.batching import iterate_batches
from ...pipeline.loading import create_blank_pipeline
from ...text.normalization import unescape_treebank_word
from ...text.sentences import TokenTable
from ...text.tokenization import tokenize_text

_MAX_SENTENCE_LENGTH = 128  # tokens
_N_PASSES = 16
_OVERLAP_NGRAM_SIZE = 8  # words
_FORMAT_DETECTION_LINES = 200
_WORD = re.compile(r"[^\W_]+")


class Sentence(NamedTuple):
    """A tokenized sentence, which is cheaper than a Doc to send to a worker process.

    words: The token texts.
    spaces: Whether whitespace follows each token.
    source: The name of its file.
    """

    words: list[str]
    spaces: list[bool]
    source: str

    @classmethod
    def from_doc(cls, doc: Doc) -> "Sentence":
        """Make one sentence of a whole Doc, with an empty `source`.

        doc: The Doc.
        """
        return cls([token.text for token in doc], [bool(token.whitespace_) for token in doc], "")

    @property
    def word_count(self) -> int:
        """The number of whitespace-separated words, as `wc` counts them."""
        return sum(self.spaces) + 1


@dataclass
class SentenceStream:
    """Reads the files in `_N_PASSES` interleaved passes, each over other records.

    So a prefix of the stream samples all files evenly, and a longer prefix extends a shorter one.

    files: The text files.
    reader: Reads a file's records.
    lang: The language whose default tokenizer splits the text.
    excluded_keys: The `collect_overlap_keys` of the dev and test data.
    skipped_counts: The number of sentences skipped so far, by reason.
    """

    files: Sequence[Path]
    reader: RecordReader
    lang: str
    excluded_keys: set[str]
    skipped_counts: Counter[str] = field(default_factory=Counter)

    def __iter__(self) -> Iterator[Sentence]:
        nlp = create_blank_pipeline(self.lang)
        readers = {f: replace(self.reader, input_format=self._detect_format(f)) for f in self.files}
        seen: set[int] = set()
        for offset, file in product(range(_N_PASSES), self.files):
            records = islice(readers[file].read_records(file), offset, None, _N_PASSES)
            for batch in iterate_batches((record.text for record in records), len, 1000, 100_000):
                docs = [tokenize_text(nlp, text) for text in batch]
                for sentence in _split_sentences(docs, file.name):
                    if reason := self._find_skip_reason(sentence, seen):
                        self.skipped_counts[reason] += 1
                    else:
                        yield sentence

    def _find_skip_reason(self, sentence: Sentence, seen: set[int]) -> str | None:
        """Return a reason, which `state.json` stores, or None after adding the hash to `seen`."""
        if len(sentence.words) > _MAX_SENTENCE_LENGTH:
            return f"over {_MAX_SENTENCE_LENGTH} tokens long"
        if not (words := extract_words(sentence.words)):
            return "without a word"
        if not self.excluded_keys.isdisjoint(_compute_overlap_keys(words)):
            return "overlapping the dev or test data"
        if (key := hash(tuple(sentence.words))) in seen:
            return "repeated"
        seen.add(key)
        return None

    def _detect_format(self, file: Path) -> str:
        """Read plain text by paragraph if it has blank lines, since it may be hard-wrapped."""
        if input_format := self.reader.get_input_format(file):
            return input_format
        lines = replace(self.reader, input_format="lines").read_records(file)
        prefix = "\n".join(line.text.strip() for line in islice(lines, _FORMAT_DETECTION_LINES))
        return "paragraphs" if "\n\n" in prefix.strip() else "lines"


def extract_words(words: Iterable[str]) -> list[str]:
    """Return the lower-case alphanumeric runs, so that two tokenizations of a text compare equal.

    words: The token texts.
    """
    return _WORD.findall(" ".join(map(unescape_treebank_word, words)).lower())


def collect_overlap_keys(docs: Iterable[Doc]) -> set[str]:
    """Return the keys that identify some Docs, and each of their sentences, in other text.

    docs: The texts to exclude from training.
    """
    sentences = (s for doc in docs for s in (Sentence.from_doc(doc), *_split_sentences([doc], "")))
    return {key for s in sentences for key in _compute_overlap_keys(extract_words(s.words))}


def _compute_overlap_keys(words: list[str]) -> set[str]:
    """Return one key for the whole sentence, and one for each n-gram."""
    starts = range(len(words) - _OVERLAP_NGRAM_SIZE + 1)
    return {"".join(words), *("".join(words[i : i + _OVERLAP_NGRAM_SIZE]) for i in starts)}


def _split_sentences(docs: list[Doc], source: str) -> Iterator[Sentence]:
    """Segment as the components do at prediction time, and drop whitespace tokens."""
    table = TokenTable(docs)
    batch = table.split_sentences(table.find_sentence_starts(), keep_markup=True)
    words = [batch.words[i] for i in batch.word_ids.tolist()]
    has_space = table.has_gap_after()[batch.positions].tolist()
    for start, length in zip(batch.starts.tolist(), batch.lengths.tolist(), strict=True):
        end = start + length
        yield Sentence(words[start:end], [*has_space[start : end - 1], False], source)
