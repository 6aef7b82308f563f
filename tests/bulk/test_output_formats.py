"""Each output format of `neuralchunk chunk` parses back to the pipeline's predictions."""

import csv
import io
import json
from html.parser import HTMLParser

from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import DocBin

from spacy_neuralchunk.bulk.chunking import ChunkJob, chunk_records
from spacy_neuralchunk.bulk.inputs import InputRecord
from tests.toy import VOCAB, get_span_tuples

SPECIAL_STRINGS = [
    *"\\\"'<>&{}[],;=@\t\n\r\x1b\x7f\x85\x9b\u2028\u202e😀",
    "e\u0301",
    "<b>",
    "&amp;",
    "[1]",
]
FRAGMENTS = st.sampled_from(
    ["the cat ", "saw ", "Tom", " ", ". ", "COMMA", "-DOCSTART-", *SPECIAL_STRINGS]
)
TEXTS = st.lists(st.lists(FRAGMENTS, max_size=12).map("".join), max_size=4)


def render_output(job, texts):
    return b"".join(chunk_records(job, map(InputRecord, texts), None))


def test_json_lines_output_round_trips(toy_directory):
    job = ChunkJob(str(toy_directory), False, "jsonl")

    @given(TEXTS)
    def check_round_trip(texts):
        output = render_output(job, texts).decode()
        assert not set(output) & set("\x1b\x7f\x9b")
        records = [json.loads(line) for line in output.splitlines()]
        assert [record["text"] for record in records] == texts
        for record, doc in zip(records, job.annotate_texts(texts), strict=True):
            assert [(s["start"], s["end"], s["text"], s["label"]) for s in record["chunks"]] == [
                (s.start_char, s.end_char, s.text, s.label_) for s in doc.spans["chunks"]
            ]

    check_round_trip()


def test_doc_bin_output_round_trips(toy_directory):
    job = ChunkJob(str(toy_directory), False, "spacy")

    @given(TEXTS)
    def check_round_trip(texts):
        docs = list(DocBin().from_bytes(render_output(job, texts)).get_docs(VOCAB))
        assert [doc.text for doc in docs] == texts
        assert list(map(get_span_tuples, docs)) == list(
            map(get_span_tuples, job.annotate_texts(texts))
        )

    check_round_trip()


class PageParser(HTMLParser):
    """Collects text by `span` depth: words are at depth 1, and labels are deeper."""

    def __init__(self, markup):
        super().__init__()
        self.depth, self.words, self.labels = 0, [], []
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        assert tag in ("html", "head", "meta", "title", "body", "div", "span", "p")
        self.depth += tag == "span"

    def handle_endtag(self, tag):
        self.depth -= tag == "span"

    def handle_data(self, data):
        if self.depth and data.strip():
            (self.words if self.depth == 1 else self.labels).append(data.strip())


def test_html_output_round_trips(toy_directory):
    job = ChunkJob(str(toy_directory), False, "html")
    control_codes = str.maketrans("␛␡�", "\x1b\x7f\x9b")

    @given(TEXTS)
    def check_round_trip(texts):
        output, docs = render_output(job, texts).decode(), job.annotate_texts(texts)
        assert not set(output) & set("\x1b\x7f\x9b")
        page = PageParser(output)
        assert "".join(page.words).translate(control_codes) == "".join("".join(texts).split())
        labels = [span.label_ for doc in docs for span in doc.spans["chunks"]]
        assert [label.rstrip("?") for label in page.labels] == labels

    check_round_trip()


def test_csv_output_round_trips_and_escapes_formulas(toy_directory):
    job = ChunkJob(str(toy_directory), False, "csv")

    def escape_cell(text):
        for code in "\x1b\x7f\x85\x9b":
            text = text.replace(code, f"\\u{{{ord(code):x}}}")
        is_formula = text.lstrip().startswith(tuple("=+-@")) or text.startswith(("\t", "\r"))
        return "'" * is_formula + text

    @given(TEXTS)
    def check_round_trip(texts):
        output = render_output(job, texts).decode()
        assert output.startswith("\ufeff")
        rows = csv.DictReader(io.StringIO(output[1:], newline=""))
        assert [(row["text"], row["phrase"]) for row in rows] == [
            (escape_cell(doc.text), escape_cell(phrase))
            for doc in job.annotate_texts(texts)
            for phrase in [span.text for span in doc.spans["chunks"]] or [""]
        ]

    check_round_trip()
