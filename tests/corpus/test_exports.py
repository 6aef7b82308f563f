"""The exports of annotation tools and data sets. Every sample encodes the same two texts."""

import contextlib
import gzip
import json
import random
import sys
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
import spacy

from benchmarks.penn import compute_agreement
from spacy_neuralchunk.corpus.validation import count_labels
from spacy_neuralchunk.corpus.writing import write_corpus
from spacy_neuralchunk.errors import NeuralChunkError
from spacy_neuralchunk.training.readers import make_reader
from tests.toy import ROOT, format_spans

SAMPLES = ROOT / "tests" / "samples" / "corpora"
EXPECTED = [("fly to New York", ["city New York"]), ("no thanks", [])]
SPAN = {"start": 7, "end": 15}
REGION = SPAN | {"text": "New York", "labels": ["city"]}
TAGS = ["O", "B-city", "I-city"]
TOKENS = [["fly", "to", "New", "York"], ["no", "thanks"]]


def format_jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def format_indented_json(value):
    return json.dumps(value, indent=2)


def make_task(text, intent, *regions):
    results = [{"from_name": "label", "type": "labels", "value": region} for region in regions]
    results.append({"from_name": "intent", "type": "choices", "value": {"choices": [intent]}})
    skipped = {"result": [], "was_cancelled": True}
    data = (
        {"source": "a long note on where it came from", "message": text}
        if regions
        else {"text": text}
    )
    return {"id": 1, "data": data, "annotations": [{"result": results}, skipped]}


def make_snips_utterances(slot):
    return {
        "book": [{"data": [{"text": "fly to "}, {"text": "New York", **slot}]}],
        "no": [{"data": [{"text": "no thanks"}]}],
    }


def format_conllu_row(number, word, tag):
    return f"{number}\t{word}\t_\t_\t_\t_\t_\t_\t_\t{tag}\n"


