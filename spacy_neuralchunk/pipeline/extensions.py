"""Token and span extensions. They are computed from the span groups, so they survive a DocBin."""

from collections.abc import Callable
from functools import partial

from spacy.tokens import Span, Token

from ..errors import NeuralChunkError
from ..spans.chunks import CHUNKS_KEY, CLAUSES_KEY
from ..spans.group_index import GroupIndex, get_group_index
from ..spans.groups import SCORES

_PREFIXES = {CHUNKS_KEY: "chunk", CLAUSES_KEY: "clause"}

_Extension = tuple[type[Span] | type[Token], str, Callable[..., object]]


def register_extensions(key: str, *, nested: bool) -> None:
    """Register a component's extensions, or none of them if one of the names is already in use.

    key: The component's `spans_key`.
    nested: Whether to register the extensions of nested spans instead of those of chunks.
    """
    prefix = _PREFIXES.get(key, key)
    extensions: list[_Extension] = [(Span, f"{prefix}_score", _get_score)]
    if nested:
        extensions += [(Span, f"{prefix}_parent", _get_parent)]
        extensions += [(Span, f"{prefix}_depth", _get_depth)]
    else:
        extensions += [(Token, f"{prefix}_iob", _get_iob_tag)]
        extensions += [(Span, f"{name}_value", _get_value) for name in (prefix, key)]
    for container, name, function in extensions:
        if not container.has_extension(name):
            continue
        _, _, getter, _ = container.get_extension(name)
        if not isinstance(getter, partial) or (getter.func, getter.args) != (function, (key,)):
            raise NeuralChunkError(
                f"The extension {container.__name__}._.{name} is already registered, and a "
                f"component with spans_key='{key}' needs that name. Rename that extension, call "
                f"{container.__name__}.remove_extension('{name}'), or set another spans_key."
            )
    for container, name, function in extensions:
        container.set_extension(name, getter=partial(function, key), force=True)


def _get_iob_tag(key: str, token: Token) -> str:
    return get_group_index(token.doc, key, token.i).tags[token.i] if key in token.doc.spans else ""


def _find_span(key: str, span: Span) -> tuple[GroupIndex, int] | tuple[None, None]:
    """Return the tables of the group `key` and the index of `span` in it, if it is a member."""
    if key in span.doc.spans:
        index = get_group_index(span.doc, key, span.start, span.end)
        if (i := index.find_span_index(span)) is not None:
            return index, i
    return None, None


def _get_score(key: str, span: Span) -> float | None:
    index, i = _find_span(key, span)
    if index is None or i is None or (score_index := index.score_indices[i]) is None:
        return None
    return float(index.group.attrs[SCORES][score_index])


def _get_value(key: str, span: Span) -> str:
    index, i = _find_span(key, span)
    return (span if index is None or i is None else index.group[i]).kb_id_ or span.text


def _get_parent(key: str, span: Span) -> Span | None:
    index, i = _find_span(key, span)
    if index is None or i is None or (parent := index.parents[i]) is None:
        return None
    return index.group[parent]


def _get_depth(key: str, span: Span) -> int | None:
    index, i = _find_span(key, span)
    return None if index is None or i is None else index.depths[i]
