"""`evaluate --errors`: the locations, scores and formats of errors, and the intent thresholds."""

import json
from functools import partial
from pathlib import Path

import pytest

from tests.toy import TRIPS

TEXT = "Anna  likes Tom."
SPANS = [(0, 4, "NP"), (6, 11, "ADJP"), (12, 15, "NP")]  # the toy chunker predicts VP for "likes"
RECORD = {"text": TEXT, "spans": SPANS}
CORRECT_RECORD = {"text": "Tom saw Anna.", "spans": [(0, 3, "NP"), (4, 7, "VP"), (8, 12, "NP")]}
TAGS = "B-NP B-ADJP B-NP O"
RASA_LINE = "- [Anna](NP)  [likes](ADJP) [Tom](NP)."


def format_lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def make_binary_record(start, end, label):
    spans = [{"start": start, "end": end, "label": label}]
    return {"text": TEXT, "spans": spans, "answer": "accept", "_is_binary": True}


# Each file's content, and the expected unit, number and text of its one error.
FILES = {
    "a.conll": (
        "-DOCSTART- O\n\nTom B-NP\n. O\n\n\nAnna B-NP\nlikes B-ADJP\nTom B-NP\n. O\n",
        ("line", 7, "Anna likes Tom ."),
    ),
    "skipped.jsonl": (
        format_lines(CORRECT_RECORD, {"text": "a", "answer": "reject"})
        + "\n{\n"
        + format_lines(RECORD),
        ("line", 5, TEXT),
    ),
    "merged.jsonl": (
        format_lines(make_binary_record(*SPANS[0]), CORRECT_RECORD, make_binary_record(*SPANS[1])),
        ("line", 3, TEXT),
    ),
    "nested/a.json": (json.dumps([CORRECT_RECORD, RECORD], indent=1), ("record", 2, TEXT)),
    "a.csv": (
        f'note,text,spans\n"two\nlines",Tom.,"[(0, 3, \'NP\')]"\n,{TEXT},"{SPANS}"\n',
        ("line", 4, TEXT),
    ),
    "a.yml": (f"nlu:\n- intent: a\n  examples: |\n\n    {RASA_LINE}\n", ("line", 5, TEXT)),
    "a.chunks": ("\n[NP Anna] [ADJP likes] [NP Tom] .\n", ("line", 2, "Anna likes Tom .")),
    "parallel/seq.in": ("\nAnna likes Tom .\n", ("line", 2, "Anna likes Tom .")),
}


@pytest.fixture
def list_errors(cli, toy_directory):
    def run_evaluate(corpus, *options, model=toy_directory):
        result = cli("evaluate", corpus, "--model", model, "--errors", "--json", *options)
        return json.loads(result.out)["errors"]

    return run_evaluate


def get_error_text(error):
    return error["text"][error["start"] : error["end"]]


def test_errors_are_located_in_every_file_of_a_directory(list_errors, tmp_path):
    for name, (content, _) in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    (tmp_path / "parallel/seq.out").write_text(f"\n{TAGS}\n")
    errors = list_errors(tmp_path, "--skip-bad")
    by_name = {Path(error["file"]).relative_to(tmp_path).as_posix(): error for error in errors}
    actual = {name: (e["unit"], e["line"], e["text"]) for name, e in by_name.items()}
    assert actual == {name: expected for name, (_, expected) in FILES.items()}
    assert list(map(get_error_text, errors)) == ["likes"] * len(FILES)
    assert by_name["a.yml"]["source_line"] == RASA_LINE
    assert "source_line" not in by_name["skipped.jsonl"]


