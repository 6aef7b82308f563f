"""Opinions, from given syntax."""

import json

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, Span

from spacy_neuralchunk.errors import NeuralChunkError
from spacy_neuralchunk.phrases import extract_opinions, verb_groups
from tests.toy import VOCAB

SOUP_WAS = "soup/NOUN/nsubj/was was/AUX/ROOT/was"
TWO_CLAUSES = (
    f"{SOUP_WAS} bland/ADJ/acomp/was but/CCONJ/cc/was tea/NOUN/nsubj/is is/AUX/conj/was "
    "not/PART/neg/is very/ADV/advmod/good good/ADJ/acomp/is"
)
CASES = {
    "linking verbs": (TWO_CLAUSES, ["soup: bland", "tea: not very good"]),
    "copula in Universal Dependencies": (
        "soup/NOUN/nsubj/good was/AUX/cop/good not/PART/advmod/good good/ADJ/ROOT/good "
        "or/CCONJ/cc/cheap cheap/ADJ/conj/good",
        ["soup: not good", "soup: not cheap"],
    ),
    "coordinated compounds": (
        "The/DET/det/drive hard/ADJ/amod/drive drive/NOUN/nsubj/are and/CCONJ/cc/drive "
        "battery/NOUN/compound/life life/NOUN/conj/drive are/AUX/ROOT/are poor/ADJ/acomp/are",
        ["hard drive: poor", "battery life: poor"],
    ),
    "attributive adjectives": (
        "lovely/ADJ/amod/chairs wooden/ADJ/amod/chairs chairs/NOUN/ROOT/chairs",
        ["wooden chairs: lovely"],
    ),
    "classifying predicate": (f"{SOUP_WAS} Italian/ADJ/acomp/was", []),
    "evaluative noun": (f"{SOUP_WAS} a/DET/det/delight delight/NOUN/attr/was", ["soup: delight"]),
    "participle": (
        "fish/NOUN/nsubjpass/overcooked was/AUX/auxpass/overcooked overcooked/VERB/ROOT/overcooked",
        ["fish: overcooked"],
    ),
    "manner adverb": (
        "zoom/NOUN/nsubj/works works/VERB/ROOT/works great/ADV/advmod/works",
        ["zoom: works great"],
    ),
    "verb of liking": (
        "I/PRON/nsubj/like never/ADV/neg/like like/VERB/ROOT/like tea/NOUN/dobj/like",
        ["tea: not like"],
    ),
    "denied conjunct": (
        "Love/VERB/ROOT/Love tea/NOUN/dobj/Love but/CCONJ/cc/tea not/PART/neg/milk "
        "milk/NOUN/conj/tea",
        ["tea: Love", "milk: not Love"],
    ),
    "inverted copula": (
        "best/ADJ/amod/part part/NOUN/nsubj/was was/AUX/ROOT/was tea/NOUN/attr/was",
        ["tea: best"],
    ),
    "stimulus": (
        "I/PRON/nsubj/am am/AUX/ROOT/am happy/ADJ/acomp/am with/ADP/prep/happy tea/NOUN/pobj/with",
        ["tea: happy"],
    ),
    "pronoun": (
        "We/PRON/nsubj/had had/VERB/ROOT/had tea/NOUN/dobj/had and/CCONJ/cc/had it/PRON/nsubj/was "
        "was/AUX/conj/had awful/ADJ/acomp/was",
        ["tea: awful"],
    ),
    "negation before a contrast": (
        f"{SOUP_WAS} not/PART/neg/was cheap/ADJ/acomp/was but/CCONJ/cc/cheap tasty/ADJ/conj/cheap",
        ["soup: not cheap", "soup: tasty"],
    ),
    "negation of the second predicate": (
        f"{SOUP_WAS} tasty/ADJ/acomp/was ,/PUNCT/punct/was not/PART/neg/was salty/ADJ/conj/tasty",
        ["soup: tasty", "soup: not salty"],
    ),
    "not only": (
        f"{SOUP_WAS} not/PART/preconj/was only/ADV/advmod/not good/ADJ/acomp/was",
        ["soup: good"],
    ),
    "negated subjects": (
        f"Neither/CCONJ/preconj/soup {SOUP_WAS} good/ADJ/acomp/was",
        ["soup: not good"],
    ),
    "raised negation": (
        "never/ADV/neg/think think/VERB/ROOT/think tea/NOUN/nsubj/is is/AUX/ccomp/think "
        "good/ADJ/acomp/is",
        ["tea: not good"],
    ),
    "wish": (
        "I/PRON/nsubj/wish wish/VERB/ROOT/wish tea/NOUN/nsubj/was was/AUX/ccomp/wish "
        "better/ADJ/acomp/was",
        [],
    ),
    "condition": (
        "If/SCONJ/mark/is tea/NOUN/nsubj/is is/AUX/advcl/stay good/ADJ/acomp/is "
        "stay/VERB/ROOT/stay",
        [],
    ),
    "question": (f"{SOUP_WAS} good/ADJ/acomp/was ?/PUNCT/punct/was", []),
    "assertion before a modal": (
        "tea/NOUN/nsubj/is is/AUX/ccomp/be good/ADJ/acomp/is ,/PUNCT/punct/be soup/NOUN/nsubj/be "
        "could/AUX/aux/be be/AUX/ROOT/be better/ADJ/acomp/be",
        ["tea: good"],
    ),
}
WORDS = ["good", "tea", "it", "not", "nor", "of", "-", ",", '"', "far", "from", "love", "that", " "]
POS_TAGS = ["NOUN", "PROPN", "VERB", "AUX", "ADJ", "ADV", "ADP", "DET"]
RELATIONS = ["nsubj", "dobj", "conj", "cc", "amod", "acomp", "advmod", "prep", "pobj", "relcl"]
RELATIONS += ["cop", "case", "obl", "xcomp", "ccomp", "aux", "auxpass", "dative", "agent", "pcomp"]
TOKENS = st.tuples(*map(st.sampled_from, (WORDS, POS_TAGS, RELATIONS, ("NP", "VP", ""))))


