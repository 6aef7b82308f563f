"""The option groups that commands share, and corpora that need the corpus options."""

import json
import re

import pytest
import spacy

from spacy_neuralchunk.corpus.reading import read_corpus
from tests.toy import ROOT, format_spans, get_span_tuples

SAMPLES = ROOT / "tests" / "samples" / "corpora"
NLP = spacy.blank("en")
OPTION_GROUPS = {
    "check convert train distill evaluate calibrate": (
        "--spans-key --column --encoding --labels --overlaps --skip-bad"
    ),
    "chunk chunk-ray distill": "--input --text-field --encoding --skip-bad",
    "train distill": "--dev --lang --base --steps --seed --gpu-id --overwrite",
}


@pytest.mark.parametrize(
    "command, options",
    [(name, options) for names, options in OPTION_GROUPS.items() for name in names.split()],
)
def test_command_lists_each_shared_option_once(cli, command, options):
    listed = re.findall(r"^  (--[\w-]+)", cli(command, "--help").out, re.MULTILINE)
    assert [listed.count(option) for option in options.split()] == [1] * len(options.split())


def test_error_names_option_that_resolves_it(cli, tmp_path):
    numbered, nested, out = (
        SAMPLES / "integer_tags.jsonl",
        SAMPLES / "nested.jsonl",
        tmp_path / "a.conll",
    )
    assert "--labels" in cli("convert", numbered, out).err
    assert cli("convert", numbered, out, "--labels", "O,B-city").status == 0
    assert out.read_text() == "fly\tO\nto\tO\nOslo\tB-city\n\n"
    outcome = cli("train", nested, tmp_path / "run")
    assert outcome.status == 1 and "--overlaps longest" in outcome.err
    assert cli("convert", nested, out, "--overlaps", "longest").status == 0
    assert format_spans(read_corpus(out, NLP).docs[0]) == ["place Oslo Zoo"]
    assert ".conll" in cli("convert", nested, tmp_path / "a.docx").err


@pytest.mark.parametrize("name, options", [("a.conll", {}), ("a.jsonl", {"column": "clauses"})])
def test_convert_writes_clauses(cli, tmp_path, name, options):
    (tmp_path / "in").write_text("a B-NP (S*\nb O (S*\nc O *S)S)\n")
    assert cli("convert", tmp_path / "in", tmp_path / name).status == 0
    corpus = read_corpus(tmp_path / name, NLP, **options)
    assert corpus.nested
    assert get_span_tuples(corpus.docs[0], "clauses") == [(0, 3, "S"), (1, 3, "S")]


def test_trained_model_predicts_spans_inside_tokens(cli, tmp_path):
    corpus, model = SAMPLES / "inside_token.jsonl", tmp_path / "first" / "model-best"
    assert cli("train", corpus, model.parent, "--dev", corpus, "--steps", 80).status == 0
    nlp = spacy.load(model)
    for record in map(json.loads, corpus.read_text().splitlines()):
        doc = nlp(record["text"])
        spans = doc.spans["chunks"]
        assert [[span.start_char, span.end_char, span.label_] for span in spans] == record["label"]

    second_corpus = SAMPLES / "rasa.yml"
    assert (
        cli("train", second_corpus, tmp_path / "second", "--base", model, "--steps", 2).status == 0
    )
    doc = spacy.load(tmp_path / "second" / "model-best").make_doc("Mr. Li has 20kg")
    assert [token.text for token in doc] == ["Mr.", "Li", "has", "20", "kg"]
