"""Sentence segmentation and markup detection, which do not depend on a model."""

import random
import textwrap

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc

from spacy_neuralchunk.text.sentences import TokenTable, build_single_sentence
from tests.toy import format_spans, make_pipeline

NLP = spacy.blank("en")


def format_sentences(*texts, nlp=NLP):
    """Return the tokens that a network receives, with ` / ` between sentences."""
    table = TokenTable([nlp(text) for text in texts])
    batch = table.split_sentences(table.find_sentence_starts())
    assert len(set(batch.words)) == len(batch.words)
    words = [batch.words[i] for i in batch.word_ids]
    rows = zip(batch.starts, batch.lengths, strict=True)
    return " / ".join(" ".join(words[start : start + n]) for start, n in rows)


@pytest.mark.parametrize(
    "text, expected",
    [
        ("Sea view\nQuiet rooms\nLate checkout", "Sea view / Quiet rooms / Late checkout"),
        (
            "The zip broke after only two days of use\nThe strap is much too short for me",
            "The zip broke after only two days of use / The strap is much too short for me",
        ),
        (
            "nice bag\nthe zip broke after only two days of use\nstrap too short",
            "nice bag / the zip broke after only two days of use / strap too short",
        ),
        (
            "Lovely staff\nBreakfast was cold on both of the mornings\nWould stay again.",
            "Lovely staff / Breakfast was cold on both of the mornings / Would stay again .",
        ),
        ("To buy:\neggs\nfresh milk\nThanks.", "To buy : / eggs / fresh milk / Thanks ."),
        ("Tools\n* claw hammer\n* saw", "Tools / claw hammer / saw"),
        (
            "Pros:\n+light frame\n+low price\n-loud fan\n-no case",
            "Pros : / light frame / low price / loud fan / no case",
        ),
        ("Steps\r\n1) wash rice\r\n2) boil it", "Steps / wash rice / boil it"),
        ("1. Wash it.\n\n2. Boil it.", "Wash it . / Boil it ."),
        ("(a) red wine\n(b) tea\n  • green\n  • black", "red wine / tea / green / black"),
        ("a. red wine\nb. tea", "red wine / tea"),
        ("- [ ] pay rent\n- [x] call Tom", "pay rent / call Tom"),
        ("- a single item", "a single item"),
        (
            "- a first item that is long enough to\n  wrap around\n- a second",
            "a first item that is long enough to wrap around / a second",
        ),
        (
            "# A heading that is the longest line here\nthen text.",
            "A heading that is the longest line here / then text .",
        ),
        ("Title\n=====\nSome text.\n***\nMore", "Title / Some text . / More"),
        ("| Old name | Size |\n|---|---|\n| red pen | 3 |", "Old name / Size / red pen / 3"),
        (
            "> We tried it for a week and the old\n> pump failed.\n>\n> Sorry.",
            "We tried it for a week and the old pump failed . / Sorry .",
        ),
        ("It is **very old**. *Nobody* knows 2 * 3.", "It is very old . / Nobody knows 2 * 3 ."),
        ("Dear Tom,\nThanks for it.", "Dear Tom , / Thanks for it ."),
        ("We tried\nthe new pump,\nand it worked.", "We tried the new pump , and it worked ."),
        (
            "They talked for hours with the\nPresident of France.",
            "They talked for hours with the President of France .",
        ),
        (
            "They paid for the well-built old house\n- a ruin - far too much in the year\n1990.",
            "They paid for the well - built old house - a ruin - far too much in the year 1990 .",
        ),
    ],
)
def test_layout_splits_sentences(text, expected):
    assert format_sentences(text) == expected


@pytest.mark.parametrize(
    "text, expected",
    [
        ("It is slate.[12] Few know.", "It is slate . / Few know ."),
        ("It is slate.[1][2] Few know.", "It is slate . / Few know ."),
        ("It is slate.[dead link] Few know.", "It is slate . / Few know ."),
        ("It is slate. [4, 5] Few know.", "It is slate . / Few know ."),
        ("Slate,[a] chalk[2] and clay[^x].", "Slate , chalk and clay ."),
        ("He said [the man] left.", "He said [ the man ] left ."),
        ("It was fine... The end... of it", "It was fine ... / The end ... of it"),
        ("Wow!!! so good :) We left", "Wow ! ! ! / so good :) / We left"),
        ("Good. :D Thanks", "Good . :D / Thanks"),
        ('"Why?" she asked. "No!" He left.', '" Why ? " she asked . / " No ! " / He left .'),
        ("He is in the U.S. They are not.", "He is in the U.S. / They are not ."),
        ("The U.S. Navy met Capt. Lee.", "The U.S. Navy met Capt . Lee ."),
        ("See Fig. 3. No. It is not.", "See Fig . 3 . / No . / It is not ."),
        ('"Why?" I asked. "No!" "Go!"', '" Why ? " I asked . / " No ! " / " Go ! "'),
        ("Add 2 tbsp. olive oil. Stir.", "Add 2 tbsp . olive oil . / Stir ."),
        ("We liked it. they left quickly. we sat", "We liked it . / they left quickly . / we sat"),
        ("The Intl. Fund paid Tom. Anna left.", "The Intl . Fund paid Tom . / Anna left ."),
        ("Nice pool. rooms are small.", "Nice pool . / rooms are small ."),
        ("Great. we left.", "Great . / we left ."),
        ("The Dept. of Tax took 5 min. more.", "The Dept . of Tax took 5 min . more ."),
        ("good food. nice staff.", "good food . / nice staff ."),
        ("mr. lee sold it. we left.", "mr . lee sold it . / we left ."),
    ],
)
def test_punctuation_splits_sentences_and_footnotes_are_skipped(text, expected):
    assert format_sentences(text) == expected


