"""Intents and slots, from a Rasa corpus to the commands' output."""

import csv
import json
import pickle

import pytest
import spacy
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from spacy.tokens import DocBin

from tests.forking import fork_python
from tests.toy import TRIPS, format_spans, get_scores, save_tiny_transformer

INTENTS = ("book_train", "cancel_trip", "get_weather", "greet", "order_food")
REQUESTS = [
    "Will it rain in Bergen tomorrow?",
    "Two tickets to the big apple on Friday, please",
    "I'd like soup, tacos, tea",
    "hello",
    "",
]


@pytest.fixture(scope="module")
def trips(trips_directory):
    return spacy.load(trips_directory)


def get_intent(doc):
    return max(doc.cats, key=doc.cats.get)


def format_slots(doc):
    return format_spans(doc, "slots")


def test_intents_are_probabilities_beside_other_categories(trips):
    doc = trips.make_doc(REQUESTS[0])
    doc.cats["polite"] = 0.25
    doc = trips(doc)
    assert doc.cats.pop("polite") == 0.25
    assert sorted(doc.cats) == sorted(trips.get_pipe("slots").intents) == list(INTENTS)
    assert sum(doc.cats.values()) == pytest.approx(1, abs=1e-5)
    assert (get_intent(doc), format_slots(doc)) == ("get_weather", ["city Bergen", "day tomorrow"])


@pytest.mark.parametrize(
    "text, expected",
    [
        ("Paris", ["city Paris"]),
        ("tallinn", ["city tallinn"]),
        ("thanks", []),
        ("WILL IT RAIN IN OSLO TOMORROW", ["city OSLO", "day TOMORROW"]),
        ("is it cold in kuala lumpur", ["city kuala lumpur"]),
        ("is it cold in tromso", ["city tromso"]),
        ("Will it be nice in Paris?", ["city Paris"]),
        ("Will it be warm in Nice?", ["city Nice"]),
        ("sushi, tacos, pizza", ["dish sushi", "dish tacos", "dish pizza"]),
    ],
)
def test_slots_are_found_in_informal_text(trips, text, expected):
    assert format_slots(trips(text)) == expected


def test_canonical_values_survive_docbin(trips):
    doc = trips("Cancel my trip to nyc on Friday")
    (copy,) = DocBin().from_bytes(DocBin(docs=[doc]).to_bytes()).get_docs(trips.vocab)
    for source in (doc, copy):
        assert [span._.slots_value for span in source.spans["slots"]] == ["New York", "Friday"]


def test_predictions_are_independent_of_batch_copy_and_backend(trips, trips_directory):
    def get_predictions(docs):
        return [(format_slots(doc), get_scores(doc, "slots"), doc.cats) for doc in docs]

    unbatched = get_predictions(map(trips, REQUESTS))
    assert get_predictions(trips.pipe(REQUESTS)) == unbatched
    assert get_predictions(pickle.loads(pickle.dumps(trips)).pipe(REQUESTS)) == unbatched
    torch_pipeline = spacy.load(trips_directory, config={"components.slots.tuned": False})
    for (expected_slots, _, cats), doc in zip(
        unbatched, torch_pipeline.pipe(REQUESTS), strict=True
    ):
        assert expected_slots == format_slots(doc) and cats == pytest.approx(doc.cats, abs=0.03)


FRAGMENTS = [
    "rain",
    "in",
    "Oslo",
    "a",
    "2",
    ".",
    ",",
    "?",
    "-",
    "*",
    "[3]",
    "(",
    ")",
    " ",
    "\n",
    "🙂",
]


@settings(max_examples=300)
@example([("Oslorain rain-Oslo in[3]", "")])
@given(st.lists(st.tuples(st.sampled_from(FRAGMENTS), st.sampled_from(["", " ", " "])), max_size=8))
def test_single_text_and_batch_give_identical_predictions(trips, fragments):
    text = "".join(map("".join, fragments))
    unbatched, (batched, _) = trips(text), trips.pipe([text, "hello"])
    assert (format_slots(unbatched), get_scores(unbatched, "slots")) == (
        format_slots(batched),
        get_scores(batched, "slots"),
    )
    assert unbatched.cats == batched.cats


def test_long_text_is_split_into_sentences_with_single_intent(trips):
    doc = trips("Will it rain in Bergen tomorrow? " * 300)
    assert format_slots(doc) == ["city Bergen", "day tomorrow"] * 300
    assert get_intent(doc) == "get_weather"


def test_n_best_analyses_are_sorted_by_probability(trips):
    doc = trips(REQUESTS[0])
    analyses = trips.get_pipe("slots").n_best(doc, 4)
    probabilities = [analysis.probability for analysis in analyses]
    assert [span.text for span in analyses[0].spans] == ["Bergen", "tomorrow"]
    assert probabilities == sorted(probabilities, reverse=True)
    assert 0.5 < sum(probabilities) <= 1.001


