"""Variants of annotation tools' exports that differ from the common layout."""

import csv
import io
import json
import random

import pyarrow
import pyarrow.feather
import pytest

from spacy_neuralchunk.errors import NeuralChunkError

OSLO = {"start": 3, "end": 7, "label": "city"}
REGION = {"start": 3, "end": 7, "text": "Oslo", "labels": ["city"]}
METADATA = {"annotator": 1, "created_at": "2025", "updated_at": "2025", "lead_time": 1.0}
WEBANNO_HEADER = "#FORMAT=WebAnno TSV 3.3\n#T_SP=webanno.custom.Slot|kind\n\n"


def summarize_docs(corpus):
    """Per Doc: None if unannotated, or else its intent, its spans and its unknown spans."""
    return [
        [f"={intent}" for intent, score in doc.cats.items() if score]
        + [" ".join([s.label_, *s.text.split()]) for group in doc.spans.values() for s in group]
        if doc.spans
        else None
        for doc in corpus.docs
    ]


def make_result(value, control="label", target="text"):
    return {"from_name": control, "to_name": target, "value": value}


def make_task(data, *results):
    return {"data": data, "annotations": [{"result": list(results)}]}


@pytest.mark.parametrize(
    "name, expected, note",
    [
        ("prodigy_review.jsonl", [["city Oslo"], []], ""),
        ("prodigy_relations.jsonl", [["city Oslo"]], ""),
        ("prodigy_teach_old.jsonl", [["city Bergen", "city Oslo", "- from", "- to"]], ""),
        ("ls_min_unlabelled.json", [["city Oslo"], None], "1 text(s) are not annotated"),
        ("ls_csv_unlabelled.csv", [["city Oslo"], None], "1 text(s) are not annotated"),
        ("ls_min_two_annotators.json", [["city Oslo", "day Monday"]], "1 task(s)' other annot"),
        ("ls_min_other_name.json", [["city Oslo"], ["city Bergen"]], ""),
        ("ls_taxonomy.json", [["city Oslo"]], ""),
        ("ls_per_region_choice.json", [["city Oslo"], ["city Bergen"]], "1 span(s)' per-region"),
        ("ls_span_over_line_end.json", [["street Harbour Street"]], ""),
        ("webanno_unlabelled.tsv", [["LOC Oslo", "- Bergen"]], "1 span(s) have no label"),
        ("webanno_cross_sentence.tsv", [["LOC St. Olav"]], ""),
        ("webanno_zero_width.tsv", [["LOC Oslo"]], "Skipped 1 empty span(s)"),
        ("brat_crlf_only_split", [["city New York"]], ""),
        ("brat_mixed_ends", [["city Oslo"]], ""),
        ("scenario_renames_intent.jsonl", [["=ship", "city Oslo"]], ""),
        ("doccano_unlabelled.jsonl", [["city Oslo"], []], "1 record(s) with no spans"),
        ("rasa_md_project", [["=ship", "city Oslo"]], "stories.md"),
        ("rasa_nodash.yml", [["=ship", "city Oslo"], ["=ship", "city Molde"]], "1 example(s)"),
        ("arrow_file_format.arrow", [["city Oslo"]], ""),
    ],
)
def test_sample_has_the_expected_annotations(read_sample, name, expected, note):
    corpus = read_sample(name)
    assert summarize_docs(corpus) == expected
    assert note in " ".join(corpus.notes)


def test_column_selects_the_layer_of_a_webanno_directory(read_sample):
    corpus = read_sample("webanno_folder", column="NamedEntity.value")
    assert summarize_docs(corpus) == [["LOC Oslo"]]


def test_penn_escapes_are_decoded(read_sample):
    (doc,) = read_sample("penn_escapes.mrg").docs
    assert [token.text for token in doc] == ["Tea", "(", "1/2", "cup", ")", "helps", "."]


def test_rasa_entity_groups_are_counted(read_sample):
    notes = read_sample("rasa_groups.yml").notes
    assert "Skipped 6 entity group(s)" in " ".join(notes)


def test_rasa_story_after_an_intent_is_not_an_example(read_content):
    corpus = read_content("## intent:go\n- to [Oslo](city)\n## path\n* go\n  - utter", "a.md")
    assert summarize_docs(corpus) == [["=go", "city Oslo"]]


def test_empty_yaml_in_a_rasa_project_is_skipped(tmp_path, read_path):
    (tmp_path / "endpoints.yml").touch()
    (tmp_path / "nlu.md").write_text("## intent:go\n- to [Oslo](city)")
    assert summarize_docs(read_path(tmp_path)) == [["=go", "city Oslo"]]


def test_rasa_aliases_below_the_limit_are_read(read_content):
    text = "nlu:\n- intent: a\n  examples: &shared |\n    - hi\n- intent: b\n  examples: *shared"
    assert summarize_docs(read_content(text, "a.yml")) == [["=a"], ["=b"]]


