"""The contract of the encoders, in each network that has a configurable one."""

import numpy as np
import pytest
import spacy
import torch

from spacy_neuralchunk.errors import NeuralChunkError
from spacy_neuralchunk.inference.onnx.backend import OnnxBackend
from spacy_neuralchunk.model.schema import ENCODERS
from spacy_neuralchunk.networks import model3
from spacy_neuralchunk.networks.layout import EncoderInput, build_layout, to_device
from spacy_neuralchunk.text.sentences import TokenTable
from tests.toy import (
    SMALL_CONVOLUTIONS,
    get_scores,
    get_span_tuples,
    make_clause_examples,
    make_phrase_examples,
    make_pipeline,
    make_random_texts,
    train_pipeline,
)

CONFIGS = {name: config_type() for name, config_type in ENCODERS.items()} | {
    "no LSTM": ENCODERS["Convolutions"](width=32, dilations=[1, 3, 4], lstm_width=0),
    "no entry": ENCODERS["Convolutions"](width=20, dilations=[2], lstm_width=6),
    "TwoStage": ENCODERS["TwoStage"](width=20, upper_width=12),
    "wide dilation": ENCODERS["TwoStage"](
        width=20, layers=["c3", "f8", "a3:4"], upper_width=12, upper_layers=["c1", "a1:8"]
    ),
}
SMALL_TWO_STAGE = {"width": 32, "layers": ["c1", "a1:8", "c2"], "upper_width": 16}
SMALL_TWO_STAGE |= {"upper_layers": ["a2:8", "f16"], "clause_layers": ["a1:8"]}


def make_inputs(config, vectors, lengths):
    layout = build_layout(np.array(lengths), 1, config.length_multiple)
    ids = np.zeros(len(layout.cell), np.int64)
    ids[layout.is_token[:, 0] > 0] = np.arange(sum(lengths))
    return EncoderInput(vectors, ids, np.zeros((len(ids), 0), np.int64)), layout


@pytest.fixture(params=CONFIGS)
def config(request):
    return CONFIGS[request.param]


@pytest.fixture
def encoder(config):
    torch.manual_seed(0)
    return config.build_encoder(get_word_width(config), 0, 0).eval()


def get_word_width(config):
    return 20 + getattr(config, "upper_width", 0)


def make_vectors(config, n, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (n, get_word_width(config))).astype("f")


def join_stages(encoder):
    """Return a function that concatenates the outputs of both stages of `encoder`."""

    def run_both_stages(tokens, layout):
        context = encoder(tokens, layout)[1]
        return torch.cat([context, encoder.run_upper_stage(tokens, context, layout)], 1)

    return run_both_stages


def test_int8_output_matches_torch_and_respects_output_bound(config, encoder):
    backend, run_both_stages = OnnxBackend(), join_stages(encoder)
    for seed, lengths in enumerate([[3], [9, 1, 4], [1], [40, 38]]):
        tokens, layout = make_inputs(config, make_vectors(config, sum(lengths), seed), lengths)
        is_token = layout.is_token[:, 0] > 0
        with torch.no_grad():
            expected = run_both_stages(*to_device((tokens, layout), torch.device("cpu"))).numpy()[
                is_token
            ]
        actual = backend.run(run_both_stages, tokens, layout)[is_token]
        assert expected.shape[1] == encoder.output_width + encoder.upper_width
        assert abs(expected).max() <= encoder.output_bound
        for stage in (slice(encoder.output_width), slice(encoder.output_width, None)):
            assert abs(actual - expected)[:, stage].mean() < 0.1 * abs(expected)[:, stage].mean()


def test_int8_output_is_batch_invariant(config, encoder):
    backend, vectors, run_both_stages = (
        OnnxBackend(),
        make_vectors(config, 30),
        join_stages(encoder),
    )
    # A batch holds only lengths that round up to the same multiple of `config.length_multiple`.
    others = [9, 1, 15] if config.length_multiple == 1 else [8, 1, 7]
    start, lengths = others[0], [others[0], 5, *others[1:]]
    single = backend.run(run_both_stages, *make_inputs(config, vectors[start:], [5]))
    batched = backend.run(run_both_stages, *make_inputs(config, vectors, lengths))
    assert np.array_equal(single[1:6], batched[start + 2 : start + 7])


