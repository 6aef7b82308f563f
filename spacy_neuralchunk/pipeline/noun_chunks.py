"""The syntax iterators that provide `doc.noun_chunks` from NP chunks."""

import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from spacy.errors import Errors
from spacy.language import Language
from spacy.strings import get_string_id
from spacy.tokens import Doc
from spacy.vocab import Vocab

from ..spans.chunks import NOUN_PHRASE
from ..spans.group_index import get_group_index
from ..spans.token_offsets import TokenOffsets
from .base import SpanPipe, get_span_pipes
from .noun_phrases import build_noun_phrases, merge_abbreviations, merge_possessors
from .syntax import get_syntax

_LABEL = get_string_id(NOUN_PHRASE)

Phrase = tuple[int, int, int]  # start, end and label, as spaCy's syntax iterators yield them
SyntaxIterator = Callable[[Doc], Iterable[Phrase]]

_predicted: weakref.WeakKeyDictionary[Doc, tuple[TokenOffsets, list[Phrase]]]
_predicted = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class DocNounChunks:
    """The syntax iterator of a Doc that `chunker` has processed.

    `Span.as_doc` copies the iterator but not the span groups. Such a Doc is passed to `replaced`
    if it is parsed and `chunker` writes no trees. Otherwise a copy of it is chunked.
    """

    chunker: SpanPipe
    replaced: SyntaxIterator | None

    def __call__(self, doc: Doc) -> Iterable[Phrase]:
        key = self.chunker.spans_key
        if key in doc.spans:
            return get_noun_phrases(key, doc)
        writes_trees = "token.dep" in self.chunker.list_assigned_attributes()
        if self.replaced and not writes_trees and doc.has_annotation("DEP"):
            return self.replaced(doc)
        if doc not in _predicted or not _predicted[doc][0].is_current(doc):
            chunked = self.chunker(doc[:].as_doc())
            _predicted[doc] = TokenOffsets(doc), get_noun_phrases(key, chunked)
        return _predicted[doc][1]


@dataclass(frozen=True)
class NounChunks:
    """The syntax iterator of a Vocab. It delegates to `replaced` once `pipeline` has no chunker
    for `key`. If the pipeline is unknown, it does so for each Doc without `doc.spans[key]`."""

    key: str
    replaced: SyntaxIterator | None
    pipeline: Callable[[], Language | None] | None = None  # a weak reference
    is_enabled: bool = True

    def _find_chunker(self) -> tuple[SpanPipe | None, bool]:
        """Return the pipeline's chunker, if any, and whether to use a Doc's existing chunks."""
        if (nlp := self.pipeline() if self.pipeline else None) is None:
            return None, self.is_enabled
        for pipe in get_span_pipes(nlp):
            if pipe.spans_key == self.key and getattr(pipe, "noun_chunks", False):
                return pipe, True
        return None, False

    def __call__(self, doc: Doc) -> Iterable[Phrase]:
        chunker, is_enabled = self._find_chunker()
        if chunker is not None:
            return DocNounChunks(chunker, self.replaced)(doc)
        if is_enabled and self.key in doc.spans:
            return get_noun_phrases(self.key, doc)
        if self.replaced is None:
            raise NotImplementedError(Errors.E894.format(lang=doc.lang_))
        return self.replaced(doc)

    def __reduce__(self) -> tuple[object, ...]:
        return NounChunks, (self.key, self.replaced, None, self._find_chunker()[1])


def install_noun_chunks(vocab: Vocab, key: str, nlp: Language | None = None) -> NounChunks:
    """Set and return the vocab's syntax iterator, which Docs from other processes also receive.

    vocab: The vocab to modify.
    key: The span group that holds the chunks.
    nlp: The chunker's pipeline, if it is known.
    """
    current: Any = vocab.get_noun_chunks
    if nlp or not (isinstance(current, NounChunks) and current.key == key and current.is_enabled):
        replaced = current.replaced if isinstance(current, NounChunks) else current
        current = NounChunks(key, replaced, weakref.ref(nlp) if nlp else None)
        vocab.get_noun_chunks = current
    return current


def uninstall_noun_chunks(vocab: Vocab, key: str) -> None:
    """Restore the syntax iterator of `vocab` that `install_noun_chunks` replaced for `key`."""
    current: object = vocab.get_noun_chunks
    if isinstance(current, NounChunks) and current.key == key:
        vocab.get_noun_chunks = current.replaced  # type: ignore[assignment]


def get_noun_phrases(key: str, doc: Doc) -> list[Phrase]:
    """Return the noun phrases of the NP chunks in `doc.spans[key]`.

    The result is cached, because spaCy's `span.noun_chunks` iterates over those of the whole Doc.
    """
    index = get_group_index(doc, key)
    if get_noun_phrases not in index.derived:
        chunks = index.find_bounds(NOUN_PHRASE)
        if (syntax := get_syntax(doc, key) if chunks else None) is not None:
            chunks = merge_abbreviations(doc, chunks, syntax)
        phrases = build_noun_phrases(doc, merge_possessors(doc, chunks), syntax)
        index.derived[get_noun_phrases] = [(start, end, _LABEL) for start, end in phrases]
    return index.derived[get_noun_phrases]
