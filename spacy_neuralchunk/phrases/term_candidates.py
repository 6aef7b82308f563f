"""The occurrences of possible terms in one Doc."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from spacy.attrs import LEMMA, ORTH, SPACY
from spacy.tokens import Doc, Span
from spacy.util import get_lang_class

from ..pipeline.noun_phrases import list_strings
from ..pipeline.syntax_columns import Syntax
from ..text.languages import get_language_rules
from ..text.markup import get_visible_text, has_markup
from ..text.normalization import fold_case
from .nouns import find_key_phrases
from .scope import get_results_in_span

# How a candidate is used: as a common or a proper noun phrase, as a noun that modifies another, or
# only as a part of a longer candidate, as an adjective is.
NOUN, NAME, COMPOUND, PART = range(4)

_MAX_WORD_COUNT = 6
_CACHE_SIZE = 1 << 13
_NOUN_POS = ("NOUN", "PROPN")
_DELIMITERS = frozenset("([]\"'“”‘’")
_POSSESSIVE = "possessive"  # used as a part of speech
# Letters and digits with inner punctuation, as in "C++", "U.S." and "R&D", but no URL or path.
_TERM_WORD = re.compile(r"[^\W_]+(?:[-‐‑–.&'’][^\W_]+){0,5}(?:/[^\W_]+|\.|\+\+?|#)?")
_SEPARATOR = re.compile(r"[-‐‑–.'’]+")
_ACRONYM = re.compile(r"([A-Z]{2,5})s?")

_Token = tuple[str, str, int]  # its text, its part of speech, and 1 if a space follows it
_Word = tuple[str, str]  # the text and part of speech of adjacent tokens; "" if no term has it


class Candidate(NamedTuple):
    """One occurrence of a possible term."""

    key: str  # shared by its variants
    text: str
    usage: int
    part_keys: tuple[str, ...] = ()  # of its two parts, if they may be combined only by chance


class _Analysis(NamedTuple):
    """The candidates of a phrase, with those that a preposition may join to an adjacent phrase."""

    candidates: tuple[Candidate, ...] = ()
    suffix: Candidate | None = None  # the noun compound that ends it
    whole: Candidate | None = None


def find_term_candidates(doc: Doc | Span, spans_key: str) -> list[Candidate]:
    """Return the candidates in `doc`, whose chunks are under `spans_key`."""
    phrases = get_results_in_span(doc, spans_key, _find_candidates)
    return [candidate for _, _, candidates in phrases for candidate in candidates]


def _find_candidates(
    doc: Doc, key: str, syntax: Syntax
) -> list[tuple[int, int, tuple[Candidate, ...]]]:
    lang, texts, pos = doc.lang_, list_strings(doc, ORTH), syntax.list_pos()
    rules, phrases = get_language_rules(lang), find_key_phrases(doc, key, syntax, texts)
    lemmas = None if rules.remove_number_suffix else list_strings(doc, LEMMA)
    spaces = doc.to_array(SPACY).tolist()
    results, previous, previous_start, previous_end = [], _Analysis(), 0, -1
    for start, end, head in phrases:
        if not "".join(texts[start:end]).isalpha():
            for i in (i for i in range(start, end) if pos[i] and not texts[i].isalpha()):
                is_possessive = i > start and rules.is_possessive(doc[i])
                pos[i] = _POSSESSIVE if is_possessive else pos[i]
                if has_markup(texts[i]):
                    texts[i] = get_visible_text(doc[i : i + 1])
        lemma = (texts[head], lemmas[head]) if lemmas else None
        tokens = tuple(zip(texts[start:end], pos[start:end], spaces[start:end]))  # noqa: B905
        analysis = _analyze_phrase(tokens, head - start, lemma, lang)
        results.append((start, end, analysis.candidates))
        is_linked = start == previous_end + 1 and texts[start - 1].lower() in rules.cues.genitives
        if is_linked and previous.suffix and analysis.whole:
            joined = _join_candidates(previous.suffix, f" {texts[start - 1]} ", analysis.whole)
            results.insert(-1, (previous_start, end, (joined,)))
        previous, previous_start, previous_end = analysis, start, end
    return results


@lru_cache(_CACHE_SIZE)
def _analyze_phrase(
    tokens: tuple[_Token, ...], head: int, lemma: tuple[str, str] | None, lang: str
) -> _Analysis:
    """`lemma` is the head's text and lemma, for a language without a rule for plurals."""
    run: list[_Word] = []
    candidates: tuple[Candidate, ...] = ()
    possessor, marker, n_words = None, "", 0
    words, head = _merge_tokens(tokens, head, lang)
    for word in words:
        text, pos = word
        if pos == _POSSESSIVE:
            candidates, possessor, _ = _analyze_run(run, None, lang)
            marker, run = text, []
        elif pos:
            run.append(word)
        elif n_words > head:
            break
        else:
            run, possessor = [], None
        n_words += 1
    analysis = _analyze_run(run, lemma, lang)
    if len(run) == len(words):
        return analysis
    if possessor and possessor.usage == NAME and analysis.whole:  # "Parkinson's disease"
        candidates += (_join_candidates(possessor, f"{marker} ", analysis.whole),)
    suffix = analysis.suffix if n_words == len(words) else None
    return _Analysis(candidates + analysis.candidates, suffix)


