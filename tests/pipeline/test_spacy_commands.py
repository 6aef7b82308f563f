"""spaCy's commands work with the components, without `--code`.

Creating a config, training and loading each run once in a new interpreter, which finds the
package only through its entry points. The other calls run in this process, which is faster.
"""

import json
import re

import pytest
import spacy
from spacy.cli import app
from spacy.cli.evaluate import evaluate
from spacy.tokens import DocBin

from spacy_neuralchunk.corpus.docs import save_docs
from spacy_neuralchunk.corpus.reading import read_corpus
from spacy_neuralchunk.errors import NeuralChunkError
from spacy_neuralchunk.pipeline.intent_training import IgnoredCategoriesWarning
from tests.forking import fork_python
from tests.toy import (
    PIP_INSTALL,
    SMALL_CHUNKER,
    TEXTS,
    TRIPS,
    format_spans,
    get_scores,
    make_clause_examples,
    make_example,
    make_gold_doc,
    make_phrase_examples,
    make_pipeline,
    run_python,
    save_examples,
    train_pipeline,
)

INTENT_MODEL = {"@architectures": "spacy_neuralchunk.SlotFiller.v1", "intents": True}
BAG_OF_WORDS = {
    "@architectures": "spacy.TextCatBOW.v3",
    "exclusive_classes": True,
    "ngram_size": 1,
    "no_output_layer": False,
}


@pytest.fixture
def run_spacy(capfd):
    """A function that runs a spaCy command in this process and returns its standard output."""

    def run_command(*arguments):
        capfd.readouterr()
        assert not app(list(map(str, arguments)), standalone_mode=False)
        return capfd.readouterr().out

    return run_command


@pytest.fixture
def train(run_spacy, tmp_path):
    """A function that runs `spacy train` with `tmp_path` as the output directory."""

    def run_training(config_path, corpus, steps, *overrides):
        schedule = ["--training.max_steps", steps, "--training.eval_frequency", min(steps, 100)]
        options = [*make_corpus_overrides(corpus), *schedule, *overrides]
        return run_spacy("train", config_path, "-o", tmp_path, *options)

    return run_training


@pytest.fixture(scope="module")
def config_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "config.cfg"
    fork_python("-m", "spacy", "init", "config", path, "--pipeline", "neural_chunker")
    return path


@pytest.fixture(scope="module")
def trips_corpus(tmp_path_factory):
    """A DocBin with intents, and with slots in `doc.spans["slots"]`."""
    path = tmp_path_factory.mktemp("trips") / "trips.spacy"
    save_docs(read_corpus(TRIPS, spacy.blank("en"), spans_key="slots").docs, path)
    return path


def make_examples_with_cats(*all_cats):
    examples = make_phrase_examples(len(all_cats))
    for example, cats in zip(examples, all_cats, strict=True):
        example.reference.cats = cats
    return examples


def make_corpus_overrides(corpus):
    return ["--paths.train", corpus, "--paths.dev", corpus]


def read_performance(output_directory):
    return json.loads((output_directory / "model-best/meta.json").read_text())["performance"]


def parse_final_score(training_log):
    """Return the SCORE column of the last row that `spacy train` printed."""
    return float(training_log.split("✔")[-2].split()[-2])


def test_default_config_fits_150_sentences_in_300_steps(config_path, data, tmp_path):
    docs = read_corpus(data("conll2000/train.txt"), spacy.blank("en")).docs[:150]
    save_docs(docs, corpus := tmp_path / "train.spacy")
    options = [*make_corpus_overrides(corpus), "--training.max_steps", 300]
    fork_python("-m", "spacy", "train", config_path, "-o", tmp_path, *options)
    assert read_performance(tmp_path)["spans_chunks_f"] >= 0.8


def test_train_names_spans_key_of_corpus(config_path, train, tmp_path):
    corpus = save_examples(make_phrase_examples(40, "slots"), tmp_path / "train.spacy")
    with pytest.raises(NeuralChunkError, match=r"\['slots'\].*neural_chunker.spans_key slots"):
        train(config_path, corpus, 60)


