"""`Mixed.v1`, and the settings that it shares with `Packed.v1`."""

import pytest
import spacy

from spacy_neuralchunk.errors import NeuralChunkError
from spacy_neuralchunk.training.distillation import mixed_reader
from tests.toy import make_example, make_gold_doc, make_phrase_examples, save_examples


def make_reader(name, labelled_directory, **settings):
    gold = {"@readers": "spacy_neuralchunk.Corpus.v1", "path": "unread"}
    config = {"@readers": f"spacy_neuralchunk.{name}.v1", "labelled": str(labelled_directory)}
    return spacy.registry.resolve({"reader": {**config, "gold": gold, **settings}})["reader"]


def test_correctly_predicted_sentences_are_subsampled(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(mixed_reader, "_FILES_PER_POOL", 1)
    mispredicted = make_example(make_gold_doc("[NP Tom saw] [VP Anna] ."))
    for name in "ab":
        save_examples([*make_phrase_examples(20), mispredicted], tmp_path / f"{name}.spacy")
    examples = list(make_reader("Mixed", tmp_path, gold_share=0, agreed_share=0)(toy))
    assert [example.text for example in examples[21:]] == [mispredicted.text]
    assert len(list(make_reader("Mixed", tmp_path, gold_share=0, agreed_share=1)(toy))) == 42


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [("Mixed", "gold_share", 1), ("Packed", "gold_share", -0.1), ("Mixed", "agreed_share", 1.5)],
)
def test_fractions_out_of_range_are_refused(tmp_path, name, setting, value):
    with pytest.raises(NeuralChunkError, match=f"{setting} is {value}"):
        make_reader(name, tmp_path, **{setting: value})


def test_directory_without_labels_is_refused(toy, tmp_path):
    with pytest.raises(NeuralChunkError, match="expected labelled .spacy files"):
        next(make_reader("Mixed", tmp_path)(toy))
