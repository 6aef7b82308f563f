"""The English words that evaluate, which `scripts/make_evaluative_words.py` derives from text."""

import json
from functools import cache
from importlib.resources import files
from typing import NamedTuple

LEXICON_FILE = "evaluative_words.json"


class Lexicon(NamedTuple):
    """Sets of lowercase words. An adjective evaluates unless it is listed as classifying."""

    classifying_adjectives: frozenset[str]  # do not evaluate: "main", "wooden"
    strong_adjectives: frozenset[str]  # evaluate in any position, whatever their tag: "overpriced"
    participles: frozenset[str]  # evaluate the subject of a passive: "cracked"
    compounds: frozenset[str]  # an adjective and a noun that name one thing: "hard drive"
    manner_adverbs: frozenset[str]  # "perfectly"
    object_verbs: frozenset[str]  # evaluate their object: "love"
    subject_verbs: frozenset[str]  # evaluate their subject: "crashes"
    evaluative_nouns: frozenset[str]  # "nightmare"
    generic_nouns: frozenset[str]  # are no aspects: "thing"


@cache
def load_lexicon() -> Lexicon:
    """Read the bundled lexicon."""
    lists = json.loads((files(__package__) / LEXICON_FILE).read_text("utf-8"))
    return Lexicon(**{name: frozenset(words) for name, words in lists.items()})
