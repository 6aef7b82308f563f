"""Detection of Markdown links, code and HTML tags in a string. All indices are of characters."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

_FENCE = re.compile(
    r"[ \t>]*(?:(?:[-*+]|\d\d?\.) +)?(?P<fence>`{3,}|~{3,})[ \t]*(?P<info>[^`~\s][^`~]*)?\s*"
)
_MAX_FENCED_LENGTH = 100_000  # so that a stray fence does not hide the rest of a corpus
_URL = r"(?:<[^<>\n]{0,2000}>|(?:[^\s()]|\([^\s()]{0,200}\)){0,2000}+)"
_TITLE = r"""(?:\s+(?:"[^"\n]{0,200}"|'[^'\n]{0,200}'))?"""
_BARE_TAGS = (
    "b|br|center|code|details|div|em|h[1-6]|hr|i|kbd|li|ol|p|strong|su[bp]|summary|t[dhr]|ul"
)
# A backtick that opens a quotation, as in ``this'' or `this', has no closing one after a word.
_INLINE = re.compile(
    rf"""(?=[][!`<\n])(?:
      (?<![\w`])(?P<ticks>``?)(?P<code>[^\s`](?:[^`\n]|\n(?!\s*\n)){{0,300}}+)(?<!\s)(?P=ticks)
        (?=s?\b(?<=s)|[^\w`]|$)
    | (?P<definition>(?<![^\n])\[[^]^\n]{{1,200}}\]:[ ]*<?[\w.]*[:/\#.]\S+{_TITLE}(?![^\r\n]))
    | (?P<tag><!--(?s:(?!<!--).){{0,2000}}?--> | </[a-z][a-z\d]{{0,9}}> | <(?:{_BARE_TAGS})[ ]?/?>
        | <[a-z][a-z\d]{{0,9}}\s+[a-z-]{{1,30}}=[^<>]{{1,2000}}>)
    | (?P<opening>!?\[)
    | \](?P<target>\({_URL}{_TITLE}\) | \[[^][\n]{{0,100}}\])?
    | \n[ \t\r]*\n )""",
    re.VERBOSE,
)


class RangeType(Enum):
    """How the networks read a range of a text."""

    OPENING = auto()  # not at all, and it belongs to the following text
    CLOSING = auto()  # not at all, and it belongs to the preceding text
    BLOCK = auto()  # as a sentence boundary
    CODE = auto()  # as a name


class MarkupRange(NamedTuple):
    """The characters from `start` to `end`, which are not prose."""

    start: int
    end: int
    range_type: RangeType


class FenceTracker:
    """Tracks the fenced code blocks of consecutive lines.

    A line that looks like a fence opens no block if it is a separator or a heading's underline.
    """

    def __init__(self) -> None:
        self._fence, self._length, self._is_tentative, self._follows_text = "", 0, False, False

    def read_line(self, line: str) -> bool:
        """Return whether `line`, which follows those read before, is a fence or fenced code."""
        follows_text, self._follows_text = self._follows_text, bool(line.strip())
        match = _FENCE.fullmatch(line) if "```" in line or "~~~" in line else None
        if self._fence:
            is_separator = self._is_tentative and not self._follows_text
            self._length, self._is_tentative = self._length + len(line), False
            is_closed = match and not match["info"] and match["fence"].startswith(self._fence)
            if is_closed or is_separator or self._length > _MAX_FENCED_LENGTH:
                self._fence = ""
            return not is_separator
        if match and (match["info"] or len(match["fence"]) <= (3 if follows_text else 4)):
            self._fence, self._length, self._is_tentative = match["fence"], 0, not match["info"]
        return bool(self._fence)


def find_markdown_ranges(text: str) -> Iterator[MarkupRange]:
    """Yield the ranges of `text` that are not prose. One may contain others that precede it."""
    prose_start = 0
    if "```" in text or "~~~" in text:
        tracker, start = FenceTracker(), 0
        for line in text.splitlines(keepends=True):
            if tracker.read_line(line):
                yield from _find_inline_ranges(text, prose_start, start)
                yield MarkupRange(start, prose_start := start + len(line), RangeType.BLOCK)
            start += len(line)
    yield from _find_inline_ranges(text, prose_start, len(text))


def _find_inline_ranges(text: str, start: int, end: int) -> Iterator[MarkupRange]:
    open_brackets: list[re.Match[str]] = []
    for match in _INLINE.finditer(text, start, end):
        if match["code"]:
            yield MarkupRange(match.start(), match.start("code"), RangeType.OPENING)
            yield MarkupRange(*match.span("code"), RangeType.CODE)
            yield MarkupRange(match.end("code"), match.end(), RangeType.CLOSING)
        elif match["definition"]:
            yield MarkupRange(*match.span(), RangeType.BLOCK)
        elif match["tag"]:
            is_closing = match[0].startswith("</")
            yield MarkupRange(*match.span(), RangeType.CLOSING if is_closing else RangeType.OPENING)
        elif match["opening"]:
            open_brackets.append(match)
        elif match[0][0] == "\n":
            open_brackets.clear()
        elif open_brackets and (opening := open_brackets.pop()) and match["target"]:
            yield from _find_link_ranges(text, opening, match)


def _find_link_ranges(
    text: str, opening: re.Match[str], closing: re.Match[str]
) -> Iterator[MarkupRange]:
    """The link's text stays visible, unless it is an image, as in a badge, or a note's number."""
    previous = text[opening.start() - 1] if opening.start() else " "
    first_characters = text[opening.end() : closing.start()][:4]
    is_reference = closing["target"][0] == "["
    if previous.isalnum() or is_reference and not (previous.isspace() or previous in "([*_"):
        return  # a subscript, as in `calls[0](x)`, or footnote references
    if first_characters.startswith("![") or first_characters.isdigit() and not is_reference:
        yield MarkupRange(opening.start(), closing.end(), RangeType.CLOSING)
    elif not first_characters.isdigit():
        yield MarkupRange(*opening.span(), RangeType.OPENING)
        yield MarkupRange(*closing.span(), RangeType.CLOSING)
