"""`check --suspects`."""

import json
from itertools import product

import pytest

from spacy_neuralchunk.corpus.splitting import assign_folds
from spacy_neuralchunk.training import suspects
from tests.toy import TRIPS, make_gold_doc


def make_record(template, value, label, intent):
    start = template.index("{}")
    spans = [(start, start + len(value), label)]
    return {"text": template.format(value), "spans": spans, "intent": intent}


def test_wrong_label_and_wrong_intent_are_the_top_suspects(cli, tmp_path):
    endings = ["", " now", " please", " today", " again", " soon"]
    trips = product(["Oslo", "Rome", "Paris"], endings)
    meals = product(["pizza", "sushi", "soup"], endings)
    records = [make_record("fly to {}" + end, city, "city", "travel") for city, end in trips]
    records += [make_record("order {}" + end, dish, "dish", "eat") for dish, end in meals]
    records[4] = make_record("fly to {} again", "Oslo", "dish", "travel")
    records[20]["intent"] = "travel"
    (corpus := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    options = ["--lang", "xx", "--folds", 2, "--steps", 25, "--top", 2, "-o", tmp_path / "a.json"]
    assert cli("check", corpus, "--suspects", *options).status == 0
    entries = json.loads((tmp_path / "a.json").read_text())["suspects"]
    assert {(s["line"], s["kind"], s["text"][s["start"] : s["end"]]) for s in entries} == {
        (5, "wrong label", "Oslo"),
        (21, "wrong intent", "order pizza please"),
    }


@pytest.mark.parametrize(("only", "expected"), [("spans", [1, 3]), ("intents", [2])])
def test_only_selects_spans_or_intents(cli, monkeypatch, only, expected):
    entries = [{"line": 1}, {"line": 2, "gold_intent": "greet"}, {"line": 3}]
    monkeypatch.setattr(suspects, "find_suspects", lambda *_: entries)
    report = json.loads(cli("check", TRIPS, "--suspects", "--only", only, "--json").out)
    assert [entry["line"] for entry in report["suspects"]] == expected


def test_folds_keep_duplicates_together_and_spread_a_rare_label():
    lines = [f"[A a] {i}" for i in range(20)] + [f"[B b] {i}" for i in range(3)] + ["[A A] 0"]
    folds = assign_folds(list(map(make_gold_doc, lines)), "chunks", 3, seed=0)
    assert sorted(folds[20:23]) == [0, 1, 2] and folds[0] == folds[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--json"], "need --suspects"),
        (["--suspects", "--folds", 1000], "1000 folds need as many distinct texts"),
        (["--suspects", "-o", TRIPS], "is named twice"),
    ],
)
def test_invalid_options_are_rejected_before_training(cli, options, message):
    cli("check", TRIPS, *options).assert_refused(message)