def _merge_tokens(tokens: tuple[_Token, ...], head: int, lang: str) -> tuple[list[_Word], int]:
    """Return the words, without quotes, markup or parentheses, and the index of `head`'s word."""
    words: list[_Word] = []
    head_word, is_attached, in_brackets = 0, False, False
    for i, (text, pos, has_space) in enumerate(tokens):
        if not pos or in_brackets or text in _DELIMITERS and pos != _POSSESSIVE:
            in_brackets, is_attached = text == "(" or in_brackets and text != ")", False
            continue
        text = unicodedata.normalize("NFC", text)
        if is_attached and pos != _POSSESSIVE:
            text = words.pop()[0] + text
            is_head = i == head or i > head and head_word == len(words)
            pos = pos if pos in _NOUN_POS else "NOUN" if is_head else "ADJ"
            pos = pos if text[0].isalpha() else ""
        elif pos in ("ADJ", "VERB"):
            pos = "" if text.lower() in _get_generic_modifiers(lang) else pos
        elif pos not in (*_NOUN_POS, "NUM", _POSSESSIVE):
            pos = ""
        if not text.isalnum() and pos != _POSSESSIVE and not _is_term_word(text):
            pos = (
                "PROPN"
                if text == "&" and 0 < i < head and words and words[-1][1] == "PROPN"
                else ""
            )
        head_word = len(words) if i <= head else head_word
        words.append((text, pos))
        is_attached = not has_space
    return words, head_word


def _is_term_word(text: str) -> bool:
    """Combining marks, such as Devanagari's vowel signs, are part of their letters."""
    letters = (char for char in text if not unicodedata.category(char).startswith("M"))
    return bool(_TERM_WORD.fullmatch("".join(letters)))


def _analyze_run(run: list[_Word], lemma: tuple[str, str] | None, lang: str) -> _Analysis:
    """Find the noun compound that ends `run`, and its extension by each preceding adjective."""
    last = len(run) - 1
    while last >= 0 and run[last][1] not in _NOUN_POS:
        last -= 1
    first = last
    while first > 0 and run[first - 1][1] in _NOUN_POS:
        first -= 1
    if last < 0 or len(run) - first > _MAX_WORD_COUNT:
        return _Analysis()
    texts = [text for text, _ in run[first:]]
    keys = [_compute_key(lemma[1] or t if lemma and t == lemma[0] else t, lang) for t in texts]
    candidates = [Candidate(keys[i], texts[i], COMPOUND) for i in range(last - first)]
    is_generic = first == last and _is_generic_noun(texts[0], lang)
    usage = PART if is_generic else NAME if run[last][1] == "PROPN" else NOUN
    key = "".join(keys).lower() if len(keys) > 1 else keys[0]
    compound = longest = Candidate(key, " ".join(texts), usage)
    candidates.append(compound)
    while first and run[first - 1][1] != "NUM" and len(run) - first < _MAX_WORD_COUNT:
        first -= 1
        modifier = Candidate(_compute_key(run[first][0], lang), run[first][0], PART)
        longest = _join_candidates(modifier, " ", longest)
        candidates += modifier, longest
    return _Analysis(
        tuple(candidates), None if is_generic else compound, None if first else longest
    )


def _join_candidates(left: Candidate, link: str, right: Candidate) -> Candidate:
    key = (left.key + link.strip(" '’") + right.key).lower()
    usage = NAME if left.usage == right.usage == NAME else NOUN
    return Candidate(key, left.text + link + right.text, usage, (left.key, right.key))


@lru_cache
def _get_generic_modifiers(lang: str) -> frozenset[str]:
    stop_words = get_lang_class(lang or "xx").Defaults.stop_words
    return get_language_rules(lang).generic_modifiers | stop_words


def _is_generic_noun(word: str, lang: str) -> bool:
    nouns, lower = get_language_rules(lang).generic_nouns, word.lower().rstrip(".")
    return len(word) == 1 and word.islower() or lower in nouns or lower.removesuffix("s") in nouns


@lru_cache(4 * _CACHE_SIZE)
def _compute_key(word: str, lang: str) -> str:
    """Ignore case, hyphens and number. An acronym keeps its case: "AIDS" is not "aid"."""
    if acronym := _ACRONYM.fullmatch(word.replace(".", "")):
        return acronym[1]
    parts = _SEPARATOR.split(fold_case(word))
    return "".join(map(get_language_rules(lang).remove_number_suffix or str, parts))