@pytest.mark.parametrize(
    "fields, span_fields, is_complete",
    [
        ({"_view_id": "review", "versions": [{"_view_id": "spans_manual"}]}, {}, True),
        ({"_view_id": "review", "view_id": "ner"}, {}, False),
        ({"_view_id": "ner_manual"}, {"answer": "accept"}, True),
        ({}, {"token_start": 1, "answer": "accept"}, True),
        ({"no_missing": True}, {"answer": "accept"}, True),
        ({}, {"score": 0.5, "rank": 0}, False),
        ({}, {"pattern": 3, "priority": 0.5}, False),
    ],
)
def test_prodigy_recipe_decides_whether_other_words_are_unknown(
    read_records, fields, span_fields, is_complete
):
    record = {"text": "to Oslo", "spans": [OSLO | span_fields], "answer": "accept", **fields}
    assert summarize_docs(read_records(record)) == [["city Oslo"] + ["- to"] * (not is_complete)]


@pytest.mark.parametrize("option", [{"id": "go", "text": "Travel"}, {"id": 1, "text": "go"}])
def test_prodigy_choice_is_the_intent(read_records, option):
    record = {"text": "to Oslo", "options": [{"id": 0}, option], "accept": [option["id"]]}
    corpus = read_records(record | {"answer": "accept", "_view_id": "choice"})
    assert summarize_docs(corpus) == [["=go"]]


def test_label_studio_task_without_spans_uses_the_labelled_field(read_records):
    source = "a description that is longer than any message"
    corpus = read_records(
        make_task({"source": source, "message": "thanks"}),
        make_task({"source": source, "message": "to Oslo"}, make_result(REGION)),
    )
    assert [doc.text for doc in corpus.docs] == ["thanks", "to Oslo"]


def test_label_studio_imported_intent_does_not_make_a_task_annotated(read_records):
    row = {"text": "to Oslo", "intent": "go", **METADATA}
    rows = (
        row | {"id": 1, "annotation_id": 1, "ner": [REGION]},
        row | {"id": 2, "annotation_id": ""},
    )
    assert summarize_docs(read_records(*rows)) == [["=go", "city Oslo"], ["=go", "- to Oslo"]]


def test_label_studio_empty_text_is_not_replaced_by_another_field(read_records):
    row = {"text": "to Oslo", "source": "web", "id": 1, "annotation_id": 1, **METADATA}
    corpus = read_records(row | {"ner": [REGION]}, row | {"text": "", "id": 2})
    assert [doc.text for doc in corpus.docs] == ["to Oslo", ""]


def test_label_studio_task_yields_a_doc_per_labelled_text(read_records):
    results = make_result(REGION, "a", "question"), make_result(REGION, "b", "reply")
    corpus = read_records(make_task({"question": "to Oslo", "reply": "in Oslo"}, *results))
    assert [doc.text for doc in corpus.docs] == ["to Oslo", "in Oslo"]
    assert summarize_docs(corpus) == [["city Oslo"]] * 2


def test_label_studio_unlabelled_region_is_unknown_and_blank_region_is_skipped(read_records):
    regions = REGION, {"start": 0, "end": 2, "labels": []}, REGION | {"end": 3, "text": ""}
    corpus = read_records(make_task({"text": "to Oslo"}, *map(make_result, regions)))
    assert summarize_docs(corpus) == [["city Oslo", "- to"]]
    assert "Skipped 1 empty span(s)" in " ".join(corpus.notes)


def test_column_selects_a_label_studio_choices_control(read_records):
    choices = [make_result({"choices": [name]}, f"{name}_control") for name in ("go", "glad")]
    task = make_task({"text": "to Oslo"}, make_result(REGION), *choices)
    assert "only one intent" in " ".join(read_records(task).notes)
    assert summarize_docs(read_records(task, column="go_control")) == [["=go", "city Oslo"]]
    with pytest.raises(NeuralChunkError, match="controls are: glad_control, go_control, label"):
        read_records(task, column="typo")


