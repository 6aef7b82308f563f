"""Token tags besides the gold spans: a network's `given` inputs, or its `side_tasks` targets."""

from collections.abc import Callable, Collection, Sequence

from spacy.tokens import Doc

from ...errors import NeuralChunkError
from ...spans.alignment import convert_to_chunks
from ...spans.chunks import encode_tags
from ...spans.groups import get_aligned_group
from . import subtrees

_POS_TAG = "tag"
_PARSE_TAGGERS: dict[str, Callable[[Doc], list[str]]] = {
    "dep": lambda doc: [token.dep_ for token in doc],
    "subtrees_opening": subtrees.tag_subtree_starts,
    "subtrees_closing": subtrees.tag_subtree_ends,
    "subtrees_around": subtrees.tag_subtree_depths,
}


def get_required_attributes(names: Collection[str]) -> list[str]:
    """Return the token attributes from which the tags `names` are derived."""
    if not _PARSE_TAGGERS.keys().isdisjoint(names):
        return ["TAG", "HEAD", "DEP"]
    return ["TAG"] if _POS_TAG in names else []


def get_tags(doc: Doc, name: str) -> list[str] | None:
    """Return a tag for each token of `doc`, or None if it lacks the annotation.

    name: "tag" for `token.tag_`, a kind of tag from the parse, or a span group for its IOB tags.
    """
    if name == _POS_TAG and doc.has_annotation("TAG"):
        tags = [token.tag_ for token in doc]
    elif name in _PARSE_TAGGERS and doc.has_annotation("DEP"):
        tags = _PARSE_TAGGERS[name](doc)
    elif name != _POS_TAG and name in doc.spans:
        tags = encode_tags(convert_to_chunks(doc, get_aligned_group(doc, name)), len(doc))
    else:
        return None
    return [f"{name} {tag}" for tag in tags]


def require_tags(doc: Doc, name: str) -> Sequence[str]:
    """As `get_tags` for `doc` and `name`, but raise if a Doc with words lacks the annotation."""
    if (tags := get_tags(doc, name)) is not None:
        return tags
    if all(token.is_space for token in doc):
        return [name] * len(doc)
    sources = {_POS_TAG: "token.tag_", **dict.fromkeys(_PARSE_TAGGERS, "the dependency parse")}
    raise NeuralChunkError(
        f"This model reads {sources.get(name, f'doc.spans[{name!r}]')}, which is not set. Put a "
        "component that sets it earlier in the pipeline. In training, list that component in "
        "annotating_components, or name the input in the corpus reader's `given`."
    )
