"""`neuralchunk terms`, and the HTML and Markdown input that it shares with `chunk`."""

import pytest

from spacy_neuralchunk.bulk.inputs import RecordReader
from spacy_neuralchunk.bulk.table_output import encode_table

from .test_tables import parse_csv

PAGE = """<!DOCTYPE html><html><head><title>Heat pumps</title><style>p { top: 0 }</style></head>
<body><nav><nav>Home</nav>Index</nav><script>if (a < b) { c("<p>x</p>") }</script>
<p>Tom &amp; Zo&euml; sell <a href="b.html">heat
  pumps</a>.<br>Run <code>a.B()</code>.<pre>pip install</pre><ul><li>Tea<li>Pie</ul>The end"""


def read_texts(path, **options):
    return [record.text for record in RecordReader(**options).read_records(path)]


def test_terms_of_all_records_form_one_table(cli, tmp_path):
    source = tmp_path / "a.csv"
    source.write_text("review\nWe bought a heat pump.\nThey sell heat pumps and a gas meter.\n")
    rows = parse_csv(cli("terms", source, "--text-field", "review").out)
    assert [list(row.values()) for row in rows] == [
        ["heat pump", "2", "2", "2.0"],
        ["gas meter", "1", "1", "1.0"],
    ]
    cli("terms", source, "--text-field", "review", "--top", "1", "-o", tmp_path / "b.csv")
    assert parse_csv((tmp_path / "b.csv").read_text("utf-8")) == rows[:1]


def test_terms_refuses_invalid_arguments(cli, tmp_path):
    (source := tmp_path / "a.txt").write_text("A heat pump")
    cli("terms", source, "--top", "0").assert_refused("--top")
    cli("terms", source, "--text", "x").assert_refused("not both")
    cli("terms", source, "-o", source).assert_refused("a.txt")
    assert source.read_text() == "A heat pump"


def test_term_cells_are_not_formulas():
    assert b"".join(encode_table(["text"], [["=1+1"]])).decode() == '\ufeff"text"\r\n"\'=1+1"\r\n'


@pytest.mark.parametrize("name, input_format", [("a.html", None), ("a.HTM", None), ("a", "html")])
def test_html_blocks_are_records(tmp_path, name, input_format):
    (tmp_path / name).write_text(PAGE)
    assert read_texts(tmp_path / name, input_format=input_format) == [
        "Heat pumps",
        "Tom & Zoë sell heat pumps.\nRun `a.B()`.",
        "Tea",
        "Pie",
        "The end",
    ]


def test_html_files_of_a_directory_need_the_input_option(tmp_path):
    for name in ("a.html", "b.txt"):
        (tmp_path / name).write_text("Tea")
    assert RecordReader().find_files([tmp_path]) == [tmp_path / "b.txt"]
    assert RecordReader("html").find_files([tmp_path]) == [tmp_path / "a.html"]


def test_fenced_code_stays_in_one_record(tmp_path):
    (tmp_path / "a.md").write_text("Run\n\n```py\nimport a\n\nb()\n```\n\nWait\n\n~~~\n\nGo")
    expected = ["Run", "```py\nimport a\n\nb()\n```", "Wait", "~~~", "Go"]
    assert read_texts(tmp_path / "a.md") == expected
