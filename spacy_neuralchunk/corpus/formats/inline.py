"""Slots annotated inline, as in MASSIVE and SLURP: `wake me at [time : five am]`."""

import re
from collections.abc import Iterator

from ...errors import CorpusError
from ...io.locations import Location
from ...spans.chunks import Chunk
from .records import Source, TextRecord

SPACED_SLOT = re.compile(r"\[\s?[\w./-]+\s:\s[^\[\]]+\]")
_SLOT = re.compile(r"\[\s?([^\s\[\]:][^\[\]:]{0,80}?)\s?:\s*([^\s\[\]][^\[\]]*)\]")
_SAMPLE_LINES = 200


def has_inline_slots(source: Source) -> bool:
    """Whether the first lines contain an inline slot and no tab.

    source: The file.
    """
    sample = source.lines[:_SAMPLE_LINES]
    return any(map(SPACED_SLOT.search, sample)) and not any("\t" in line for line in sample)


def read_inline_slots(source: Source) -> Iterator[TextRecord]:
    """Read a record per non-blank line.

    source: The file and the reading options.
    """
    for number, line in source.filled_lines:
        with source.guard_record():
            yield parse_inline_slots(source.get_location(number), line.strip())


def parse_inline_slots(
    location: Location, annotated: str, original: str | None = None
) -> TextRecord:
    """Separate a text from its inline slots.

    location: The file and line of the record.
    annotated: The text with its slots.
    original: The text without annotation. It becomes the record's text if only its whitespace
        differs, as in Chinese, where only `annotated` has spaces.
    """
    if re.search(r"\[[\w. ]+\s:\s", _SLOT.sub("", annotated)):
        raise CorpusError(location, "a slot is not closed, or is empty. Expected [label : words].")
    text, *parts = _SLOT.split(annotated)
    spans = []
    for label, words, following in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        spans.append(Chunk(len(text), len(text) + len(words.rstrip()), label.strip()))
        text += words.rstrip() + following
    if original is None or "".join(original.split()) != "".join(text.split()):
        return TextRecord(location, text, spans)
    offsets = ([i for i, c in enumerate(string) if not c.isspace()] for string in (text, original))
    new_offset = dict(zip(*offsets, strict=True))
    spans = [Chunk(new_offset[start], new_offset[end - 1] + 1, name) for start, end, name in spans]
    return TextRecord(location, original, spans)
