"""The output directory of an interrupted `neuralchunk train`."""

import json

import pytest
import spacy
from spacy.language import Language

from tests.toy import BOOKINGS, ROOT


@pytest.fixture
def interrupt_at_step(monkeypatch):
    """A function that makes `Language.update` raise KeyboardInterrupt after `step` updates."""

    def install_interrupt(step):
        steps, update = iter(range(step)), Language.update

        def update_or_interrupt(*arguments, **options):
            if next(steps, None) is None:
                raise KeyboardInterrupt
            return update(*arguments, **options)

        monkeypatch.setattr(Language, "update", update_or_interrupt)

    return install_interrupt


def test_interrupted_run_leaves_trained_model(cli, tmp_path, interrupt_at_step):
    interrupt_at_step(90)
    assert cli("train", BOOKINGS, tmp_path, "--steps", 200).status != 0
    report = cli("evaluate", tmp_path / "dev.spacy", "--model", tmp_path / "model-best", "--json")
    assert json.loads(report.out)["f1"] > 60
    expected = {"model-best", "config.cfg", "train.spacy", "dev.spacy"}
    expected |= {"history.jsonl", "history.html"}
    assert {path.name for path in tmp_path.iterdir()} == expected


def test_run_interrupted_before_first_checkpoint_leaves_no_model(cli, tmp_path, interrupt_at_step):
    interrupt_at_step(3)
    assert cli("train", BOOKINGS, tmp_path, "--steps", 200).status != 0
    assert not list(tmp_path.iterdir())


def test_slot_filler_learns_from_emoji_and_emoticons(cli, tmp_path):
    corpus = ROOT / "tests/samples/corpora/emoji.yml"
    assert cli("train", corpus, tmp_path, "--steps", 80).status == 0
    nlp = spacy.load(tmp_path / "model-best")
    for text, intent in {"👍": "affirm", "👎": "deny", "👍🏽": "affirm", ":(": "deny"}.items():
        assert nlp(text).cats[intent] > 0.6, text
