"""Tests that need a GPU, or a simulated one that is loaded as the pytest plugin `fake_gpu`."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext

import pytest
import spacy
import torch
from spacy.util import registry
from thinc import util
from thinc.api import Adam, fix_random_seed

from spacy_neuralchunk.errors import NeuralChunkError
from tests.toy import (
    SMALL_CHUNKER,
    TEXTS,
    TRIPS,
    get_span_tuples,
    make_clause_examples,
    make_phrase_examples,
    make_pipeline,
    save_examples,
    train_pipeline,
)

FAKE_GPU = sys.modules.get("fake_gpu")
if FAKE_GPU:
    DEVICE_TYPE = FAKE_GPU.KIND
elif util.has_cupy_gpu:
    DEVICE_TYPE = "cuda" if torch.cuda.is_available() else "cputorch"
else:
    DEVICE_TYPE = "mps" if torch.backends.mps.is_available() else None
activate_fake_gpu = FAKE_GPU.active if FAKE_GPU else nullcontext
OPTIMIZERS = {
    "neuralchunk": lambda: registry.optimizers.get("spacy_neuralchunk.Adam.v1")(
        0.01, use_averages=True
    ),
    "thinc": lambda: Adam(0.01, use_averages=True),
}

pytestmark = pytest.mark.gpu
needs_gpu = pytest.mark.skipif(DEVICE_TYPE not in ("cuda", "mps"), reason="needs a GPU")
needs_cuda = pytest.mark.skipif(DEVICE_TYPE != "cuda", reason="needs CUDA and cupy")


@pytest.fixture(autouse=True)
def switch_to_cpu():
    """A function that switches back to the CPU. It is also called after each test.

    It deactivates the simulated GPU too, which decomposes operations that the tracer needs intact.
    """
    with ExitStack() as stack:
        stack.callback(spacy.require_cpu)
        stack.enter_context(activate_fake_gpu())
        yield stack.close


def run_in_new_thread(function, *arguments):
    def run_function():
        with activate_fake_gpu():
            return function(*arguments)

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(run_function).result()


def make_untrained_pipeline(model=SMALL_CHUNKER):
    fix_random_seed(0)
    nlp = make_pipeline(model=model, tuned=False)
    nlp.initialize(lambda: make_phrase_examples(20))
    return nlp


def assert_training_converges(nlp, optimizer):
    examples = make_phrase_examples(20)
    for _ in range(20):
        nlp.update(examples, sgd=optimizer)
    assert nlp.evaluate(examples)["spans_chunks_f"] > 0.9
    with nlp.use_params(optimizer.averages):
        assert nlp.evaluate(examples)["spans_chunks_f"] > 0.9


@needs_gpu
def test_gpu_predictions_match_cpu():
    expected = list(map(get_span_tuples, make_pipeline(tuned=False).pipe(TEXTS)))
    spacy.require_gpu()
    nlp = make_pipeline()
    assert list(map(get_span_tuples, nlp.pipe(TEXTS))) == expected
    assert nlp.get_pipe("neural_chunker").checkpoint.network.device.type == DEVICE_TYPE


@needs_cuda
@pytest.mark.parametrize(
    "factory, key, make_examples, steps",
    [
        ("neural_chunker", "chunks", make_phrase_examples, 30),
        ("clause_finder", "clauses", make_clause_examples, 50),
    ],
)
def test_gpu_trained_model_loads_on_cpu(
    factory, key, make_examples, steps, tmp_path, switch_to_cpu
):
    spacy.require_gpu()
    train_pipeline(make_examples(40), factory, steps=steps).to_disk(tmp_path)
    switch_to_cpu()
    assert spacy.load(tmp_path).evaluate(make_examples(20, seed=1))[f"spans_{key}_f"] > 0.9


@needs_gpu
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_training_converges_on_gpu(optimizer):
    spacy.require_gpu()
    assert_training_converges(make_untrained_pipeline(), OPTIMIZERS[optimizer]())


@needs_cuda
@pytest.mark.parametrize("tok2vec", [False, True])
@pytest.mark.parametrize("case", ["new thread", "late require_gpu"])
def test_training_is_independent_of_current_ops(case, tok2vec):
    """Thinc's ops are thread-local, and may differ from those that the model was built with."""
    embed = {"@architectures": "spacy.HashEmbedCNN.v2", "width": 24, "depth": 1, "embed_size": 200}
    embed |= {"window_size": 1, "maxout_pieces": 2, "subword_features": False}
    embed |= {"pretrained_vectors": None}
    model = SMALL_CHUNKER | ({"tok2vec": embed} if tok2vec else {})
    if case == "new thread":
        spacy.require_gpu()
        run_in_new_thread(
            assert_training_converges, make_untrained_pipeline(model), OPTIMIZERS["neuralchunk"]()
        )
    else:
        nlp = make_untrained_pipeline(model)
        spacy.require_gpu()
        assert_training_converges(nlp, OPTIMIZERS["neuralchunk"]())


@needs_cuda
def test_commands_run_on_gpu_without_changing_cupy_allocator(
    cli, tmp_path, monkeypatch, switch_to_cpu
):
    allocators = []
    monkeypatch.setattr("cupy.cuda.set_allocator", allocators.append)
    corpus = save_examples(make_phrase_examples(60), tmp_path / "gold.spacy")
    text = tmp_path / "text.txt"
    text.write_text("\n".join(eg.text for eg in make_phrase_examples(200, seed=5)))
    teacher, student = tmp_path / "teacher/model-best", tmp_path / "student/model-best"
    options = ["--steps", "50", "--gpu-id", "0"]
    assert cli("train", corpus, teacher.parent, *options).status == 0
    assert cli("distill", teacher, corpus, text, student.parent, *options).status == 0
    report = cli("evaluate", corpus, "--model", student, "--json", "--gpu-id", "0").out
    assert json.loads(report)["f1"] > 95
    on_gpu = cli("chunk", text, "--model", student, "--gpu-id", "0").out
    switch_to_cpu()
    assert on_gpu == cli("chunk", text, "--model", student).out
    assert not allocators


@needs_gpu
@pytest.mark.parametrize("base_options", [[], ["--base", "none"]])
def test_intents_and_slots_train_on_gpu(cli, tmp_path, switch_to_cpu, base_options):
    assert cli("train", TRIPS, tmp_path, "--steps", 40, "--gpu-id", 0, *base_options).status == 0
    text = "Will it rain in Bergen tomorrow?"
    on_gpu = spacy.load(tmp_path / "model-best")(text)
    switch_to_cpu()
    on_cpu = spacy.load(tmp_path / "model-best")(text)
    assert get_span_tuples(on_gpu) == get_span_tuples(on_cpu) == [(4, 5, "city"), (5, 6, "day")]
    assert on_gpu.cats["get_weather"] > 0.5
    assert on_gpu.cats == pytest.approx(on_cpu.cats, abs=0.05)


@pytest.mark.skipif(DEVICE_TYPE != "cputorch", reason="needs cupy, and a torch without CUDA")
def test_cupy_with_cpu_only_torch_reports_error(cli, tmp_path):
    corpus = save_examples(make_phrase_examples(20), tmp_path / "gold.spacy")
    result = cli("train", corpus, tmp_path / "out", "--gpu-id", "0")
    assert result.status and "Install a CUDA build of torch" in result.err
    spacy.require_gpu()
    with pytest.raises(NeuralChunkError, match="Install a CUDA build of torch"):
        make_pipeline()
