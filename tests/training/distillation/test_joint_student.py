"""One two-stage student learns chunks, dependencies and clauses from parsed labels."""

import json
import re
import runpy
import shutil
from pathlib import Path

import pytest
import spacy
from spacy.tokens import DocBin, Span
from typer.testing import CliRunner

from spacy_neuralchunk.model.calibration import make_identity_calibration
from spacy_neuralchunk.tasks.vocabulary_builder import VocabularyBuilder
from spacy_neuralchunk.training.distillation import labelling
from spacy_neuralchunk.training.distillation.teacher import SOURCE_KEY
from tests.toy import ROOT, format_spans, make_parsed_doc

NOUNS = ["cats", "dogs", "birds", "mice"]


def make_doc(subject, other):
    doc = make_parsed_doc(
        f"[NP {subject}/NOUN/nsubj/say] [VP say/VERB/ROOT/say] [NP {other}/NOUN/nsubj/sleep] "
        "[VP sleep/VERB/ccomp/say] ./PUNCT/punct/say"
    )
    doc.spans["clauses"] = [Span(doc, 0, 5, "S"), Span(doc, 2, 4, "S")]
    doc.user_data[SOURCE_KEY] = "toy"
    return doc


@pytest.fixture(scope="module")
def directory(build_once):
    """Has a labelled directory, a gold corpus, and the output of `train_student.py` on them."""

    def train_student(directory):
        docs = [make_doc(subject, other) for subject in NOUNS for other in NOUNS]
        labelling.write_docs(directory / "labelled", 0, docs * 5, docs)
        state = labelling.LabellingState({}, 1, 400, 400, is_complete=True)
        labelling.save_state(state, directory / "labelled")
        DocBin(docs=docs).to_disk(directory / "gold.spacy")
        run_script(directory, directory / "student", "--steps", "40", "--half-precision")

    return build_once("joint_student", train_student)


def run_script(directory, output_directory, *options):
    app = runpy.run_path(ROOT / "scripts/train_student.py")["app"]
    paths = [directory / "labelled", *[directory / "gold.spacy"] * 2, output_directory]
    result = CliRunner().invoke(app, [*map(str, paths), *map(str, options)], catch_exceptions=False)
    assert result.exit_code == 0
    return spacy.load(output_directory / "model-best")


def test_student_learns_and_calibrates_all_heads(directory):
    scores = json.loads((directory / "student/agreement.json").read_text())
    assert min(scores[name] for name in ("f1", "clause_f1", "tags", "uas", "las")) > 95
    nlp = spacy.load(directory / "student/model-best")
    assert nlp.config["training"]["optimizer"]["@optimizers"] == "spacy_neuralchunk.Muon.v1"
    checkpoint = nlp.get_pipe("neural_chunker").checkpoint
    assert make_identity_calibration(3) not in (
        checkpoint.calibration,
        checkpoint.clause_calibration,
    )


def test_run_from_cache_needs_no_doc_bins(directory, tmp_path, monkeypatch):
    copy = Path(shutil.copytree(directory, tmp_path / "copy"))
    (copy / "labelled/train/000000.spacy").unlink()
    monkeypatch.setattr(VocabularyBuilder, "add_example", None)
    nlp = run_script(copy, tmp_path / "new", "--steps", "1", "--seed", "1")
    assert "cats" in nlp.get_pipe("neural_chunker").checkpoint.vocabulary.words.counts


def test_base_keeps_vocabulary_and_takes_overrides(directory, tmp_path):
    base = directory / "student/model-best"
    options = ["--syntax-weight", "0.25", "--weight-decay=0.5", "--training.dropout", "0.125"]
    nlp = run_script(directory, tmp_path, "--base", base, "--steps", "1", *options)
    training, checkpoint = nlp.config["training"], nlp.get_pipe("neural_chunker").checkpoint
    settings = checkpoint.config.syntax_weight, training["optimizer"]["L2"], training["dropout"]
    assert settings == (0.25, 0.5, 0.125)
    expected = spacy.load(base).get_pipe("neural_chunker").checkpoint.vocabulary
    assert checkpoint.vocabulary.words.counts == expected.words.counts


def test_second_teacher_and_frozen_trunk_train_disjoint_modules(directory, tmp_path):
    base = directory / "student/model-best"
    before = spacy.load(base).get_pipe("neural_chunker").checkpoint.network.state_dict()

    def list_changed_modules(name, *options):
        options = "--base", base, "--steps", "3", "--weight-decay", "0", *options
        network = run_script(directory, tmp_path / name, *options).pipeline[0][1].checkpoint.network
        changed = (
            key for key, value in network.state_dict().items() if not value.equal(before[key])
        )
        return {re.match(r"(encoder\.)?\w+", key)[0] for key in changed}

    trunk = {"words", "encoder.trunk", "side_tagger"}
    assert list_changed_modules("taught", "--second-teacher", base) == trunk
    above_trunk = list_changed_modules("frozen", "--freeze-trunk")
    assert above_trunk.isdisjoint(trunk) and above_trunk > {"labeller", "encoder.upper", "clauses"}


def test_distill_saves_chunker_and_clause_finder(cli, directory, tmp_path):
    (tmp_path / "text.txt").write_text("The labelled directory is complete, so this is unused.")
    base, gold = directory / "student/model-best", directory / "gold.spacy"
    options = ["--dev", gold, "--labelled", directory / "labelled", "--base", base, "--steps", "1"]
    arguments = [base, gold, tmp_path / "text.txt", tmp_path / "out", "--spans-key", "chunks"]
    result = cli("distill", *arguments, *options)
    assert result.status == 0 and "clause F1 100.00" in result.err
    doc = spacy.load(tmp_path / "out/model-best")("cats say dogs sleep.")
    assert format_spans(doc)[:2] == ["NP cats", "VP say"]
    assert format_spans(doc, "clauses") == ["S cats say dogs sleep.", "S dogs sleep"]