@pytest.mark.parametrize("seed", range(10))
def test_label_studio_export_formats_agree(read_content, seed):
    rng = random.Random(seed)
    tasks, rows, expected = [], [], []
    for task_id in range(1, 7):
        text = f"to Oslo {task_id}"
        labels = [rng.choice(["city", "port", None]) for _ in range(rng.randrange(3))]
        labels += ["city"] * (task_id == 6)
        annotations = []
        for index, label in rng.sample(list(enumerate(labels)), len(labels)):
            regions = [REGION | {"labels": [label]}] if label else []
            updated = {"updated_at": f"2025-01-0{index + 1}"}
            annotations.append({"result": [make_result(r, "ner") for r in regions], **updated})
            row = {"text": text, "id": task_id, "annotation_id": len(rows) + 1, **METADATA}
            rows.append(row | updated | ({"ner": regions} if regions else {}))
        rows += [] if labels else [{"text": text, "id": task_id}]
        tasks.append({"id": task_id, "data": {"text": text}, "annotations": annotations})
        expected.append(([f"{labels[-1]} Oslo"] if labels[-1] else []) if labels else None)
    columns = sorted({name for row in rows for name in row})
    writer = csv.DictWriter(table := io.StringIO(), columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(row | {"ner": json.dumps(row["ner"]) if "ner" in row else ""} for row in rows)
    exports = {"a.json": json.dumps(tasks), "b.json": json.dumps(rows), "c.csv": table.getvalue()}
    for name, export in exports.items():
        assert summarize_docs(read_content(export, name)) == expected


@pytest.mark.parametrize("stored, counted", [("\n", "\r\n"), ("\r\n", "\n")])
def test_quotes_determine_the_line_ending_convention(read_records, stored, counted):
    start = len(f"hi{counted}to ")
    region = REGION | {"start": start, "end": start + 4}
    task = make_task({"text": f"hi{stored}to Oslo now"}, make_result(region))
    assert summarize_docs(read_records(task)) == [["city Oslo"]]


@pytest.mark.parametrize("seed", range(20))
def test_brat_multiline_span_is_merged_with_any_line_ends(tmp_path, read_content, seed):
    rng = random.Random(seed)
    text = "".join(line + rng.choice(["\n", "\r\n"]) for line in ("a", "b", "to New", "York now"))
    new, york = text.index("New"), text.index("York")
    (tmp_path / "a.txt").write_bytes(text.encode())
    corpus = read_content(f"T1\tcity {new} {new + 3};{york} {york + 4}\tNew York\n", "a.ann")
    assert summarize_docs(corpus) == [["city New York"]]


def test_brat_fragment_with_wrong_offsets_is_refused(tmp_path, read_content):
    (tmp_path / "a.txt").write_text("to New York now")
    with pytest.raises(NeuralChunkError, match="covers 'now', not 'New'"):
        read_content("T1\tcity 12 15;7 11\tNew York\n", "a.ann")


def test_webanno_file_with_only_unlabelled_spans_does_not_add_a_label(tmp_path, read_path):
    for name, label in (("a.tsv", "city"), ("b.tsv", "*")):
        (tmp_path / name).write_text(f"{WEBANNO_HEADER}1-1\t0-4\tOslo\t{label}\n")
    with pytest.raises(NeuralChunkError, match="--column"):
        read_path(tmp_path)
    assert summarize_docs(read_path(tmp_path, column="Slot.kind")) == [["city Oslo"], ["- Oslo"]]


def test_null_fields_of_a_feather_file_count_as_absent(tmp_path, read_path):
    rows = [{"text": "to Oslo", "spans": [OSLO | {"answer": None}], "answer": None}]
    pyarrow.feather.write_feather(pyarrow.Table.from_pylist(rows), path := tmp_path / "a.feather")
    assert summarize_docs(read_path(path)) == [["city Oslo"]]


def test_spans_under_an_unknown_field_are_reported_beside_intents(read_path, read_records):
    corpus = read_records({"text": "to Oslo", "intent": "go", "mentions": [OSLO]})
    assert "--column mentions" in " ".join(corpus.notes)
    with pytest.raises(NeuralChunkError, match="the fields are: text, intent, mentions"):
        read_path(corpus.path, column="mention")


@pytest.mark.parametrize(
    "record, cause",
    [
        ({"text": "to Oslo", "spans": [], "answer": "accept"}, "all O"),
        ({"text": "to Oslo", "marks": [OSLO], "answer": "accept"}, "--column marks"),
        ({"text": "to Oslo", "spans": [OSLO | {"end": 5}]}, "inside tokens"),
        ({"tokens": ["to", "Oslo"], "tags": ["O", "-"]}, "unknown"),
        ({"text": "hi", "id": 1, "annotation_id": "", **METADATA}, "No text is"),
        ({"data": {"text": "hi"}, "predictions": [{"result": []}]}, "predictions"),
        (make_task({"text": "hi"}, {"type": "rating", "value": {"rating": 3}}), "type 'rating'"),
    ],
)
def test_export_without_spans_or_intents_is_an_error(read_records, record, cause):
    with pytest.raises(NeuralChunkError, match=f"no labelled spans and no intents.*{cause}"):
        read_records(record)


@pytest.mark.parametrize("command", ["convert", "check", "train", "evaluate"])
def test_commands_refuse_an_export_without_spans_or_intents(tmp_path, cli, command):
    (path := tmp_path / "a.jsonl").write_text(json.dumps({"text": "hi", "answer": "accept"}))
    outputs = {"convert": [tmp_path / "b.spacy"], "train": [tmp_path / "model"]}
    exit_code, _, stderr = cli(command, path, *outputs.get(command, ()))
    assert exit_code == 1 and "no labelled spans and no intents" in stderr
    assert list(tmp_path.iterdir()) == [path]


def test_check_refuses_columns_that_are_all_o(tmp_path, cli):
    (path := tmp_path / "a.conll").write_text("to O\nOslo O\n")
    exit_code, _, stderr = cli("check", path)
    assert exit_code == 1 and "all O" in stderr
