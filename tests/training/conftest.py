import pytest

from spacy_neuralchunk.training.augmentation import boundaries


@pytest.fixture
def no_abbreviations(monkeypatch):
    """Disable the augmentations that respell words, for tests that list every expected word."""
    for name in ("_TRUNCATION_RATE", "_FINAL_ABBREVIATION_RATE"):
        monkeypatch.setattr(boundaries, name, 0)
