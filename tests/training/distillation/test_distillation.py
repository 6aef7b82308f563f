"""`neuralchunk distill`, and the transformer configuration that serves as a teacher."""

import json
import lzma
from pathlib import Path
from typing import NamedTuple

import pytest
import spacy
from spacy.tokens import DocBin
from spacy.training.initialize import init_nlp
from spacy.training.loop import train

from spacy_neuralchunk.training.distillation import labelling
from tests.toy import (
    ROOT,
    VOCAB,
    format_spans,
    get_span_tuples,
    make_clause_examples,
    make_phrase_examples,
    save_examples,
    save_tiny_transformer,
)


class Arguments(NamedTuple):
    """The positional arguments of `distill`."""

    teacher: Path
    gold: Path
    text: Path
    output: Path


@pytest.fixture
def arguments(tmp_path, toy_directory):
    """The toy teacher, a gold corpus that is too small to learn from, and two text files."""
    (tmp_path / "text").mkdir()
    texts = [example.text.replace(" . ", ".") for example in make_phrase_examples(500, seed=5)]
    (tmp_path / "text/a.txt").write_text("\n".join(texts[:250]))
    (tmp_path / "text/b.txt.xz").write_bytes(lzma.compress("\n".join(texts[250:]).encode()))
    gold = save_examples(make_phrase_examples(4), tmp_path / "gold.spacy")
    return Arguments(toy_directory, gold, tmp_path / "text", tmp_path / "out")


def load_labelled_docs(output_directory, split="*"):
    paths = sorted(output_directory.glob(f"labelled/{split}/*.spacy"))
    return [doc for path in paths for doc in DocBin().from_disk(path).get_docs(VOCAB)]


def test_student_learns_from_teacher_labels(cli, arguments):
    result = cli("distill", *arguments, "--steps", "80")
    assert result.status == 0 and "The teacher scores F1 100.00" in result.err
    nlp = spacy.load(arguments.output / "model-best")
    assert nlp.evaluate(make_phrase_examples(50, seed=9))["spans_chunks_f"] > 0.97
    agreement = json.loads((arguments.output / "agreement.json").read_text())
    held_out_texts = {doc.text for doc in load_labelled_docs(arguments.output, "held-out")}
    assert agreement["f1"] > 90 and agreement["sentences"] == len(held_out_texts) > 0
    assert held_out_texts.isdisjoint(d.text for d in load_labelled_docs(arguments.output, "train"))
    cli("distill", *arguments).assert_refused("--overwrite")


def test_dev_and_test_sentences_are_excluded_in_any_spelling(cli, arguments, tmp_path):
    test_path = tmp_path / "test.chunks"
    test_path.write_text(
        "[NP Tom] [VP did n't want] [NP third-quarter rain] .\n"
        "`` [NP One two three four five six seven eight nine] ''\n"
    )
    (arguments.text / "c.txt").write_text(
        "TOM didn’t want third-quarter rain!\n\nThen two three four five\nsix seven eight nine ten."
        "\n\nA wrapped\nsentence stays whole.\n\nA wrapped sentence stays whole.",
        "utf-8",
    )
    result = cli("distill", *arguments, "--test", test_path, "--steps", "1")
    texts = [doc.text for doc in load_labelled_docs(arguments.output)]
    assert texts.count("A wrapped sentence stays whole.") == 1
    assert not [text for text in texts if "rain" in text or "seven" in text]
    (dev_doc,) = DocBin().from_disk(arguments.output / "dev.spacy").get_docs(VOCAB)
    assert dev_doc.text.replace(" . ", ".") not in texts
    assert "overlapping the dev or test data" in result.err and "repeated" in result.err


def test_resumed_labelling_equals_uninterrupted_labelling(cli, arguments, tmp_path, monkeypatch):
    monkeypatch.setattr(labelling, "TOKENS_PER_FILE", 500)
    uninterrupted = arguments._replace(output=tmp_path / "uninterrupted")
    assert cli("distill", *uninterrupted, "--steps", "1", "--workers", "2").status == 0
    label_shard, shard_indices = labelling._label_shard, []

    def interrupt_third_shard(teacher, directory, shard):
        shard_indices.append(shard[0])
        if shard_indices == [0, 1, 2]:
            raise KeyboardInterrupt
        return label_shard(teacher, directory, shard)

    monkeypatch.setattr(labelling, "_label_shard", interrupt_third_shard)
    assert cli("distill", *arguments, "--steps", "1").status != 0
    assert cli("distill", *arguments, "--steps", "1", "--words", "1500").status == 0
    train_docs = load_labelled_docs(arguments.output, "train")
    assert 1500 <= sum(len(doc.text.split()) for doc in train_docs) < 2000
    assert cli("distill", *arguments, "--steps", "1", "--overwrite").status == 0
    assert shard_indices == [0, 1, 2, *range(2, len(shard_indices) - 1)]
    resumed, expected = (
        [(doc.text, get_span_tuples(doc)) for doc in load_labelled_docs(directory)]
        for directory in (arguments.output, uninterrupted.output)
    )
    assert resumed == expected

    (arguments.text / "a.txt").write_text("Other text.")
    cli("distill", *arguments, "--overwrite").assert_refused("The text changed")