WITH_VALUES = {
    "inline.yml": "nlu:\n- intent: book\n  examples: |\n    - fly to [New York](city:NYC)\n"
    "- intent: no\n  examples: |\n    - no thanks\n",
    "synonym.yaml": "nlu:\n- intent: book\n  examples:\n  - text: |\n"
    '      fly to [New York][{"entity": "city", "role": "to"}]\n'
    "- intent: no\n  examples: |\n    - no thanks\n"
    "- synonym: NYC\n  examples: |\n    - new york\n- regex: zip\n  examples: |\n    - [0-9]{5}\n",
    "rasa.md": '## intent:book\n- fly to [New York]{"entity": "city", "value": "NYC"} <!-- a -->\n'
    "\n## intent:no\n* no thanks\n",
    "rasa.json": format_indented_json(
        {
            "rasa_nlu_data": {
                "common_examples": [
                    {
                        "text": "fly to New York",
                        "intent": "book",
                        "entities": [SPAN | {"entity": "city", "value": "NYC"}],
                    },
                    {"text": "no thanks", "intent": "no"},
                ]
            }
        }
    ),
    "snips.json": format_indented_json(
        {
            "intents": {
                name: {"utterances": utterances}
                for name, utterances in make_snips_utterances(
                    {"entity": "place", "slot_name": "city"}
                ).items()
            },
            "entities": {
                "place": {
                    "use_synonyms": True,
                    "data": [{"value": "NYC", "synonyms": ["new york"]}],
                },
                "snips/number": {},
            },
        }
    ),
}
WITH_INTENTS = {
    "benchmark.json": json.dumps(make_snips_utterances({"entity": "city"})),
    "massive.jsonl": format_jsonl(
        {"utt": "fly to New York", "annot_utt": "fly to [city : New York]", "intent": "book"},
        {"utt": "no thanks", "annot_utt": "no thanks", "intent": "no"},
    ),
    "slurp.jsonl": format_jsonl(
        {"sentence_annotation": "fly to [city : New York]", "intent": "book", "tokens": [{}]},
        {"sentence_annotation": "no thanks", "intent": "no", "entities": []},
    ),
    "inline.csv": "intent;text\nbook;fly to [city : New York]\nno;no thanks\n",
    "studio.json": format_indented_json(
        [make_task("fly to New York", "book", REGION), make_task("no thanks", "no")]
    ),
    "v2.json": format_indented_json(
        [
            ["fly to New York", {"entities": [[7, 15, "city"]], "cats": {"book": 1.0, "no": 0}}],
            ["no thanks", {"entities": [], "cats": {"no": True}}],
        ]
    ),
    "comments.conll": "# text = O\n# intent = book\n1\tfly\tbook\tO\n2\tto\tbook\tO\n"
    "3\tNew\tbook\tB-city\n4\tYork\tbook\tI-city\n\n# intent: no\n1\tno\tno\tO\n2\tthanks\tno\tO\n",
    "atis.iob": "BOS fly to New York EOS\tO O O B-city I-city book\nBOS no thanks EOS\tO O O no\n",
    "rows.tsv": "text\ttags\tintent\n"
    "fly to New York\tO O B-city I-city\tbook\nno thanks\tO O\tno\n",
}
PLAIN = {
    "inline.txt": "fly to [city : New York]\nno thanks\n",
    "min.json": json.dumps(
        [
            {"text": "fly to New York", "label": [REGION], "annotation_id": 1},
            {"text": "no thanks", "annotation_id": 2},
        ]
    ),
    "studio.csv": 'id,label,text\n1,"{}",fly to New York\n2,,no thanks\n'.format(
        json.dumps([REGION]).replace('"', '""')
    ),
    "pandas.csv": "text,entities\nfly to New York,\"[(7, 15, 'city')]\"\nno thanks,[]\n",
    "annotator.json": json.dumps(
        {
            "classes": ["city"],
            "annotations": [
                ["fly to New York", {"entities": [[7, 15, "city"]]}],
                None,
                ["no thanks", {"entities": []}],
            ],
        }
    ),
    "inception.tsv": "#FORMAT=WebAnno TSV 3.3\n#T_SP=a.pos.POS|PosValue\n"
    "#T_SP=a.NamedEntity|identifier|value\n#T_RL=a.Link|kind|BT_a.NamedEntity\n\n\n"
    "#Text=fly to New York\n1-1\t0-3\tfly\tVB\t_\t_\t_\t_\t\n1-2\t4-6\tto\tTO\t_\t_\t_\t_\t\n"
    "1-3\t7-10\tNew\tNN\t*[1]\tcity[1]\t_\t_\t\n1-4\t11-15\tYork\tNN\t*[1]\tcity[1]\t_\t_\t\n\n"
    "#Text=no thanks\n2-1\t16-18\tno\tDT\t_\t_\t_\t_\t\n2-2\t19-25\tthanks\tNN\t_\t_\t_\t_\t\n",
    "entities.conllu": "".join(map(format_conllu_row, "1234", TOKENS[0], ["O", *TAGS]))
    + "\n"
    + "".join(map(format_conllu_row, "12", TOKENS[1], "OO")),
    "plain.txt": "fly O\nto O\nNew city\nYork city\n\nno O\nthanks O\n",
}
EXPORTS = WITH_VALUES | WITH_INTENTS | PLAIN
REFUSED_SAMPLES = {
    "ls_hypertext.json": "type 'hypertextlabels'",
    "ls_url_text.json": "the text is not in the export",
    "webanno_folder": "NamedEntity.value in .* and Mood.value in .* --column",
    "alias_bomb.yml": "aliases expand it past the limit",
}


def get_intents(corpus):
    return [[name for name, score in doc.cats.items() if score] for doc in corpus.docs]


def get_values(corpus):
    return [span.kb_id_ for doc in corpus.docs for span in doc.spans.get(corpus.key, ())]


@pytest.mark.parametrize("variant", ["unix", "windows", "windows.gz"])
@pytest.mark.parametrize("name", EXPORTS)
def test_export_is_invariant_to_line_ends_and_compression(read_content, format_docs, name, variant):
    windows = ("\ufeff" + EXPORTS[name].replace("\n", "\r\n")).encode()
    content = {"unix": EXPORTS[name], "windows": windows, "windows.gz": gzip.compress(windows)}
    corpus = read_content(content[variant], name + Path(variant).suffix)
    assert format_docs(corpus) == EXPECTED
    assert get_intents(corpus) == ([[], []] if name in PLAIN else [["book"], ["no"]])
    assert get_values(corpus) == ["NYC" if name in WITH_VALUES else ""]


@pytest.mark.parametrize("name", REFUSED_SAMPLES)
def test_refused_sample_names_the_cause(read_sample, name):
    with pytest.raises(NeuralChunkError, match=REFUSED_SAMPLES[name]):
        read_sample(name)


