"""A trained pipeline contains no absolute path, and no string unique to one training text."""

import json
import random
import string
from pathlib import Path

import pytest
import spacy
from spacy.cli.init_config import init_config
from spacy.cli.train import train as spacy_train
from spacy.tokens import Doc, DocBin, Span

from tests.toy import SMALL_CHUNKER, format_spans, save_tiny_transformer


@pytest.fixture(scope="module")
def customers():
    """Each customer's surname, e-mail address and card number."""
    rng = random.Random(0)

    def make_word(alphabet, length):
        return "".join(rng.choices(alphabet, k=length))

    return [
        (
            make_word(string.ascii_lowercase, 9).title(),
            make_word(string.ascii_lowercase, 8) + "@example.org",
            make_word("123456789", 16),
        )
        for _ in range(60)
    ]


@pytest.fixture
def corpus(customers, tmp_path):
    records = []
    for values in customers + customers[:5]:  # duplicates count as one text
        text = "I am {}, write to {} about card {}".format(*values)
        spans = [
            [text.index(value), text.index(value) + len(value), label]
            for value, label in zip(values, ("surname", "email", "card"), strict=True)
        ]
        records.append(json.dumps({"text": text, "spans": spans}))
    (tmp_path / "customers.jsonl").write_text("\n".join(records))
    return tmp_path / "customers.jsonl"


def find_leaks(directory, strings):
    files = [path for path in Path(directory).rglob("*") if path.is_file()]
    assert len(files) >= 6
    contents = {path: path.read_bytes().lower() for path in files}
    return [
        (str(path.relative_to(directory)), text)
        for text in map(str, strings)
        for path in files
        if text.lower().encode() in contents[path]
    ]


@pytest.mark.parametrize("options", [[], ["--base", "none"]])
def test_train_saves_no_private_string(cli, corpus, customers, tmp_path, options):
    (values := tmp_path / "names.txt").write_text("Listed Name\n")
    arguments = ["--steps", 60, "--values", f"surname={values}", *options]
    assert cli("train", corpus, tmp_path / "out", *arguments).status == 0
    assert not find_leaks(tmp_path / "out/model-best", [*sum(customers, ()), tmp_path])
    doc = spacy.load(tmp_path / "out/model-best")(
        "I am Okafor, write to o@example.com about card 77"
    )
    assert format_spans(doc) == ["surname Okafor", "email o@example.com", "card 77"]


def test_hashed_words_keep_ids_after_fine_tuning(cli, corpus, customers, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    cli("train", corpus, first, "--steps", 1, "--base", "none", "--dev", corpus)
    cli("train", corpus, second, "--steps", 1, "--base", first / "model-best", "--dev", corpus)
    assert not find_leaks(second / "model-best", [*sum(customers, ()), tmp_path])
    word_ids = [
        [vocabulary.words.get_id(surname.lower()) for surname, _, _ in customers]
        for run in (first, second)
        for vocabulary in [spacy.load(run / "model-best").components[0][1].checkpoint.vocabulary]
    ]
    assert word_ids[0] == word_ids[1] and len(set(word_ids[0]) - {0}) == len(customers)


def test_overwrite_removes_strings_of_earlier_run(cli, corpus, tmp_path):
    cli("train", corpus, tmp_path / "out", "--steps", 1, "--base", "none")
    vocab = spacy.blank("en")("Zxqvolsky").vocab
    vocab.to_disk(tmp_path / "out/model-best/neural_chunker/vocab")  # as format 2 saved it
    cli("train", corpus, tmp_path / "out", "--steps", 1, "--base", "none", "--overwrite")
    assert not find_leaks(tmp_path / "out/model-best", ["Zxqvolsky"])


@pytest.mark.parametrize("other_components", [[], ["ner"]])
def test_spacy_train_saves_no_private_string(customers, tmp_path, other_components):
    nlp = spacy.blank("en")
    docs = [nlp("I am {}, write to {} about card {}".format(*values)) for values in customers]
    for doc in docs:
        doc.spans["chunks"] = doc.ents = [Span(doc, 2, 3, "surname")]
    DocBin(docs=docs).to_disk(path := tmp_path / "train.spacy")
    config = init_config(pipeline=["neural_chunker", *other_components])
    config["components"]["neural_chunker"]["model"] = SMALL_CHUNKER
    config["training"] |= {"max_steps": 20, "eval_frequency": 20}
    config["paths"] |= {"train": str(path), "dev": str(path)}
    config.to_disk(tmp_path / "config.cfg")
    spacy_train(tmp_path / "config.cfg", tmp_path / "out")
    assert not find_leaks(tmp_path / "out", [*sum(customers, ()), tmp_path])
    doc = spacy.load(tmp_path / "out/model-last")(docs[0].text)
    expected = [(customers[0][0], "surname")] * len(other_components)
    assert [(entity.text, entity.label_) for entity in doc.ents] == expected


def test_lemma_rules_contain_no_private_word(cli, customers, tmp_path):
    vocab, docs = spacy.blank("de").vocab, []
    for i, (surname, _, _) in enumerate(customers):
        word, lemma = surname + "xyz"[: i % 4], surname
        columns = {"pos": ["PROPN", "VERB"], "deps": ["nsubj", "ROOT"], "heads": [1, 1]}
        docs.append(Doc(vocab, [word, "lacht"], lemmas=[lemma, "lachen"], **columns))
    docs[0][0].lemma_ = "Unrelatedlemma"
    DocBin(docs=docs).to_disk(path := tmp_path / "trees.spacy")
    assert cli("train", path, tmp_path / "out", "--lang", "de", "--steps", 30).status == 0
    private = ["nrelatedlemma", *(surname for surname, _, _ in customers)]
    assert not find_leaks(tmp_path / "out/model-best", private)
    doc = spacy.load(tmp_path / "out/model-best")(docs[3].text)
    assert [token.lemma_ for token in doc] == [customers[3][0], "lachen"]


def test_local_transformer_path_is_not_saved(cli, corpus, tmp_path):
    transformer = save_tiny_transformer(["write to me about my card"] * 5, tmp_path / "tiny")
    result = cli("train", corpus, tmp_path / "out", "--transformer", transformer, "--steps", 2)
    assert result.status == 0 and not find_leaks(tmp_path / "out/model-best", [tmp_path])
    assert "chunks" in spacy.load(tmp_path / "out/model-best")("write to me").spans
