"""Listing the files of a corpus, to read them and to protect them from being overwritten."""

import re
from collections.abc import Callable
from pathlib import Path

from ..io.files import get_format_suffix, walk_files
from .formats.parallel import INTENTS_FILE, TAGS_FILE, WORDS_FILE

DOC_BIN = ".spacy"
_NON_CORPUS_NAME = re.compile(
    r"(readme|licen[cs]e|changelog|notice|copying)\b.*"
    r"|.*\.(py|pyc|sh|ipynb|conf|cfg|toml|log|html|pdf|png|jpe?g|gif|wav|flac|mp3|db)",
    re.IGNORECASE,
)


def list_corpus_files(path: Path, log_message: Callable[[str], None]) -> list[Path]:
    """List the main files of a corpus. Their readers open the companion files.

    path: A file or directory.
    log_message: Receives the notes about files that are left out.
    """
    if not path.is_dir():
        return [_get_main_file(path)]
    if (path / WORDS_FILE).exists():
        return [path / WORDS_FILE]
    files = list(dict.fromkeys(map(_get_main_file, walk_files(path, log_message))))
    # Other files next to DocBins are their sources, and those next to brat files are unannotated.
    doc_bins = [file for file in files if get_format_suffix(file) == DOC_BIN]
    brat_files = [file for file in files if get_format_suffix(file) == ".ann"]
    kept = doc_bins or brat_files or [f for f in files if not _NON_CORPUS_NAME.fullmatch(f.name)]
    if left_out := sorted(set(files) - set(kept)):
        log_message(f"{path}: left out {len(left_out)} file(s) of other types, from {left_out[0]}.")
    return kept


def list_input_files(*corpus_paths: Path | None) -> list[Path]:
    """List the given paths and every file that reading them would open.

    corpus_paths: Files or directories. None is ignored.
    """
    files = []
    for path in filter(None, corpus_paths):
        files.append(path)
        for file in list_corpus_files(path, lambda _: None):
            files += [file, *list_companion_files(file)]
    return files


def list_companion_files(path: Path) -> list[Path]:
    """Return the files that are read with a main file, such as `seq.out` with `seq.in`.

    path: The main file.
    """
    if path.name == WORDS_FILE:
        return [path.with_name(TAGS_FILE), path.with_name(INTENTS_FILE)]
    return [path.with_suffix(".txt")] if path.suffix == ".ann" else []


def _get_main_file(path: Path) -> Path:
    """Return the existing file that `path` is a companion of, or else `path`."""
    candidates = (path.parent / WORDS_FILE, path.parent / f"{path.stem}.ann")
    return next((f for f in candidates if path in list_companion_files(f) and f.exists()), path)