def test_intents_and_slots_go_from_init_config_to_installed_package(
    config_path, trips_corpus, run_spacy, train, tmp_path
):
    key_override = ["--components.neural_chunker.spans_key", "slots"]
    overrides = [*make_corpus_overrides(trips_corpus), *key_override]
    run_spacy("init", "labels", config_path, tmp_path / "labels", *overrides)
    config = spacy.util.load_config(config_path)
    labels_path = tmp_path / "labels/neural_chunker.json"
    reader = {"@readers": "spacy.read_labels.v1", "path": str(labels_path)}
    config["initialize"]["components"] = {"neural_chunker": {"labels": reader}}
    config.to_disk(tmp_path / "labelled.cfg", interpolate=False)
    learn_rate = ["--training.optimizer.learn_rate", 0.003]
    log = train(tmp_path / "labelled.cfg", trips_corpus, 30, *key_override, *learn_rate)
    assert parse_final_score(log) > 0.9 and "INTENT_ACC" in log
    performance = read_performance(tmp_path)
    assert min(performance["spans_slots_f"], performance["intent_acc"]) > 0.9

    model = tmp_path / "model-best"
    report = run_spacy("evaluate", model, trips_corpus)
    assert re.search(rf"SPAN F +{100 * performance['spans_slots_f']:.2f}", report)
    assert re.search(rf"\(intent accuracy\) +{100 * performance['intent_acc']:.2f}", report)
    assert "\ncity " in report and "\nget_weather " in report
    speed_options = ["--batches", 30, "--batch-size", 4, "--warmup", 0]
    assert "words/s" in run_spacy("benchmark", "speed", model, trips_corpus, *speed_options)

    (packages := tmp_path / "packages").mkdir()
    run_spacy("package", model, packages, "--build", "none", "--name", "trips")
    (package,) = packages.iterdir()
    card_scores = re.findall(r"`([A-Z_]+)` \| \d", (package / "README.md").read_text())
    span_scores = ["SPANS_SLOTS_F", "SPANS_SLOTS_P", "SPANS_SLOTS_R"]
    assert card_scores == [*span_scores, "INTENT_ACC", "WHOLLY_RIGHT", "NEURAL_CHUNKER_LOSS"]
    requirements = " ".join(json.loads((package / "meta.json").read_text())["requirements"])
    assert "spacy-neuralchunk" in requirements.replace("_", "-")

    run_python(*PIP_INSTALL, "--no-compile", "--target", site := tmp_path / "site", package)
    (texts := tmp_path / "texts.jsonl").write_text('{"text": "Will it rain in Paris tomorrow?"}')
    script = f"import sys, spacy.cli; sys.path.append({str(site)!r}); spacy.cli.setup_cli()"
    fork_python("-c", script, "apply", "en_trips", texts, tmp_path / "applied.spacy")
    (doc,) = DocBin().from_disk(tmp_path / "applied.spacy").get_docs(spacy.blank("en").vocab)
    assert format_spans(doc, "slots") == ["city Paris", "day tomorrow"]
    assert len(get_scores(doc, "slots")) == 2 and doc.cats["get_weather"] > 0.5


def test_fill_config_weights_the_scores_that_the_component_reports(
    config_path, run_spacy, tmp_path
):
    config = spacy.util.load_config(config_path)
    config["components"]["neural_chunker"] |= {"spans_key": "slots", "model": INTENT_MODEL}
    config["training"]["score_weights"] |= {"spans_chunks_f": 0.25, "tag_acc": 0.5}
    config.to_disk(tmp_path / "base.cfg", interpolate=False)
    run_spacy("init", "fill-config", tmp_path / "base.cfg", tmp_path / "filled.cfg")
    weights = spacy.util.load_config(tmp_path / "filled.cfg")["training"]["score_weights"]
    assert not any("chunks" in name for name in weights)
    expected = {"spans_slots_f": 0.25, "intent_acc": 0.25, "tag_acc": 0.5}
    assert {name: weight for name, weight in weights.items() if weight} == expected


def test_train_command_saves_meta_of_its_own_scores(trips_directory):
    nlp = spacy.load(trips_directory)
    summary = nlp.analyze_pipes()["summary"]["slots"]
    assert summary["assigns"] == ["doc.spans", "doc.cats"]
    assert list(nlp.meta["performance"]) == [*summary["scores"], "slots_loss"]
    assert summary["scores"][0] == "spans_slots_f" and "intent_acc" in summary["scores"]


def test_corpus_with_only_intents_has_no_span_weights():
    nlp, examples = make_pipeline(lang="de"), make_examples_with_cats({"a": 1.0}, {"b": 1.0})
    for example in examples:
        del example.reference.spans["chunks"]
    with pytest.raises(NeuralChunkError, match="only its intents.*neuralchunk convert"):
        nlp.initialize(lambda: examples)
    for example in examples:
        example.reference.spans["chunks"] = []
    nlp.initialize(lambda: examples)
    assert nlp.config["training"]["score_weights"] == {"intent_acc": 1.0, "wholly_right": 0.0}


