"""The history that a training run leaves, and the status in its progress bar."""

import json

from spacy_neuralchunk.training.history import History


def read_records(directory):
    return list(map(json.loads, (directory / "history.jsonl").read_text().splitlines()))


def test_run_leaves_losses_dev_scores_and_curves(trips_directory):
    records = read_records(trips_directory.parent)
    assert len(records) >= 5 and records[0]["step"] > 0
    assert records[0]["loss"] > 2 * records[-1]["loss"] > 0
    assert all(record["f1"] > 0 and record["intent_accuracy"] > 0 for record in records)
    assert [record for record in records if record["is_selected"]] == records[-1:]
    page = trips_directory.with_name("history.html").read_text("utf-8")
    assert page.count("<polyline") == 6 and f"<td>{records[-1]['loss']}</td>" in page


def test_status_has_no_score_before_the_first_evaluation(tmp_path):
    history = History()
    history.add_update(30.0, 10)
    assert history.format_status() == "loss 3.000"
    history.add_evaluation(1, 0, {"intent_accuracy": 50.0})
    assert history.format_status() == "loss 3.000, dev intents 50.00"
    history.add_update(float("nan"), 10)
    history.add_evaluation(2, 0, {"intent_accuracy": 50.0})
    history.write_files(tmp_path)
    assert [record["loss"] for record in read_records(tmp_path)] == [3.0, None]
