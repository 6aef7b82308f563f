"""Pipelines and corpora that earlier releases saved still load and give the same output.

`format-2.zip` has three output directories of `neuralchunk train`, written by commit e88fee7
with small layer widths. Each also holds `corpus.spacy`, which that commit's `convert` wrote
from the `source.*` file beside it, and `expected.json`, which is `extract_annotations` of
that commit's predictions on both backends. Paths in the configs are relative to the directory.
"""

import json
import shutil
from pathlib import Path

import pytest
import spacy
from spacy.cli.train import train as spacy_train
from spacy.tokens import DocBin
from spacy.training import Example

from spacy_neuralchunk.errors import NeuralChunkError
from spacy_neuralchunk.inference.onnx.backend import OnnxBackend
from spacy_neuralchunk.phrases import key_phrases, verb_groups

SAMPLES = Path(__file__).parents[1] / "samples"
SPANS_KEYS = {"slot_filler": "slots", "clause_finder": "clauses", "treebank": "chunks"}
# By the value of `tuned`. Rounding to int8 amplifies the differences between processors.
TOLERANCES = {True: 0.01, False: 1e-5}
# The fields of a verb group that the release of format 2 lacked.
NEW_FIELDS = {"subjects", "objects", "agent", "indirect_object", "prepositional_phrases"}


def extract_annotations(doc):
    """Return the discrete annotations of `doc`, and its probabilities, as JSON values."""
    annotations = {
        "tokens": [[t.text, t.tag_, t.pos_, t.lemma_, t.is_sent_start] for t in doc],
        "spans": {key: [[s.start, s.end, s.label_] for s in doc.spans[key]] for key in doc.spans},
    }
    if "slots" in doc.spans:
        annotations["values"] = [span._.slots_value for span in doc.spans["slots"]]
    if "chunks" in doc.spans:
        annotations["noun_chunks"] = [span.text for span in doc.noun_chunks]
        annotations["key_phrases"] = [phrase.to_dict() for phrase in key_phrases(doc)]
        annotations["verb_groups"] = [
            {key: value for key, value in group.to_dict().items() if key not in NEW_FIELDS}
            for group in verb_groups(doc)
        ]
    probabilities = {
        f"{key}[{index}]": float(score)
        for key, group in doc.spans.items()
        for index, score in enumerate(group.attrs.get("scores", ()))
    }
    return {"annotations": annotations, "probabilities": probabilities | doc.cats}


def load_pipeline(directory, tuned):
    (component,) = spacy.util.load_config(directory / "config.cfg")["nlp"]["pipeline"]
    return spacy.load(directory, config={f"components.{component}.tuned": tuned})


def read_expected_outputs(run_directory, tuned):
    outputs = json.loads((run_directory / "expected.json").read_text("utf-8"))
    return outputs["onnx" if tuned else "torch"]


def assert_released_output(nlp, run_directory, tuned=True):
    for text, expected in read_expected_outputs(run_directory, tuned).items():
        actual = extract_annotations(nlp(text))
        assert actual["annotations"] == expected["annotations"]
        assert actual["probabilities"] == pytest.approx(
            expected["probabilities"], abs=TOLERANCES[tuned]
        )


def read_docs(path):
    return list(DocBin().from_disk(path).get_docs(spacy.blank("en").vocab))


def compute_f1(nlp, run_directory):
    docs = read_docs(run_directory / "train.spacy")
    scores = nlp.evaluate([Example(nlp.make_doc(doc.text), doc) for doc in docs])
    return scores[f"spans_{SPANS_KEYS[run_directory.name]}_f"]


@pytest.fixture(scope="module")
def archive_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("format-2")
    shutil.unpack_archive(SAMPLES / "format-2.zip", directory)
    return directory


@pytest.fixture(params=SPANS_KEYS)
def run_directory(request, archive_directory):
    return archive_directory / request.param


def test_format_1_pipeline_gives_released_output(tmp_path):
    shutil.unpack_archive(SAMPLES / "format-1.zip", tmp_path)
    nlp = spacy.load(tmp_path)
    doc = nlp("Tom has found my old red bike near the farmer.")
    chunks = doc.spans["chunks"]
    expected = ["NP Tom", "VP has found", "NP my old red bike", "PP near", "NP the farmer"]
    assert [f"{span.label_} {span.text}" for span in chunks] == expected
    assert list(chunks.attrs["scores"]) == pytest.approx([0.96, 0.97, 0.98, 0.96, 0.97], abs=0.01)
    doc = nlp("Anna likes a small dog because the cat saw some birds.")
    expected = [(0, 12, "S"), (5, 11, "S"), (6, 11, "S")]
    assert [(span.start, span.end, span.label_) for span in doc.spans["clauses"]] == expected


