"""The declared minimum versions, and ONNX Runtime's telemetry."""

import tomllib

import pytest
from packaging.requirements import Requirement

from spacy_neuralchunk.inference.onnx.backend import open_session

from .forking import fork_python
from .toy import ROOT


def is_allowed(name, version, platform):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (specifier,) = [
        requirement.specifier
        for requirement in map(Requirement, project["dependencies"])
        if requirement.name == name
        and (not requirement.marker or requirement.marker.evaluate({"sys_platform": platform}))
    ]
    return version in specifier


@pytest.mark.parametrize("platform", ["linux", "darwin"])
@pytest.mark.parametrize(
    "name, version",
    [("torch", "2.4.1"), ("onnxruntime", "1.19.0"), ("spacy", "3.8.2"), ("numpy", "2.0.0")],
)
def test_oldest_tested_versions_are_allowed(name, version, platform):
    assert is_allowed(name, version, platform)


def test_windows_requires_onnx_runtime_with_telemetry_opt_out():
    assert is_allowed("onnxruntime", "1.31.0", "win32")
    assert not is_allowed("onnxruntime", "1.30.0", "win32")


def test_telemetry_is_disabled_before_onnx_runtime_is_imported():
    """The audit hook raises before the import, so a failure of this test sends nothing."""
    probe = """
import os, sys

def check_import(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ["ORT_DISABLE_TELEMETRY"])

os.environ.pop("ORT_DISABLE_TELEMETRY", None)
sys.addaudithook(check_import)
import spacy
nlp = spacy.blank("en")
nlp.add_pipe("neural_chunker")
nlp("Hi")
"""
    assert fork_python("-c", probe).stdout == "1\n"


def test_telemetry_is_disabled_if_host_imported_onnx_runtime_first(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    calls = []
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    monkeypatch.setattr(onnxruntime, "disable_telemetry_events", lambda: calls.append("disable"))
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *_: calls.append("session"))
    open_session(b"")
    assert calls == ["disable", "session"]
