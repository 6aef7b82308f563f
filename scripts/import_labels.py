"""Convert seven-column TSV files of a teacher's labels into training data for `distill`.

Each line is a sentence: its source's name, its text, and five columns with one space-separated
entry per token: words, IOB chunk tags, Treebank tags, head offsets and dependency labels.
"""

import lzma
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import spacy
import typer
from spacy.tokens import Doc, Span

from spacy_neuralchunk.io.batching import iterate_batches
from spacy_neuralchunk.spans.chunks import CHUNKS_KEY, CLAUSES_KEY, decode_tags
from spacy_neuralchunk.training.distillation import labelling
from spacy_neuralchunk.training.distillation.sentence_stream import Sentence
from spacy_neuralchunk.training.distillation.teacher import SOURCE_KEY

BENCHMARK_SOURCES = ("wikinews", "ntrex")  # the speed benchmark's unseen text
# Attribute ruler patterns match one token, except for the two-token ones that start with these.
PAIR_WORDS, PAIR_DEPENDENCY = {"ai", "gon", "got", "let", "c'm", "y", "y'"}, "expl"
SEPARATOR = (".", ".", "punct")  # prevents a two-token match across sentences
TRAINED_COMPONENTS = ["tok2vec", "tagger", "parser", "senter", "ner"]
RULE_ATTRIBUTES: Any = ["TAG", "DEP", "POS", "MORPH", "LEMMA"]

ParsedWord = tuple[str, str, str]  # text, tag, dependency label
Run = tuple[ParsedWord, ...]  # consecutive words on which the rules need no other context


class Row(NamedTuple):
    sentence: Sentence
    chunk_tags: list[str]
    tags: list[str]
    head_offsets: list[str]
    dependencies: list[str]


def read_rows(paths: Iterable[Path]) -> Iterator[Row]:
    for path in paths:
        with lzma.open(path, "rt", encoding="utf-8", newline="\n") as lines:
            for line in lines:
                source, text, *columns = line.rstrip("\n").split("\t")
                words, *labels = (column.split(" ") for column in columns)
                yield Row(Sentence(words, _find_spaces(text, words), source), *labels)


def _find_spaces(text: str, words: list[str]) -> list[bool]:
    spaces, end = [], 0
    for word in words:
        end = text.index(word, end) + len(word)
        spaces.append(text[end : end + 1].isspace())
    return spaces


def _starts_pair(word: ParsedWord) -> bool:
    return word[0].lower() in PAIR_WORDS or word[2] == PAIR_DEPENDENCY


def _split_into_runs(row: Row) -> Iterator[Run]:
    run: Run = ()
    for word in zip(row.sentence.words, row.tags, row.dependencies, strict=True):
        run += (word,)
        if not _starts_pair(word):
            yield run
            run = ()
    if run:
        yield run


