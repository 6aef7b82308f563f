"""The `merge_chunks` component."""

from functools import partial
from itertools import pairwise
from math import isqrt

from spacy.language import Language
from spacy.tokens import Doc, Span, Token

from ..compat import read_stored_spans
from ..spans.chunks import CHUNKS_KEY
from ..spans.group_index import get_group_index
from ..spans.groups import MERGED, remap_group
from .noun_phrases import find_head_index
from .syntax import get_syntax
from .syntax_columns import Syntax

_CONTENT_POS = ("NOUN", "PROPN", "VERB")


@Language.factory("merge_chunks", retokenizes=True, default_config={"spans_key": CHUNKS_KEY})
def make_merge_chunks(nlp: Language, name: str, spans_key: str) -> "partial[Doc]":
    """Create the component `name` of `nlp`, which merges the spans under `spans_key`."""
    return partial(merge_chunks, spans_key=spans_key)


def merge_chunks(doc: Doc, *, spans_key: str = CHUNKS_KEY) -> Doc:
    """Merge each chunk into one token, and realign every span group to the new tokens.

    No merge crosses an entity boundary. A merged token has the tags of its head word.

    doc: The Doc, which is modified and returned.
    spans_key: The span group that holds the chunks.
    """
    chunks = get_group_index(doc, spans_key).get_disjoint_spans()
    spans = [span for chunk in chunks for span in _split_at_entities(chunk) if len(span) > 1]
    old_groups = {key: (read_stored_spans(group), group.attrs) for key, group in doc.spans.items()}
    # With a parse, spaCy takes the tags from `span.root`. Without one, that is the first token.
    is_tagged = any(map(doc.has_annotation, ("TAG", "POS", "MORPH")))
    if spans and is_tagged and not doc.has_annotation("DEP"):
        syntax = get_syntax(doc, spans_key)
        for span in spans:
            first, head = span[0], _find_head(span, syntax)
            first.tag, first.pos, first.morph = head.tag, head.pos, head.morph
    # Each `retokenize` block takes O(tokens + spans ** 2) time. This batch size balances the terms.
    batch_size = 10 * isqrt(len(doc))
    while spans:  # from the end, so that the remaining spans keep their token indices
        with doc.retokenize() as retokenizer:
            for span in spans[-batch_size:]:
                retokenizer.merge(span)
        del spans[-batch_size:]
    for key, (old_spans, attrs) in old_groups.items():
        doc.spans[key] = remap_group(doc, key, old_spans, attrs | {MERGED: True})
    return doc


def _split_at_entities(chunk: Span) -> list[Span]:
    cuts = [b.i for a, b in pairwise(chunk) if b.ent_iob_ == "B" or b.ent_type != a.ent_type]
    return [chunk.doc[start:end] for start, end in pairwise([chunk.start, *cuts, chunk.end])]


def _find_head(span: Span, syntax: Syntax | None) -> Token:
    """Without `syntax`, the head is the last noun or verb, or else the last token."""
    if syntax is None:
        return max(span, key=lambda token: (token.pos_ in _CONTENT_POS, token.i))
    return span.doc[find_head_index(span.doc, span.start, span.end, syntax)]