def test_state_file_keys_are_stable(tmp_path):
    stored = {"inputs": {"text": "0a"}, "n_files": 1, "n_words": 2, "n_tokens": 3}
    stored |= {"is_complete": True, "left_out": {"repeated": 4}}
    (tmp_path / "state.json").write_text(json.dumps(stored))
    state = labelling.read_state(tmp_path)
    assert state == labelling.LabellingState({"text": "0a"}, 1, 2, 3, True, {"repeated": 4})
    labelling.save_state(state, tmp_path / "copy")
    assert json.loads((tmp_path / "copy/state.json").read_text()) == stored


def test_entity_ruler_can_be_teacher(cli, arguments, tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "NP", "pattern": "Tom"}])
    nlp.to_disk(tmp_path / "ruler")
    gold = save_examples(make_phrase_examples(100), tmp_path / "larger.spacy")
    arguments = arguments._replace(teacher=tmp_path / "ruler", gold=gold)
    assert cli("distill", *arguments, "--steps", "1").status == 0
    docs = load_labelled_docs(arguments.output)
    assert {span for doc in docs for span in format_spans(doc)} == {"NP Tom"}


@pytest.mark.parametrize(
    ("replacements", "options", "message"),
    [
        ({"gold": "slots.chunks"}, [], "--teacher-key"),
        ({}, ["--teacher-key", "missing"], "the teacher predicts chunks: NP"),
        ({}, ["--lang", "de"], "The teacher is for 'en'"),
        ({}, ["--labelled", "occupied"], "contains other files"),
        ({}, ["--gpu-id", "99"], "no GPU can be used"),
        ({"output": "text/out"}, [], "would lie inside"),
        ({"text": "empty.txt"}, [], "no sentences to label"),
        ({"teacher": "missing"}, [], "Cannot load a pipeline"),
        ({"teacher": "out/model-best"}, [], "would replace its teacher"),
    ],
)
def test_invalid_arguments_are_refused_before_labelling(
    cli, arguments, tmp_path, monkeypatch, replacements, options, message
):
    monkeypatch.chdir(tmp_path)
    Path("slots.chunks").write_text("to [city Rome]\nfrom [city Oslo]\n")
    Path("empty.txt").write_text("...\n")
    Path("occupied").mkdir()
    Path("occupied/notes.txt").touch()
    cli("distill", *arguments._replace(**replacements), *options).assert_refused(message)
    assert not load_labelled_docs(arguments.output)


def test_bundled_model_can_be_teacher_and_base(cli, arguments):
    arguments = arguments._replace(teacher="shipped")
    assert cli("distill", *arguments, "--base", "shipped", "--steps", "2").status == 0
    doc = spacy.load(arguments.output / "model-best")("She sold it.")
    assert format_spans(doc)[:2] == ["NP She", "VP sold"]


def test_transformer_config_trains_a_teacher_for_both_tasks(cli, arguments, tmp_path):
    examples = make_phrase_examples(60) + make_clause_examples(60)
    save_tiny_transformer([example.text for example in examples], tmp_path / "tiny")
    corpus = str(save_examples(examples, tmp_path / "both.spacy"))
    overrides = {
        "vars.transformer": str(tmp_path / "tiny"),
        "components.transformer.model.transformer_config.num_hidden_layers": 1,
        "paths.train": corpus,
        "paths.dev": corpus,
        "training.max_steps": 90,
        "training.eval_frequency": 90,
        "training.batcher.size": 200,
        "training.optimizer.learn_rate.initial_rate": 0.01,
        "training.optimizer.learn_rate.warmup_steps": 5,
    }
    nlp = init_nlp(spacy.util.load_config(ROOT / "configs/transformer.cfg", overrides=overrides))
    get_weights = nlp.get_pipe("transformer").model.transformer.state_dict
    initial = {name: tensor.clone() for name, tensor in get_weights().items()}
    (tmp_path / "trained").mkdir()
    train(nlp, tmp_path / "trained")
    changed = {name for name, tensor in get_weights().items() if not tensor.equal(initial[name])}
    assert "encoder.layer.0.output.dense.weight" in changed
    assert "embeddings.word_embeddings.weight" not in changed

    teacher = spacy.load(tmp_path / "trained/model-best")
    assert min(teacher.meta["performance"][f"spans_{k}_f"] for k in ("chunks", "clauses")) > 0.8
    span_counts = [len(doc.spans["chunks"]) for doc in teacher.pipe(["", " ", "Tom saw Anna ."])]
    assert span_counts == [0, 0, 3]

    assert cli("distill", *arguments._replace(teacher=teacher.path), "--steps", "1").status == 0
    int8_docs = load_labelled_docs(arguments.output)
    pairs = zip(int8_docs, teacher.pipe(doc.text for doc in int8_docs), strict=True)
    match_count = sum(get_span_tuples(int8) == get_span_tuples(float32) for int8, float32 in pairs)
    assert match_count > 0.95 * len(int8_docs)
    assert all("clauses" in doc.spans for doc in int8_docs)
    pipe = spacy.load(arguments.output / "model-best").get_pipe("neural_chunker")
    # Random initialization has a standard deviation of 0.1.
    assert pipe.checkpoint.network.words.embedding[1:, :8].std() > 0.3
