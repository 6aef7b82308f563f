"""`spacy project`, on a copy of the project whose assets come from a loopback server."""

import hashlib
import json
import shutil
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import spacy
import srsly
from spacy.cli import app

from .forking import fork_python
from .toy import BOOKINGS, ROOT


def build_toy_atis():
    sentences = (
        zip(*map(str.split, block.splitlines()), strict=True)
        for block in BOOKINGS.read_text().split("\n\n")
    )
    return "".join(
        f"BOS {' '.join(words)} EOS\tO {' '.join(tags)} O\n" for words, tags in sentences
    ).encode()


@pytest.fixture
def project(tmp_path):
    server_root, directory = tmp_path / "served", tmp_path / "project"
    server_root.mkdir()
    (server_root / "atis").write_bytes(build_toy_atis())
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=server_root)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()

    for name in ("configs", "scripts"):
        shutil.copytree(ROOT / name, directory / name)
    settings = srsly.read_yaml(ROOT / "project.yml")
    local_source = {
        "url": f"http://127.0.0.1:{server.server_port}/atis",
        "checksum": hashlib.md5(build_toy_atis()).hexdigest(),
    }
    settings["assets"] = [
        asset | local_source for asset in settings["assets"] if "/atis/" in asset["dest"]
    ]
    srsly.write_yaml(directory / "project.yml", settings)
    overrides = {
        "training.max_steps": 60,
        "training.eval_frequency": 30,
        "training.optimizer.learn_rate.warmup_steps": 5,
    }
    config = spacy.util.load_config(directory / "configs/atis.cfg", overrides=overrides)
    config.to_disk(directory / "configs/atis.cfg", interpolate=False)
    yield directory
    server.shutdown()


@pytest.fixture
def run_project(project, monkeypatch):
    """A function that runs `spacy project` in this process, and each step with `fork_python`."""

    def run_step(command, capture):
        assert command[0] == sys.executable
        if (result := fork_python(*command[1:], check=False)).returncode:
            sys.exit(result.stderr)

    def run_command(*arguments, options=()):
        # The directory must be explicit: its default is the working directory at import time.
        app(["project", *arguments, str(project), *options], standalone_mode=False)

    monkeypatch.setattr("weasel.cli.run.run_command", run_step)
    return run_command


def test_workflow_verifies_trains_and_packages(project, run_project):
    with pytest.raises(SystemExit, match="is missing. Run `spacy project assets`"):
        run_project("run", "atis")

    run_project("assets")
    asset = project / "assets/atis/atis.train.iob"
    asset.write_bytes(asset.read_bytes()[:-200])
    with pytest.raises(SystemExit, match="is corrupt"):
        run_project("run", "atis")
    assert not (project / "corpus/atis").exists()

    asset.unlink()
    run_project("assets")
    run_project("run", "atis")
    assert json.loads((project / "metrics/atis.json").read_text())["f1"] > 80
    run_project("run", "package", options=["--vars.model", "atis"])
    assert len(list(project.glob("packages/*/dist/*.whl"))) == 1


def test_assets_match_pinned_sources(data):
    rows = [line.split("\t") for line in data("sources.tsv").read_text().splitlines()]
    pinned = {(f"assets/{name}", md5, url) for name, _, md5, url in rows}
    assets = srsly.read_yaml(ROOT / "project.yml")["assets"]
    assert pinned >= {(asset["dest"], asset["checksum"], asset["url"]) for asset in assets} != set()


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.cfg")), ids=lambda path: path.stem)
def test_config_builds_pipeline(path):
    config = spacy.util.load_config(path)
    if "transformer" in config["components"]:
        pytest.importorskip("spacy_transformers")
    nlp = spacy.util.load_model_from_config(config, auto_fill=True)
    assert nlp.pipe_names == config["nlp"]["pipeline"]


def test_fetch_ud_downloads_configured_treebank(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    shutil.copy(ROOT / "project.yml", tmp_path)
    (server_root := tmp_path / "served/UD_Toy/v1").mkdir(parents=True)
    for part in ("train", "test"):
        (server_root / f"xx_toy-ud-{part}.conllu").write_text(part)
    url = (tmp_path / "served").as_uri()
    names = {"url": url, "repo": "UD_Toy", "commit": "v1", "name": "xx_toy"}
    options = [f"--vars.ud_{name}={value}" for name, value in names.items()]
    fork_python("-m", "spacy", "project", "run", "fetch-ud", ".", *options, cwd=tmp_path)
    assert (tmp_path / "assets/treebanks/xx_toy-ud-test.conllu").read_text() == "test"
