"""Learning and applying lemma rules."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_neuralchunk.text.languages import get_language_rules
from spacy_neuralchunk.text.lemmatization import learn_lemma_rules, lemmatize_word


def test_rules_generalize_to_unseen_words():
    pairs = {"cats": "cat", "dogs": "dog", "Hats": "hat", "flies": "fly", "spies": "spy"}
    pairs |= {"mice": "mouse"}
    rules = learn_lemma_rules({("NNS", word, lemma): 1 for word, lemma in pairs.items()})["NNS"]
    pairs |= {"Bikes": "bike", "skies": "sky"}
    assert {word: lemmatize_word(word, rules) for word in pairs} == pairs


@given(st.dictionaries(st.text("abÄ", min_size=1, max_size=4), st.text("abÄ ", min_size=1)))
def test_rules_reproduce_training_lemmas(lemmas):
    lemmas = {word.lower(): lemma for word, lemma in lemmas.items()}
    counts = {("X", word, lemma): 1 for word, lemma in lemmas.items()}
    rules = learn_lemma_rules(counts).get("X", {})
    assert {word: lemmatize_word(word, rules) for word in lemmas} == lemmas


@pytest.mark.parametrize(
    "word, tag, expected",
    [
        ("leaves", "NNS", "leaf"),
        ("leaves", "VBZ", None),
        ("lenses", "NNS", "lens"),
        ("species", "NNS", "species"),
        ("gloves", "NNS", None),
        ("tiled", "VBN", "tile"),
        ("moping", "VBG", "mope"),
        ("mopping", "VBG", None),
        ("needed", "VBD", None),
        ("’ve", "VBP", "have"),
    ],
)
def test_english_irregular_lemmas(word, tag, expected):
    assert get_language_rules("en").find_irregular_lemma(word, tag) == expected


@pytest.mark.parametrize(
    "words, tags, expected",
    [
        ("'d already left", "MD RB VBN", "have"),
        ("’d better go", "MD RB VB", "have"),
        ("'d never leave", "MD RB VB", "would"),
        ("'s been", "VBZ VBN", "have"),
        ("’s raining", "VBZ VBG", "be"),
        ("'s", "POS", None),
    ],
)
def test_contraction_lemma_depends_on_next_verb(words, tags, expected):
    assert get_language_rules("en").resolve_contraction(words.split(), tags.split()) == expected
