"""Commands never overwrite their inputs, and replace an output only when the new one is ready."""

import os
import shutil
import signal

import pytest
import spacy
from spacy.util import load_config, load_model_from_config

from spacy_neuralchunk.bulk import chunking
from spacy_neuralchunk.training import evaluation
from tests.toy import (
    BOOKINGS,
    ROOT,
    SMALL_CHUNKER,
    format_spans,
    make_example,
    make_gold_doc,
    make_phrase_examples,
    save_examples,
)

SHORT_RUN = ["--base", "none", "--steps", "2"]


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def make_changed_examples(change):
    examples = make_phrase_examples(40, seed=1)
    for doc in (example.reference for example in examples):
        doc.spans["chunks"] = [new for span in doc.spans["chunks"] if (new := change(span))]
    return examples


def copy_span(span, label=None):
    return spacy.tokens.Span(span.doc, span.start, span.end, label or span.label_)


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda s: copy_span(s, s.label_.lower()), "has labels that 'neural_chunker' does not (np"),
        (lambda s: copy_span(s, "city"), "does not (city)"),
        (lambda s: s.label_ == "VP" and s, "lacks labels"),
        (
            lambda s: s.doc.char_span(s[0].idx, s[0].idx + len(s[0]), s.label_),
            "would change F1 from",
        ),
    ],
)
def test_calibrate_rejects_mismatched_corpus(cli, toy_directory, tmp_path, change, message):
    model = shutil.copytree(toy_directory, tmp_path / "model")
    config = model / "config.cfg"
    config.write_text(config.read_text().replace("min_score = 0.0", "min_score = 0.6"))
    before = read_files(model)
    corpus = save_examples(make_changed_examples(change), tmp_path / "other.spacy")
    cli("calibrate", model, corpus).assert_refused(message)
    assert read_files(model) == before
    assert (
        cli("calibrate", model, save_examples(make_changed_examples(copy_span), corpus)).status == 0
    )
    assert read_files(model) != before


def test_overwrite_is_atomic_and_keeps_user_files(cli, tmp_path, monkeypatch):
    assert cli("train", BOOKINGS, tmp_path, "--spans-key", "slots", *SHORT_RUN).status == 0
    user_files = [
        tmp_path / "model-best" / name for name in ("NOTES.md", "slots/why.txt", "a/b/c.txt")
    ]
    for path in user_files:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("user data")
    before = read_files(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(evaluation, "evaluate_corpus", lambda *_: signal.default_int_handler(2, None))
        assert cli("train", BOOKINGS, tmp_path, "--overwrite", *SHORT_RUN).status != 0
    assert read_files(tmp_path) == before

    assert cli("train", BOOKINGS, tmp_path, "--overwrite", *SHORT_RUN).status == 0
    nlp = spacy.load(tmp_path / "model-best")
    assert nlp.pipe_names == ["neural_chunker"]
    assert load_config(tmp_path / "config.cfg")["paths"]["dev"] == str(tmp_path / "dev.spacy")
    assert [path.read_text() for path in user_files] == ["user data"] * 3
    assert not (tmp_path / "model-best/slots/model").exists()


@pytest.fixture
def corpus_directory(tmp_path, monkeypatch):
    """The working directory, with DocBins in `data` and a parallel corpus in `parallel`."""
    monkeypatch.chdir(tmp_path)
    for name in ("data", "parallel"):
        (tmp_path / name).mkdir()
    for name in ("train.spacy", "dev.spacy"):
        save_examples(make_phrase_examples(20), tmp_path / "data" / name)
    (tmp_path / "parallel/seq.in").write_text("to Oslo\n")
    (tmp_path / "parallel/seq.out").write_text("O B-city\n")
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "convert data data/train.spacy",
        "convert data new.spacy --hold-out data/dev.spacy",
        "train data data --overwrite",
        "train {corpus} data --dev data --overwrite",
        "distill shipped {corpus} parallel data --test data/dev.spacy --overwrite",
        "evaluate data -o data/dev.spacy",
        "evaluate parallel/seq.in --predictions parallel/seq.out",
    ],
)
def test_output_cannot_replace_input(cli, corpus_directory, command):
    before = read_files(corpus_directory)
    arguments = [argument.format(corpus=BOOKINGS) for argument in command.split()]
    cli(*arguments).assert_refused("named twice")
    assert read_files(corpus_directory) == before


def test_convert_can_replace_unread_file_in_corpus_directory(cli, corpus_directory):
    parallel = corpus_directory / "parallel"
    for _ in range(2):
        assert cli("convert", parallel, parallel / "train.spacy").status == 0


