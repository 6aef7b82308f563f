"""End-to-end tests of each command."""

import io
import json
import re
import sys

import pytest
import spacy
from spacy.tokens import DocBin

from tests.forking import fork_python
from tests.toy import (
    BOOKINGS,
    ROOT,
    SAW,
    TEXTS,
    format_spans,
    make_clause_examples,
    make_phrase_examples,
    run_python,
    save_examples,
)

CORPUS = "Tom B-NP\nsaw B-VP\nthe B-NP\ncat I-NP\n. O\n\nAnna B-NP\nlikes B-ADJP\nTom B-NP\n. O\n"


@pytest.fixture
def write_file(tmp_path):
    def write_content(name, text):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write_content


def test_help_does_not_import_spacy():
    result = run_python("-X", "importtime", "-m", "spacy_neuralchunk", "--help")
    assert "chunk" in result.stdout and "thinc" not in result.stderr


def test_chunk_reads_text_files_and_standard_input(chunk, write_file, monkeypatch):
    assert chunk("--text", "Tom saw a small dog.") == (0, SAW, "")
    path = write_file("a.txt", "\ufeffTom saw a\r\nsmall dog. Tom saw a small dog.\r\n\r\n\r\n")
    assert chunk(path, path).out == SAW * 4
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"It fell\n\nIt rose\nIt fell")))
    assert chunk("--input", "lines").out.count("\n") == 3
    assert chunk(write_file("empty.txt", "")) == (0, "", "")


def test_chunk_uses_bundled_models_by_default(cli, english):
    record = json.loads(cli("chunk", "--clauses", "--text", TEXTS[0], "--format", "jsonl").out)
    doc = english(TEXTS[0])
    for key in ("chunks", "clauses"):
        predicted = [f"{span['label']} {span['text']}" for span in record[key]]
        assert predicted == format_spans(doc, key) != []


def test_output_formats_include_clauses(cli, toy_pair):
    text = "Tom saw Anna when Anna likes Tom."
    conll, brackets, jsonl, html = (
        cli("chunk", "--model", toy_pair, "--text", text, "--format", output_format).out
        for output_format in ("conll", "brackets", "jsonl", "html")
    )
    rows = [line.split("\t") for line in conll.splitlines()]
    assert rows[:2] == [["Tom", "B-NP", "(S*"], ["saw", "B-VP", "*"]]
    assert rows[-3:] == [["Tom", "B-NP", "*S)S)"], [".", "O", "*S)"], [""]]
    assert brackets.startswith("(S [NP Tom] [VP saw] [NP Anna")
    assert brackets.endswith("[VP likes] [NP Tom])) .)\n")
    clauses = [span["text"] for span in json.loads(jsonl)["clauses"]]
    assert clauses == [text, "when Anna likes Tom", "Anna likes Tom"]
    assert html.startswith("<!DOCTYPE html>") and len(re.findall(r">S\??<", html)) == 3


def test_json_lines_output_keeps_input_fields(chunk, write_file, tmp_path):
    line, out = '{"id": 1.10, "body": "  the cat saw Zoë.", "text": null}', tmp_path / "b.jsonl"
    assert chunk(write_file("a.jsonl", line), "--text-field", "body", "-o", out).status == 0
    written = out.read_text("utf-8")
    first = json.loads(written)["chunks"][0]
    assert written.startswith(line[:-1]) and 0 < first.pop("score") <= 1
    assert first == {"start": 2, "end": 9, "text": "the cat", "label": "NP"}
    second_run = chunk(out, "--text-field", "body", "--format", "jsonl")
    second_run.assert_refused("line 1: the output would overwrite the field 'chunks'")


def test_json_beyond_parser_limits_is_bad_record(cli, write_file, toy_directory):
    lines = ['{"text": "a", "n": ' + "9" * 5000 + "}", "[" * 100_000, '{"text": "Tom"}']
    command = ["chunk", write_file("a.jsonl", "\n".join(lines)), "--model", toy_directory]
    cli(*command).assert_refused("a.jsonl, line 1")
    outcome = cli(*command, "--skip-bad")
    assert outcome.status == 0 and "Tom" in outcome.out and "Skipped 2 bad" in outcome.err


