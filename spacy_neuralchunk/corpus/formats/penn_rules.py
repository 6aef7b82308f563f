"""Converting a Penn tree to chunks and clauses, by the conventions of CoNLL-2000 and CoNLL-2001.

Premodifier phrases are first flattened into their parent. A chunk is then a run of words directly
under one phrase, up to that phrase's head.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from ...spans.chunks import Chunk, sort_outermost_first

EMPTY_ELEMENT = "-NONE-"
_CLAUSES = {"S", "SBAR", "SBARQ", "SINV", "SQ"}
_ALWAYS_FLATTENED = {"NML", "NAC", "NX", "QP", "X"}
_MODIFIERS = {"ADJP", "ADVP", "UCP"}
_VERB_TAG = re.compile("VB|MD|TO")
_WORD_TAG = re.compile(r"(?!HYPH|SYM|CC)[A-Z$#]")
# The part-of-speech tags that can head each chunk type.
_HEAD_TAGS = {
    **dict.fromkeys(("ADJP", "ADVP", "PRT", "INTJ", "UCP", "SBAR"), _WORD_TAG),
    **dict.fromkeys(("PP", "CONJP", "LST"), re.compile("(?!HYPH|SYM)[A-Z]")),
    "NP": re.compile("(?!HYPH|CC)[A-Z$#]"),
    "VP": re.compile("VB|MD|TO|JJ|NN|POS|FW|SYM"),
}
_NON_INITIAL_TAGS = {",", ".", ":", "``"}


@dataclass
class Node:
    """A phrase or a leaf of a constituency tree.

    label: The phrase label with its function tags, or a leaf's part-of-speech tag.
    word: The word of a leaf. Empty for a phrase.
    children: The child nodes.
    start, end: The range of words that it covers, not counting empty elements.
    """

    label: str
    word: str = ""
    children: list["Node"] = field(default_factory=list)
    start: int = 0
    end: int = 0

    @property
    def category(self) -> str:
        """NP for both NP-SBJ-1 and WHNP. Empty for a leaf."""
        return "" if self.word else re.split("[-=|]", self.label)[0].removeprefix("WH")

    def iterate_leaves(self) -> Iterator["Node"]:
        """Yield the leaves in order, without empty elements."""
        if self.word and self.start < self.end:
            yield self
        for child in self.children:
            yield from child.iterate_leaves()


def find_chunks(node: Node) -> list[Chunk]:
    """Return the chunks in order.

    node: The root of a tree or subtree.
    """
    parts, category = _flatten_phrase(node), node.category
    chunks = [chunk for part in parts if not part.word for chunk in find_chunks(part)]
    head_tag, direct_chunks = _HEAD_TAGS.get(category), []
    for run in (list(run) for is_word, run in groupby(parts, lambda p: bool(p.word)) if is_word):
        if heads := [word for word in run if head_tag and head_tag.match(word.label)]:
            first = next(w for w in run if w.label not in _NON_INITIAL_TAGS or category == "PP")
            direct_chunks.append(Chunk(first.start, heads[-1].end, category))
    # A noun phrase has one head. Words that a nested phrase separates from it are in no chunk.
    return sorted(chunks + (direct_chunks[-1:] if category == "NP" else direct_chunks))


def _normalize_children(node: Node) -> list[Node]:
    """Drop empty elements, and move a possessive marker from the possessor to its parent."""
    children: list[Node] = []
    for child in (child for child in node.children if child.start < child.end):
        if child.category in _ALWAYS_FLATTENED:
            children += _normalize_children(child)
        elif child.category == node.category == "NP" and child.children[-1].label == "POS":
            *possessor, marker = child.children
            children += [Node("NP", "", possessor, child.start, marker.start), marker]
        else:
            children.append(child)
    return children


def _flatten_phrase(node: Node) -> list[Node]:
    """Return the words and phrases under `node` after flattening its premodifiers."""
    children = _normalize_children(node)
    if node.category == "VP":
        return _flatten_verb_group(children)
    if node.category not in ("NP", "ADJP", "ADVP"):
        return children
    heads = [i for i, child in enumerate(children) if child.word and _WORD_TAG.match(child.label)]
    if node.category == "NP" and not heads and all(child.category != "NP" for child in children):
        heads = [len(children)]
    head = max(heads, default=0)
    return list(_flatten_modifiers(children[:head])) + children[head:]


def _flatten_modifiers(nodes: list[Node]) -> Iterator[Node]:
    for node in nodes:
        is_modifier = node.category in _MODIFIERS
        yield from _flatten_modifiers(_normalize_children(node)) if is_modifier else [node]


def _flatten_verb_group(children: list[Node], *, has_verb: bool = False) -> list[Node]:
    """Flatten auxiliaries, the adverbs among them and bare infinitives into one verb group."""
    parts: list[Node] = []
    for i, child in enumerate(children):
        after = next((node for node in children[i + 1 :] if node.category != "ADVP"), Node(""))
        precedes_verb = after.category == "VP" or after.word and _VERB_TAG.match(after.label)
        if child.word and child.label != ",":
            parts.append(child)
            has_verb |= bool(_VERB_TAG.match(child.label))
        elif child.category == "ADVP" and precedes_verb:
            parts += _flatten_modifiers([child])
        elif has_verb and (child.category == "VP" or _is_bare_infinitive(child)):
            parts += _flatten_verb_group(_normalize_children(child), has_verb=True)
            return parts + children[i + 1 :]
        else:
            return parts + children[i:]
    return parts


def _is_bare_infinitive(node: Node) -> bool:
    """Whether `node` is a subjectless complement clause, with no function tag such as PRP."""
    categories = [child.category for child in _normalize_children(node) if child.category != "ADVP"]
    return bool(re.fullmatch(r"S([-=]\d+)*", node.label)) and categories == ["VP"]


def find_clauses(tree: Node, chunks: list[Chunk]) -> list[Chunk]:
    """Return the clauses, outermost first.

    tree: The root node.
    chunks: Its chunks. A clause with a boundary inside one, as in "wants to go", is omitted.
    """
    inside = {i for start, end, _ in chunks for i in range(start + 1, end)}
    clauses, stack = set(), [tree]
    while stack:
        node = stack.pop()
        stack += node.children
        if node.category in _CLAUSES and node.start < node.end:
            clauses.add(Chunk(node.start, node.end, "S"))
    return sort_outermost_first(clause for clause in clauses if inside.isdisjoint(clause[:2]))
