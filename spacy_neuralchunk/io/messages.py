"""Messages and progress on standard error."""

import sys
from typing import Any

from tqdm import tqdm

from ..errors import escape_controls


def log_message(*messages: str) -> None:
    """Print each message on a line of standard error, with control characters escaped.

    messages: The lines to print.
    """
    for message in messages:
        print(escape_controls(message), file=sys.stderr)


def create_progress_bar(**options: Any) -> tqdm:
    """Return a progress bar that refreshes only every 10 seconds if it writes to a log file.

    options: Keyword arguments of `tqdm`.
    """
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(mininterval=interval, maxinterval=interval, **options)