def test_layout_rules_are_language_independent():
    text = "3. Mai\n\n## Einkauf\n- frische Eier\n- Brot"
    assert format_sentences(text, nlp=spacy.blank("de")) == "3. Mai / Einkauf / frische Eier / Brot"


def test_sentences_start_at_markers_not_at_whitespace():
    doc = NLP("Do this.\n\n- Wash it.\n- Dry it.[3] **Go**")
    starts = TokenTable([doc]).find_sentence_starts()
    assert [token.text for token in doc if starts[token.i]] == ["-", "-", "*"]


PROSE = (
    "In 1990 The Hague - a well-known city - met Mr. Lee of New York at 10 a.m. on May 3. "
    'He said: "We paid 12 (twelve) dollars, and I left." '
    "A low-cost, short-term plan--ours--followed"
)


@given(st.integers(30, 170))
def test_wrapping_changes_nothing_that_is_format_sentences(width):
    assert format_sentences(textwrap.fill(PROSE, width)) == format_sentences(PROSE)


LAYOUT_FRAGMENTS = ["\n", "\n", "\n\n", " ", "- ", "1. ", "# ", "> ", "|", "**", "[3]"]
TEXT_FRAGMENTS = [".", '?"', "Tom", "red-", "--so", "x", " the big dog ", "\u200b"]
texts = st.lists(st.sampled_from(LAYOUT_FRAGMENTS + TEXT_FRAGMENTS), max_size=25).map("".join)


@given(st.lists(texts, min_size=1, max_size=4))
def test_segmentation_is_batch_invariant(toy, batch):
    assert format_sentences(*batch) == " / ".join(filter(None, map(format_sentences, batch)))
    for doc in toy.pipe(batch):
        assert not any(span[0].is_space or span[-1].is_space for span in doc.spans["chunks"])


def test_markup_is_skipped_unless_split_sentences_is_false(toy):
    doc = toy("1) Tom saw the cat .[3]\n2) Anna likes some birds .")
    assert format_spans(doc) == format_spans(toy("Tom saw the cat . Anna likes some birds ."))
    chunker = make_pipeline(split_sentences=False).get_pipe("neural_chunker")
    assert len(chunker.predict([NLP("- tea")]).sentences.positions) == 2


def describe_batch(batch):
    arrays = batch.doc_offsets, batch.positions, batch.starts, batch.lengths
    arrays += batch.is_punctuation[batch.word_ids], batch.character_offsets
    return [batch.words[i] for i in batch.word_ids], batch.hyphens, [a.tolist() for a in arrays]


@pytest.mark.parametrize(
    "visible, max_unsplit_length", [(True, 0), (False, 0), (frozenset(",."), 4)]
)
def test_single_sentence_equals_token_table_result(visible, max_unsplit_length):
    words = ["the", "The", "dog", "Smith", "mr", "Capt", "1", "a", "iv", "a.", "well-", "x[1"]
    words += ["Mr.", "U.S.", *'.!,;()[]*-"”•\n', "...", ":)", "😀", "\u200b"]
    rng, accepted_count = random.Random(0), 0
    for _ in range(2000):
        length = rng.randint(0, 6)
        doc = Doc(NLP.vocab, rng.choices(words, k=length), rng.choices([True, False], k=length))
        if length > 1 and rng.random() < 0.05:
            doc[-1].is_sent_start = True
        if batch := build_single_sentence(doc, visible, max_unsplit_length):
            table = TokenTable([doc])
            starts = table.find_sentence_starts(max_unsplit_length)
            assert describe_batch(batch) == describe_batch(table.split_sentences(starts, visible))
            accepted_count += 1
    assert accepted_count > 300
