"""Tokenization of long runs without whitespace."""

import json
from types import SimpleNamespace

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc

from spacy_neuralchunk.text import tokenization
from spacy_neuralchunk.text.tokenization import tokenize_text

NLP = spacy.blank("en")


@pytest.mark.parametrize("unit", [",", "(", "a:", "'s", "_", "😀", "a.", ").", "http://a:"])
def test_suffix_search_length_is_bounded(unit):
    nlp, search_lengths = spacy.blank("en"), []
    search = nlp.tokenizer.suffix_search
    nlp.tokenizer.suffix_search = lambda text: search_lengths.append(len(text)) or search(text)
    search_lengths.clear()
    text = f"I can't {unit * 4000} go."
    doc = tokenize_text(nlp, text)
    assert doc.text == text and max(search_lengths) <= (2010 if "http" in unit else 100)
    assert doc[2].norm_ == "not" and not doc.has_annotation("SENT_START")


def test_commands_tokenize_long_runs_in_parts(chunk, cli, tmp_path, monkeypatch):
    part_counts, source = [], tmp_path / "a.jsonl"
    source.write_text(json.dumps({"text": "Tom " + "," * 2000, "spans": [[0, 3, "NP"]]}))

    def join_docs(docs, **options):
        part_counts.append(len(docs))
        return Doc.from_docs(docs, **options)

    monkeypatch.setattr(tokenization, "Doc", SimpleNamespace(from_docs=join_docs))
    assert chunk(source).out.count(",") == 2000 and cli("check", source).status == 0
    assert part_counts == [20, 20]


@pytest.mark.parametrize(
    "text",
    ["tea,coffee," * 100 + "milk", "x" * 5000, "See https://a.org/?" + "b=1&c" * 200],
    ids=["list", "word", "url"],
)
def test_words_and_urls_in_long_runs_are_not_split(text):
    assert [t.text for t in tokenize_text(NLP, text)] == [t.text for t in NLP(text)]


@given(st.lists(st.tuples(st.sampled_from(list("a1,. \n_é(")), st.sampled_from([1, 2, 170]))))
def test_tokenization_preserves_text(runs):
    text = "".join(character * n for character, n in runs)
    assert tokenize_text(NLP, text).text == text