@pytest.mark.parametrize("tuned", [True, False])
def test_format_2_pipeline_gives_released_output(run_directory, tuned):
    assert_released_output(load_pipeline(run_directory / "model-best", tuned), run_directory, tuned)


def test_format_2_verb_links_are_scored_in_bounded_batches(archive_directory, monkeypatch):
    directory, pair_counts, run = archive_directory / "treebank", [], OnnxBackend.run
    nlp = spacy.load(directory / "model-best")

    def count_pairs(backend, method, *inputs):
        if getattr(method, "__name__", None) == "score_links":
            pair_counts.append(len(inputs[1]))
        return run(backend, method, *inputs)

    monkeypatch.setattr(OnnxBackend, "run", count_pairs)
    assert_released_output(nlp, directory)
    max_count, pair_counts[:] = max(pair_counts), []
    monkeypatch.setattr("spacy_neuralchunk.networks.heads.roles._MAX_PAIRS_PER_CALL", 1)
    assert_released_output(nlp, directory)
    assert max(pair_counts) < max_count


def test_format_2_pipeline_writes_no_tree(archive_directory):
    directory = archive_directory / "treebank"
    text, nlp = (
        next(iter(read_expected_outputs(directory, True))),
        spacy.load(directory / "model-best"),
    )
    doc = nlp(text)
    assert doc.has_annotation("TAG") and not any(map(doc.has_annotation, ("DEP", "MORPH")))
    assert "token.dep" not in nlp.get_pipe_meta("neural_chunker").assigns
    nlp = spacy.load(directory / "model-best", config={"components.neural_chunker.set_deps": True})
    with pytest.raises(NeuralChunkError, match="set_deps needs a model that predicts trees"):
        nlp(text)


def test_format_2_pipeline_gives_released_output_after_saving(run_directory, tmp_path):
    spacy.load(run_directory / "model-best").to_disk(tmp_path)
    assert_released_output(spacy.load(tmp_path), run_directory)


@pytest.mark.parametrize("keep", ["all", "encoder"])
def test_format_2_pipeline_is_valid_base(cli, run_directory, tmp_path, keep):
    base, key = run_directory / "model-best", SPANS_KEYS[run_directory.name]
    options = ["--base", base, "--keep", keep, "--spans-key", key, "--steps", 3]
    result = cli("train", run_directory / "corpus.spacy", tmp_path, *options)
    assert result.status == 0, result.err
    nlp = spacy.load(tmp_path / "model-best")
    assert set(nlp.components[0][1].labels) == set(spacy.load(base).components[0][1].labels)
    if keep == "all":  # three steps from random initialization give an F1 near 0
        assert compute_f1(nlp, run_directory) > 0.9


def test_format_2_pipeline_resumes_training(run_directory):
    nlp = spacy.load(run_directory / "model-best")
    docs = read_docs(run_directory / "train.spacy")[:20]
    examples = [Example(nlp.make_doc(doc.text), doc) for doc in docs]
    before = extract_annotations(nlp(docs[0].text))
    optimizer = nlp.resume_training()
    for _ in range(3):
        nlp.update(examples, sgd=optimizer)
    after = extract_annotations(nlp(docs[0].text))
    assert after["annotations"] == before["annotations"]
    assert after["probabilities"] != before["probabilities"]
    assert compute_f1(nlp, run_directory) > 0.9


def test_released_training_config_runs_with_spacy_train(run_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(run_directory)
    overrides = {"training.max_steps": 20, "training.eval_frequency": 20}
    spacy_train("config.cfg", tmp_path, overrides=overrides)
    retrained, released = (spacy.load(path / "model-best") for path in (tmp_path, run_directory))
    assert retrained.pipe_labels == released.pipe_labels


def test_released_docbin_matches_source_corpus(cli, run_directory, tmp_path):
    (source,) = run_directory.glob("source.*")
    key, outputs = SPANS_KEYS[run_directory.name], []
    for corpus in (run_directory / "corpus.spacy", source):
        output_path = tmp_path / f"{corpus.stem}.jsonl"
        assert cli("convert", corpus, output_path, "--spans-key", key).status == 0
        outputs.append(output_path.read_text("utf-8").splitlines())
    assert outputs[0] == outputs[1] and len(outputs[0]) >= 60
