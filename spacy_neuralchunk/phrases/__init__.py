"""Key phrases, verb groups, opinions and terms, built from the chunks and the dependency tree."""

from .nouns import KeyPhrase, key_phrases
from .opinions import Opinion, extract_opinions
from .terms import Term, extract_terms
from .verbs import VerbGroup, verb_groups

__all__ = [
    "KeyPhrase",
    "Opinion",
    "Term",
    "VerbGroup",
    "extract_opinions",
    "extract_terms",
    "key_phrases",
    "verb_groups",
]
