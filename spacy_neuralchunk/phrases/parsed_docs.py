"""Chunks for a Doc that has only a parse."""

from weakref import WeakKeyDictionary

from spacy.tokens import Doc, Span

from ..dependency_rules.chunks import derive_chunks, has_universal_relations
from ..dependency_rules.parses import is_parsed
from ..spans.chunks import CHUNKS_KEY
from ..spans.groups import create_group
from ..spans.token_offsets import TokenOffsets

_copies: WeakKeyDictionary[Doc, tuple[TokenOffsets, Doc]] = WeakKeyDictionary()


def get_chunked_doc(span: Span, key: str) -> Doc:
    """Return the Doc of `span` or, if it has a parse but lacks the default span group `key`, a
    cached copy with the chunks of that parse. The Doc itself is not modified."""
    if key in (doc := span.doc).spans or key != CHUNKS_KEY:
        return doc
    token_indices = (span.start, span.end) if span.start else None
    if doc not in _copies or not _copies[doc][0].is_current(doc, token_indices):
        if len(doc) and not (is_parsed(doc) and has_universal_relations([doc])):
            return doc
        copy = doc.copy()
        chunks = [Span(copy, *chunk) for chunk in derive_chunks([doc])[0]] if len(doc) else []
        copy.spans[key] = create_group(copy, key, chunks, {})
        _copies[doc] = TokenOffsets(doc), copy
    return _copies[doc][1]
