"""Saving, loading and copying pipelines, and sending them to other processes."""

import json
import pickle
import shutil

import pytest
import safetensors.torch
import spacy
import srsly
import torch
from spacy.tokens import DocBin

from spacy_neuralchunk.errors import NeuralChunkError
from tests.forking import fork_python
from tests.toy import (
    SMALL_CHUNKER,
    TEXTS,
    get_scores,
    get_span_tuples,
    make_phrase_examples,
    make_pipeline,
    train_pipeline,
)


def get_predictions(nlp):
    return [
        {key: get_span_tuples(d, key) for key in d.spans} | {"": get_scores(d)}
        for d in nlp.pipe(TEXTS)
    ]


@pytest.fixture(scope="module")
def unsaved_pipeline():
    """A trained pipeline that, unlike `toy`, has never been serialized."""
    return train_pipeline(make_phrase_examples(20), steps=15)


def copy_via_disk(nlp, directory):
    nlp.to_disk(directory)
    return spacy.load(directory)


def copy_via_bytes(nlp, directory):
    return spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())


def copy_via_pickle(nlp, directory):
    return pickle.loads(pickle.dumps(nlp))


@pytest.mark.parametrize("copy_pipeline", [copy_via_disk, copy_via_bytes, copy_via_pickle])
@pytest.mark.parametrize("name", ["english", "unsaved_pipeline"])
def test_copy_gives_identical_output(copy_pipeline, name, request, tmp_path):
    nlp = request.getfixturevalue(name)
    expected = get_predictions(nlp)
    assert expected[0]["chunks"] and get_predictions(copy_pipeline(nlp, tmp_path)) == expected


def test_loaded_weights_replace_bundled_weights(toy):
    nlp = make_pipeline()
    nlp("The bundled weights are loaded now.")
    nlp.get_pipe("neural_chunker").from_bytes(toy.get_pipe("neural_chunker").to_bytes())
    assert get_predictions(nlp) == get_predictions(toy)


def test_settings_can_be_overridden_at_load(toy, tmp_path):
    toy.to_disk(tmp_path)
    nlp = spacy.load(tmp_path, config={"components": {"neural_chunker": {"spans_key": "other"}}})
    doc = nlp("Tom saw the cat.")
    assert list(doc.spans) == ["other"]
    assert doc[0]._.other_iob == "B-NP"


def test_docbin_keeps_spans_scores_tags_and_parents(english):
    doc = english(TEXTS[0])
    (copy,) = DocBin().from_bytes(DocBin(docs=[doc]).to_bytes()).get_docs(spacy.blank("en").vocab)
    assert get_scores(copy) == get_scores(doc)
    assert [token._.chunk_iob for token in copy] == [token._.chunk_iob for token in doc]
    depths = ([span._.clause_depth for span in source.spans["clauses"]] for source in (copy, doc))
    assert next(depths) == next(depths) != []


def test_sourced_component_uses_new_vocab(toy):
    nlp = spacy.blank("en")
    nlp.add_pipe("neural_chunker", source=pickle.loads(pickle.dumps(toy)))
    assert get_predictions(nlp) == get_predictions(toy)


MULTIPROCESS_SCRIPT = """
import multiprocessing, spacy, sys, torch
if __name__ == "__main__":
    multiprocessing.set_start_method(sys.argv[1])
    torch.set_num_threads(2)
    torch.ones(600, 600) @ torch.ones(600, 600)  # starts the thread pool that a fork inherits
    nlp = spacy.blank("en")
    nlp.add_pipe("neural_chunker", config={"noun_chunks": True, "tuned": False})
    nlp.add_pipe("clause_finder")
    texts = ["The chef's special was cold, so we left the old place. " * 30] * 8
    def get_annotations(doc):
        spans = [(s.text, s.label_) for group in doc.spans.values() for s in group]
        return spans, [s.text for s in doc.noun_chunks], [t._.chunk_iob for t in doc]
    serial = list(map(get_annotations, nlp.pipe(texts)))
    assert list(map(get_annotations, nlp.pipe(texts, n_process=2, batch_size=2))) == serial
    print(len(serial[0][1]) > 0)
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocess_output_matches_serial_output(method, tmp_path):
    (tmp_path / "run.py").write_text(MULTIPROCESS_SCRIPT)
    assert fork_python(tmp_path / "run.py", method).stdout == "True\n"


class DirectoryCreator:
    """Creates the directory `path` when it is unpickled, which shows that code ran."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return shutil.os.mkdir, (str(self.path),)


def replace_shim_bytes(data, shim):
    message = srsly.msgpack_loads(data)
    message["shims"][0] = [shim]
    return srsly.msgpack_dumps(message)


def test_truncated_and_foreign_files_are_rejected_without_running_code(toy, tmp_path):
    toy.to_disk(tmp_path / "model")
    file = tmp_path / "model" / "neural_chunker" / "model"
    valid, pickle_payload = file.read_bytes(), pickle.dumps(DirectoryCreator(tmp_path / "ran"))
    shim = srsly.msgpack_loads(valid)["shims"][0][0]
    foreign = safetensors.torch.save({"weight": torch.zeros(2)})
    invalid_files = [
        b"",
        valid[:-100],
        pickle_payload,
        srsly.msgpack_dumps({"a": 1}),
        srsly.msgpack_dumps(3),
    ]
    for data in invalid_files + [
        replace_shim_bytes(valid, part) for part in (shim[:-100], pickle_payload, foreign)
    ]:
        file.write_bytes(data)
        with pytest.raises(
            NeuralChunkError, match="cut short, damaged, or not a spacy-neuralchunk"
        ):
            spacy.load(tmp_path / "model")
    assert not (tmp_path / "ran").exists()


def test_newer_format_version_error_suggests_upgrade(toy):
    shim = toy.get_pipe("neural_chunker").shim
    tensors = safetensors.torch.load(shim.to_bytes())
    header = json.loads(bytes(tensors["neuralchunk"])) | {"format": 4}
    tensors["neuralchunk"] = torch.tensor(list(json.dumps(header).encode()), dtype=torch.uint8)
    with pytest.raises(NeuralChunkError, match="format version 4.*Upgrade"):
        make_pipeline().get_pipe("neural_chunker").shim.from_bytes(safetensors.torch.save(tensors))


def test_clause_finder_weights_do_not_load_in_chunker(english):
    with pytest.raises(NeuralChunkError, match="ClauseScorer.*ModelIII"):
        chunker = make_pipeline(model=SMALL_CHUNKER).get_pipe("neural_chunker")
        chunker.from_bytes(english.get_pipe("clause_finder").to_bytes())


STARTUP_PROBE = """
import json, os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
import spacy
nlp = spacy.blank("en")  # loads the entry points
state = {
    "imports_onnx_runtime": "onnxruntime" in sys.modules,
    "sets_extension": spacy.tokens.Token.has_extension("chunk_iob"),
}
nlp.add_pipe("neural_chunker")
nlp("Hi")
print(json.dumps(state | {"disable_telemetry": os.environ["ORT_DISABLE_TELEMETRY"]}))
"""


@pytest.fixture(scope="module")
def startup_state():
    return json.loads(fork_python("-c", STARTUP_PROBE).stdout)


def test_import_loads_no_onnx_runtime_and_sets_no_extension(startup_state):
    assert not startup_state["imports_onnx_runtime"] and not startup_state["sets_extension"]


def test_onnx_runtime_telemetry_is_disabled(startup_state):
    assert startup_state["disable_telemetry"] == "1"
