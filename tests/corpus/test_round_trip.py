"""Written output round-trips through the readers, and has no terminal control characters."""

import json
import unicodedata

import pytest
import spacy
from hypothesis import example, given, settings
from hypothesis import strategies as st
from spacy.tokens import Doc, Span
from spacy.training import Example

from spacy_neuralchunk.corpus.reading import read_corpus
from spacy_neuralchunk.display import text as output
from spacy_neuralchunk.display.sentences import DisplaySentence, Layer
from spacy_neuralchunk.evaluation import report
from spacy_neuralchunk.evaluation.comparison import compare_examples
from spacy_neuralchunk.spans.chunks import Chunk
from tests.toy import get_span_tuples

NLP = spacy.blank("en")
EDGE_CASE_STRINGS = [
    *'\\[]()#*",;-_OIB7',
    *("[1]", "COMMA", "-DOCSTART-", "-LSB-", "-RSB", "(S", ":)", "))", "(S*", "*S)", "B-52"),
    *('""', '"O"', '"a,b"', "\\u{41}", "\x1b[31m", "\x9b", "\x00", "\u202e", "\ufeffa", "a\tb"),
    *("word", "BOS", "{", "1-2", "#tag", "cat"),
]
word = st.lists(st.sampled_from(EDGE_CASE_STRINGS), min_size=1, max_size=2).map("".join)
label = st.sampled_from(["NP", "to city", "a|B-c", "x(y)", "e\x1b"])


@st.composite
def generate_sentence(draw):
    words, chunks, clauses = [], [], []
    for part in draw(st.lists(st.lists(word, min_size=1, max_size=2), min_size=1, max_size=3)):
        if draw(st.booleans()):
            chunks.append(Chunk(len(words), len(words) + len(part), draw(label)))
        words += part
    start, end = 0, len(words)
    for _ in range(draw(st.integers(0, 2))):
        start = draw(st.integers(start, end - 1))
        end = draw(st.integers(start + 1, end))
        clauses.append(Chunk(start, end, "S"))
    return words, chunks, clauses


def is_terminal_safe(text):
    return not any(
        unicodedata.category(c) == "Cc" or c == "\u202e" for c in set(text) - set("\n\t")
    )


@pytest.mark.parametrize("with_clauses", [False, True])
@pytest.mark.parametrize("name", ["a.chunks", "a.conll"])
@settings(max_examples=150)
@given(sentences=st.lists(generate_sentence(), min_size=1, max_size=2))
@example(sentences=[(["#tag"], [Chunk(0, 1, "to city")], [])])
def test_line_formats_round_trip(name, with_clauses, sentences, tmp_path):
    format_sentence = output.format_brackets if name == "a.chunks" else output.format_conll
    text = ""
    for words, chunks, clauses in sentences:
        layers = [Layer(chunks, [], False), Layer(clauses, [], True)]
        text += format_sentence(DisplaySentence(words, layers[: 1 + with_clauses]))
    assert is_terminal_safe(text)
    (tmp_path / name).write_text(text, "utf-8")
    docs = read_corpus(tmp_path / name, NLP).docs
    for doc, (words, chunks, clauses) in zip(docs, sentences, strict=True):
        assert [token.text for token in doc] == words
        assert (get_span_tuples(doc) if "chunks" in doc.spans else []) == chunks
        if with_clauses:
            assert (get_span_tuples(doc, "clauses") if "clauses" in doc.spans else []) == clauses


def make_annotated_doc(words, chunks):
    doc = Doc(NLP.vocab, words=words)
    doc.spans["chunks"] = [Span(doc, *chunk) for chunk in chunks]
    return doc


@given(generate_sentence())
def test_json_output_round_trips(sentence):
    doc = make_annotated_doc(*sentence[:2])
    line = output.format_json_line(
        doc.text, None, {"chunks": output.build_span_records(doc, doc.text, "chunks")}
    )
    record = json.loads(line)
    assert is_terminal_safe(line) and record["text"] == doc.text
    assert [span["text"] for span in record["chunks"]] == [s.text for s in doc.spans["chunks"]]


@given(sentence=generate_sentence())
def test_predictions_round_trip_and_error_report_is_escaped(sentence, tmp_path):
    words, chunks, _ = sentence
    example = Example(
        make_annotated_doc(words, [(0, 1, "e\x1b")]), make_annotated_doc(words, chunks)
    )
    comparisons = compare_examples([example], "chunks")
    errors = report.build_error_report(comparisons, nested=False)
    assert is_terminal_safe(
        report.format_report(report.build_report(comparisons, nested=False) | errors)
    )
    text = report.format_predictions(comparisons[0], nested=False)
    (tmp_path / "a").write_text(text, "utf-8")
    (doc,) = read_corpus(tmp_path / "a", NLP, column="2").docs
    assert is_terminal_safe(text)
    assert ([token.text for token in doc], get_span_tuples(doc)) == (words, chunks)


@pytest.mark.parametrize("name", ["a.chunks", "a.conll"])
def test_chunk_command_preserves_every_token(cli, toy_pair, tmp_path, name):
    text = "She said \\ that COMMA [1] is -DOCSTART- :) \x1b[0m (really)."
    for output_name in (name, "a.spacy"):
        options = ("--model", toy_pair, "--clauses", "--text", text, "-o", tmp_path / output_name)
        assert cli("chunk", *options).status == 0
    from_text, from_doc_bin = (
        [token.text for doc in read_corpus(tmp_path / file, NLP).docs for token in doc]
        for file in (name, "a.spacy")
    )
    assert from_text == from_doc_bin and "".join(from_text) == text.replace(" ", "")
