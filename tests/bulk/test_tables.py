"""`neuralchunk chunk` reads and writes CSV that is compatible with spreadsheets."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_neuralchunk.bulk import inputs
from spacy_neuralchunk.bulk.chunking import ChunkJob
from spacy_neuralchunk.bulk.inputs import RecordReader
from spacy_neuralchunk.errors import CorpusError
from spacy_neuralchunk.phrases import key_phrases, verb_groups

ROWS = [{"id": "1", "review": 'Tom, "Zoë"; tea'}, {"id": "2", "review": "One\n\ntwo"}]
COMMAS = 'id,review\n1,"Tom, ""Zoë""; tea"\n2,"One\n\ntwo"\n'
SEMICOLONS = 'id;review\n1;"Tom, ""Zoë""; tea"\n2;"One\n\ntwo"\n'


def read_rows(directory, content, name="a.csv", **options):
    (directory / name).write_bytes(content.encode(options.get("encoding", "utf-8")))
    reader = RecordReader(text_field="review", **options)
    return [json.loads(record.json_line) for record in reader.read_records(directory / name)]


@pytest.fixture(scope="module")
def conll_job(toy_directory):
    return ChunkJob(str(toy_directory), False, "conll")


def parse_csv(output):
    assert output.startswith("\ufeff")
    return list(csv.DictReader(io.StringIO(output[1:], newline="")))


@pytest.mark.parametrize(
    "content",
    [
        COMMAS,
        "\ufeff" + COMMAS.replace("\n", "\r\n"),
        COMMAS.replace("\n", "\r").rstrip(),
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        "review\nExported,today\n,\n" + COMMAS + ",\n\n",
        "Reviews, spring;\n" + SEMICOLONS,
        'id\treview\n1\tTom, "Zoë"; tea\n2\t"One\n\ntwo"\n',
        ' id , review,,\n1, "Tom, ""Zoë""; tea",,\n,,,\n2,"One\n\ntwo",,\n',
    ],
)
def test_table_dialects_give_equal_rows(tmp_path, content):
    assert read_rows(tmp_path, content) == ROWS


@given(
    st.lists(st.text('a,;\t"\n|é=', max_size=8), max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_csv_writer_output_round_trips(tmp_path, texts, delimiter, quoting):
    rows = [{"id": str(i), "review": text} for i, text in enumerate(texts)]
    writer = csv.DictWriter(file := io.StringIO(), ROWS[0], delimiter=delimiter, quoting=quoting)
    writer.writeheader()
    writer.writerows(rows)
    assert read_rows(tmp_path, file.getvalue()) == rows


@pytest.mark.parametrize(
    "content, expected",
    [
        ('Review\na, b\n"c, d"\n', [{"Review": "a, b"}, {"Review": "c, d"}]),
        (
            ",a,a,review,b\n0,1,2,x\n",
            [{"column 1": "0", "a": "1", "a 3": "2", "review": "x", "b": ""}],
        ),
        (f"id,review\n1,{'long ' * 50_000}", [{"id": "1", "review": "long " * 50_000}]),
        ("", []),
    ],
    ids=["single column", "blank and duplicate names", "long cell", "empty"],
)
def test_irregular_table_keeps_all_cells(tmp_path, content, expected):
    assert read_rows(tmp_path, content) == expected


def test_unquoted_tsv_keeps_quotation_marks(tmp_path):
    texts = ['"Good" tea', '"Open', "plain", 'a "b" c']
    tsv = "id\treview\n" + "".join(f"1\t{text}\n" for text in texts)
    assert [row["review"] for row in read_rows(tmp_path, tsv, "a.tsv", encoding="utf-16")] == texts


@pytest.mark.parametrize(
    "content, message",
    [
        ("Title\nid;body;stars\n1;a, b;3\n", "no column 'review'.*are 'id', 'body', 'stars'\\."),
        ("type,body\nreview,Good\n", "no column 'review'.*are 'type', 'body'\\."),
        ("review,review\na,b\n", "two columns"),
        ("id,review\n1,a\n2,b, c\n", "line 3: the row has 3 cell"),
        ("id,review\n1,a\nb\n", "line 3: the row has 1 cell"),
        ('id,review\n1,"a\n2,b\n', "line 2: a quotation mark"),
    ],
)
def test_invalid_table_raises_with_cause(tmp_path, content, message):
    with pytest.raises(CorpusError, match=message):
        read_rows(tmp_path, content)


def test_skip_bad_drops_only_bad_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "MAX_RECORD_LENGTH", 100)
    content = 'id,review\n1,"open\n2,b\n3,"c"\n4,d,e\n5,"endless\n' + "6,f\n" * 40
    assert [row["id"] for row in read_rows(tmp_path, content, skip_bad=True)] == ["2", "3"] + [
        "6"
    ] * 40
    with pytest.raises(CorpusError, match="quotation mark"):  # rereading would be quadratic
        read_rows(tmp_path, "id,review\n" + 'a","b\n' * 500, skip_bad=True)


def test_csv_output_has_row_per_chunk_with_input_columns(chunk, tmp_path):
    source, output = tmp_path / "a.csv", tmp_path / "out.csv"
    source.write_text("score;review;=note\n-1;Tom saw the cat.;=1+1\n5;;@x\n")
    assert chunk(source, "--text-field", "review", "-o", output).status == 0
    rows = parse_csv(output.read_bytes().decode())
    assert 0 < float(rows[2].pop("found_score")) <= 1
    input_cells = {"record": "1", "score": "-1", "review": "Tom saw the cat.", "'=note": "'=1+1"}
    predicted_cells = {
        "kind": "chunks",
        "phrase": "the cat",
        "start": "8",
        "end": "15",
        "label": "NP",
    }
    assert rows[2] == input_cells | predicted_cells
    assert [row["phrase"] for row in rows] == ["Tom", "saw", "the cat", ""]
    assert rows[3]["'=note"] == "'@x"
    chunk(source).assert_refused("The columns are 'score', 'review', '=note'")
    chunk("--text-field", "review").assert_refused("--input csv")


def test_directory_output_has_all_columns_and_file_names(chunk, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "_RECORDS_PER_BATCH", 1)
    for name, content in {
        "a.jsonl": '{"text": "Tom", "n": 1.10}\n{"text": "Anna", "late": [1.5, null]}',
        "b.tsv": "n\ttext\n7\tTom",
        "index.csv": "name,size\nb.tsv,1",
    }.items():
        (tmp_path / name).write_text(content)
    outcome = chunk(tmp_path, "--format", "csv", "--workers", "2")
    assert [(row["file"][-5:], row["n"], row["late"]) for row in parse_csv(outcome.out)] == [
        ("jsonl", "1.10", ""),
        ("jsonl", "", "[1.5, null]"),
        ("b.tsv", "7", ""),
    ]
    assert "index.csv: there is no column 'text'" in outcome.err


def test_long_text_is_written_once(chunk):
    text = "Tom saw the cat. " * 400
    rows = parse_csv(chunk("--text", text, "--format", "csv").out)
    assert [row["text"] for row in rows] == [text] + [""] * 1199


def test_phrases_are_written_to_json_lines_and_csv(chunk, toy):
    doc = toy("the farmer did not want the cat.")
    expected = {
        "key_phrases": [phrase.to_dict() for phrase in key_phrases(doc)],
        "verb_groups": [group.to_dict() for group in verb_groups(doc)],
    }
    record = json.loads(chunk("--text", doc.text, "--phrases", "--format", "jsonl").out)
    assert record["chunks"] and {key: record[key] for key in expected} == expected
    rows = parse_csv(chunk("--text", doc.text, "--phrases").out)
    assert [(row["kind"], row["phrase"], row["head"], row["negation"]) for row in rows] == [
        ("key_phrases", "farmer", "farmer", ""),
        ("verb_groups", "did not want", "", "not"),
        ("key_phrases", "cat", "cat", ""),
    ]
    assert set(rows[1]) >= set(expected["verb_groups"][0]) and rows[1]["verbs"] == "want"
    chunk("--text", "x", "--phrases", "--format", "conll").assert_refused("csv or jsonl")


def test_opinions_are_written_without_replacing_an_input_field(cli, tmp_path):
    (source := tmp_path / "a.jsonl").write_text('{"text": "The soup was not good.", "opinions": 2}')
    record = json.loads(cli("chunk", source, "--phrases", "--format", "jsonl").out)
    assert record["opinions"] == 2 and record["found_opinions"][0]["aspect"] == "soup"
    (row,) = [row for row in parse_csv(cli("chunk", source, "--phrases").out) if row["aspect"]]
    assert (row["kind"], row["opinion"], row["is_negated"]) == ("opinions", "good", "True")


def test_phrases_option_requires_noun_phrase_labels(cli, trips_directory):
    cli("chunk", "--text", "x", "--phrases", "--model", trips_directory).assert_refused("label NP")


@pytest.mark.parametrize(
    "text, expected",
    [
        ("granite.[3]", "granite . [ 3 ]"),
        ("granite,[3][4-6] U.S.[a]", "granite , [ 3 ] [ 4-6 ] U.S. [ a ]"),
        ("rock.[citation needed]", "rock . [ citation needed ]"),
        ("granite.[3]It isn't[1]", "granite . [ 3 ] It is n't [ 1 ]"),
        ("granite.³ km³ rock† item(s)", "granite . ³ km³ rock † item ( s )"),
        ("DNA⁵ war.¹⁻³ (x)² 10⁵", "DNA ⁵ war . ¹⁻³ ( x ) ² 10⁵"),
        ("(again).We $50.Staff NASA.The", "( again ) . We $ 50 . Staff NASA . The"),
        ('"hot".Nobody 2019?No (so.)It', '" hot " . Nobody 2019 ? No ( so . ) It'),
        ("f(x).Name=1 IO.File go?page=2 a.org/B?Id", "f(x).Name=1 IO.File go?page=2 a.org/B?Id"),
        ("good!Bad tea;but", "good ! Bad tea ; but"),
        ("https://a.org/b?c=1;d 3.5 :( e.g.", "https://a.org/b?c=1;d 3.5 :( e.g."),
    ],
)
def test_tokenizer_splits_attached_punctuation(conll_job, text, expected):
    assert [token.text for token in conll_job.annotate_texts([text])[0]] == expected.split()
    assert conll_job.nlp.tokenizer.max_cache_size > 10_000
