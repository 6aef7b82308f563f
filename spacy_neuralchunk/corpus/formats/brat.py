"""brat's standoff format: a `.ann` file next to each `.txt` file."""

import re
from collections.abc import Iterator
from itertools import accumulate

from ...io.files import read_file_bytes
from ...io.locations import Location
from ...spans.chunks import Chunk
from . import offsets
from .records import Source, TextRecord

_SPAN = re.compile(r"(T\S*)\t(\S+) (\d{1,9} \d{1,9}(?:;\d{1,9} \d{1,9})*)(?:\t(.*))?")
_NORMALIZATION = re.compile(r"N\S*\t\S+ (T\S*) (\S+)(?:\t(.*))?")


def read_brat(source: Source) -> Iterator[TextRecord]:
    """Read the whole text file as one record.

    source: The `.ann` file and the reading options.
    """
    text_file = source.copy_for_path(source.path.with_suffix(".txt"))
    text = "\n".join(text_file.lines)
    verbatim = read_file_bytes(text_file.path).decode(source.encoding).removeprefix("\ufeff")
    with source.guard_record():
        numbered = list(_parse_fragments(source))
        fragments = [fragment for _, fragment in numbered]
        variants = [text, verbatim, f"\ufeff{text}", f"\ufeff{verbatim}"]
        text = offsets.restore_line_ends(variants, fragments)
        if offsets.has_utf16_offsets(source, [(text, fragments)], default=False):
            fragments = list(offsets.convert_utf16_offsets(text, fragments))
        spans: list[tuple[int, Chunk, str]] = []
        for (number, _), fragment in zip(numbered, fragments, strict=True):
            if span := offsets.validate_span(source, number, text, fragment):
                # brat splits a span at each newline. Only such adjacent fragments are merged.
                if spans and spans[-1][0] == number and _is_adjacent(text, spans[-1][1], span):
                    span = span._replace(start=spans.pop()[1].start)
                spans.append((number, span, fragment.value or ""))
        if not spans:
            source.count_occurrence("file(s) with no spans are read as all O, annotated or not", 1)
        values = {span: value for _, span, value in spans}
        location = Location(text_file.path)
        yield TextRecord(location, text.replace("\ufeff", " "), list(values), values=values)


def _is_adjacent(text: str, first: Chunk, second: Chunk) -> bool:
    return first.end <= second.start and not text[first.end : second.start].strip()


def _parse_fragments(source: Source) -> Iterator[tuple[int, offsets.RawSpan]]:
    """Yield each contiguous fragment of each span, with its line number."""
    normalizations = (_NORMALIZATION.fullmatch(line.strip()) for line in source.lines)
    values = {match[1]: match[3] or match[2] for match in normalizations if match}
    for number, line in source.filled_lines:
        if not line.startswith("T"):
            if not line.startswith("N"):
                source.count_skipped("relation(s), event(s), attribute(s) and note(s)", number)
            continue
        if not (match := _SPAN.fullmatch(line.rstrip())):
            problem = f"expected an ID, a tab, 'label start end', a tab and text: {line!r:.60}."
            raise source.make_error(number, problem)
        ranges = [tuple(map(int, fragment.split())) for fragment in match[3].split(";")]
        # The quote is the texts of the fragments, joined by spaces.
        bounds = [0, *accumulate(end - start + 1 for start, end in ranges)]
        has_quotes = match[4] and (len(ranges) == 1 or len(match[4]) == bounds[-1] - 1)
        for i, (start, end) in enumerate(ranges):
            stop = bounds[i + 1] - 1 if i + 1 < len(ranges) else None
            quote = match[4][bounds[i] : stop] if has_quotes else None
            yield number, offsets.RawSpan(start, end, match[2], quote, values.get(match[1]))