def test_bundled_spans_and_syntax_are_batch_invariant(english):
    predictor = english.get_pipe("neural_chunker").shim.get_predictor(tuned=True)

    def predict(docs, with_syntax):
        sentences = TokenTable(docs).split_sentences(None)
        return predictor.predict(sentences, None, None, 1, with_syntax=with_syntax), sentences

    docs = [english.make_doc(text) for text in make_random_texts()[:60]]
    batched, sentences = predict(docs, True)
    for doc, start, length in zip(docs, sentences.starts, sentences.lengths, strict=True):
        is_inside = (batched.spans.start >= start) & (batched.spans.start < start + length)
        expected = batched.spans.select(is_inside).shift_by(-start)
        with_syntax, without_syntax = predict([doc], True)[0], predict([doc], False)[0]
        assert np.array_equal(with_syntax.syntax, batched.syntax[start : start + length])
        assert all(map(np.array_equal, with_syntax.spans, expected))
        assert all(map(np.array_equal, without_syntax.spans, expected))


@pytest.mark.parametrize(
    "settings, word_width, message",
    [
        ({"layers": ["c0"]}, 48, "such as c1, a2:32 or f192, not 'c0'"),
        ({"upper_layers": ["a2"]}, 48, "not 'a2'"),
        ({"width": 0}, 48, "width must be at least 1, not 0"),
        ({}, 40, r"width \+ upper_width = 48. The model has word_width = 40"),
    ],
)
def test_invalid_two_stage_setting_is_named(settings, word_width, message):
    encoder = {"@architectures": "spacy_neuralchunk.TwoStage.v1", **SMALL_TWO_STAGE, **settings}
    model = {**SMALL_CONVOLUTIONS, "encoder": encoder, "word_width": word_width}
    with pytest.raises(NeuralChunkError, match=message):
        train_pipeline(make_phrase_examples(2), steps=0, model=model)


def test_two_stage_encoder_rejects_given_tags():
    with pytest.raises(NeuralChunkError, match=r"takes no given tags.* 2 tag\(s\)"):
        CONFIGS["TwoStage"].build_encoder(32, 5, 2)


@pytest.mark.parametrize("name", ENCODERS)
@pytest.mark.parametrize(
    "factory, architecture, key, make_examples",
    [
        ("neural_chunker", "ModelIII", "chunks", make_phrase_examples),
        ("clause_finder", "ClauseScorer", "clauses", make_clause_examples),
    ],
)
def test_network_trains_saves_and_loads_with_encoder(
    name, factory, architecture, key, make_examples, tmp_path
):
    sizes = {
        "Convolutions": {"width": 32, "lstm_width": 14},
        "BiLSTM": {"hidden_width": 24},
        "TwoStage": SMALL_TWO_STAGE,
    }[name]
    encoder = {"@architectures": f"spacy_neuralchunk.{name}.v1", **sizes}
    model = {"@architectures": f"spacy_neuralchunk.{architecture}.v1", "encoder": encoder}
    model |= {"word_width": 48} if name == "TwoStage" else {}
    train_pipeline(make_examples(40), factory, steps=60, model=model).to_disk(tmp_path)
    nlp = spacy.load(tmp_path)
    assert type(nlp.get_pipe(factory).checkpoint.config.encoder) is ENCODERS[name]
    assert nlp.evaluate(make_examples(20, seed=1))[f"spans_{key}_f"] > 0.9


def test_bilstm_settings_select_bilstm_and_conflict_with_encoder_block():
    def resolve_encoder(**settings):
        model = {"@architectures": "spacy_neuralchunk.ClauseScorer.v1", **settings}
        nlp = make_pipeline("clause_finder", model=model)
        return nlp.get_pipe("clause_finder").shim.config.encoder

    assert resolve_encoder() == ENCODERS["Convolutions"]()
    assert resolve_encoder(n_layers=1) == ENCODERS["BiLSTM"](hidden_width=126, n_layers=1)
    with pytest.raises(NeuralChunkError, match="Set n_layers in the encoder's block"):
        resolve_encoder(n_layers=1, encoder=SMALL_CONVOLUTIONS["encoder"])


TAG_GUIDE = {"guided_pointer": False, "tag_loss": True, "tag_guide": True, "int8_decoder": False}


@pytest.mark.parametrize(("settings", "max_changed_count"), [({}, 0), (TAG_GUIDE, 3)])
def test_draft_threshold_rarely_changes_spans(monkeypatch, settings, max_changed_count):
    """The draft is no part of a tag-guided score, so on random text the two can disagree."""
    nlp = train_pipeline(make_phrase_examples(40), steps=40, model=SMALL_CONVOLUTIONS | settings)
    texts = [eg.text for eg in make_phrase_examples(100, seed=3)] + make_random_texts()[:6]
    thresholded = list(nlp.pipe(texts))
    monkeypatch.setattr(model3, "DRAFT_LOGIT_THRESHOLD", np.inf)
    exhaustive = list(nlp.pipe(texts))
    pairs = zip(map(get_span_tuples, thresholded), map(get_span_tuples, exhaustive), strict=True)
    assert sum(first != second for first, second in pairs) <= max_changed_count
    assert list(map(get_scores, thresholded)) != list(map(get_scores, exhaustive))