@pytest.mark.parametrize(
    "model, cats, expected",
    [
        (INTENT_MODEL | {"intents": False}, {"a": 1.0}, "neural_chunker.model.intents true"),
        (SMALL_CHUNKER, {"a": 1.0}, 'SlotFiller.v1"` and `intents = true` in'),
        (SMALL_CHUNKER, {"a": 1.0, "b": 1.0}, "textcat_multilabel"),
    ],
)
def test_ignored_categories_warn_once_with_the_setting(model, cats, expected):
    with pytest.warns(IgnoredCategoriesWarning, match=expected) as caught:
        train_pipeline(make_examples_with_cats(cats, cats), steps=2, model=model)
    assert [warning.category for warning in caught].count(IgnoredCategoriesWarning) == 1


@pytest.mark.filterwarnings("error:.*ignores the corpus's doc.cats")
def test_default_model_leaves_categories_to_textcat():
    examples = make_examples_with_cats({"a": 1.0, "b": 0.0}, {"a": 0.0, "b": 1.0})
    nlp = make_pipeline()
    nlp.add_pipe("textcat", config={"model": BAG_OF_WORDS})
    nlp.initialize(lambda: examples)
    nlp.update(examples)
    assert nlp.get_pipe("neural_chunker").intents == ()
    assert nlp.evaluate(examples)["cats_score_desc"] == "macro F"


def test_evaluate_names_the_option_for_a_second_component(toy_pair, tmp_path, caplog):
    examples = [*make_phrase_examples(3), *make_clause_examples(3)]
    scores = evaluate(toy_pair, corpus := save_examples(examples, tmp_path / "test.spacy"))
    assert scores["spans_sc_per_type"].keys() >= {"NP", "VP"}
    assert caplog.messages == ["For the span scores of 'clause_finder', pass --spans-key clauses."]
    assert "S" in evaluate(toy_pair, corpus, spans_key="clauses")["spans_clauses_per_type"]
    assert len(caplog.messages) == 1


def test_evaluate_reports_corpus_without_the_span_group(toy_directory, trips_corpus, caplog):
    assert "spans_sc_f" not in evaluate(toy_directory, trips_corpus)
    assert "neuralchunk convert IN OUT.spacy --spans-key chunks" in caplog.text


def test_sourced_component_names_the_option_for_its_intent_weight(
    config_path, trips_corpus, trips_directory, train, tmp_path
):
    config = spacy.util.load_config(config_path)
    config["components"]["neural_chunker"] = {"source": str(trips_directory), "component": "slots"}
    config.to_disk(tmp_path / "sourced.cfg", interpolate=False)
    with pytest.warns(UserWarning, match="--training.score_weights.intent_acc 1.0"):
        train(tmp_path / "sourced.cfg", trips_corpus, 1)


def test_vocabulary_covers_entire_streamed_corpus(config_path, train, tmp_path):
    rare_example = make_example(make_gold_doc("[RARE one two three four five six seven]"))
    corpus = save_examples([*make_phrase_examples(120), rare_example], tmp_path / "train.spacy")
    train(config_path, corpus, 2, "--training.max_epochs", -1)
    vocabulary = spacy.load(tmp_path / "model-best").get_pipe("neural_chunker").label_data
    assert "RARE" in vocabulary["labels"] and vocabulary["longest"] == 7


def test_clause_finder_trains_with_frozen_chunker(english, run_spacy, train, tmp_path):
    config_path = tmp_path / "config.cfg"
    run_spacy("init", "config", config_path, "--pipeline", "neural_chunker,clause_finder")
    corpus = save_examples(make_clause_examples(40), tmp_path / "train.spacy")
    train(config_path, corpus, 150, "--training.frozen_components", '["neural_chunker"]')
    assert read_performance(tmp_path)["spans_clauses_f"] > 0.7
    nlp = spacy.load(tmp_path / "model-best")
    assert get_scores(nlp(TEXTS[0])) == get_scores(english(TEXTS[0]))


def test_sourced_component_is_scored_under_custom_spans_key(config_path, train, tmp_path):
    examples = make_phrase_examples(40, "slots")
    train_pipeline(examples, steps=8, spans_key="slots").to_disk(tmp_path / "source")
    config = spacy.util.load_config(config_path)
    config["components"]["neural_chunker"] = {"source": str(tmp_path / "source")}
    config.to_disk(tmp_path / "sourced.cfg", interpolate=False)
    corpus = save_examples(examples, tmp_path / "train.spacy")
    assert parse_final_score(train(tmp_path / "sourced.cfg", corpus, 100)) > 0.9