def test_check_lists_slots_by_intent(cli):
    out = cli("check", TRIPS).out
    assert "22  get_weather: city, day" in out and "19  city" in out


def test_evaluate_reports_intent_confusions_and_exact_matches(cli, trips_directory, tmp_path):
    (corpus := tmp_path / "test.yml").write_text(
        "nlu:\n- intent: get_weather\n  examples: |\n"
        "    - Will it rain in [Bergen](city) [tomorrow](day)?\n"
        "    - Will it rain in [Oslo](city) today?\n    - hello\n    - hi there\n"
    )
    arguments = ["evaluate", corpus, "--model", trips_directory]
    report = json.loads(cli(*arguments, "--json").out)
    assert (report["intent_accuracy"], report["wholly_right"]) == (50, 25)
    assert report["intent_confusions"] == [
        {"gold": "get_weather", "predicted": "greet", "count": 2}
    ]
    assert "greet: hi there" in cli(*arguments, "--errors").out


def test_chunk_writes_intent_in_every_format(cli, trips_directory, tmp_path):
    (text := tmp_path / "in.jsonl").write_text(json.dumps({"text": REQUESTS[1], "intent": "mine"}))

    def write_and_read_output(name):
        assert cli("chunk", text, "--model", trips_directory, "-o", tmp_path / name).status == 0
        return (tmp_path / name).read_text("utf-8-sig")

    record = json.loads(write_and_read_output("out.jsonl"))
    assert (record["intent"], record["found_intent"]) == ("mine", "book_train")
    assert [slot["value"] for slot in record["slots"]] == ["Two", "New York", "Friday"]
    row = list(csv.DictReader(write_and_read_output("out.csv").splitlines()))[1]
    assert (row["found_intent"], row["value"]) == ("book_train", "New York")
    assert "book_train" in write_and_read_output("out.html")
    for name in ("out.conll", "out.chunks"):
        write_and_read_output(name)
        assert "1  book_train: city, day, people" in cli("check", tmp_path / name).out


def test_corpus_with_only_intents_is_trained(cli, tmp_path):
    templates = {"lights": "turn the {} lamp on", "music": "play the {} song [live]"}
    words = ["red", "teacher", "old", "new", "last", "next", "first", "other", "same", "best"]
    rows = [
        f"{template.format(word)},{name}" for name, template in templates.items() for word in words
    ]
    (corpus := tmp_path / "intents.csv").write_text("\n".join(["text,intent", *rows]))
    assert "Intent accuracy 100" in cli("train", corpus, tmp_path / "out", "--steps", 40).out
    doc = spacy.load(tmp_path / "out/model-best")("Play a song")
    assert (get_intent(doc), format_spans(doc)) == ("music", [])


def test_spacy_train_reproduces_weights_and_value_lists(cli, tmp_path):
    assert cli("train", TRIPS, tmp_path, "--steps", 5).status == 0
    fork_python("-m", "spacy", "train", tmp_path / "config.cfg", "-o", tmp_path / "repeated")
    first, repeated = (
        spacy.load(tmp_path / name).get_pipe("neural_chunker").checkpoint
        for name in ("model-best", "repeated/model-last")  # spaCy's best may be that of step 0
    )
    assert repeated.vocabulary == first.vocabulary
    assert "Nice" in repeated.vocabulary.lexicon.value_lists["city"]
    assert all(map(torch.equal, repeated.network.parameters(), first.network.parameters()))


def test_transformer_trains_without_config_and_is_distilled(cli, trips_directory, tmp_path):
    texts = [doc.text for doc in spacy.blank("en").pipe(TRIPS.read_text("utf-8").splitlines())]
    transformer = save_tiny_transformer(texts, tmp_path / "tiny")
    cli("train", TRIPS, tmp_path / "rejected", "--transformer", tmp_path).assert_refused(
        "--transformer"
    )
    result = cli("train", TRIPS, tmp_path / "teacher", "--transformer", transformer, "--steps", 200)
    assert result.status == 0
    teacher = tmp_path / "teacher/model-best"
    report = json.loads(cli("evaluate", TRIPS, "--model", teacher, "--json").out)
    assert report["f1"] > 80 and report["intent_accuracy"] > 80

    days = ["today", "tomorrow", "on Friday", "on Monday", "tonight"]
    cities = ["Oslo", "Porto", "Bergen", "Rome", "Paris", "Vienna"]
    lines = [f"Will it rain in {city} {day}?" for city in cities for day in days]
    (text := tmp_path / "log.txt").write_text("\n".join(lines))
    options = ["--input", "lines", "--steps", 100]
    assert cli("distill", teacher, TRIPS, text, tmp_path / "student", *options).status == 0
    student = spacy.load(tmp_path / "student/model-best")
    doc = student("Will it rain in NYC today?")
    assert not student.get_pipe("neural_chunker").model.layers
    assert get_intent(doc) == "get_weather"
    assert [span._.chunks_value for span in doc.spans["chunks"]] == ["New York", "today"]
