"""`neuralchunk train` with default settings on slot corpora, value lists and a base model."""

import json
import random
import re

import pytest
import spacy
from spacy.training import Example

from spacy_neuralchunk.tasks.recipe import TrainingOptions
from spacy_neuralchunk.tasks.slots.task import SlotRecipe
from spacy_neuralchunk.training.recipe import make_config
from tests.toy import BOOKINGS, ROOT, TRIPS, format_spans

CORPORA = ROOT / "tests/samples/corpora"


def write_corpus(path, lines):
    """Write a JSON Lines corpus from lines such as `fly to [city Oslo]`."""
    records = []
    for line in lines:
        text, spans = "", []
        for before, label, value in re.findall(r"([^[]*)(?:\[(\w+) (.*?)\])?", line):
            text += before + value
            spans += [[len(text) - len(value), len(text), label]] if label else []
        records.append(json.dumps({"text": text, "label": spans}))
    path.write_text("\n".join(records))
    return path


@pytest.fixture
def train(cli, tmp_path):
    """A function that trains and loads a model, and keeps standard error in `.stderr`."""

    def run_training(corpus, *options, steps=150):
        result = cli("train", corpus, tmp_path / "out", "--steps", steps, *options)
        assert result.status == 0, result.err
        run_training.stderr = result.err
        return spacy.load(tmp_path / "out/model-best")

    return run_training


def test_entity_recognizer_is_scored_and_passes_set_ents_to_fine_tuning(trips_directory, tmp_path):
    nlp = spacy.load(trips_directory, config={"components.slots.set_ents": True})
    doc = nlp("Will it rain in NYC?")
    assert [(entity.label_, entity.kb_id_) for entity in doc.ents] == [("city", "New York")]
    assert nlp.evaluate([Example(nlp.make_doc(doc.text), doc)])["ents_f"] == 1

    nlp.to_disk(tmp_path)
    for set_ents, expected in (None, True), (False, None):
        options = TrainingOptions(base=str(tmp_path), set_ents=set_ents, architecture="SlotFiller")
        config = make_config(SlotRecipe([doc], "slots", options))
        assert config["components"]["slots"].get("set_ents") is expected


def test_set_ents_rejects_clauses(cli, tmp_path):
    (corpus := tmp_path / "clauses.chunks").write_text("(S [NP It] [VP fell] .)")
    cli("train", corpus, tmp_path / "out", "--set-ents").assert_refused("--set-ents needs")


def test_currency_signs_and_digits_distinguish_slots(train):
    nlp = train(CORPORA / "currency_digits.jsonl", steps=400)
    texts = ["send $20 now", "send €20 now", "it is 2024", "it is 7391"]
    assert [format_spans(doc) for doc in nlp.pipe(texts)] == [
        ["usd $20"],
        ["eur €20"],
        ["year 2024"],
        ["pin 7391"],
    ]


def test_text_without_spaces_is_learned(train):
    nlp = train(CORPORA / "spaceless.conll", "--lang", "xx")
    assert format_spans(nlp("東京の天気は")) == ["city 東京"]
    assert format_spans(nlp("大阪の人口は？")) == ["city 大阪"]


def test_slot_can_cross_sentence_boundary(train, tmp_path):
    titles = ["Go! Big Bear", "Blue Sky", "Help! My Cat", "Old Road", "Why Me? The Story", "Heat"]
    templates = ["Find the movie [title {}]", "Is [title {}] on tonight", "Show me [title {}]"]
    nlp = train(
        write_corpus(tmp_path / "a.jsonl", [f.format(t) for f in templates for t in titles])
    )
    assert format_spans(nlp("Find the movie Run! Little Goose")) == ["title Run! Little Goose"]


def test_commas_separate_values_when_corpus_has_no_commas(train):
    assert "," not in BOOKINGS.read_text()
    doc = train(BOOKINGS, steps=300)("a table for two on monday, friday, sunday")
    assert format_spans(doc) == ["party two", "day monday", "day friday", "day sunday"]


