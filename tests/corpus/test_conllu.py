"""Treebanks in CoNLL-U."""

import csv
import gzip
import io

import pytest
import spacy

from spacy_neuralchunk.corpus.reading import read_corpus
from spacy_neuralchunk.errors import NeuralChunkError
from spacy_neuralchunk.io.files import read_file_lines
from tests.toy import GERMAN_TREEBANK, format_spans

NLP = spacy.blank("de")


def export_as_spreadsheet(text):
    rows = [(line.split("\t") + [""] * 10)[:10] for line in text.splitlines()]
    csv.writer(buffer := io.StringIO(), delimiter="\t").writerows(rows)
    return ("\ufeff" + buffer.getvalue()).encode()


@pytest.mark.parametrize(
    "name, data",
    [
        ("a.conllu", GERMAN_TREEBANK.encode()),
        ("a.txt", export_as_spreadsheet(GERMAN_TREEBANK)),
        ("a.conllu.gz", gzip.compress(GERMAN_TREEBANK.encode())),
    ],
    ids=["plain", "spreadsheet", "gzip"],
)
def test_surface_tokens_and_tree_are_preserved(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    first, second = read_corpus(tmp_path / name, NLP).docs
    assert (first.text, second.text) == ('Zoe sitzt im Harz"', "'s_gibt!")
    assert [(t.text, t.tag_, t.pos_, t.lemma_, t.dep_, t.head.i) for t in [*first, *second]] == [
        ("Zoe", "NE", "PROPN", "Zoe", "nsubj", 1),
        ("sitzt", "VERB", "VERB", "sitzen", "ROOT", 1),
        ("im", "APPR", "ADP", "in", "case", 3),
        ("Harz", "NE", "PROPN", "Harz", "obl", 1),
        ('"', "$(", "PUNCT", '"', "punct", 1),
        ("'s_gibt", "VVFIN", "VERB", "geben", "ROOT", 0),
        ("!", "$.", "PUNCT", "!", "punct", 0),
    ]
    assert [t.is_sent_start for t in first] == [True] + [False] * 4
    assert (format_spans(first), format_spans(second)) == (["PER Zoe", "LOC Harz"], [])


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("\t0\troot", "\t1\troot", "line [34]: the heads form a cycle"),
        ("\t2\tobl", "\t9\tobl", "line 8: HEAD is '9', not 0 to 6"),
        ("5\tHarz", "7\tHarz", "line 8: expected word number 5"),
        ("3-4\t", "3-9\t", "line 10: the sentence ends before"),
        ("\tHarz\tHarz", "\tHarz", "line 8: expected the 10 columns"),
    ],
)
def test_invalid_tree_is_reported_or_skipped(tmp_path, old, new, message):
    (tmp_path / "a").write_text(GERMAN_TREEBANK.replace(old, new, 1))
    with pytest.raises(NeuralChunkError, match=message):
        read_corpus(tmp_path / "a", NLP)
    assert len(read_corpus(tmp_path / "a", NLP, skip_bad=True).docs) == 1


def test_public_treebank_texts_are_reconstructed(data):
    path = data("treebanks/fr_sequoia-ud-dev.conllu.xz")
    texts = [line[9:] for line in read_file_lines(path, "utf-8") if line.startswith("# text = ")]
    assert [doc.text for doc in read_corpus(path, NLP).docs] == texts
