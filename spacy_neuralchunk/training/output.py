"""The output directory of a training run."""

import shutil
from pathlib import Path

from ..corpus.sources import list_input_files
from ..errors import NeuralChunkError
from ..io.files import check_output_is_not_input, check_writable, write_atomically, write_together

BEST_MODEL, CONFIG, TRAIN, DEV = "model-best", "config.cfg", "train.spacy", "dev.spacy"
VALUES = "values.json"  # written only if there are value lists or synonyms
HISTORY, HISTORY_PAGE = "history.jsonl", "history.html"
_OUTPUT_NAMES = (BEST_MODEL, CONFIG, TRAIN, DEV, VALUES, HISTORY, HISTORY_PAGE)
_COMPONENT_FILES = {"cfg", "model"}


def list_existing_outputs(directory: Path) -> list[Path]:
    """List the outputs of an earlier run of `neuralchunk train` or `spacy train`.

    directory: The run's output directory.
    """
    paths = (directory / name for name in (*_OUTPUT_NAMES, "model-last"))
    return [path for path in paths if path.exists()]


def check_output_directory(directory: Path, *corpus_paths: Path | None, overwrite: bool) -> None:
    """Raise before training if the outputs could not, or must not, be written afterwards.

    directory: The run's output directory.
    corpus_paths: The inputs, which no output may replace. None is ignored.
    overwrite: Whether an earlier run may be replaced.
    """
    _check_path_type(directory, is_directory=True)
    input_paths = list_input_files(*corpus_paths)
    for path in list_existing_outputs(directory):
        if not overwrite:
            raise NeuralChunkError(f"{path} exists. Pass another OUT_DIR, or add --overwrite.")
        if path.name in _OUTPUT_NAMES:
            check_output_is_not_input(path, *input_paths)
            check_writable(path)
            _check_path_type(path, is_directory=path.name == BEST_MODEL)


def _check_path_type(path: Path, *, is_directory: bool) -> None:
    if path.exists() and path.is_dir() != is_directory:
        problem = "a directory, found a file" if is_directory else "a file, found a directory"
        hint = "Remove it or pass another OUT_DIR."
        raise NeuralChunkError(f"Cannot write {path}: expected {problem}. {hint}")


def commit_run(model: Path, output_directory: Path) -> None:
    """Copy a model, and the run's other files next to it, to the output directory atomically.

    model: The trained pipeline's temporary directory.
    output_directory: The run's output directory.
    """
    with write_together():
        with write_atomically(output_directory / BEST_MODEL) as temporary_path:
            shutil.copytree(model, temporary_path)
            if (output_directory / BEST_MODEL).is_dir():
                _copy_user_files(output_directory / BEST_MODEL, temporary_path)
        for source in filter(Path.is_file, map(model.with_name, _OUTPUT_NAMES)):
            with write_atomically(output_directory / source.name) as temporary_path:
                shutil.copyfile(source, temporary_path)


def _copy_user_files(old_directory: Path, new_directory: Path) -> None:
    """Copy the files that the new model lacks, except those of the old model's components."""
    names = {path.name for path in old_directory.iterdir()}
    # A component's copy of the vocab holds strings from the earlier run's corpus.
    for name in names - {*_COMPONENT_FILES, "vocab"} if names >= _COMPONENT_FILES else names:
        source, target = old_directory / name, new_directory / name
        if source.is_dir() and not source.is_symlink():
            _copy_user_files(source, target)
        elif not target.exists():
            new_directory.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, target, follow_symlinks=False)
