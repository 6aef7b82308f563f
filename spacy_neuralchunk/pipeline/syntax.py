"""A Doc's syntax on demand: from its parse, the pipeline's own model, or the bundled one."""

from functools import cache
from typing import NamedTuple, Protocol
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
from spacy.attrs import DEP, HEAD, IDX
from spacy.strings import get_string_id
from spacy.tokens import Doc
from spacy.vocab import Vocab

from ..dependency_rules.parses import is_parsed
from ..inference.devices import get_current_device
from ..model.architectures import build_default_chunker
from ..model.shim import NetworkShim
from ..model.thinc_model import get_shim
from ..networks.heads.roles import Column
from ..spans.chunks import NOUN_PHRASE
from ..spans.group_index import get_group_index
from ..spans.groups import MERGED
from ..text.languages import get_language_rules
from ..text.sentences import TokenTable
from ..text.token_flags import Flags
from .predicted_syntax import PredictedSyntax
from .syntax_columns import PHRASE_COLUMNS, Columns, Syntax
from .token_annotations import ChunkBounds, TokenAnnotations

_PROVIDERS_KEY = "spacy_neuralchunk.syntax_providers"  # in `Vocab.cfg`, which is never serialized


class _CachedBatch(NamedTuple):
    """The syntax of a batch, which is valid for each Doc that still matches `snapshot`."""

    key: str  # the span group of the chunks
    columns: Columns
    attributes: list[int]
    snapshot: np.ndarray  # [tokens, attributes]


# Each Doc's batch, and its start and end in that batch.
_syntax_cache: WeakKeyDictionary[Doc, tuple[_CachedBatch, int, int]] = WeakKeyDictionary()


class SyntaxProvider(Protocol):
    """A component that can run its syntax heads on a Doc after chunking it."""

    @property
    def has_role_heads(self) -> bool:
        """Whether the model is of format 2, and so predicts roles and flags instead of trees."""

    def predict_syntax(self, doc: Doc) -> PredictedSyntax | None:
        """Return the syntax of `doc`, or None if the model has no syntax heads for its language."""


def register_syntax_provider(provider: SyntaxProvider, key: str, vocab: Vocab) -> None:
    """Make `provider` the model behind the span group `key` of every Doc with `vocab`.

    The vocab holds a weak reference, since it is all that links a copied or reloaded Doc to its
    pipeline.
    """
    if _PROVIDERS_KEY not in (settings := vocab.cfg):
        settings[_PROVIDERS_KEY] = WeakValueDictionary()
    if settings[_PROVIDERS_KEY].get(key) is not provider:  # a lookup is faster than a store
        settings[_PROVIDERS_KEY][key] = provider


def cache_syntax(annotations: TokenAnnotations, key: str, columns: Columns) -> None:
    """Store the syntax of a batch for each of its Docs, until its tokens or its tree change.

    annotations: The batch, after any attributes are written.
    key: The span group that holds the chunks.
    columns: The columns of the batch.
    """
    # Only a format 2 model, which ignores the Doc's tree, supplies the columns of the boundaries.
    attributes = [IDX] if Column.STARTS_SEGMENT in columns else [IDX, HEAD, DEP]
    snapshot = np.array([annotations.existing[name] for name in attributes]).T
    batch, offsets = _CachedBatch(key, columns, attributes, snapshot), annotations.doc_offsets
    for doc, start, end in zip(annotations.docs, offsets, offsets[1:], strict=False):
        _syntax_cache[doc] = batch, start, end


