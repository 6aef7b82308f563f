"""Key phrases and noun chunks, from given chunks and syntax."""

from itertools import pairwise

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, Span

from spacy_neuralchunk.errors import NeuralChunkError
from spacy_neuralchunk.phrases import key_phrases
from spacy_neuralchunk.pipeline.noun_chunks import get_noun_phrases
from tests.toy import make_parsed_doc

MULTILINGUAL = spacy.blank("xx")  # has no bundled weights, so its Docs have no syntax
ENGLISH = spacy.blank("en")


@pytest.mark.parametrize(
    "parse, expected",
    [
        (
            "[NP oats/NOUN/ROOT/oats ,/PUNCT/punct/oats wild/ADJ/amod/rice rice/NOUN/conj/oats "
            ",/PUNCT/punct/rice and/CCONJ/cc/rice the/DET/det/rye rye/NOUN/conj/rice]",
            [("oats", "oats"), ("wild rice", "rice"), ("rye", "rye")],
        ),
        (
            "[NP old/ADJ/amod/rooms ,/PUNCT/punct/rooms dark/ADJ/amod/rooms rooms/NOUN/ROOT/rooms]",
            [("old , dark rooms", "rooms")],
        ),
        (
            "[NP nearly/ADV/advmod/all all/DET/predet/hall the/DET/det/hall hall/NOUN/ROOT/hall "
            "9/NUM/nummod/hall]",
            [("hall 9", "hall")],
        ),
        ("[NP no/DET/det/tea tea/NOUN/ROOT/tea] [NP we/PRON/dep/tea]", [("no tea", "tea")]),
        (  # Two words attach outside the chunk, and only one of them is its head.
            "[NP old/ADJ/amod/like ,/PUNCT/punct/like dark/ADJ/amod/rooms rooms/NOUN/obj/like] "
            "like/VERB/ROOT/like",
            [("old , dark rooms", "rooms")],
        ),
        ("[NP 12/NUM/ROOT/12 %/NOUN/dep/12]", []),
        (
            "[NP the/DET/det/chef chef/NOUN/poss/pie] [NP 's/PART/case/chef pie/NOUN/ROOT/pie]",
            [("chef 's pie", "pie")],
        ),
        (
            "[NP man/NOUN/nmod/arms -/PUNCT/punct/man at/ADP/prep/man -/PUNCT/punct/at "
            "arms/NOUN/ROOT/arms]",
            [("man - at - arms", "man")],
        ),
    ],
)
def test_key_phrase_texts_and_heads(build_doc, parse, expected):
    assert [(p.text, p.head.text) for p in key_phrases(build_doc(parse))] == expected


def test_key_phrases_omit_pronouns_and_determiners(build_doc):
    doc = build_doc(
        "[NP We/PRON/nsubj/liked] [VP liked/VERB/ROOT/liked] "
        "[NP the/DET/det/chef chef/NOUN/poss/special] "
        "[NP 's/PART/case/chef special/NOUN/dobj/liked] and/CCONJ/cc/special "
        "[NP all/DET/predet/rooms those/DET/det/rooms tiny/ADJ/amod/rooms rooms/NOUN/conj/special] "
        ",/PUNCT/punct/rooms [NP this/PRON/conj/rooms] ,/PUNCT/punct/this "
        "[NP no/DET/det/water hot/ADJ/amod/water water/NOUN/conj/this] ,/PUNCT/punct/water "
        "[NP our/PRON/poss/check check/NOUN/conj/water -/PUNCT/punct/check in/ADP/prt/check] "
        ",/PUNCT/punct/check [NP the/DET/det/US US/PROPN/conj/check] ,/PUNCT/punct/US "
        "[NP someone/PRON/conj/US else/ADV/advmod/someone]"
    )
    assert [(phrase.text, phrase.head.text) for phrase in key_phrases(doc)] == [
        ("chef 's special", "special"),
        ("tiny rooms", "rooms"),
        ("no hot water", "water"),
        ("check - in", "check"),
        ("US", "US"),
    ]


