"""The `neuralchunk` command.

Commands import spaCy inside their bodies, so that `--help` is fast. A command's docstring and the
`help` of its parameters are its `--help` text.
"""

import atexit
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Callable
from traceback import format_exception
from warnings import formatwarning as _format_raw_warning

import typer

from ..errors import UNSAFE_IN_FILE_NAME, NeuralChunkError, escape_controls
from ..io.messages import log_message
from . import chunking, corpora, evaluation, training
from .options import expand_option_groups

_STOP_SIGNALS = [item for item in signal.Signals if item.name in ("SIGTERM", "SIGHUP", "SIGQUIT")]
_COLLECTION_THRESHOLD = 50_000  # net allocations between garbage collections
_COMMANDS: dict[str, Callable[..., None]] = {
    "chunk": chunking.run_chunk,
    "chunk-ray": chunking.run_chunk_ray,
    "terms": chunking.run_terms,
    "convert": corpora.run_convert,
    "check": corpora.run_check,
    "train": training.run_train,
    "distill": training.run_distill,
    "evaluate": evaluation.run_evaluate,
    "calibrate": evaluation.run_calibrate,
}

app = typer.Typer(
    help="Predict phrases, slots and clauses, and train models for them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name, command in _COMMANDS.items():
    app.command(name)(expand_option_groups(command))


def main() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    # The libraries create many long-lived objects. By default, the collector scans
    # them repeatedly during the imports and the run, and again at exit.
    gc.set_threshold(_COLLECTION_THRESHOLD)
    atexit.register(gc.freeze)
    # SystemExit unwinds the stack, so temporary files are removed as they are on Ctrl-C.
    for stop_signal in _STOP_SIGNALS:
        if signal.getsignal(stop_signal) != signal.SIG_IGN:  # nohup ignores SIGHUP
            signal.signal(stop_signal, lambda number, _: sys.exit(128 + number))
    warnings.formatwarning = lambda *args, **kwargs: escape_controls(
        _format_raw_warning(*args, **kwargs)
    )
    try:
        sys.exit(app(prog_name="neuralchunk", standalone_mode=False))
    except Exception as error:
        if (message := _format_error(error)) is None:
            sys.excepthook = lambda *info: log_message("".join(format_exception(*info)).rstrip())
            raise
        log_message(message)
        sys.exit(getattr(error, "exit_code", 1))


def _format_error(error: Exception) -> str | None:
    """Return the message for a user error, or None for an unexpected error."""
    if hasattr(error, "show"):  # a usage error, whose class depends on the typer version
        error.show(usage := io.StringIO())
        return usage.getvalue().rstrip()
    if isinstance(error, OSError) and error.filename and error.strerror:
        file_name = escape_controls(os.fsdecode(error.filename), UNSAFE_IN_FILE_NAME)
        return f"Error: {file_name}: {error.strerror}"
    return f"Error: {error}" if isinstance(error, NeuralChunkError | OSError) else None
