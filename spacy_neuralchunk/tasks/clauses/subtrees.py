"""The boundaries of a parse's verb-headed subtrees, as a tag for each token.

They approximate clauses, so a clause finder that reads them learns only its corpus's conventions.
"""

from collections.abc import Iterable
from itertools import accumulate

from spacy.attrs import DEP, HEAD, TAG
from spacy.tokens import Doc

from ...spans.chunks import Chunk

_VERB_TAGS = ("VB", "MD")
_SUBJECT_RELATIONS = {"nsubj", "nsubjpass", "csubj", "csubjpass", "expl"}
_NON_CLAUSAL_RELATIONS = {"aux", "auxpass", "amod", "compound"}
_MAX_BOUNDARY_COUNT, _MAX_DEPTH = 3, 6


def tag_subtree_starts(doc: Doc) -> list[str]:
    """Tag each token of `doc` with the count of subtrees that start at it, and the innermost."""
    return _tag_boundaries(((tree.start, tree.label) for tree in _find_subtrees(doc)), len(doc))


def tag_subtree_ends(doc: Doc) -> list[str]:
    """Tag each token of `doc` with the count of subtrees that end at it, and the innermost."""
    return _tag_boundaries(((tree.end - 1, tree.label) for tree in _find_subtrees(doc)), len(doc))


def tag_subtree_depths(doc: Doc) -> list[str]:
    """Tag each token of `doc` with the count of subtrees that contain it."""
    changes = [0] * (len(doc) + 1)
    for start, end, _ in _find_subtrees(doc):
        changes[start] += 1
        changes[end] -= 1
    return [str(min(depth, _MAX_DEPTH)) for depth in accumulate(changes[:-1])]


def _tag_boundaries(boundaries: Iterable[tuple[int, str]], token_count: int) -> list[str]:
    counts, labels = [0] * token_count, [""] * token_count
    for i, label in boundaries:
        counts[i], labels[i] = min(counts[i] + 1, _MAX_BOUNDARY_COUNT), labels[i] or label
    return [f"{count}{label}" for count, label in zip(counts, labels, strict=True)]


def _find_subtrees(doc: Doc) -> list[Chunk]:
    """Innermost first. A label is the head's relation, with "+" if it has a subject."""
    values = doc.to_array([TAG, DEP, HEAD])  # creating a Token for each word is much slower
    names = {key: doc.vocab.strings[int(key)] for key in set(values[:, :2].ravel().tolist())}
    tags, relations = ([names[key] for key in column] for column in values[:, :2].T.tolist())
    offsets = values[:, 2].astype("int64").tolist()
    with_subject = {
        i + offsets[i] for i, name in enumerate(relations) if name in _SUBJECT_RELATIONS
    }
    trees = []
    for i, (tag, relation) in enumerate(zip(tags, relations, strict=True)):
        is_verb = tag.startswith(_VERB_TAGS) and relation not in _NON_CLAUSAL_RELATIONS
        if is_verb or i in with_subject:
            first, last = doc[i].left_edge.i, doc[i].right_edge.i
            # Parsers attach punctuation at a subtree's boundary almost at random.
            while first < i and relations[first] == "punct":
                first += 1
            while last > i and relations[last] == "punct":
                last -= 1
            trees.append(Chunk(first, last + 1, relation + "+" * (i in with_subject)))
    return sorted(trees, key=lambda tree: tree.end - tree.start)