@pytest.mark.parametrize(
    "notation, expected",
    [
        ("{quite/ADV a/DET few/ADJ roof tiles}", ["roof tiles"]),
        ("{the/DET first/ADJ few/ADJ weeks}", ["weeks"]),
        ("{several/ADJ hundred/NUM nails}", ["nails"]),
        ("{too/ADV many/ADJ cooks}", ["cooks"]),
        ("{more/ADJ than/ADP ten/NUM cats}", ["ten cats"]),
        ("{a/DET lot} of/ADP {noise}", ["noise"]),
        ("{hundreds} of/ADP {fans}", ["fans"]),
        ("{very/ADV little/ADJ time}", ["time"]),
        ("{a/DET little/ADJ girl}", ["little girl"]),
        ("{the/DET most/ADV useful/ADJ tool}", ["most useful tool"]),
        ("{few/ADJ-shot learning}", ["few-shot learning"]),
        ("{a/DET parking lot} of/ADP {malls}", ["parking lot", "malls"]),
        ("{the/DET number} of/ADP {cases}", ["number", "cases"]),
        ("{many/ADJ} left", []),
    ],
)
def test_key_phrases_omit_quantifiers(build_tagged_doc, notation, expected):
    assert [phrase.text for phrase in key_phrases(build_tagged_doc(notation))] == expected


@pytest.mark.parametrize(
    "text, head",
    [
        ("surgeons general", "surgeons"),
        ("secretary-general", "secretary"),
        ("army general", "general"),
        ("new mayor-elect", "mayor"),
        ("notary public", "notary"),
        ("runners-up", "runners"),
        ("jack-of-all-trades", "jack"),
        ("check-in desk", "desk"),
    ],
)
def test_head_may_precede_its_modifier(build_tagged_doc, text, head):
    assert key_phrases(build_tagged_doc(f"{{{text}}}"))[0].head.text == head


@pytest.mark.parametrize(
    "notation, expected",
    [
        ("{a/DET heat pump} ({HP}) {fan}", [("heat pump (HP) fan", "fan")]),
        ("a/DET digital/ADJ video (DV) {tape deck}", [("digital video (DV) tape deck", "deck")]),
        (
            "{heat pumps} ({HPs}) {fans}",
            [("heat pumps", "pumps"), ("HPs", "HPs"), ("fans", "fans")],
        ),
        ("In/ADP {New York} (NY) {rents} rose/VERB", [("New York", "York"), ("rents", "rents")]),
        ("{heat pump} (HP) {the/DET fan}", [("heat pump", "pump"), ("fan", "fan")]),
    ],
)
def test_phrase_continues_across_bracketed_abbreviation(build_tagged_doc, notation, expected):
    assert [(p.text, p.head.text) for p in key_phrases(build_tagged_doc(notation))] == expected


@pytest.mark.parametrize(
    "notation, expected",
    [
        ("{new [user guide](https://a.org/b) page}", "new user guide page"),
        ('{new [user guide}](b.md "A title")', "new user guide"),
        ("{the/DET `size` option}", "size option"),
        ("[Tom](<a b.md>){'s/PART user guide}", "user guide"),
        ("{old **stone** wall}", "old stone wall"),
        ("{blood pressure³}", "blood pressure"),
        ("{blood pressure.¹²}", "blood pressure"),
    ],
)
def test_key_phrase_text_omits_markup(build_tagged_doc, notation, expected):
    doc = build_tagged_doc(notation)
    (fields,) = [phrase.to_dict() for phrase in key_phrases(doc)]
    assert fields["text"] == expected and doc.text[: fields["end"]].endswith(expected.split()[-1])


def test_doc_with_only_a_parse_has_phrases_and_is_not_modified():
    words, pos = ["The", "old", "dog", "barks"], ["DET", "ADJ", "NOUN", "VERB"]
    deps = ["det", "amod", "nsubj", "ROOT"]
    doc = Doc(ENGLISH.vocab, words, pos=pos, deps=deps, heads=[2, 2, 3, 3])
    (phrase,) = key_phrases(doc)
    assert phrase.text == "old dog" and phrase.span.doc is doc and not doc.spans
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[1:3])
    assert [len(phrase.span) for phrase in key_phrases(doc)] == [1]
    with pytest.raises(NeuralChunkError, match="no spans under 'chunks'"):
        key_phrases(ENGLISH("The old dog barks"))


@pytest.mark.parametrize("footnote", [".[1][2]", "[7]", ",[dead link]"])
def test_key_phrase_omits_footnote_in_last_token(footnote):
    doc = ENGLISH(f"grey slate{footnote}")
    for token in doc:
        token.head, token.pos_, token.dep_ = doc[1], "PUNCT", "punct"
    doc[0].pos_, doc[0].dep_, doc[1].pos_, doc[1].dep_ = "ADJ", "amod", "NOUN", "ROOT"
    doc.spans["chunks"] = [Span(doc, 0, 2, "NP")]
    assert key_phrases(doc)[0].text == "grey slate"


