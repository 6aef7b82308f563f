"""The baseline and Models I and II, and the LARGE corpus."""

from collections import Counter

import numpy as np
import pytest
import spacy
import srsly
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.paper_page import format_lead_summary
from spacy_neuralchunk.corpus.reading import read_corpus
from spacy_neuralchunk.inference.torch_backend import TorchBackend
from spacy_neuralchunk.networks.layout import Rows, build_layout
from spacy_neuralchunk.spans.chunks import decode_tags, encode_tags
from tests.toy import (
    ROOT,
    SMALL,
    TEXTS,
    get_scores,
    get_span_tuples,
    make_phrase_examples,
    make_pipeline,
    train_pipeline,
    update_pipeline,
)

NAMES = ["Tagger", "ModelI", "ModelII"]


def get_model_config(name):
    return {"@architectures": f"spacy_neuralchunk.{name}.v1", **SMALL}


@pytest.fixture(scope="module", params=NAMES)
def nlp(request):
    return train_pipeline(make_phrase_examples(40), model=get_model_config(request.param))


def test_model_trains_saves_and_loads(nlp, tmp_path):
    assert nlp.evaluate(make_phrase_examples(30, seed=1))["spans_chunks_f"] > 0.95
    nlp.to_disk(tmp_path)
    texts = [*TEXTS, "", " ", "the cat " * 400]
    for before, after in zip(map(nlp, texts), spacy.load(tmp_path).pipe(texts), strict=True):
        assert get_span_tuples(before) == get_span_tuples(after)
        assert get_scores(before) == pytest.approx(get_scores(after), abs=1e-4)
        assert all(0 <= score <= 1 for score in get_scores(after))
    assert min(get_scores(nlp("the cat saw a small dog ."))) > 0.8


def test_onnx_backend_matches_torch(nlp, tmp_path):
    nlp.to_disk(tmp_path)
    torch_nlp = spacy.load(tmp_path, config={"components.neural_chunker.tuned": False})
    for text in (eg.text for eg in make_phrase_examples(10, seed=2)):
        assert get_span_tuples(nlp(text)) == get_span_tuples(torch_nlp(text))
        assert get_scores(nlp(text)) == pytest.approx(get_scores(torch_nlp(text)), abs=0.05)


def test_adding_label_preserves_predictions_and_is_trainable(nlp, tmp_path, parse_example):
    nlp.to_disk(tmp_path)
    resized, text = spacy.load(tmp_path), "the cat saw a small dog ."
    resized.get_pipe("neural_chunker").add_label("ADVP")
    assert get_span_tuples(resized(text)) == get_span_tuples(nlp(text))
    example = parse_example("[NP Tom] [VP saw] [- the cat] [ADVP twice] .")
    update_pipeline(resized, [example], steps=20)
    assert get_span_tuples(resized("Tom saw the cat twice ."))[-1] == (4, 5, "ADVP")


@pytest.fixture(scope="module")
def model_i():
    nlp = make_pipeline(model=get_model_config("ModelI"))
    nlp.get_pipe("neural_chunker").add_label("CHUNK")
    nlp.initialize()
    return nlp.get_pipe("neural_chunker").checkpoint.network


@given(st.lists(st.lists(st.sampled_from("OBI"), min_size=1, max_size=8), min_size=1, max_size=4))
def test_i_tag_after_o_starts_chunk(model_i, sentences):
    layout = build_layout(np.array(list(map(len, sentences))))
    is_token = layout.is_token[:, 0] > 0
    tags = np.full(len(is_token), "O")
    tags[is_token] = sum(sentences, [])
    tag_scores = np.log(np.where(tags[:, None] == list("OBI"), 0.8, 0.1))
    encoded = torch.tensor(tag_scores, dtype=torch.float32), torch.zeros(len(tags), 1)
    rows = Rows(layout.first, layout.lengths, -is_token.astype(int))
    predicted = model_i.decode(TorchBackend(model_i.device), encoded, rows)
    expected = [(start, end) for start, end, _ in decode_tags(tags.tolist())]
    assert list(zip(predicted.start, predicted.end, strict=True)) == expected


@pytest.mark.parametrize("name", NAMES)
def test_pointer_settings_are_rejected(name):
    for setting in ({"beam_width": 4}, {"fixed_spans_key": "ruler"}):
        with pytest.raises(ValueError, match=f"{next(iter(setting))} needs Model III"):
            make_pipeline(model=get_model_config(name), **setting)
    nlp = make_pipeline(model=get_model_config(name))
    with pytest.raises(ValueError, match="n_best needs Model III"):
        nlp.get_pipe("neural_chunker").n_best(nlp.make_doc("a cat"), 2)


def test_weights_of_other_architecture_are_rejected(nlp):
    pipe = nlp.get_pipe("neural_chunker")
    other = "Tagger" if pipe.model.name != "Tagger" else "ModelI"
    with pytest.raises(ValueError, match="weights of a|not a spacy-neuralchunk model"):
        make_pipeline(model=get_model_config(other)).get_pipe("neural_chunker").from_bytes(
            pipe.to_bytes()
        )


@pytest.mark.parametrize(
    "model3_f1, finding, comparison",
    [
        ([92, 92.5, 93], "Yes: it is 1.50 above", "more than the spread between seeds, 1.00."),
        ([91, 91.5, 92], "Not clearly: it is 0.50 above", "within the spread between seeds, 1.00."),
        ([86, 88, 90], "No: it is 3.00 below", "more than the spread between seeds, 2.00."),
    ],
)
def test_conclusion_compares_f1_difference_with_seed_range(model3_f1, finding, comparison):
    f1 = {"Tagger": [80] * 3, "ModelI": [90, 91, 92], "ModelII": [85] * 3, "ModelIII": model3_f1}
    reports = {("atis", name): [{"f1": value} for value in f1[name]] for name in f1}
    expected = f"- **ATIS.** {finding} the best of the rest (Model I), which is {comparison}"
    assert format_lead_summary(reports, "atis") == expected


def test_large_corpus_statistics_match_paper(data):
    commands = {c["name"]: c for c in srsly.read_yaml(ROOT / "project.yml")["commands"]}
    files = [name.removeprefix("assets/") for name in commands["convert-large"]["deps"]]
    nlp = spacy.blank("en")
    train, test = (
        [doc for name in files if part in name for doc in read_corpus(data(name), nlp).docs]
        for part in (".train.", ".test.")
    )
    assert (len(train), len(test)) == (30_229, 6_810)
    tags = {tag for doc in train + test for tag in encode_tags(get_span_tuples(doc), len(doc))}
    assert len(tags) == 191
    lengths = Counter(min(len(span), 3) for doc in test for span in doc.spans["chunks"])
    assert lengths == {1: 7_283, 2: 6_214, 3: 3_516}
