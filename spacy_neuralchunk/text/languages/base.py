"""The rules that a language can define. The defaults are language-neutral."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from spacy.tokens import Token


def split_words(text: str) -> frozenset[str]:
    """Return the set of the space-separated words of `text`."""
    return frozenset(text.split())


class CueWords(NamedTuple):
    """Lowercase words for distinctions that a parse lacks."""

    negations: frozenset[str] = frozenset()
    joined_negations: frozenset[str] = frozenset()  # negate with their head, as in "no longer"
    particles: frozenset[str] = frozenset()  # verb particles that parsers label as adverbs
    contrasts: frozenset[str] = frozenset()  # contrastive conjunctions
    genitives: frozenset[str] = frozenset()  # prepositions that bind two nouns closely
    infinitives: frozenset[str] = frozenset()  # infinitive markers
    reporting_verbs: frozenset[str] = frozenset()  # lemmas


class LanguageRules(NamedTuple):
    """One language's rules for tokenization, sentence segmentation and phrases."""

    has_weights: bool = False  # whether the package bundles weights for the language
    # Whether the first token of a chunk is a possessive marker.
    is_possessive: Callable[[Token], bool] = lambda token: False
    # From a noun phrase's lowercase tokens and the next one, and its parts of speech: the number of
    # tokens up to the end of its quantifier.
    count_quantifier_words: Callable[[Sequence[str], Sequence[str]], int] = lambda words, pos: 0
    # From a noun phrase's lowercase tokens and its head's index in the parse: the true index.
    find_compound_head: Callable[[Sequence[str], int], int] = lambda words, head: head
    # From a lowercase word and its tag: a lemma that overrides the learned rules, or None.
    find_irregular_lemma: Callable[[str, str], str | None] = lambda word, tag: None
    # From one of `contractions` and the next tokens, in lowercase, and their tags: the same.
    resolve_contraction: Callable[[Sequence[str], Sequence[str]], str | None] = lambda *_: None
    contractions: frozenset[str] = frozenset()
    # Maps a lowercase noun to a key that its singular and plural share. None selects the lemma.
    remove_number_suffix: Callable[[str], str] | None = None
    # Lowercase modifiers and singular nouns that occur in texts on any subject.
    generic_modifiers: frozenset[str] = frozenset()
    generic_nouns: frozenset[str] = frozenset()
    cues: CueWords = CueWords()
    # Additional patterns for the tokenizer of the `chunk` command and the ready pipeline.
    suffixes: tuple[str, ...] = ()
    infixes: tuple[str, ...] = ()
    # Abbreviations that spaCy's tokenizer exceptions lack, without their periods.
    titles: frozenset[str] = frozenset()  # those that precede a name
    short_forms: frozenset[str] = frozenset()  # all others
