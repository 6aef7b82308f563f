"""Converting integer tag IDs and labels without a B- or I- prefix to tags."""

import re
from collections.abc import Sequence
from pathlib import Path

from ...errors import NeuralChunkError
from ...io.files import read_file_lines
from ...spans.chunks import OUTSIDE, TAG
from .json_text import parse_json

NO_LABEL = {"o", "0", "other", "none", "_", ""}
_HAS_PREFIX = re.compile(r"[BI]|[BI][-_.].*|.*[-_][BI]", re.IGNORECASE)


def map_unprefixed_labels(names: Sequence[str]) -> dict[str, str]:
    """Map labels such as `CITY` to tags such as `I-CITY`, so that a run of one label is a span.

    names: All labels of a corpus.
    Returns an empty dict if any of them has a prefix.
    """
    if any(_HAS_PREFIX.fullmatch(name) or len(name) > 2 and TAG.fullmatch(name) for name in names):
        return {}
    # In a corpus that uses O, OTHER and NONE are ordinary labels.
    null = {"o", "0", "_", ""} if OUTSIDE in names else NO_LABEL
    return {name: OUTSIDE if name.lower() in null else f"I-{name}" for name in names if name != "-"}


def convert_to_tags(names: Sequence[str]) -> list[str]:
    """Return a valid tag for each name, or raise a NeuralChunkError.

    names: Tags, or labels that all lack a prefix.
    """
    label_tags = map_unprefixed_labels(names)
    tags = [label_tags.get(name, name) for name in names]
    if invalid := [tag for tag in tags if not TAG.fullmatch(tag)]:
        raise NeuralChunkError(f"The label {invalid[0]!r} is not a tag such as B-NP, I-NP or O.")
    return tags


def parse_labels_option(option: str | Sequence[str] | None) -> list[str]:
    """Return the tag for each integer tag ID.

    option: The value of --labels: a list, a comma-separated string, or the path of a file with
        one name per line, a JSON list, or a JSON object between names and IDs.
    """
    if not isinstance(option, str):
        return convert_to_tags(option or ())
    if "," in option:
        return convert_to_tags([name.strip() for name in option.split(",")])
    if not Path(option).is_file():
        raise NeuralChunkError(f"--labels {option}: expected a file, or tags such as O,B-city.")
    text = "\n".join(read_file_lines(Path(option), "utf-8")).strip()
    if not text.startswith(("[", "{")):
        return convert_to_tags([name.strip() for name in text.splitlines()])
    names = parse_json(text, option, is_line=False)
    if isinstance(names, dict):  # from name to ID, or from ID to name
        by_id = {str(k): v for k, v in names.items()} | {str(v): k for k, v in names.items()}
        names = [by_id.get(str(i)) for i in range(len(names))]
    if not all(isinstance(name, str) for name in names):
        raise NeuralChunkError(f"--labels {option}: expected a name for each ID, starting at 0.")
    return convert_to_tags(names)