def test_failed_run_preserves_existing_output(cli, write_file, tmp_path):
    source, out = (
        write_file("a.jsonl", '{"text": "Fine."}\n' * 1500 + "{oops\n"),
        write_file("out.txt", "earlier"),
    )
    cli("chunk", source, "-o", out).assert_refused("a.jsonl, line 1501: not valid JSON")
    assert out.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    "command, message",
    [
        ("chunk missing", "does not exist"),
        ("chunk corpus.txt -o corpus.txt", "named twice"),
        ("chunk corpus.txt --text x", "not both"),
        ("chunk --text x --model .", "Cannot load a pipeline"),
        ("chunk latin.txt", "line 2: this is not UTF-8"),
        ("chunk corpus.txt --encoding klingon", "no encoding named"),
        ("chunk huge.txt", "over the limit"),
        ("check missing", "No such file"),
        ("check {configs}", "no corpus in this directory"),
        ("check truncated.spacy", "expected a complete .spacy file"),
        ("check corpus.txt --lang zz", "--lang zz"),
        ("convert bad.txt out.spacy", "line 11"),
        ("train single.txt out", "single text"),
        ("train corpus.txt bad.txt", "expected a directory, found a file"),
        ("train corpus.txt out --keep encoder", "--keep encoder needs --base"),
        ("train corpus.txt out --spans-key ../x", "cannot name a component"),
        ("train corpus.txt out --vectors missing", "Cannot load a pipeline"),
        ("train corpus.txt out --base missing", "Cannot load a pipeline"),
        ("train corpus.txt out --gpu-id 99", "no GPU can be used"),
    ],
)
def test_user_error_prints_message_and_writes_nothing(
    cli, write_file, tmp_path, monkeypatch, command, message
):
    corpus = write_file("corpus.txt", CORPUS)
    contents = {
        "latin.txt": b"ok\ncaf\xe9",
        "huge.txt": "a" * 5_000_001,
        "truncated.spacy": b"x\x9c",
        "bad.txt": CORPUS + "oops\n",
        "single.txt": "a B-X\n",
    }
    for name in contents.keys() & command.split():
        write_file(name, contents[name])
    monkeypatch.chdir(tmp_path)
    arguments = [argument.format(configs=ROOT / "configs") for argument in command.split()]
    cli(*arguments).assert_refused(message)
    assert not list(tmp_path.glob("out*")) and corpus.read_text() == CORPUS


def test_convert_holds_out_distinct_sentences(cli, write_file, tmp_path):
    corpus = write_file("twice.tsv", (BOOKINGS.read_text() + "\n") * 2)
    paths = tmp_path / "train.spacy", tmp_path / "dev.spacy"
    assert (
        cli("convert", corpus, paths[0], "--hold-out", paths[1], "--spans-key", "slots").status == 0
    )
    train, dev = (list(DocBin().from_disk(p).get_docs(spacy.blank("en").vocab)) for p in paths)
    assert (len(train), len(dev)) == (144, 16)
    assert {doc.text for doc in train}.isdisjoint(doc.text for doc in dev)
    assert all(list(doc.spans) == ["slots"] for doc in train)


def test_check_reports_annotation_problems(cli, write_file):
    def format_records(*items):
        return "\n".join(json.dumps({"text": text, "label": spans}) for text, spans in items)

    train = format_records(
        ("green tea", [[0, 9, "DRINK"], [6, 9, "LEAF"]]),
        ("a teapot", [[2, 5, "DRINK"]]),
        ("some milk", [[5, 9, "DRINK"]]),
        ("some milk", []),
    )
    dev = format_records(("some milk", [[5, 9, "DAIRY"]]))
    report = cli(
        "check", write_file("train.jsonl", train), "--dev", write_file("dev.jsonl", dev)
    ).out
    for expected in [
        "4 sentences, 8 tokens, 3 spans, 2 labels",
        "too rare to learn (under 10 spans): 2",
        "line 2: DRINK 'tea' is only part of 'teapot'",
        "line 1: DRINK 'green tea' (tokens 0 to 2) overlaps LEAF 'tea'",
        "annotated in two ways: 1",
        "also in train (they flatter the score): 1",
        "Dev labels that train lacks: 1\n  DAIRY",
    ]:
        assert expected in report