@pytest.mark.parametrize("parse, expected", CASES.values(), ids=CASES)
def test_opinions_match_expected_pairs(build_doc, parse, expected):
    assert sorted(map(str, extract_opinions(build_doc(parse)))) == sorted(expected)


def test_span_restricts_opinions_and_dict_has_plain_values(build_doc):
    doc = build_doc(TWO_CLAUSES)
    (opinion,) = extract_opinions(doc[4:])
    assert json.loads(json.dumps(opinion.to_dict())) == {
        "text": "tea: not very good",
        "start": 19,
        "end": 39,
        "aspect": "tea",
        "opinion": "very good",
        "is_negated": True,
    }
    assert extract_opinions(doc[:2]) == []


def test_other_language_and_plain_text_are_refused():
    with pytest.raises(NeuralChunkError, match="only English, not 'de'"):
        extract_opinions(spacy.blank("de")("Gute Suppe"))
    with pytest.raises(NeuralChunkError, match="Expected a Doc or a Span, not str"):
        extract_opinions("Good soup")


@given(st.lists(TOKENS, min_size=1, max_size=25), st.randoms())
def test_arbitrary_tree_gives_nonempty_spans(tokens, random):
    words, pos, deps, labels = map(list, zip(*tokens, strict=True))
    order, heads = random.sample(range(len(words)), len(words)), [0] * len(words)
    for rank, i in enumerate(order):
        heads[i] = random.choice(order[:rank] or [i])
    deps[order[0]] = "ROOT"
    spaces = [random.random() < 0.7 for _ in words]
    doc = Doc(VOCAB, words, spaces, pos=pos, deps=deps, heads=heads)
    chunks = [(i, i + 1, label) for i, label in enumerate(labels) if label and words[i] != " "]
    doc.spans["chunks"] = [Span(doc, *chunk) for chunk in chunks]
    spans = [span for item in extract_opinions(doc) for span in (item.aspect, item.opinion)]
    for group in verb_groups(doc):
        spans += group.subjects + group.objects + group.prepositional_phrases
    assert all(len(span) > 0 for span in spans)
