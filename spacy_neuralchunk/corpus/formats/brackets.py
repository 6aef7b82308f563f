"""One sentence per line, with chunks as `[NP the cat]` and clauses as `(S it fell)`."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ...spans.chunks import CHUNKS_KEY, Chunk, sort_outermost_first
from ...spans.notation import unescape_bracketed_word, unescape_text
from .records import Source, TokenRecord, parse_intent_comment

_LEXEME = re.compile(r"\[(?P<label>[^\s\[\]]+)(?=\s+[^\s\]])|(?P<word>[^\s\[\]]+)|\S")
_CLAUSE_OPENER = re.compile(r"\([^\W\d][^\s()\[\]]*")
_HAS_CLAUSE = re.compile(rf"(?<!\S){_CLAUSE_OPENER.pattern}\s+\S")
_UNMATCHED_BRACKET = (
    "the {} at character {} belongs to no chunk such as [NP the cat], or clause such as "
    "(S it fell). Write a literal square bracket as -LSB- or -RSB-."
)


def read_bracketed(source: Source) -> Iterator[TokenRecord]:
    """Read a record per line. Its spans are the clauses if the file has any.

    source: The file and the reading options.
    """
    nested = source.column != CHUNKS_KEY and any(map(_HAS_CLAUSE.search, source.lines))
    intent = None
    for number, line in enumerate(source.lines, 1):
        if not (next_intent := parse_intent_comment([line])):
            with source.guard_record():
                words, chunks, clauses = _parse_line(source, number, line)
                spans, given = (clauses, chunks or None) if nested else (chunks, None)
                location = replace(source.get_location(number), source_line=line.strip())
                yield TokenRecord(location, words, spans, nested, given_chunks=given, intent=intent)
        intent = next_intent


def _parse_line(
    source: Source, number: int, line: str
) -> tuple[list[str], list[Chunk], list[Chunk]]:
    """Return the words, the chunks and the clauses."""
    words: list[str] = []
    # Both are keyed by closing bracket. An open span is (word index, label, character offset).
    spans: dict[str, list[Chunk]] = {"]": [], ")": []}
    open_spans: dict[str, list[tuple[int, str, int]]] = {"]": [], ")": []}
    has_clauses = bool(_HAS_CLAUSE.search(line))

    def make_bracket_error(offset: int) -> Exception:
        return source.make_error(number, _UNMATCHED_BRACKET.format(line[offset], offset + 1))

    def close_span(offset: int) -> None:
        stack = open_spans.get(line[offset])
        if not stack or stack[-1][0] == len(words):
            raise make_bracket_error(offset)
        start, label, _ = stack.pop()
        spans[line[offset]].append(Chunk(start, len(words), unescape_text(label)))

    for lexeme in _LEXEME.finditer(line):
        text, offset = lexeme[0], lexeme.start()
        if lexeme["label"] and not open_spans["]"]:
            open_spans["]"].append((len(words), lexeme["label"], offset))
        elif not lexeme["word"]:
            close_span(offset)
        elif has_clauses and _CLAUSE_OPENER.fullmatch(text):
            open_spans[")"].append((len(words), text[1:], offset))
        else:
            # A parenthesis after a space is a word. Those after a word or a chunk close clauses.
            literal = "" if line[offset - 1 : offset] == "]" else text[0]
            word = (text.rstrip(")") or literal) if has_clauses else text
            words += [unescape_bracketed_word(word)] if word else []
            for closer_offset in range(offset + len(word), lexeme.end()):
                close_span(closer_offset)
    if unclosed := open_spans["]"] + open_spans[")"]:
        raise make_bracket_error(unclosed[0][2])
    return words, spans["]"], sort_outermost_first(reversed(spans[")"]))