def test_directory_may_mix_formats(tmp_path, read_path, format_docs):
    extra = {"README.md": "About", "domain.yml": "intents: [a]", "x.json": "{}", "notes": "a b c"}
    for name, text in (EXPORTS | extra).items():
        (tmp_path / name).write_text(text)
    (tmp_path / "more").mkdir()
    for name, text in (("seq.in", "to Rome"), ("seq.out", "O B-city"), ("label", "go")):
        (tmp_path / "more" / name).write_text(text)
    corpus = read_path(tmp_path)
    assert sorted(format_docs(corpus)) == sorted(
        [*EXPECTED * len(EXPORTS), ("to Rome", ["city Rome"])]
    )
    assert ["go"] in get_intents(corpus) and all(name in " ".join(corpus.notes) for name in extra)


@pytest.mark.parametrize("counted, stored", [("\n", "\n"), ("\n", "\r\n"), ("\r\n", "\r\n")])
def test_brat_spans_and_values_are_read(tmp_path, read_path, counted, stored):
    start = len(f"Hello{counted}fly to ")
    (tmp_path / "a.txt").write_bytes(f"Hello{stored}fly to New York or Rome".encode())
    (tmp_path / "a.ann").write_text(
        f"T1\tcity {start} {start + 3};{start + 4} {start + 8}\tNew York\n"
        f"T2\tcity {start + 12} {start + 16}\tRome\n"
        "R1\tNear Arg1:T1 Arg2:T2\nN1\tReference T1 Places:7\tNYC\n"
    )
    (tmp_path / "annotation.conf").write_text("[entities]\ncity\n")
    for path in (tmp_path, tmp_path / "a.ann", tmp_path / "a.txt"):
        corpus = read_path(path)
        assert (format_spans(corpus.docs[0]), get_values(corpus)) == (
            ["city New York", "city Rome"],
            ["NYC", ""],
        )


def test_webanno_stacked_and_subtoken_spans_are_read(read_content):
    text = (
        "#FORMAT=WebAnno TSV 3.2\n#T_SP=webanno.custom.Slot|kind\n#T_SP=webanno.custom.Quote|\n\n"
        "1-1\t0-7\t😀500ml\t_\t*\n1-1.1\t2-5\t500\tsize\\_n[1]|dose[2]\t_\n"
        "1-2\t8-12\tmilk\tdose[2]\t_\n"
    )
    with pytest.raises(NeuralChunkError, match="Slot.kind and Quote hold spans"):
        read_content(text)
    assert format_spans(read_content(text, column="Slot").docs[0]) == [
        "dose 500ml milk",
        "size_n 500",
    ]
    assert format_spans(read_content(text, column="Quote").docs[0]) == ["Quote 😀500ml"]


@pytest.mark.parametrize("names", [TAGS, ["O", "city", "other"], None])
def test_parquet_metadata_names_the_tag_ids(tmp_path, read_path, format_docs, names):
    numbers = [[0, 0, 1, 1 if names and "city" in names else 2], [0, 0]]
    table = pyarrow.table({"tokens": TOKENS, "ner_tags": numbers, "intent": [1, 0]})
    features = {"intent": {"names": ["no", "book"]}, "ner_tags": {"feature": {"names": names}}}
    table = table.replace_schema_metadata(
        {"huggingface": json.dumps({"info": {"features": features}})}
    )
    pyarrow.parquet.write_table(table, path := tmp_path / "a.parquet")
    if not names:
        with pytest.raises(NeuralChunkError, match="row 1: 0 is not a tag.*--labels"):
            read_path(path)
    corpus = read_path(path, labels=None if names else TAGS)
    assert (format_docs(corpus), get_intents(corpus)) == (EXPECTED, [["book"], ["no"]])


@pytest.mark.parametrize(
    "content",
    ["\n".join(TAGS), json.dumps(TAGS), '{"B-city": 1, "O": 0}', '{"0": "O", "1": "B-city"}'],
)
def test_labels_are_read_from_a_file(tmp_path, read_sample, format_docs, content):
    (tmp_path / "labels").write_text(content)
    corpus = read_sample("integer_tags.jsonl", labels=str(tmp_path / "labels"))
    assert format_docs(corpus) == [("fly to Oslo", ["city Oslo"])]