def test_output_to_named_descriptor_appends(cli, toy_directory, tmp_path):
    log, link = tmp_path / "log", tmp_path / "stdout"
    log.write_text("earlier\n")
    with log.open("a") as file:
        link.symlink_to(f"/dev/fd/{file.fileno()}")  # as /dev/stdout is
        assert cli("chunk", "--model", toy_directory, "--text", "Tom", "-o", link).status == 0
    assert log.read_text().startswith("earlier\n") and "Tom" in log.read_text()


@pytest.mark.parametrize(
    "command",
    [
        "chunk --text Tom -o {directory}/dev.spacy",
        "convert {corpus} {directory}/new.spacy --hold-out {directory}/dev.spacy",
        "train {corpus} {directory} --overwrite",
    ],
)
def test_read_only_file_is_not_replaced(cli, tmp_path, command):
    path = tmp_path / "dev.spacy"
    path.write_text("kept")
    path.chmod(0o444)
    arguments = [part.format(corpus=BOOKINGS, directory=tmp_path) for part in command.split()]
    cli(*arguments).assert_refused("read-only")
    assert read_files(tmp_path) == {path: b"kept"}


@pytest.mark.parametrize("under_nohup", [False, True])
def test_sighup_leaves_no_temporary_directory(
    cli, toy_directory, tmp_path, monkeypatch, under_nohup
):
    monkeypatch.setattr(
        chunking.ChunkJob, "__call__", lambda *_: os.kill(os.getpid(), signal.SIGHUP) or b""
    )
    handler = signal.signal(signal.SIGHUP, signal.SIG_IGN if under_nohup else lambda *_: None)
    try:
        outcome = cli("chunk", "--model", toy_directory, "--text", "Tom", "-o", tmp_path / "out")
    finally:
        signal.signal(signal.SIGHUP, handler)
    assert outcome.status == (0 if under_nohup else 129)
    assert [path.name for path in tmp_path.iterdir()] == ["out"] * under_nohup


def test_symlinked_directories_are_read_once(cli, toy_directory, tmp_path):
    for name in ("in/a.txt", "elsewhere/b.txt"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("Tom")
    for name, target in {"link": "../elsewhere", "loop": ".", "up": "..", "gone": "x"}.items():
        (tmp_path / "in" / name).symlink_to(target)
    outcome = cli("chunk", "--model", toy_directory, tmp_path / "in")
    assert outcome.out.count("Tom") == 2
    assert all(f"in/{name}: it" in outcome.err for name in ("loop", "up", "gone"))
    save_examples(make_phrase_examples(3), tmp_path / "in/a.spacy")
    behind_link = save_examples(make_phrase_examples(4), tmp_path / "elsewhere/b.spacy")
    assert "Wrote 7 docs" in cli("convert", tmp_path / "in", tmp_path / "all.spacy").err
    cli("convert", tmp_path / "in", behind_link).assert_refused("named twice")


def test_trained_model_can_resume_training(cli, tmp_path):
    corpus = save_examples(make_phrase_examples(20), tmp_path / "corpus.spacy")
    assert cli("train", corpus, tmp_path / "out", *SHORT_RUN).status == 0
    nlp = spacy.load(tmp_path / "out/model-best")
    optimizer = nlp.resume_training()
    example = make_example(make_gold_doc("[VP Tom] [NP saw]", vocab=nlp.vocab))
    for _ in range(40):
        nlp.update([example], sgd=optimizer)
    assert format_spans(nlp("Tom saw")) == ["VP Tom", "NP saw"]
    assert "total_steps = ${training.max_steps}" in nlp.config.to_str(interpolate=False)


@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.cfg")), ids=lambda p: p.name)
def test_config_resumes_with_positive_learning_rate(path):
    config = load_config(path)
    config["nlp"]["pipeline"] = ["neural_chunker"]
    config["components"] = {"neural_chunker": {"factory": "neural_chunker", "model": SMALL_CHUNKER}}
    assert load_model_from_config(config, auto_fill=True).resume_training().learn_rate > 0


def test_bracket_corpus_trains_under_custom_key(cli, tmp_path):
    corpus, out = tmp_path / "trees.txt", tmp_path / "out"
    corpus.write_text("".join(f"It (S*\nsaid *\nw{i} (S*\nfell *S)S)\n\n" for i in range(20)))
    assert "whole clauses" in cli("train", corpus, out, "--spans-key", "trees", *SHORT_RUN).out
    assert "whole clauses" in cli("evaluate", out / "dev.spacy", "--model", out / "model-best").out
