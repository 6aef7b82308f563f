"""Penn Treebank trees, read as CoNLL-2000 chunks or as CoNLL-2001 clauses."""

import re
from collections.abc import Iterator
from itertools import islice

from ...spans.chunks import CLAUSES_KEY
from .penn_rules import EMPTY_ELEMENT, Node, find_chunks, find_clauses
from .records import Source, TokenRecord
from .rows import is_annotation

_TREE_START = re.compile(r"\(\s*[\w=-]*\s*\([A-Z][\w=$|-]*(\s|(?=\())")
_LEXEME = re.compile(r"[()]|[^\s()]+")
_ROOT = re.compile(r"\( *(\(|$)|\((ROOT|TOP)\b")
_MAX_DEPTH = 200
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_ESCAPE = re.compile(r"-[LR][RSC]B-|\\(?=[/*])", re.IGNORECASE)


def is_penn(source: Source) -> bool:
    """Whether the file starts with a bracketed tree.

    source: The file.
    """
    lines = [line for _, line in islice(_iterate_lines(source), 3)]
    # The first words of a column file can resemble a tree, as in "(" followed by "(S".
    is_table = all("\t" in line and is_annotation(line.split("\t")[-1]) for line in lines)
    return bool(_TREE_START.match(" ".join(lines).strip())) and not is_table


def read_penn(source: Source) -> Iterator[TokenRecord]:
    """Read a record per tree. Its spans are clauses if `source.column` or `source.key` says so.

    source: The file and the reading options.
    """
    for number, text in _split_trees(source):
        with source.guard_record():
            for tree in _parse_trees(source, number, text):
                leaves, chunks = list(tree.iterate_leaves()), find_chunks(tree)
                words = [_unescape_word(leaf.word) for leaf in leaves]
                record = TokenRecord(source.get_location(number), words, chunks)
                record.pos_tags = [leaf.label for leaf in leaves]
                if CLAUSES_KEY in (source.column, source.key):
                    record.spans, record.given_chunks = find_clauses(tree, chunks), chunks
                    record.nested = True
                yield record


def _iterate_lines(source: Source) -> Iterator[tuple[int, str]]:
    """Skip the copyright notice of the original Treebank files, whose lines start with `*x*`."""
    return ((number, line) for number, line in source.filled_lines if not line.startswith("*x*"))


def _unescape_word(word: str) -> str:
    return _ESCAPE.sub(lambda match: _BRACKETS.get(match[0].upper(), ""), word)


def _split_trees(source: Source) -> Iterator[tuple[int, str]]:
    """Yield each tree's first line number and text. An unbalanced tree ends at the next root."""
    first_line, lines, depth = 0, list[str](), 0
    for number, line in _iterate_lines(source):
        if lines and (depth <= 0 or _ROOT.match(line)):
            yield first_line, " ".join(lines)
            lines, depth = [], 0
        first_line = first_line if lines else number
        lines.append(line)
        depth += line.count("(") - line.count(")")
    if lines:
        yield first_line, " ".join(lines)


def _parse_trees(source: Source, number: int, text: str) -> list[Node]:
    stack, word_count, previous = [Node("")], 0, ""
    for lexeme in _LEXEME.findall(text):
        node, is_outside = stack[-1], len(stack) == 1
        if lexeme == "(":
            node.children.append(Node("", start=word_count))
            stack.append(node.children[-1])
        elif is_outside or (lexeme != ")" and (node.children or node.word)):
            raise source.make_error(number, f"{lexeme!r} is not part of a node such as (NN cat).")
        elif lexeme == ")":
            stack.pop().end = word_count
            word_count = word_count if len(stack) > 1 else 0
        elif previous == "(":
            node.label = lexeme
        else:
            node.word = lexeme
            word_count += node.label != EMPTY_ELEMENT
        if len(stack) > _MAX_DEPTH:
            raise source.make_error(number, f"the tree exceeds the maximum depth of {_MAX_DEPTH}.")
        previous = lexeme
    if len(stack) > 1:
        raise source.make_error(number, "a bracket of this tree is never closed.")
    return stack[0].children
