"""The package's exceptions, and the escaping that makes a message safe on a terminal."""

import re
from importlib.util import find_spec

# Control codes, line separators, bidirectional overrides and the byte-order mark.
CONTROL_CHARACTERS = "\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff"
# Surrogates represent the undecodable bytes of a file name.
_UNSAFE_IN_MESSAGE = re.compile(f"(?![\t\n])[{CONTROL_CHARACTERS}\ud800-\udfff]")
UNSAFE_IN_FILE_NAME = re.compile(f"[{CONTROL_CHARACTERS}\ud800-\udfff]")


def escape_controls(text: str, unsafe: re.Pattern[str] = _UNSAFE_IN_MESSAGE) -> str:
    """Replace each character of `text` that matches `unsafe` by an escape such as `\\u{1b}`."""
    return unsafe.sub(lambda match: f"\\u{{{ord(match[0]):x}}}", text)


class NeuralChunkError(ValueError):
    """Invalid input or settings. The message says how to correct them."""

    def __str__(self) -> str:
        return escape_controls(super().__str__())


class CorpusError(NeuralChunkError):
    """A corpus file that cannot be parsed.

    location: The file, and the line or record at which parsing stopped.
    problem: The description of the error.
    """

    def __init__(self, location: object, problem: str) -> None:
        super().__init__(location, problem)

    def __str__(self) -> str:
        location, problem = self.args
        return f"{escape_controls(str(location), UNSAFE_IN_FILE_NAME)}: {escape_controls(problem)}"


def require_packages(purpose: str, *packages: str, extra: str) -> None:
    """Raise NeuralChunkError unless optional dependencies are installed. None is imported.

    purpose: What needs them, as the subject of the error message.
    packages: Their top-level module names.
    extra: The extra of this package that installs them.
    """
    if missing := " and ".join(name for name in packages if not find_spec(name)):
        raise NeuralChunkError(f"{purpose} requires {missing}. Install spacy-neuralchunk[{extra}].")