class DocBuilder:
    """Builds Docs from rows, with `en_core_web_sm`'s parts of speech, morphology and lemmas."""

    def __init__(self, teacher: Path | None) -> None:
        self.nlp = spacy.load("en_core_web_sm", exclude=TRAINED_COMPONENTS)
        lemma_index = self.nlp.get_pipe("lemmatizer").lookups.get_table("lemma_index")
        for pos, lemmas in list(lemma_index.items()):
            lemma_index[pos] = set(lemmas)  # the lemmatizer would search a list for each word
        self._cache: dict[Run, bytes] = {}  # the values of `RULE_ATTRIBUTES` for a run's tokens
        # The teacher's clause finder needs only words and parses, so the transformer need not run.
        self._clause_finder = teacher and spacy.load(teacher).get_pipe("clause_finder")

    def build_docs(self, groups: Sequence[Sequence[Row]]) -> list[Doc]:
        """Build one Doc from each of `groups`."""
        runs = [[run for row in rows for run in _split_into_runs(row)] for rows in groups]
        self._cache_rules([run for run in dict.fromkeys(chain(*runs)) if run not in self._cache])
        docs = list(map(self._build_doc, groups, runs))
        if self._clause_finder:
            # `pipe` would also run the bundled chunker, for a flat view that is not stored.
            prediction = self._clause_finder._predict_batch(docs, with_syntax=False)
            prediction.write_annotations(docs, CLAUSES_KEY)
        return docs

    def _build_doc(self, rows: Sequence[Row], runs: Sequence[Run]) -> Doc:
        words = [word for row in rows for word in row.sentence.words]
        spaces = [space for row in rows for space in (*row.sentence.spaces[:-1], True)]
        doc = Doc(self.nlp.vocab, words=words, spaces=[*spaces[:-1], False])
        columns = np.frombuffer(b"".join(map(self._cache.__getitem__, runs)), "uint64")
        heads = np.array([int(offset) for row in rows for offset in row.head_offsets])
        values = np.column_stack([columns.reshape(len(doc), -1), heads.astype("uint64")])
        doc.from_array([*RULE_ATTRIBUTES, "HEAD"], values)
        spans, offset = [], 0
        for row in rows:
            chunks = decode_tags(row.chunk_tags)
            spans += [
                Span(doc, offset + start, offset + end, label) for start, end, label in chunks
            ]
            offset += len(row.tags)
        doc.spans[CHUNKS_KEY] = spans
        return doc

    def _cache_rules(self, runs: Sequence[Run]) -> None:
        """Apply the rules to `runs` in one Doc. They are too slow to run on every token."""
        if not runs:
            return
        padded = [run + (SEPARATOR,) * _starts_pair(run[-1]) for run in runs]
        words, tags, dependencies = map(list, zip(*chain(*padded), strict=True))
        doc = self.nlp(Doc(self.nlp.vocab, words=words, tags=tags, deps=dependencies))
        values = doc.to_array(RULE_ATTRIBUTES)
        for run, start in zip(runs, accumulate(map(len, padded), initial=0), strict=False):
            self._cache[run] = values[start : start + len(run)].tobytes()


def main(
    tsv_directory: Path,
    output_directory: Path,
    clauses: Annotated[
        Path | None, typer.Option(help="A teacher whose clause finder adds clause labels.")
    ] = None,
    max_files: Annotated[
        int | None, typer.Option(min=1, help="Stop after this many files of 20,000 tokens.")
    ] = None,
    unseen: Annotated[
        bool, typer.Option(help="Import only the sources that training excludes, as held-out text.")
    ] = False,
) -> None:
    paths = sorted(tsv_directory.glob("*.tsv.xz"))
    if not paths:
        raise SystemExit(f"Expected .tsv.xz files in {tsv_directory}, found none.")
    if output_directory.exists() and any(output_directory.iterdir()):
        raise SystemExit(f"{output_directory} is not empty. Delete it, or pass another directory.")
    builder = DocBuilder(clauses)
    rows = read_rows(paths)
    rows = (row for row in rows if (row.sentence.source in BENCHMARK_SOURCES) == unseen)
    state = labelling.LabellingState(inputs={})
    size = labelling.TOKENS_PER_FILE
    for batch in islice(iterate_batches(rows, lambda row: len(row.tags), size, size), max_files):
        train: list[Row] = []
        held_out: list[Row] = []
        for row in batch:
            (held_out if unseen or labelling.is_held_out(row.sentence) else train).append(row)
        docs = builder.build_docs([[row] for row in held_out] + ([train] if train else []))
        for doc, row in zip(docs, held_out, strict=False):
            doc.user_data[SOURCE_KEY] = row.sentence.source
        labelling.write_docs(
            output_directory, state.n_files, docs[len(held_out) :], docs[: len(held_out)]
        )
        state.n_files += 1
        state.n_words += sum(row.sentence.word_count for row in train)
        state.n_tokens += sum(len(row.tags) for row in train)
    state.is_complete = True
    labelling.save_state(state, output_directory)


if __name__ == "__main__":
    typer.run(main)
