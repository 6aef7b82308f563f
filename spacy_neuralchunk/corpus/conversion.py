"""Converting a corpus to another format, whole or split into a training set and a dev set."""

from pathlib import Path

from ..io.files import check_output_is_not_input, check_writable, get_format_suffix, write_together
from ..io.messages import log_message
from .reading import Corpus
from .sources import list_input_files
from .splitting import split_train_dev
from .validation import count_labels, list_conflicts
from .writing import COLUMNS, check_output_suffix, write_corpus


def check_output_paths(corpus_path: Path, output_paths: list[Path]) -> None:
    """Raise if an output has an unknown suffix, is read-only, or is an input or another output.

    corpus_path: The corpus to convert.
    output_paths: The files to write.
    """
    for index, path in enumerate(output_paths):
        check_output_suffix(path)
        check_writable(path)
        check_output_is_not_input(path, *list_input_files(corpus_path), *output_paths[:index])


def convert_corpus(corpus: Corpus, output_paths: list[Path]) -> None:
    """Write a corpus atomically, and log whatever the output format cannot hold.

    corpus: The corpus to write.
    output_paths: One file for the whole corpus, or two for a training set and a dev set.
    """
    if conflicts := list_conflicts(corpus):
        warning = f"Training will reject {len(conflicts)} pair(s) of spans"
        log_message(f"{warning} without --overlaps longest. The first: {conflicts[0]}.")
    log_message(f"Read {count_labels(corpus).total()} spans into '{corpus.key}'.")
    if corpus.lookups or corpus.synonyms or corpus.patterns:
        log_message("Lookups, regexes and unused synonyms are not converted. `train` reads them.")
    parts = split_train_dev(corpus.docs) if len(output_paths) > 1 else (corpus.docs,)
    with write_together():
        for docs, path in zip(parts, output_paths, strict=True):
            write_corpus(docs, path, corpus.key, nested=corpus.nested)
    for docs, path in zip(parts, output_paths, strict=True):
        spans = (span for doc in docs for span in doc.spans.get(corpus.key, ()))
        if get_format_suffix(path) == COLUMNS and any(span.kb_id for span in spans):
            log_message(f"{path} cannot hold the spans' canonical values. JSON Lines can.")
        log_message(f"Wrote {len(docs)} docs to {path}.")
