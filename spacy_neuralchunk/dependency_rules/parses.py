"""Inspection of the parse that a Doc has."""

from collections import Counter

from spacy.attrs import LEMMA, ORTH, POS, TAG
from spacy.tokens import Doc


def is_parsed(doc: Doc) -> bool:
    """Whether `doc` has dependency relations and parts of speech."""
    return len(doc) > 0 and doc.has_annotation("DEP") and doc.has_annotation("POS")


def count_lemmas(doc: Doc) -> Counter[tuple[str, str, str]]:
    """Count each (word tag, word, lemma) in `doc`. A word tag is a fine tag and a POS tag."""
    strings, result = doc.vocab.strings, Counter[tuple[str, str, str]]()
    counts = Counter(zip(*doc.to_array([TAG, POS, ORTH, LEMMA]).T.tolist(), strict=True))
    for (tag, pos, word, lemma), count in counts.items():
        result[f"{strings[tag]} {strings[pos]}", strings[word], strings[lemma or word]] = count
    return result
