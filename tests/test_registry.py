"""The entry points in setup.py match the names that the package registers."""

import runpy
from importlib.metadata import EntryPoint

import catalogue
import pytest
import spacy

from .toy import ROOT


@pytest.fixture
def entry_points(monkeypatch):
    arguments = {}
    monkeypatch.setattr("setuptools.setup", arguments.update)
    runpy.run_path(ROOT / "setup.py")
    return [
        EntryPoint(*line.split(" = "), group)
        for group, lines in arguments["entry_points"].items()
        for line in lines
        if group != "console_scripts"
    ]


def test_entry_points_match_registered_names(entry_points):
    declared = {
        (entry_point.group, entry_point.name): entry_point.load() for entry_point in entry_points
    }
    registered = {
        ("_".join(namespace).replace("internal_", ""), name): function
        for (*namespace, name), function in catalogue.REGISTRY.items()
        if getattr(function, "__module__", "").startswith("spacy_neuralchunk")
    }
    assert declared == registered


def test_factories_and_architectures_build_with_defaults(entry_points):
    for entry_point in entry_points:
        if entry_point.group == "spacy_factories":
            assert spacy.blank("en").add_pipe(entry_point.name)
        elif entry_point.group == "spacy_architectures":
            assert spacy.registry.resolve({"model": {"@architectures": entry_point.name}})["model"]
