"""Formats with parallel word and tag sequences: ATIS, and `seq.in` next to `seq.out`."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from ...spans.chunks import TAG
from .records import Source, TokenRecord

WORDS_FILE, TAGS_FILE, INTENTS_FILE = "seq.in", "seq.out", "label"
_ATIS_LINE = re.compile(r"\s*BOS\s(.*?)\sEOS\s(.*)")


def is_atis(source: Source) -> bool:
    """Whether the first line has the form `BOS words EOS tags`.

    source: The file.
    """
    return bool(_ATIS_LINE.fullmatch(source.first_line))


def read_atis(source: Source) -> Iterator[TokenRecord]:
    """Read a record per non-blank line.

    source: The file and the reading options.
    """
    for number, line in source.filled_lines:
        with source.guard_record():
            if not (match := _ATIS_LINE.fullmatch(line)):
                raise source.make_error(number, "expected 'BOS words EOS', a tab, and the tags.")
            tags = match[2].split()
            record = source.build_record(number, match[1].split(), tags[1:-1])
            if tags and not TAG.fullmatch(tags[-1]):  # the tag of EOS is often the intent
                record.intent = tags[-1]
            yield record


def is_seq_file(source: Source) -> bool:
    """Whether the file is named `seq.in`.

    source: The file.
    """
    return source.path.name == WORDS_FILE


def read_seq_files(source: Source) -> Iterator[TokenRecord]:
    """Read a record per line, with tags from `seq.out` and intents from `label`, if it exists.

    source: The `seq.in` file and the reading options.
    """
    tag_file = source.copy_for_path(source.path.with_name(TAGS_FILE))
    intent_file = source.copy_for_path(source.path.with_name(INTENTS_FILE))
    intents = intent_file.lines if intent_file.path.is_file() else []
    rows = zip_longest(source.lines, tag_file.lines, intents, fillvalue="")
    for number, (words, tags, intent) in enumerate(rows, 1):
        if not (words + tags + intent).strip():
            continue
        with source.guard_record():
            if intents and not (intent.strip() and words.strip()):
                problem = f"expected one intent per line of {WORDS_FILE}."
                raise intent_file.make_error(number, problem)
            record = tag_file.build_record(number, words.split(), tags.split())
            record.location, record.intent = source.get_location(number), intent.strip()
            yield record
