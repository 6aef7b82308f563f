"""Headers, quoting and cell formats are read alike by `chunk`, the corpus readers and --values."""

import csv
import datetime
import io
import json
import random
import zipfile

import openpyxl
import pytest
import spacy

from spacy_neuralchunk.bulk.inputs import RecordReader
from spacy_neuralchunk.corpus.lexicon import read_value_lists
from spacy_neuralchunk.corpus.reading import read_corpus
from spacy_neuralchunk.errors import CorpusError
from tests.toy import ROOT, format_spans

SAMPLES = ROOT / "tests" / "samples" / "corpora"
NLP = spacy.blank("en")
TIMESTAMP = datetime.datetime(2024, 3, 5, 14, 7, 9)


def write_file(directory, name, content):
    (directory / name).write_bytes(content.encode())
    return directory / name


def write_workbook(directory, rows, edit_sheet=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    edit_sheet(book.active)
    book.save(directory / "a.xlsx")
    return directory / "a.xlsx"


def read_texts(path):
    return [record.text for record in RecordReader().read_records(path)]


def read_intents(path):
    return [(doc.text, max(doc.cats, key=doc.cats.get)) for doc in read_corpus(path, NLP).docs]


def read_spans(path, **options):
    return [format_spans(doc) for doc in read_corpus(path, NLP, **options).docs]


def test_header_with_a_blank_index_cell_is_found():
    assert read_texts(SAMPLES.parent / "blank_header.csv") == [
        "She sold the house.",
        "We left early.",
    ]


@pytest.mark.parametrize(
    "content",
    [
        ",body,type\n0,Hello,text\n1,Bye,image\n",
        ",type\n0,text\n1,image\n",
        "body,type,\nHello,text,5\nBye,image,4\n",
        "body,type\r\r\nHello,text\r\r\nBye,image\r\r\n",
    ],
)
def test_data_row_is_never_the_header(tmp_path, content):
    with pytest.raises(CorpusError, match="no column 'text'.*'type'"):
        read_texts(write_file(tmp_path, "a.csv", content))


def test_column_with_a_blank_last_header_cell_is_kept(tmp_path):
    records = RecordReader().read_records(write_file(tmp_path, "a.csv", "text,\na,note\nb,\n"))
    expected = [{"text": "a", "column 2": "note"}, {"text": "b"}]
    assert [json.loads(record.json_line) for record in records] == expected


def test_quotes_do_not_join_the_rows_of_unquoted_tsv():
    texts = ['"play it again', "stop the music", 'buy a tv of 50"']
    assert read_texts(SAMPLES / "unquoted.tsv") == texts
    expected = list(zip(texts, ["play", "stop", "buy"], strict=True))
    assert read_intents(SAMPLES / "unquoted.tsv") == expected


@pytest.mark.parametrize(
    "content",
    [
        ",text,intent\n0,fly home,book\n1,no,deny\n",
        "Unnamed: 0,Text,Intent,source,source\n0,fly home,book,a,b\n1,no,deny\n",
        "sep=;\ntext;intent\nfly home;book\nno;deny\n",
        "Exported,today\ntext,intent\nfly home,book\n,\nno,deny\n",
        "text,intent\nfly home,book\ntext,intent\nno,deny\n",
        'text, intent\n"fly home" , book\nno, "deny" \n',
        '"intent"\t"text"\n"book"\t"fly home"\n"deny"\t"no"\n',
    ],
)
def test_intent_table_variants_give_the_same_records(tmp_path, content):
    path = write_file(tmp_path, "a.csv", content)
    assert read_intents(path) == [("fly home", "book"), ("no", "deny")]


@pytest.mark.parametrize(
    "content",
    [
        "text,spans\n" + "hi,[]\n" * 300 + " to Oslo,\"[(4, 8, 'city')]\"\n",
        'text,spans\nto Oslo,"[\n {\n  ""start"": 3, ""end"": 7, ""label"": ""city""}]"\n',
        "tokens,tags\n\"['to'\n 'Oslo']\",\"['O'\n 'B-city']\"\n",
        '"word"\t"tag"\n"1"\t"to"\t"O"\n"2"\t"Oslo"\t"B-city"\n',
    ],
    ids=["late spans", "indented JSON", "wrapped NumPy arrays", "R row numbers"],
)
def test_spans_are_read_from_script_generated_tables(tmp_path, content):
    assert read_spans(write_file(tmp_path, "a.csv", content))[-1] == ["city Oslo"]


def test_unrecognized_entities_are_not_read_as_no_spans(tmp_path):
    with pytest.raises(CorpusError, match="no column holds tags"):
        read_intents(write_file(tmp_path, "a.csv", "text,intent,entities\nto Oslo,go,city=Oslo\n"))


@pytest.mark.parametrize("seed", range(4))
def test_random_tables_round_trip(tmp_path, seed):
    generator = random.Random(seed)
    for _ in range(60):
        delimiter = generator.choice(",;\t")
        quoting = generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONE])
        fragments = ['"', '"', "a", "b c", ",", ";", "é"] + ["\n"] * (quoting != csv.QUOTE_NONE)
        texts = ["".join(generator.choices(fragments, k=generator.randint(1, 4))) for _ in range(8)]
        # A quote inside an unquoted cell is what distinguishes unquoted TSV from quoted TSV.
        texts = [text for text in texts if text.strip()] + ['a 5" nail']
        rows = [["text", "intent"], *([text, "x"] for text in texts)]
        if generator.random() < 0.5:
            rows = [row[::-1] for row in rows]
        if generator.random() < 0.5:
            rows = [[str(i - 1) if i else "", *row] for i, row in enumerate(rows)]
        rows = generator.choice([[], [["Export"]], [["Export", "today"], []]]) + rows
        if quoting == csv.QUOTE_NONE:
            content = "".join("\t".join(row) + "\n" for row in rows)
        else:
            csv.writer(file := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows(rows)
            content = file.getvalue()
        path = write_file(tmp_path, "a.csv", content)
        assert read_texts(path) == texts, content
        assert read_intents(path) == [(text.strip(), "x") for text in texts], content


def test_workbook_cells_are_read_as_displayed():
    expected = [["rate 15%", "time 9:30", "n 0042"], ["city Oslo"]]
    assert read_spans(SAMPLES / "xlsx_shown_values.xlsx") == expected


@pytest.mark.parametrize(
    "value, number_format, expected, is_supported",
    [
        (0.1 + 0.2, "General", "0.3", True),
        (2.5, "0", "3", True),
        (0.125, "0.0%", "12.5%", True),
        (-1234.5, "#,##0.00", "-1,234.50", True),
        (-1234, '"$"#,##0_);[Red]\\("$"#,##0\\)', "($1,234)", True),
        (9.5, "0.00\\ [$€-407]", "9.50 €", True),
        (1.5, "0.0#", "1.5", True),
        (5551234, "000-0000", "555-1234", True),
        (TIMESTAMP, "dd/mm/yyyy hh:mm:ss", "05/03/2024 14:07:09", True),
        (TIMESTAMP, "d-mmm-yy", "5-Mar-24", True),
        (TIMESTAMP.time(), "h:mm AM/PM", "2:07 PM", True),
        (datetime.timedelta(hours=26, minutes=5), "[h]:mm", "26:05", True),
        (TIMESTAMP.date(), "mm-dd-yy", "2024-03-05", False),
        (0.5, "# ?/?", "0.5", False),
    ],
)
def test_number_format_is_applied(tmp_path, value, number_format, expected, is_supported):
    def set_format(sheet):
        sheet.cell(2, 1).number_format = number_format

    corpus = read_corpus(
        write_workbook(tmp_path, [("word", "tag"), (value, "B-x")], set_format), NLP
    )
    assert [token.text for token in corpus.docs[0]] == [expected]
    assert (f"number format(s) {number_format!r}" in " ".join(corpus.notes)) != is_supported


def test_styled_empty_cells_are_not_materialized(monkeypatch):
    def fail_test(*args, **kwargs):
        pytest.fail("a cell object was created for every position of the sheet")

    monkeypatch.setattr("openpyxl.worksheet.worksheet.Worksheet._get_cell", fail_test)
    expected = [("fly to Rome", "book"), ("rain today", "weather")]
    assert read_intents(SAMPLES / "formatted_last_row.xlsx") == expected


def test_merged_intent_applies_to_each_row(tmp_path):
    rows = [("Requests",), ("intent", "text"), ("book", '"fly"'), (None, "go"), ("deny", "no")]
    path = write_workbook(tmp_path, rows, lambda s: [*map(s.merge_cells, ["A1:B1", "A3:A4"])])
    assert read_intents(path) == [('"fly"', "book"), ("go", "book"), ("no", "deny")]


def test_zip_bomb_is_rejected(tmp_path):
    path = write_workbook(tmp_path, [("text", "intent"), ("no", "deny")])
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 21_000_000)
    with pytest.raises(CorpusError, match="expands to over 20,000,000 bytes"):
        read_corpus(path, NLP)