@pytest.mark.parametrize(
    "parse, expected",
    [
        (
            "[NP The/DET/det/chef chef/NOUN/poss/soup] [NP 's/PART/case/chef soup/NOUN/nsubj/was] "
            "[VP was/AUX/ROOT/was] [PP for/ADP/prep/was] "
            "[NP the/DET/det/guests guests/NOUN/poss/children] "
            "[NP '/PART/case/guests children/NOUN/pobj/for] ./PUNCT/punct/was",
            ["The chef's soup", "the guests' children"],
        ),
        (
            "[NP The/DET/det/chef chef/NOUN/poss/special] "
            "[NP 's/PART/case/chef special/NOUN/nsubj/was] [VP was/AUX/ccomp/left] "
            "[ADJP cold/ADJ/acomp/was] ,/PUNCT/punct/left so/CCONJ/advmod/left "
            "[NP we/PRON/nsubj/left] [VP left/VERB/ROOT/left] "
            "[NP the/DET/det/place old/ADJ/amod/place place/NOUN/dobj/left] ./PUNCT/punct/left",
            ["The chef's special", "we", "the old place"],
        ),
    ],
)
def test_noun_chunks_include_possessors(build_doc, parse, expected):
    doc = build_doc(parse, detokenize=True)
    assert [doc[start:end].text for start, end, _ in get_noun_phrases("chunks", doc)] == expected


@pytest.mark.parametrize(
    "text, chunk, expected",
    [
        ('The "Plan" failed', (0, 3), ['The "Plan"']),
        ("the fee(s) rose", (0, 2), ["the fee(s)"]),
        ("unit (ICU) staff", (2, 5), ["(ICU) staff"]),
        ("a cat (a very old one of his)", (0, 5), ["a very"]),
        ('he said "old cats', (2, 5), ["old cats"]),
        ('a 5" nail', (0, 4), ['a 5" nail']),
        ("it , ;", (1, 3), []),
    ],
)
def test_noun_chunk_delimiters_are_balanced(text, chunk, expected):
    doc = MULTILINGUAL(text)
    doc.spans["chunks"] = [Span(doc, *chunk, "NP")]
    assert [doc[start:end].text for start, end, _ in get_noun_phrases("chunks", doc)] == expected


WORDS = ["a", "cat", "(", ")", "[", "]", "“", "”", ",", "x(s"]


@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=14), st.sets(st.integers(1, 13)))
def test_generated_noun_chunks_are_disjoint_and_balanced(words, cuts):
    doc = Doc(MULTILINGUAL.vocab, words=words)
    boundaries = sorted({0, len(doc), *(cut for cut in cuts if cut < len(doc))})
    doc.spans["chunks"] = [Span(doc, a, b, "NP") for a, b in pairwise(boundaries)][::2]
    phrases = get_noun_phrases("chunks", doc)
    bounds = [index for start, end, _ in phrases for index in (start, end)]
    assert bounds == sorted(bounds)
    for text in (doc[start:end].text for start, end, _ in phrases):
        assert any(map(str.isalpha, text))
        pairs = ["[]", "“”"] + ["()"] * ("x(s" not in text)
        assert all(text.count(opener) == text.count(closer) for opener, closer in pairs)


def test_phrases_read_the_parse_of_a_language_without_a_model():
    parse = "[NP Der/DET/{}/Hund Hund/NOUN/{}/bellt] [VP bellt/VERB/ROOT/bellt]"
    vocab = spacy.blank("de").vocab
    assert key_phrases(make_parsed_doc(parse.format("det", "nsubj"), vocab))[0].text == "Hund"
    with pytest.raises(NeuralChunkError, match="syntax of 'de'"):  # TIGER's labels
        key_phrases(make_parsed_doc(parse.format("nk", "sb"), vocab))


def test_missing_syntax_model_error_names_the_language():
    doc = spacy.blank("de")("Der Hund")
    doc.spans["chunks"] = [Span(doc, 0, 2, "NP")]
    with pytest.raises(NeuralChunkError, match="syntax of 'de'.*treebank"):
        key_phrases(doc)


@pytest.mark.parametrize("edit", ["replace", "delete", "append"])
def test_key_phrases_follow_edit_before_first_read(english, edit):
    doc = english("Tom sold the old house.")
    group = doc.spans["chunks"]
    if edit == "replace":
        group[0] = Span(doc, 0, 1, "NAME")
    elif edit == "delete":
        del group[0]
        assert [span.text for span in group] == ["sold", "the old house"]
    else:
        group.append(Span(doc, 0, 2, "VP"))
    assert [phrase.text for phrase in key_phrases(doc)] == ["old house"]