def test_long_brat_text_is_truncated_and_error_has_line_number(list_errors, tmp_path):
    text = "Tom saw Anna." + "\n" * 6000 + TEXT
    spans = [*CORRECT_RECORD["spans"], *((a + 6013, b + 6013, label) for a, b, label in SPANS)]
    (tmp_path / "a.txt").write_text(text)
    lines = (f"T{a}\t{label} {a} {b}\t{text[a:b]}\n" for a, b, label in spans)
    (tmp_path / "a.ann").write_text("".join(lines))
    (error,) = list_errors(tmp_path)
    assert (error["file"], error["line"]) == (str(tmp_path / "a.txt"), 6001)
    assert get_error_text(error) == "likes" and len(error["text"]) < 500
    assert text[error["text_offset"] :] == error["text"]


def test_raw_errors_have_offsets_into_the_original_tokens(list_errors, tmp_path):
    rows = ["`` O", "Anna B-NP", "'' O", "likes B-ADJP", "T B-X", "n't O", "-LRB- B-Y", "o B-Z"]
    (corpus := tmp_path / "a.conll").write_text("\n".join(rows))
    errors = list_errors(corpus, "--raw")
    assert {error["text"] for error in errors} == {"`` Anna '' likes T n't -LRB- o"}
    gold = {s["label"]: e["text"][s["start"] : s["end"]] for e in errors for s in e["gold_spans"]}
    assert gold.items() >= {"ADJP": "likes", "X": "T", "Y": "-LRB-", "Z": "o"}.items()


def test_dev_set_of_a_run_leads_to_the_training_corpus(list_errors, trips_directory):
    errors = list_errors(trips_directory.with_name("dev.spacy"))  # the chunker knows no slots
    lines = TRIPS.read_text("utf-8").split("\n")
    assert {error["file"] for error in errors} == {str(TRIPS.resolve())}
    for error in errors:
        line = lines[error["line"] - 1].strip()
        assert line == error.get("source_line", f"- {error['text']}")


@pytest.fixture
def evaluate_requests(cli, trips_directory, tmp_path):
    (corpus := tmp_path / "<i>.yml").write_text(
        "nlu:\n- intent: get_weather\n  examples: |\n"
        "    - Will it [rain](city) in [Bergen](day) [tomorrow](day)?\n"
        "    - Will it rain in [Oslo](city) [today](day)?\n"
        "- intent: <u>pay\n  examples: |\n    - hello [<script>](<s>)\n"
    )
    return partial(cli, "evaluate", corpus, "--model", trips_directory)


def test_errors_are_sorted_by_score_and_unseen_intents_are_reported(evaluate_requests):
    result = evaluate_requests("--errors", "--json")
    report = json.loads(result.out)
    scores = {(e["kind"], get_error_text(e)): e["score"] for e in report["errors"]}
    assert list(scores.values()) == sorted(scores.values(), reverse=True)
    assert 0.8 < scores["missed", "rain"] <= 1 and 0.8 < scores["wrong label", "Bergen"] <= 1
    intent_score = scores["wrong intent", "hello <script>"]
    assert report["unseen_intents"] == {"<u>pay": 1}
    assert "intents that 'slots' never saw in training: <u>pay (1)" in result.err
    assert report["intents_by_threshold"].keys() == report["by_threshold"].keys()
    for threshold, row in report["intents_by_threshold"].items():
        assert (
            row["unseen"] == (intent_score >= float(threshold)) == row["predicted"] - row["correct"]
        )
    assert report["intents_by_threshold"]["0.5"]["correct"] == 2


def test_html_report_draws_both_sides_and_escapes_the_corpus(evaluate_requests, tmp_path):
    assert evaluate_requests("--errors", "-o", tmp_path / "errors.html").status == 0
    page = (tmp_path / "errors.html").read_text("utf-8")
    assert page.startswith("<!DOCTYPE html>") and "intent score at least" in page
    assert "Bergen<b>day</b></mark>" in page and "Bergen<b>city</b></mark>" in page
    assert "&lt;i&gt;.yml, line 4" in page and "&lt;script&gt;" in page
    assert not [tag for tag in ("<i>", "<u>", "<s>", "<script", "src=", "href=") if tag in page]
