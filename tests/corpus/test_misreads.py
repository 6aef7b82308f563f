"""Ambiguous files that a reader could misinterpret without raising an error."""

import json

import pytest

from tests.toy import ROOT, format_spans

SAMPLES = ROOT / "tests" / "samples" / "corpora"


@pytest.mark.parametrize(
    "name, expected, note",
    [
        ("token_ids.tsv", [("fly to Oslo", ["city Oslo"]), ("visit Rome", ["city Rome"])], ""),
        ("range_ids.conll", [("Wetter in dem Harz", ["LOC Harz"])], "1 row(s) for a range"),
        ("doc_id_first.conll", [("fly to Oslo", ["city Oslo"])], "fly to [city Oslo]"),
        ("sentence_per_row.csv", [("Oslo please", ["city Oslo"]), ("Rome now", ["city Rome"])], ""),
        ("stacked_tags.conll", [("at Oslo Zoo", ["org Oslo Zoo", "city Oslo"])], ""),
        (
            "doccano_emoji.jsonl",
            [("😀 😀 😀 😀 😀 to Rome next week", ["city Rome"])],
            "not 'next'",
        ),
        ("two_quotes.conll", [('he said "" Oslo', ["city Oslo"])], ""),
        ("blank_token.conll", [("to Oslo", ["city Oslo"])], "1 blank token(s), from line 2"),
        ("bmes.txt", [("去 北 京 市", ["LOC 北京市"])], ""),
        ("label_with_space.conll", [("fly to Oslo now", ["Arrival City Oslo"])], "as one tag"),
    ],
)
def test_ambiguous_sample_is_read_correctly(read_sample, format_docs, name, expected, note):
    corpus = read_sample(name)
    assert format_docs(corpus) == expected and note in " ".join(corpus.notes)


@pytest.mark.parametrize(
    "template",
    [
        "t{n}\t{word}\t{tag}\n",
        "s{s}.w{i} {word} {tag}\n",
        "{s}-{i}\t{n}-{n}9\t{word}\t{tag}\n",
        "call{s} {i} {word} {tag}\n",
        "call_{letter} {word} {tag}\n",
        "agent {i} {word} _ {tag}\n",
        "{pos} {word} {tag}\n",
    ],
)
@pytest.mark.parametrize("gap", ["\n", ""])
def test_id_columns_are_not_read_as_words(read_content, format_docs, template, gap):
    texts = ["please fly me to Oslo", "we all visit old Rome"]
    lines = []
    for s, text in enumerate(texts):
        for i, word in enumerate(text.split(), 1):
            tag, pos = ("B-city", "NNP") if word.istitle() else ("O", "X")
            fields = {"n": len(lines), "letter": "ab"[s], "tag": tag, "pos": pos}
            lines.append(template.format(s=s, i=i, word=word, **fields))
        lines.append(gap)
    sentences, spans = zip(*format_docs(read_content("".join(lines))), strict=True)
    assert sum(spans, []) == ["city Oslo", "city Rome"] and " ".join(sentences) == " ".join(texts)
    if gap or "call" in template or "agent" in template:
        assert list(sentences) == texts


@pytest.mark.parametrize(
    "text, name",
    [
        ("to Oslo\tO B-city\nRome\tB-city\n", "a.tsv"),
        ('id,labels,sentence\n1,"O,B-city",to Oslo\n2,B-city,Rome\n', "a.csv"),
        (
            ",tokens,tags\n0,\"['to', 'Oslo']\",\"['O', 'B-city']\"\n1,['Rome'],['B-city']\n",
            "a.csv",
        ),
        ("tokens;tags\n['to' 'Oslo'];['O' 'B-city']\n['Rome'];['B-city']\n", "a.csv"),
    ],
)
def test_sentence_per_row_table_is_read(read_content, format_docs, text, name):
    expected = [("to Oslo", ["city Oslo"]), ("Rome", ["city Rome"])]
    assert format_docs(read_content(text, name)) == expected


@pytest.mark.parametrize("token", ['""', '"hi"', '"', '"a"b'])
def test_quotes_in_a_plain_column_file_are_kept(read_content, format_docs, token):
    corpus = read_content(f"say\tO\n{token}\tO\nOslo\tB-city\n")
    assert format_docs(corpus) == [(f"say {token} Oslo", ["city Oslo"])]


@pytest.mark.parametrize("words", [["((S"], ["(", "(S"]])
def test_column_file_with_parentheses_is_not_read_as_a_tree(read_content, format_docs, words):
    corpus = read_content("".join(f"{word}\tO\n" for word in words) + "Oslo\tB-city\n")
    assert format_docs(corpus) == [(" ".join([*words, "Oslo"]), ["city Oslo"])]


@pytest.mark.parametrize("blank", [" ", "\u3000", "\xa0"])
@pytest.mark.parametrize("delimiter", " \t")
def test_blank_token_inside_a_span_is_dropped(read_content, format_docs, blank, delimiter):
    rows = [("to", "O"), ("New", "B-city"), (blank, "I-city"), ("York", "I-city")]
    corpus = read_content("".join(f"{word}{delimiter}{tag}\n" for word, tag in rows))
    assert format_docs(corpus) == [("to New York", ["city New York"])]


@pytest.mark.parametrize("has_id", [True, False])
@pytest.mark.parametrize("shift", [0, 2])
def test_offset_unit_is_detected(read_content, shift, has_id):
    record = {"text": "😀😀 to Bergen today", "label": [[6 + shift, 12 + shift, "city"]]}
    corpus = read_content(json.dumps(record | ({"id": 1} if has_id else {})), "a.jsonl")
    assert format_spans(corpus.docs[0]) == ["city Bergen"]


def test_binary_annotation_leaves_other_tokens_unknown(read_sample, read_content):
    text = (SAMPLES / "prodigy_binary.jsonl").read_text().strip()
    (doc,) = read_sample("prodigy_binary.jsonl").docs
    assert (format_spans(doc), format_spans(doc, "chunks_unknown")) == (
        ["city Oslo"],
        ["- fly from Rome to"],
    )
    rome = json.loads(text) | {"spans": [{"start": 9, "end": 13, "label": "city"}]}
    topic = {
        "text": "fly to Bonn",
        "label": "TRAVEL",
        "answer": "accept",
        "_view_id": "classification",
    }
    merged, unannotated = read_content("\n".join([text, json.dumps(rome), json.dumps(topic)])).docs
    assert format_spans(merged) == ["city Rome", "city Oslo"] and not unannotated.spans


def test_check_reports_the_inferred_columns(cli):
    assert "column 3 and spans from column 4, as in: fly to [city Oslo]" in (
        cli("check", SAMPLES / "doc_id_first.conll").err
    )
