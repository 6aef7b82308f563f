"""Opinions: the pairs of an aspect and the words that evaluate it."""

from dataclasses import dataclass

from spacy.tokens import Doc, Span

from ..errors import NeuralChunkError
from ..pipeline.syntax_columns import Syntax
from ..spans.chunks import CHUNKS_KEY
from ..text.markup import get_visible_text
from .lexicon import load_lexicon
from .opinion_rules import OpinionFinder, OpinionIndices
from .scope import build_token_tree, get_results_in_span


@dataclass(frozen=True)
class Opinion:
    """An `aspect`, the words that evaluate it, `opinion`, and whether those are negated."""

    aspect: Span
    opinion: Span
    is_negated: bool

    @property
    def text(self) -> str:
        """The aspect and the opinion: "soup: not very good"."""
        negation = "not " if self.is_negated else ""
        return f"{get_visible_text(self.aspect)}: {negation}{get_visible_text(self.opinion)}"

    def to_dict(self) -> dict[str, str | int]:
        """Return the fields, and the character offsets that enclose both spans, as JSON values."""
        return {
            "text": self.text,
            "start": min(self.aspect.start_char, self.opinion.start_char),
            "end": max(self.aspect.end_char, self.opinion.end_char),
            "aspect": get_visible_text(self.aspect),
            "opinion": get_visible_text(self.opinion),
            "is_negated": self.is_negated,
        }

    def __str__(self) -> str:
        return self.text


def extract_opinions(doc: Doc | Span, spans_key: str = CHUNKS_KEY) -> list[Opinion]:
    """Return the opinions that an English text asserts, in order. Sentiment is not classified.

    doc: A chunked Doc, or a Span of one.
    spans_key: The span group that holds the chunks.
    """
    if isinstance(doc, Doc | Span) and (language := doc.doc.lang_) != "en":
        raise NeuralChunkError(f"extract_opinions supports only English, not '{language}'.")
    return [
        Opinion(doc.doc[slice(*aspect)], doc.doc[slice(*opinion)], is_negated)
        for _, _, aspect, opinion, is_negated in get_results_in_span(doc, spans_key, _find_opinions)
    ]


def _find_opinions(doc: Doc, key: str, syntax: Syntax) -> list[OpinionIndices]:
    return OpinionFinder(build_token_tree(doc, syntax), load_lexicon()).find_opinions()