def test_value_list_disambiguates_identical_contexts(train, tmp_path):
    rng = random.Random(0)
    words = list({"".join(rng.choices("abdegiklmnoprstu", k=7)): 0 for _ in range(400)})
    towns, names = words[:200], words[200:]
    lines = [f"look up [city {town}] for me" for town in towns[:40]]
    lines += [f"look up [person {name}] for me" for name in names[:40]]
    (cities := tmp_path / "cities.txt").write_text("\n".join(map(str.title, towns)))
    nlp = train(write_corpus(tmp_path / "a.jsonl", lines), "--values", f"city={cities}", steps=400)
    # The threshold for names is lower, because a word that is not listed may still be a city.
    for label, unseen, min_recall in (("city", towns[40:], 0.9), ("person", names[40:], 0.7)):
        hit_count = sum(
            format_spans(nlp(f"look up {word} for me")) == [f"{label} {word}"] for word in unseen
        )
        assert hit_count >= min_recall * len(unseen)


@pytest.mark.parametrize(
    "content", [b'\xef\xbb\xbfLyon\r\n\r\n"Hue, Vietnam",,\r\n', b" Lyon \rHue, Vietnam\rLyon\r"]
)
def test_value_list_parsing_handles_bom_quotes_and_line_endings(train, tmp_path, content):
    (path := tmp_path / "cities.csv").write_bytes(content)
    train(BOOKINGS, "--values", f"area={path}", steps=1)
    lists = json.loads((tmp_path / "out/values.json").read_text())["value_lists"]
    assert lists == {"area": ["Hue, Vietnam", "Lyon"]}


@pytest.mark.parametrize(
    "argument, content, message",
    [
        ("{}", "Lyon", "LABEL=FILE"),
        ("town={}", "Lyon", "no such label"),
        ("city={}", "\n", "no values"),
        ("city={}", "Lyon\t500000", "line 1"),
        ("city={}", "name,country\nLyon,France", "several columns"),
        ("city={}.gone", "Lyon", ".gone"),
    ],
)
def test_invalid_value_list_is_rejected(cli, tmp_path, argument, content, message):
    (path := tmp_path / "list.csv").write_text(content)
    result = cli("train", TRIPS, tmp_path / "out", "--values", argument.format(path))
    result.assert_refused(message)


def test_model_without_base_keeps_spans_after_add_label_on_both_backends(cli, tmp_path):
    base = tmp_path / "base"
    assert cli("train", BOOKINGS, base, "--base", "none", "--steps", 100).status == 0
    nlp, text = spacy.load(base / "model-best"), "a table for two in soho on friday"
    expected = ["party two", "area soho", "day friday"]
    assert format_spans(nlp(text)) == expected
    nlp.get_pipe("neural_chunker").add_label("colour")
    assert format_spans(nlp(text)) == expected
    nlp.get_pipe("neural_chunker").tuned = False
    assert format_spans(nlp(text)) == expected


@pytest.mark.parametrize("has_training_corpus", [True, False])
def test_fine_tuning_on_new_label_keeps_existing_labels(
    cli, train, trips_directory, tmp_path, has_training_corpus
):
    base = trips_directory
    if not has_training_corpus:
        nlp, base = spacy.load(trips_directory), tmp_path / "copy"
        nlp.config["paths"] |= {"train": None, "dev": None}
        nlp.to_disk(base)
    options = ["--base", base, "--spans-key", "slots"]
    nlp = train(CORPORA / "new_label_only.jsonl", *options, steps=300)
    assert format_spans(nlp("paint it blue"), "slots") == ["colour blue"]
    assert "old labels' F1 went from" in train.stderr
    assert ("synthetic text" in train.stderr) != has_training_corpus
    before, after = (
        json.loads(cli("evaluate", TRIPS, "--model", model, "--json").out)
        for model in (trips_directory, nlp.path)
    )
    for score in ("f1", "intent_accuracy"):
        assert after[score] >= before[score] - 2
    # Replay must not add a pair of an intent and an old label that the base's corpus lacks.
    old, new = (
        model.get_pipe("slots").checkpoint.network.intents.seen for model in (spacy.load(base), nlp)
    )
    assert not old.all() and new[:, : old.shape[1]].equal(old)
