"""Patches that remove fixed costs of building a pipeline, which most tests do.

They change no result. The processes of `run_python` and `fork_python` are unpatched.
"""

from functools import cache

import catalogue
import spacy.tokenizer
import spacy.vocab
from spacy.attrs import intify_attrs

from spacy_neuralchunk.inference.word_cache import WordCache

PREFILL_ALL_VECTORS = WordCache.prefill_vectors
_MAX_PREFILLED_WORDS = 2560  # the numbers, and the first few hundred words of the vocabulary


def _convert_attributes(attributes, strings_map=None, _do_deprecated=False):
    """Skip spaCy's search for 140 deprecated names unless a key is a string. It takes half of
    the time of loading a tokenizer's special cases."""
    has_names = str in map(type, attributes)
    return intify_attrs(attributes, strings_map, _do_deprecated and has_names)


def _prefill_first_vectors(word_cache, words, embed_words):
    """The other words are embedded on first use, as those outside the vocabulary are."""
    PREFILL_ALL_VECTORS(word_cache, words[:_MAX_PREFILLED_WORDS], embed_words)


def install_patches():
    spacy.tokenizer.intify_attrs = spacy.vocab.intify_attrs = _convert_attributes
    # catalogue filters all installed entry points at each lookup.
    catalogue.Registry._get_entry_points = cache(catalogue.Registry._get_entry_points)
    WordCache.prefill_vectors = _prefill_first_vectors