@pytest.mark.parametrize("column", [None, "X:NE", "11", "ents"])
def test_conllu_plus_entity_column_need_not_be_last(column):
    (doc,) = read_corpus(SAMPLES / "plus_ner_not_last.conllup", NLP, column=column).docs
    assert (doc.text, format_spans(doc), doc[0].dep_) == ("Oslo sleeps.", ["LOC Oslo"], "nsubj")


@pytest.mark.parametrize(
    "names, rows",
    [
        ("ID A:NE FORM HEAD DEPREL B:NE", "1 B-LOC Oslo 2 nsubj O\n2 O sleeps 0 root B-ACT\n"),
        ("FORM A:NE B:NE", "Oslo B-LOC O\nsleeps O B-ACT\n"),
    ],
)
def test_conllu_plus_columns_are_selected_by_declared_name(tmp_path, names, rows):
    content = f"# global.columns = {names}\n" + rows.replace(" ", "\t")
    path = write_file(tmp_path, "a.conllup", content)
    assert read_spans(path, column="A:NE") == [["LOC Oslo"]]
    assert read_spans(path, column="B:NE") == [["ACT sleeps"]]


def test_values_are_read_from_match_patterns():
    lists = read_value_lists([f"food={SAMPLES.parent / 'patterns.jsonl'}"], "utf-8")
    assert lists == {"food": ["garlic", "avocado"]}


