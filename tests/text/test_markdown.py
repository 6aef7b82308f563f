"""What the networks read of Markdown and of superscript references, with either tokenizer."""

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st

from spacy_neuralchunk.pipeline.loading import add_language_tokenizer_rules

from .test_sentences import NLP, format_sentences

EXTENDED_NLP = spacy.blank("en")
add_language_tokenizer_rules(EXTENDED_NLP)


@pytest.mark.parametrize("nlp", [NLP, EXTENDED_NLP], ids=["blank", "ready"])
@pytest.mark.parametrize(
    "text, expected",
    [
        ("Read the [user guide](https://a.org/b?c=1). Go.", "Read the user guide . / Go ."),
        ('See [it](a/b_(c).md "A title. Yes") now', "See it now"),
        ("See [the notes][n] now\n\n[n]: https://a.org/n", "See the notes now"),
        ("[![Build](a.svg)](https://a.org) See ![a map](b.png)", "See a map"),
        ("Call `db.Close()` now. Go.", "Call Python Python Python Python Python now . / Go ."),
        ("Type `Stop! Now` here", "Type Python Python Python here"),
        ("Run:\n```sh\n# a note\n\n- pip x\n```\nthen wait", "Run : / then wait"),
        ("- Run\n  ~~~\n  make all\n  ~~~\n- Wait", "Run / Wait"),
        ("Run\n````md\n```\ncode\n```\n````\nWait", "Run / Wait"),
        ('<p align="left">It is <b>old</b> now</p>', "It is old now"),
        ("It lowers pressure³ in mice¹,² now", "It lowers pressure in mice now"),
    ],
)
def test_markup_is_hidden(nlp, text, expected):
    assert format_sentences(text, nlp=nlp) == expected


def test_superscript_reference_follows_its_sentence():
    assert format_sentences("It ended.⁴ Go", nlp=EXTENDED_NLP) == "It ended . / Go"
    assert format_sentences("It ended.⁴ Go") == "It ended / Go"  # one token has both


@pytest.mark.parametrize(
    "text, expected",
    [
        (
            "Usage\n~~~~~\nIt reads.\n\nFlags\n~~~~~\nIt sets.",
            "Usage / It reads . / Flags / It sets .",
        ),
        ("She left.\n\n~~~\n\nHe came.", "She left . / He came ."),
        ("``Go,'' he said, ``now''", "` ` Go , '' he said , ` ` now ''"),
        ("It has 5 m³ or 10⁵", "It has 5 m³ or 10⁵"),
        ("if a < b or c > d", "if a < b or c > d"),
    ],
)
def test_text_that_resembles_markup_is_read(text, expected):
    assert format_sentences(text) == expected


FRAGMENTS = ["`", "```", "\n", " ", "[", "](", ")", "a.B", "<b>", "red-", "war.⁴", "- ", "Tom"]


@given(st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=20).map("".join), min_size=1))
def test_markup_detection_is_batch_invariant(batch):
    assert format_sentences(*batch) == " / ".join(filter(None, map(format_sentences, batch)))