def test_evaluate_reports_scores_and_errors(cli, write_file, tmp_path, toy_directory):
    command = ["evaluate", write_file("corpus.txt", CORPUS), "--model", toy_directory]
    predictions = tmp_path / "predictions"
    for mode in ([], ["--raw"]):
        report = json.loads(cli(*command, "--json", "--predictions", predictions, *mode).out)
        scores = [report[key] for key in ("precision", "recall", "f1", "segment_f1")]
        assert scores == pytest.approx([500 / 6] * 3 + [100], abs=0.01)
    assert predictions.read_text().endswith("likes B-ADJP B-VP\nTom B-NP B-NP\n. O O\n\n")
    listing = cli(*command, "--errors").out
    assert (
        "Wrong label: 1\n  gold   Anna [ADJP likes] Tom .\n  found  Anna [VP likes] Tom ."
        in listing
    )
    assert "1  ADJP -> VP" in listing


def test_trained_slot_filler_handles_raw_text_and_is_reproducible(cli, tmp_path):
    out = tmp_path / "out"
    outcome = cli("train", BOOKINGS, out, "--spans-key", "slots", "--steps", "150")
    assert "95% interval" in outcome.out and "cuisine" in outcome.out and "dev F1" in outcome.err
    assert {path.name for path in out.iterdir()} == {
        "model-best",
        "config.cfg",
        "train.spacy",
        "dev.spacy",
        "history.jsonl",
        "history.html",
    }
    nlp = spacy.load(out / "model-best")
    assert nlp.pipe_names == ["slots"] and nlp.meta["performance"]["spans_slots_f"] > 0.5
    doc = nlp("Book a table for FOUR, in Soho, on Friday, at 8 P.M.!")
    assert format_spans(doc, "slots") == ["party FOUR", "area Soho", "day Friday", "time 8 P.M."]
    cli("train", BOOKINGS, out).assert_refused("--overwrite")

    fork_python("-m", "spacy", "train", out / "config.cfg", "-o", tmp_path / "again")
    checkpoints = [
        spacy.load(directory / "model-best").get_pipe("slots").checkpoint
        for directory in (out, tmp_path / "again")
    ]
    assert checkpoints[0].network.words.embedding.equal(checkpoints[1].network.words.embedding)
    assert checkpoints[0].calibration != checkpoints[1].calibration

    extra = tmp_path / "extra.txt"
    extra.write_text(
        "\n".join(f"pay O\nby O\n{word} B-payment\n" for word in ("card", "cash", "phone"))
    )
    assert (
        cli("train", extra, tmp_path / "more", "--base", out / "model-best", "--steps", "2").status
        == 0
    )
    labels = spacy.load(tmp_path / "more/model-best").get_pipe("neural_chunker").labels
    assert labels == (*nlp.get_pipe("slots").labels, "payment")


@pytest.mark.parametrize(
    "options, has_bundled_words",
    [([], True), (["--base", "none"], False), (["--lang", "de"], False)],
)
def test_english_training_starts_from_bundled_encoder(cli, tmp_path, options, has_bundled_words):
    assert cli("train", BOOKINGS, tmp_path, "--steps", "1", *options).status == 0
    pipe = spacy.load(tmp_path / "model-best").get_pipe("neural_chunker")
    assert ("government" in pipe.checkpoint.vocabulary.words.counts) == has_bundled_words
    assert "cuisine" in pipe.labels and "NP" not in pipe.labels


@pytest.mark.parametrize("architecture", ["SlotFiller", "ModelIII"])
def test_train_selects_architecture_by_labels(cli, tmp_path, architecture):
    phrases = save_examples(make_phrase_examples(20), tmp_path / "phrases.spacy")
    corpus = BOOKINGS if architecture == "SlotFiller" else phrases
    assert cli("train", corpus, tmp_path / "out", "--steps", "1").status == 0
    pipe = spacy.load(tmp_path / "out/model-best").get_pipe("neural_chunker")
    assert (pipe.model.name, pipe.min_score) == (architecture, 0)


def test_clause_corpora_train_and_evaluate(cli, tmp_path):
    corpus = save_examples(make_clause_examples(60), tmp_path / "clauses.spacy")
    assert "whole clauses" in cli("train", corpus, tmp_path / "out", "--steps", "80").out
    report = json.loads(
        cli("evaluate", corpus, "--model", tmp_path / "out/model-best", "--json").out
    )
    assert report["f1"] > 80 and report["starts"]["f1"] > 80