def get_syntax(doc: Doc, key: str) -> Syntax | None:
    """Return the syntax of `doc`, whose chunks are under `key`.

    Returns None if the Doc has no usable parse, and no model predicts its language's syntax.
    """
    if not len(doc):
        return Syntax(dict.fromkeys(PHRASE_COLUMNS, np.zeros(0, np.int64)), 0, 0)
    if cached := _syntax_cache.get(doc):
        batch, start, end = cached
        current = doc.to_array(batch.attributes)  # type: ignore[arg-type]
        if batch.key == key and current.tobytes() == batch.snapshot[start:end].tobytes():
            return Syntax(batch.columns, start, end)
    annotations = TokenAnnotations([doc])
    if (columns := _compute_columns(annotations, key)) is None:
        return None
    cache_syntax(annotations, key, columns)
    return Syntax(columns, 0, len(doc))


def _compute_columns(annotations: TokenAnnotations, key: str) -> Columns | None:
    (doc,) = annotations.docs
    provider: SyntaxProvider | None = doc.vocab.cfg.get(_PROVIDERS_KEY, {}).get(key)
    bounds, label_id = get_group_index(doc, key).disjoint_bounds, get_string_id(NOUN_PHRASE)
    chunks = ChunkBounds.from_triples([(a, b, label == label_id) for a, b, label in bounds])
    prefers_parse = is_parsed(doc) and not (provider and provider.has_role_heads)
    if prefers_parse and annotations.select_parses()[1].any():
        is_skipped = np.ones(len(doc), bool)
        is_skipped[TokenTable([doc]).split_sentences(None).positions] = False
        return annotations.build_columns(is_skipped, chunks.find_starts(len(doc)).cumsum())
    if MERGED in doc.spans[key].attrs or any(" " in token.text for token in doc):
        return _predict_merged_columns(doc, chunks, provider)
    return _predict_columns(annotations, chunks, provider)


def _predict_columns(
    annotations: TokenAnnotations, chunks: ChunkBounds, provider: SyntaxProvider | None
) -> Columns | None:
    (doc,) = annotations.docs
    if (syntax := provider.predict_syntax(doc) if provider else None) is None:
        table = TokenTable([doc])
        if (syntax := predict_bundled_syntax(table, table.find_sentence_starts())) is None:
            return None
    starts = annotations.add_sentence_starts(syntax.sentence_starts, syntax, chunks)
    return annotations.add_syntax(syntax, starts, chunks)


def _predict_merged_columns(
    doc: Doc, chunks: ChunkBounds, provider: SyntaxProvider | None
) -> Columns | None:
    """A token that is a whole phrase takes the syntax of its head word."""
    parts = [token.text.split() or [token.text] for token in doc]
    token_indices = np.arange(len(doc)).repeat(list(map(len, parts)))
    firsts = token_indices.searchsorted(np.arange(len(doc) + 1))
    annotations = TokenAnnotations([Doc(doc.vocab, [word for part in parts for word in part])])
    chunks = chunks._replace(start=firsts[chunks.start], end=firsts[chunks.end])
    if (columns := _predict_columns(annotations, chunks, provider)) is None:
        return None
    heads = np.lexsort((-columns[Column.IS_HEAD].astype(np.int64), token_indices))[firsts[:-1]]
    merged = {column: columns[column][heads] for column in PHRASE_COLUMNS}
    merged[Column.LINK] = token_indices[heads + merged[Column.LINK]] - np.arange(len(doc))
    return merged


def predict_bundled_syntax(
    table: TokenTable, starts: Flags | None, *, tuned: bool = True
) -> PredictedSyntax | None:
    """Run the bundled network's syntax heads on `table`, split at the flags `starts` [tokens].

    tuned: Whether to use the ONNX Runtime backend.
    Returns None if the language has no bundled weights.
    """
    if not get_language_rules(table.docs[0].lang_).has_weights:
        return None
    shim, sentences = _get_bundled_shim(str(get_current_device())), table.split_sentences(starts)
    output = shim.get_predictor(tuned=tuned).predict(sentences, None, None, 1, with_syntax=True)
    assert output.syntax is not None
    return PredictedSyntax.from_output(output.syntax, sentences, starts, shim.ensure_checkpoint())


@cache
def _get_bundled_shim(device: str) -> NetworkShim:
    return get_shim(build_default_chunker())