def test_workbook_sheet_with_annotations_is_read(tmp_path, read_path, format_docs):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    rows = [(1, "at", "O"), (None, 7, "B-time"), (None, '"', "O"), (2, True, "O")]
    for row in [("Bookings",), ("Sentence", "Word", "Tag"), *rows]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    corpus = read_path(tmp_path / "a.xlsx")
    assert format_docs(corpus) == [('at 7 "', ["time 7"]), ("TRUE", [])]
    assert str(corpus.locations[1]).endswith("sheet 'Data', row 6")


@pytest.mark.parametrize("name, library", [("a.xlsx", "openpyxl"), ("a.parquet", "pyarrow")])
def test_corrupt_table_and_missing_library_are_reported(read_content, monkeypatch, name, library):
    with pytest.raises(NeuralChunkError, match="cut short"):
        read_content("PAR1", name)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(NeuralChunkError, match=r"Install spacy-neuralchunk\[tables\]"):
        read_content("PAR1", name)


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("a.zip", "PK\0", "an archive"),
        ("a.txt", '<?xml version="1.0"?>\n<a/>', "XML"),
        ("a.json", '[{"id": 0, "paragraphs": []}]', "spaCy 2.*spacy convert"),
        ("a.json", '[\n{"text": "a",\n}]', "line 3: not valid JSON"),
        ("a.json", '{"rasa_nlu_data": {"common_examples": [7]}}', "starts as Rasa JSON"),
        ("a.yml", "nlu: [", "not valid YAML"),
        ("a.txt", "to [city : Oslo]\nto [city : Rome", "line 2: a slot is not closed"),
        ("a.csv", "word,tag\nfly,VERB\nOslo,CITY\n", "have no B- or I- prefix.* as O"),
        ("a.csv", "text,label\nfly to Oslo,book\nno thanks,other\n", "each whole text"),
        ("a.txt", "fly 0\nto 0\nOslo 1\n", "--labels"),
        ("a.mrg", "( (NP (NN a)))\n( (NP (NN b))\n( (NP (NN c)))", "line 2: a bracket .* never"),
    ],
)
def test_unreadable_file_error_names_the_cause(read_content, name, text, message):
    with pytest.raises(NeuralChunkError, match=message):
        read_content(text, name)


@pytest.mark.parametrize(
    "name, valid, invalid",
    [
        ("a.conll", "to O\nOslo B-city\n\n", "to O\nRome\nnow O\n\n"),
        ("a.csv", "to,O\nOslo,B-city\n,\n", 'to,O\n",O\nRome,B-city\n,\n'),
        ("a.chunks", "to [city Oslo]\n", "to [city Rome\n"),
        ("a.jsonl", '{"text": "to Oslo", "label": [[3, 7, "city"]]}\n', '{"text": "to\n'),
        (
            "b.jsonl",
            '{"text": "to Oslo", "label": [[3, 7, "city"]]}\n',
            '{"text": "", "label": [[3, 7, "x"]]}\n',
        ),
        ("a.iob", "BOS to Oslo EOS\tO O B-city O\n", "BOS to EOS\tO\n"),
    ],
)
def test_skip_bad_skips_an_invalid_record(read_content, format_docs, name, valid, invalid):
    with pytest.raises(NeuralChunkError, match="line"):
        read_content(valid + invalid + valid, name)
    corpus = read_content(valid + invalid + valid, name, skip_bad=True)
    assert format_docs(corpus) == [("to Oslo", ["city Oslo"])] * 2
    assert "Skipped 1 bad record(s) in all." in corpus.notes


def test_unprefixed_labels_are_read_as_spans(read_sample, format_docs):
    assert format_docs(read_sample("plain_labels.csv")) == [("fly to Oslo", ["CITY Oslo"])]


def test_spacy_v2_training_data_is_read(read_sample, format_docs):
    assert format_docs(read_sample("spacy_v2.json")) == [("fly to Oslo", ["city Oslo"])]


def test_rasa_intents_and_values_are_read(read_sample):
    corpus = read_sample("rasa.yml")
    assert (get_intents(corpus), get_values(corpus)) == ([["book"]] * 4, ["", "Oslo", ""])


def test_overlaps_option_keeps_the_longest_span(read_sample):
    corpus = read_sample("nested.jsonl", overlaps="longest")
    assert format_spans(corpus.docs[0]) == ["place Oslo Zoo"]


