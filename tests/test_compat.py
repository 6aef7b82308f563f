"""Each test fails if a library changes a private detail that `compat.py` relies on."""

from dataclasses import replace
from importlib.metadata import distribution

import catalogue
import numpy as np
import pytest
import spacy
from spacy.pipeline import Sentencizer
from spacy.tokens import DocBin, Span

from spacy_neuralchunk import compat
from spacy_neuralchunk.inference.onnx.backend import open_session
from spacy_neuralchunk.inference.onnx.graph import Graph

from .toy import VOCAB, get_span_tuples, make_gold_doc, make_pipeline, run_python


def test_stored_span_matches_spacy_field_order():
    doc = make_gold_doc("a small dog")
    doc.spans["some"] = [span := Span(doc, 1, 3, "NP", kb_id="Q1", span_id="first")]
    (stored,) = compat.read_stored_spans(doc.spans["some"])
    assert stored._asdict() == {name: getattr(span, name) for name in stored._fields}


def test_component_count_reads_private_list():
    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    assert compat.count_components(nlp) == 1


def test_meta_hook_replaces_private_component_metas():
    nlp = spacy.blank("en")
    compat.install_meta_hook(nlp, Sentencizer, lambda _, meta: replace(meta, assigns=["doc.cats"]))
    nlp.add_pipe("sentencizer")
    nlp.rename_pipe("sentencizer", "renamed")
    assert nlp.analyze_pipes()["summary"]["renamed"]["assigns"] == ["doc.cats"]
    assert "doc.cats" not in nlp.get_factory_meta("sentencizer").assigns


def test_configured_score_weights_are_those_of_the_private_config():
    nlp = spacy.blank("en")
    compat.get_configured_score_weights(nlp)["custom_f"] = 1.0
    assert nlp.config["training"]["score_weights"] == {"custom_f": 1.0}


def test_unchecked_run_is_the_native_method():
    graph = Graph()
    output = graph.add_node("Neg", ["input"])
    graph.types = dict.fromkeys(["input", output], ("float32", 1))
    session = open_session(graph.build_model(["input"], [output]).data)
    run = compat.get_unchecked_run(session)
    assert run != session.run
    assert run([output], {"input": np.ones(2, "f")}, None)[0].tolist() == [-1, -1]


def test_codec_cache_avoids_entry_point_scans(monkeypatch):
    searches = []
    monkeypatch.setattr(catalogue.Registry, "get_entry_points", lambda _: searches.append(1) or {})
    docs = [make_gold_doc("[NP tea]") for _ in range(20)]
    with compat.cache_msgpack_codecs():
        expected = DocBin(docs=docs).to_bytes()
    assert len(searches) <= 2
    assert DocBin(docs=docs).to_bytes() == expected and len(searches) > 20


def test_concatenated_doc_bins_deserialize():
    docs = [make_gold_doc(f"[NP tea {i}] .") for i in range(40)]
    for i, doc in enumerate(docs):
        doc.user_data["number"], doc.cats["odd"] = i, i % 2
    parts = [DocBin(docs=part, store_user_data=True).to_bytes() for part in (docs[:3], docs[3:])]
    serialized = b"".join(compat.concatenate_doc_bins(parts, None))
    joined = DocBin(store_user_data=True).from_bytes(serialized)
    assert [
        (doc.text, get_span_tuples(doc), doc.user_data, doc.cats) for doc in joined.get_docs(VOCAB)
    ] == [(doc.text, get_span_tuples(doc), doc.user_data, doc.cats) for doc in docs]


def test_resume_training_calls_the_optimizer_hook():
    schedule = {"@schedules": "warmup_linear.v1", "initial_rate": 0.0004, "warmup_steps": 1}
    nlp = make_pipeline()
    nlp.config["training"]["optimizer"]["learn_rate"] = schedule
    schedule["total_steps"] = "${training.max_steps}"
    assert nlp.resume_training().learn_rate == 0.0004


def test_ray_reads_the_isolation_settings():
    pytest.importorskip("ray")
    report = distribution("ray").locate_file(
        "ray/dashboard/modules/usage_stats/usage_stats_head.py"
    )
    assert 'expanduser("~/ray_bootstrap_config.yaml")' in report.read_text()
    program = "from ray._private.ray_constants import ENABLE_RAY_CLUSTER as on; print(on)"
    with compat.isolate_ray_environment():
        assert run_python("-c", program).stdout == "False\n"
