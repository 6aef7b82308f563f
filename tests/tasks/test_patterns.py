"""Regular expressions as features of a slot filler."""

import json
import re
import time

import pytest
import spacy

from spacy_neuralchunk.errors import NeuralChunkError
from spacy_neuralchunk.pipeline.export import export_pipeline
from spacy_neuralchunk.tasks.slots.pattern_matcher import PatternMatcher
from spacy_neuralchunk.text.patterns import BoundedPattern
from spacy_neuralchunk.text.sentences import TokenTable
from spacy_neuralchunk.training.readers import ExampleReader
from tests.toy import make_pipeline


@pytest.fixture(scope="module")
def match_texts():
    """Returns the first and the last word of each match in a batch, without its punctuation."""
    nlp = spacy.blank("en")

    def list_matches(patterns, *texts):
        table = TokenTable(list(nlp.pipe(texts)))
        starts = table.find_sentence_starts()
        sentences = table.split_sentences(starts, keep_punctuation=False, keep_markup=False)
        words = [sentences.words[i] for i in sentences.word_ids]
        matches = PatternMatcher({"label": patterns}).find_matches(sentences)
        return [(words[first], words[last]) for first, last, _ in matches]

    return list_matches


@pytest.fixture
def add_patterns(trips_directory, tmp_path):
    """Returns the trips model, with patterns added and no further training."""

    def initialize_with_patterns(patterns):
        (path := tmp_path / "values.json").write_text(json.dumps({"patterns": patterns}))
        nlp = make_pipeline(spans_key="slots")
        settings = {"base": str(trips_directory), "values": str(path)}
        nlp.config["initialize"]["components"]["neural_chunker"] = settings
        nlp.initialize()
        return nlp

    return initialize_with_patterns


@pytest.mark.parametrize(
    "pattern, texts, expected",
    [
        (r"[a-z]{2} \d+", ["", "Order AB 12 now", " ", "cd 3"], [("AB", "12"), ("cd", "3")]),
        (r"#\d+%", ["Hello there. See #123% now", "123%"], [("123", "123")]),
        (r"\d{3}", ["to 1234"], [("1234", "1234")]),
        (r"^\d+$", ["12\n", "to 13"], [("12", "12")]),
        (r"(?<=zip )\d+", ["zip 12 or 13"], [("12", "12")]),
        (r"x*|\s|!", ["a b !"], []),
        (r"\bÅ\w+", ["😀 til ålesund"], [("ålesund", "ålesund")]),
    ],
)
def test_match_covers_the_tokens_that_it_overlaps(match_texts, pattern, texts, expected):
    assert match_texts([pattern], *texts) == expected


def test_timeout_affects_only_that_pattern_and_that_text(match_texts):
    slow_text = f"The {'a' * 60}b is here. " * 300 + "It is 7."
    started = time.process_time()
    with pytest.warns(UserWarning, match=r"regex '\(a\|aa\)\+\$' of 'label' timed out"):
        matches = match_texts(["(a|aa)+$", r"\d"], slow_text, "an aa")
    assert time.process_time() - started < 2  # a timeout in each sentence would take 6 seconds
    assert matches == [("7", "7"), ("aa", "aa")]


def test_saved_pattern_is_evidence_for_its_label(add_patterns, tmp_path):
    def get_probability(nlp, text):
        """The probability that the last word is a city."""
        analyses = nlp.get_pipe("neural_chunker").n_best(nlp.make_doc(text), 30)
        expected = "city", text.split()[-1]
        return sum(p for spans, p in analyses if expected in [(s.label_, s.text) for s in spans])

    plain, nlp = add_patterns({}), add_patterns({"city": [r"\bzz\w+"]})
    assert get_probability(nlp, "i like zzork") > get_probability(plain, "i like zzork")
    assert get_probability(nlp, "i like zork") == get_probability(plain, "i like zork")
    export_pipeline(nlp, tmp_path / "saved")
    loaded = spacy.load(tmp_path / "saved")
    assert get_probability(loaded, "i like zzork") == get_probability(nlp, "i like zzork")
    files = filter(lambda path: path.is_file(), (tmp_path / "saved").rglob("*"))
    assert not any(b"zzork" in path.read_bytes() for path in files)


@pytest.mark.parametrize(
    "patterns, message",
    [
        ({"city": ["[a-"]}, r"regex '\[a-' is invalid: unterminated character set"),
        ({"town": ["a"]}, "regex for 'town', which is no label"),
        ({"city": "a"}, "expected JSON"),
    ],
)
def test_invalid_patterns_in_values_file_are_rejected(add_patterns, patterns, message):
    with pytest.raises(NeuralChunkError, match=message):
        add_patterns(patterns)


@pytest.mark.parametrize(
    "pattern", [r"\b[A-Z]{2}-\d{6}\b", r"(?!0)(?:\+\d\d? )?[^\s,]{3,}", r"(?>x|y)[\w.]++@\w+?"]
)
def test_generated_values_match_and_are_reproducible(pattern):
    values = BoundedPattern(pattern).generate_values()
    assert len(values) > 20 and all(re.fullmatch(pattern, value) for value in values)
    assert values == BoundedPattern(pattern).generate_values()


def test_swapped_values_keep_their_spacing(tmp_path):
    (path := tmp_path / "orders.txt").write_text("track [id : AB-CD]\nsend to [id : EF GH] now\n")
    reader, nlp = ExampleReader(path=path, swap_values=1), spacy.blank("en")
    examples = [example for _ in range(20) for example in reader(nlp)]
    values = {span.text for example in examples for span in example.reference.spans["chunks"]}
    assert values == {"AB-CD", "EF GH"}


def test_augmentation_has_new_codes_with_and_without_a_match(tmp_path):
    (path := tmp_path / "orders.txt").write_text("track [order : AB12]\nclose [ticket : CD34]\n")
    (values := tmp_path / "values.json").write_text('{"patterns": {"order": ["A[B-Z]12"]}}')
    reader, nlp = ExampleReader(path=path, swap_values=1, values=values), spacy.blank("en")
    docs = [example.reference for _ in range(60) for example in reader(nlp)]
    spans = [span for doc in docs for span in doc.spans["chunks"]]
    orders = {span.text.upper() for span in spans if span.label_ == "order"}
    assert len(orders) > 5 and all(re.fullmatch("A[B-Z]12", text) for text in orders)
    assert len({span.text for span in spans if span.label_ == "ticket"}) > 5