def test_inline_slots_preserve_unspaced_text(read_content):
    text = format_jsonl({"utt": "明天去北京", "annot_utt": "[date : 明天] 去 [city : 北京]"})
    (doc,) = read_content(text, split_tokens=True).docs
    assert (doc.text, format_spans(doc)) == ("明天去北京", ["date 明天", "city 北京"])


TREE = """\
( (S (NP-SBJ-1 (NP (DT The) (NN cook) (POS 's)) (ADJP (RB very) (JJ old)) (NN cat))
     (VP (VBZ does) (RB not) (VP (VB want)
        (S (NP-SBJ (-NONE- *-1)) (VP (TO to) (VP (VB go) (PRT (RP out))
           (SBAR-TMP (IN if) (S (NP-SBJ (PRP it)) (VP (VBZ is) (RB n't) (ADJP-PRD (JJ warm))))))))))
     (. .)) )
"""


def test_penn_trees_give_chunks_and_clauses(read_content):
    assert format_spans(read_content(TREE).docs[0]) == [
        *("NP The cook", "NP 's very old cat", "VP does not want to go", "PRT out"),
        *("SBAR if", "NP it", "VP is", "ADJP warm"),
    ]
    corpus = read_content(TREE, column="clauses")
    assert corpus.nested and format_spans(corpus.docs[0], "clauses")[1:] == [
        "S if it is n't warm",
        "S it is n't warm",
    ]


def test_penn_chunks_agree_with_the_shared_tasks_converter(data):
    assert (
        compute_agreement(data("treebanks/masc.mrg.xz"), data("treebanks/masc.chunks.txt.xz"))
        >= 98.5
    )


@pytest.mark.parametrize(
    "name, n_texts", [("hwu64.test.jsonl", 1076), ("xsid.tr.valid.conll", 300)]
)
def test_public_assistant_corpora_have_the_expected_counts(read_path, data, name, n_texts):
    path = data(f"assistants/{name}")
    corpus, text = read_path(path, split_tokens=True), path.read_text("utf-8")
    assert list(map(len, get_intents(corpus))) == [1] * n_texts
    assert count_labels(corpus).total() == text.count(" : " if "hwu" in name else "\tB-")


@pytest.mark.parametrize("target", ["b.conll", "b.jsonl", "b.jsonl.gz", "b.spacy"])
@pytest.mark.parametrize("name", sorted({p.name for p in SAMPLES.iterdir()} - {*REFUSED_SAMPLES}))
def test_written_corpus_round_trips(tmp_path, read_path, read_sample, name, target):
    options = {"labels": TAGS, "split_tokens": True}
    before = read_sample(name, **options)
    write_corpus(before.docs, tmp_path / target, "chunks", nested=False)
    after = read_path(tmp_path / target, **options)

    def summarize_corpus(corpus):
        groups = ((doc[:], *doc.spans.get("chunks", ())) for doc in corpus.docs)
        unknown = (d.spans.get("chunks_unknown", ()) if d.spans else [d] for d in corpus.docs)
        return (
            [[(span.label_, "".join(span.text.split())) for span in group] for group in groups],
            [[token.text for span in group for token in span] for group in unknown],
        )

    assert (summarize_corpus(after), get_intents(after)) == (
        summarize_corpus(before),
        get_intents(before),
    )
    assert target == "b.conll" or get_values(after) == get_values(before)


def test_augmented_examples_keep_the_intent():
    reader = make_reader(SAMPLES / "rasa.yml", typed=1, lower_case=1, swap_values=1)
    assert [example.reference.cats for example in reader(spacy.blank("en"))] == [{"book": 1.0}] * 4


@pytest.mark.parametrize("name", [*EXPORTS, "trees.mrg"])
def test_corrupted_file_is_read_or_raises_a_package_error(read_content, name):
    text, rng = EXPORTS.get(name, TREE), random.Random(0)
    for i in range(30):
        start, insertion = rng.randrange(len(text)), rng.choice(["", *'\n\t "9[()#_😀,-'])
        corrupted = text[:start] + insertion + text[start + rng.choice([0, 1, 6, 30]) :]
        with contextlib.suppress(NeuralChunkError):
            assert read_content(corrupted, name, skip_bad=i % 2).docs
