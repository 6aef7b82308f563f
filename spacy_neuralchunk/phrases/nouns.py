"""Key phrases: the noun phrases whose head is a content word."""

from dataclasses import dataclass

from spacy.attrs import LOWER
from spacy.tokens import Doc, Span, Token

from ..networks.heads.roles import Column
from ..pipeline.noun_chunks import get_noun_phrases
from ..pipeline.noun_phrases import (
    MODIFIER_POS,
    is_plain_phrase,
    list_strings,
    select_head,
    trim_footnote,
    trim_phrase_boundaries,
)
from ..pipeline.syntax_columns import Syntax
from ..spans.chunks import CHUNKS_KEY, NOUN_PHRASE
from ..text.languages import LanguageRules, get_language_rules
from ..text.markup import get_visible_text
from .scope import get_results_in_span

_FUNCTION_POS = ("PRON", "DET", "AUX", "PART", "ADP", "SCONJ", "CCONJ")


@dataclass(frozen=True)
class KeyPhrase:
    """A noun phrase, `span`, and its head word, `head`."""

    span: Span
    head: Token

    @property
    def text(self) -> str:
        """The text of `span` without footnote references and other markup."""
        return get_visible_text(self.span)

    def to_dict(self) -> dict[str, object]:
        """Return the text, the character offsets and the head word as JSON values."""
        last, head = self.span[-1:], self.span.doc[self.head.i : self.head.i + 1]
        start, end = self.span.start_char, last.start_char + len(get_visible_text(last))
        return {"text": self.text, "start": start, "end": end, "head": get_visible_text(head)}

    def __str__(self) -> str:
        return self.text


def key_phrases(doc: Doc | Span, spans_key: str = CHUNKS_KEY) -> list[KeyPhrase]:
    """Return the noun phrases with their possessors, without pronouns, determiners or quantifiers.

    doc: A chunked or parsed Doc, or a Span of one.
    spans_key: The span group that holds the chunks.
    """
    return [
        KeyPhrase(Span(doc.doc, start, end, NOUN_PHRASE), doc.doc[head])
        for start, end, head in get_results_in_span(doc, spans_key, find_key_phrases)
    ]


def _is_mislabelled_determiner(
    i: int, words: list[str], pos: list[str], rules: LanguageRules
) -> bool:
    """Parsers may not attach a determiner to its noun, as for the second of "each and every"."""
    if pos[i] != "DET" or "-" in (words[i - 1], words[i + 1]):
        return False
    if negations := rules.cues.negations:
        return words[i] not in negations
    return pos[max(i - 2, 0) : i] in (["DET", "CCONJ"], ["PRON", "CCONJ"])


def find_key_phrases(
    doc: Doc, key: str, syntax: Syntax, texts: list[str] | None = None
) -> list[tuple[int, int, int]]:
    """Return the start, end and head of each key phrase.

    doc: A chunked Doc.
    key: The span group that holds the chunks.
    syntax: The Doc's syntax.
    texts: The text of each token, if the caller has read it.
    """
    rules, phrases = get_language_rules(doc.lang_), []
    is_determiner = (syntax.get_column(Column.IS_DETERMINER) > 0).tolist()
    scores, pos = syntax.get_column(Column.IS_HEAD).tolist(), syntax.list_pos()
    words = [*(map(str.lower, texts) if texts else list_strings(doc, LOWER)), ""]
    for start, end, _ in get_noun_phrases(key, doc):
        if end - start == 1 and pos[start] in _FUNCTION_POS:
            continue
        markers, is_plain = [], True
        if not (has_only_letters := "".join(words[start:end]).isalpha()):
            if not (is_plain := is_plain_phrase(words[start:end])):
                start, end = trim_footnote(doc, start, end)
            if 0 < start < end - 1 and rules.is_possessive(doc[start]):
                start += 1  # markup separates it from its possessor
            inner = (i for i in range(start + 1, end - 1) if not words[i].isalpha())
            markers = [i for i in inner if rules.is_possessive(doc[i])]
        head = markers[-1] + 1 if markers else start
        if end - head > 1:
            head += select_head(words[head:end], scores[head:end], rules)
        first = start + rules.count_quantifier_words(words[start : end + 1], pos[start:end])
        for i in range(first, markers[0] if markers else head):
            if is_determiner[i] or _is_mislabelled_determiner(i, words, pos, rules):
                first = i + 1
            elif pos[i] in MODIFIER_POS:  # Turkish puts an adjective before the article
                break
        if not (
            is_plain and words[first].isalnum() or first == start and pos[start] and pos[end - 1]
        ):
            first, end = trim_phrase_boundaries(doc, (first, end), (first, end), syntax) or (0, 0)
        has_letter = has_only_letters or any(map(str.isalpha, "".join(words[first:end])))
        if has_letter and first <= head < end and pos[head] not in _FUNCTION_POS:
            phrases.append((first, end, head))
    return phrases