@pytest.mark.parametrize(
    "name, content",
    [
        ("a.tsv", "Destinations\n\nname\nOslo\t\nNew York\n"),
        ("a.json", '["Oslo", "New York"]'),
        ("a.csv", 'sep=;\nCity;\n"Oslo";\n;\nNew York;\n'),
        (
            "a.jsonl",
            '{"label": "CITY", "pattern": "Oslo"}\n{"label": "DAY", "pattern": "Monday"}\n'
            '{"label": "CITY", "pattern": [{"ORTH": "New"}, {"TEXT": "York"}]}\n',
        ),
    ],
)
def test_value_list_variants_give_the_same_values(tmp_path, name, content):
    path = write_file(tmp_path, name, content)
    assert read_value_lists([f"city={path}"], "utf-8") == {"city": ["Oslo", "New York"]}


def test_values_are_read_from_a_workbook(tmp_path):
    path = write_workbook(tmp_path, [("name",), ("Oslo",), ("Hue, Vietnam",), ("Hue, 5",)])
    assert read_value_lists([f"city={path}"], "utf-8") == {
        "city": ["Oslo", "Hue, Vietnam", "Hue, 5"]
    }


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("a.jsonl", '{"label": "X", "pattern": [{"like_num": true}]}', "line 1: .* literal token"),
        ("a.jsonl", '{"name": "Oslo"}', "line 1: expected a string"),
        (
            "a.jsonl",
            '{"label": "A", "pattern": "a"}\n{"label": "B", "pattern": "b"}',
            "has 'a', 'b'",
        ),
        ("a.csv", '"Lyon","France"\n"Oslo","Norway"\n', "several columns"),
        ("a.yml", "nlu:\n- lookup: city\n", "found YAML"),
    ],
)
def test_structured_files_are_not_stored_as_values(tmp_path, name, content, message):
    with pytest.raises(CorpusError, match=message):
        read_value_lists([f"city={write_file(tmp_path, name, content)}"], "utf-8")
