"""Training through the Python API."""

import numpy as np
import pytest
import spacy
import torch
from spacy.tokens import Doc, Span
from spacy.training import Example
from thinc.api import Adam, fix_random_seed

from spacy_neuralchunk.errors import NeuralChunkError
from tests.toy import (
    SMALL_CHUNKER,
    TEXTS,
    format_spans,
    get_scores,
    make_example,
    make_gold_doc,
    make_phrase_examples,
    make_pipeline,
    train_pipeline,
    update_pipeline,
)

TOK2VEC = {
    "@architectures": "spacy.HashEmbedCNN.v2",
    "pretrained_vectors": None,
    "width": 32,
    "depth": 1,
    "embed_size": 200,
    "window_size": 1,
    "maxout_pieces": 2,
    "subword_features": True,
}
LISTENER = {"@architectures": "spacy.Tok2VecListener.v1", "width": 32}


def get_chunker(nlp):
    return nlp.get_pipe("neural_chunker")


def compute_f1(nlp, key="chunks"):
    return nlp.evaluate(make_phrase_examples(30, key, seed=1))[f"spans_{key}_f"]


def compute_loss_and_gradient(batches, nlp):
    """Return the loss and the gradient that `batches` accumulate in a copy of `nlp`'s chunker."""
    pipe = get_chunker(make_pipeline(model=SMALL_CHUNKER)).from_bytes(get_chunker(nlp).to_bytes())
    pipe.checkpoint.vocabulary.words.counts_by_id[1:] = 10**12  # disables rare-word dropout
    loss = sum(pipe.update(batch)["neural_chunker"] for batch in batches)
    gradients = [p.grad.ravel() for p in pipe.checkpoint.network.parameters() if p.grad is not None]
    return loss, torch.cat(gradients) if gradients else None


@pytest.fixture(scope="module")
def untrained():
    return train_pipeline(make_phrase_examples(60), steps=0)


def test_chunker_learns_toy_grammar(toy):
    assert compute_f1(toy) == 1.0
    assert get_chunker(toy).labels == ("NP", "PP", "VP")


@pytest.mark.parametrize(
    "sizes",
    [
        {"context_window": 1, "n_layers": 1, "character_filters": 0, "affix_width": 0},
        {"context_window": 5, "n_layers": 3, "shared_draft": False},
        {"tok2vec": TOK2VEC},
    ],
)
def test_other_sizes_and_inputs_learn_and_load(sizes, tmp_path):
    train_pipeline(make_phrase_examples(40), model=SMALL_CHUNKER | sizes).to_disk(tmp_path)
    assert compute_f1(spacy.load(tmp_path)) > 0.95


def test_seed_determines_weights():
    def train_weights(seed):
        fix_random_seed(seed)
        nlp, examples = make_pipeline(model=SMALL_CHUNKER), make_phrase_examples(40)
        nlp.initialize(lambda: examples)
        for _ in range(3):
            nlp.update(examples, drop=0.3)
        return get_chunker(nlp).shim.to_bytes()

    assert train_weights(1) == train_weights(1) != train_weights(2)


def test_gradients_accumulate_across_calls(untrained):
    examples = make_phrase_examples(8)
    combined = compute_loss_and_gradient([examples], untrained)
    parts = compute_loss_and_gradient([examples[:3], examples[3:]], untrained)
    assert combined[0] == pytest.approx(parts[0], rel=1e-4)
    assert (combined[1] - parts[1]).norm() < 1e-4 * combined[1].norm()


def test_dropout_is_applied_to_network():
    examples = make_phrase_examples(20)
    pipe = get_chunker(train_pipeline(examples, steps=30))
    losses = [pipe.update(examples, drop=drop)["neural_chunker"] for drop in (0.0, 0.7)]
    assert losses[1] > 3 * losses[0]


def test_averaged_weights_are_applied_to_network():
    examples = make_phrase_examples(20)
    nlp, optimizer = train_pipeline(examples, steps=0), Adam(0.01, use_averages=True)
    for _ in range(25):
        nlp.update(examples, sgd=optimizer)
    last = get_scores(nlp("Tom saw the cat ."))
    with nlp.use_params(optimizer.averages):
        assert get_scores(nlp("Tom saw the cat .")) != last
    assert get_scores(nlp("Tom saw the cat .")) == last


def test_unknown_annotation_has_no_loss(untrained):
    unannotated = make_gold_doc("Tom saw the cat .")
    del unannotated.spans["chunks"]
    assert compute_loss_and_gradient([[make_example(unannotated)]], untrained) == (0, None)
    unknown, outside = map(make_gold_doc, ["[- Tom saw the cat .]", "Tom saw the cat ."])
    assert compute_loss_and_gradient([[make_example(unknown)]], untrained) == (0, None)
    assert compute_loss_and_gradient([[make_example(outside)]], untrained)[0] > 0


def test_tag_loss_trains_auxiliary_tagger(tmp_path, parse_example):
    nlp = train_pipeline(make_phrase_examples(40), model=SMALL_CHUNKER | {"tag_loss": True})
    nlp.to_disk(tmp_path)
    assert compute_f1(spacy.load(tmp_path)) > 0.95
    pipe, predicted_tag_ids = get_chunker(nlp), []
    pipe.checkpoint.network.side_tagger.register_forward_hook(
        lambda _, __, scores: predicted_tag_ids.extend(scores.argmax(1).tolist()[1:8])
    )
    nlp("Tom saw a small dog .")
    assert not predicted_tag_ids
    pipe.update([parse_example("[NP Tom] [VP has found] [NP a small dog] .")])
    tags = ["O", *(f"{position}-{label}" for label in pipe.labels for position in "SEBI")]
    assert " ".join(tags[i] for i in predicted_tag_ids) == "S-NP B-VP E-VP B-NP I-NP E-NP O"


def test_misaligned_span_is_unknown(untrained, parse_example):
    words = ["Tom", "saw", "thecat", "."]
    misaligned = Example(
        Doc(untrained.vocab, words=words), make_gold_doc("[NP Tom] saw [NP the] cat .")
    )
    unknown = parse_example("[NP Tom] saw [- thecat] .")
    outside = parse_example("[NP Tom] saw thecat .")
    losses = [
        compute_loss_and_gradient([[example]], untrained)[0]
        for example in (misaligned, unknown, outside)
    ]
    assert losses[0] == losses[1] < losses[2]


def test_gold_sentence_boundaries_are_used_unless_inside_span(parse_example):
    gold = make_gold_doc("[NP Yahoo ! Japan] [VP grew] [NP it] [VP did]")
    for token in gold:
        token.is_sent_start = token.i in (0, 2, 4)
    parts = [parse_example(text) for text in ("[NP Yahoo ! Japan] [VP grew]", "[NP it] [VP did]")]
    nlp = train_pipeline(parts, steps=0)
    assert compute_loss_and_gradient([[make_example(gold)]], nlp)[0] == pytest.approx(
        compute_loss_and_gradient([parts], nlp)[0]
    )


def test_long_gold_sentence_is_trained_in_full(untrained, parse_example):
    short, long = (parse_example("[NP the cat] [VP saw] " * n) for n in (100, 1000))
    assert (
        compute_loss_and_gradient([[long]], untrained)[0]
        > 8 * compute_loss_and_gradient([[short]], untrained)[0]
    )


def test_missing_gold_error_names_other_spans_keys():
    examples = make_phrase_examples(3, key="sc")
    examples[0].reference.ents = [Span(examples[0].reference, 0, 1, "X")]
    with pytest.raises(NeuralChunkError, match=r"no gold.*\['chunks'\].*\['sc'\] and doc.ents"):
        make_pipeline().initialize(lambda: examples)


def test_loaded_component_reports_missing_gold_during_updates(untrained):
    nlp = make_pipeline(model=SMALL_CHUNKER).from_bytes(untrained.to_bytes())
    with pytest.raises(NeuralChunkError, match=r"no gold.*\['sc'\]"):
        update_pipeline(nlp, make_phrase_examples(2, key="sc"), steps=50)


def test_overlapping_gold_spans_are_named_in_error(parse_example):
    examples = [parse_example("[NP the [X old] house] fell")]
    with pytest.raises(NeuralChunkError, match="NP 'the old house'.* overlaps X 'old'"):
        make_pipeline().initialize(lambda: examples)


def test_overlong_gold_chunk_raises_or_warns(untrained, parse_example):
    with pytest.raises(NeuralChunkError, match="limit is 256"):
        make_pipeline().initialize(lambda: [parse_example(f"[NP {'a ' * 300}]")])
    with pytest.warns(UserWarning, match="longer than this model's longest, 4"):
        compute_loss_and_gradient([[parse_example("[NP a a a a a a] [VP saw]")]], untrained)


def test_new_label_requires_add_label_and_keeps_existing_labels(toy_directory, parse_example):
    nlp = spacy.load(toy_directory)
    new_examples = [parse_example("[NP Tom] [VP saw] [ADVP well] .")]
    with pytest.raises(NeuralChunkError, match="'ADVP' is new"):
        nlp.update(new_examples)
    assert [get_chunker(nlp).add_label("ADVP") for _ in range(2)] == [1, 0]
    assert compute_f1(nlp) > 0.95
    update_pipeline(nlp, new_examples + make_phrase_examples(5), steps=40)
    assert "ADVP well" in format_spans(nlp("Tom saw well ."))


def test_initialize_without_data_keeps_bundled_weights(english):
    nlp = make_pipeline()
    with pytest.raises(NeuralChunkError, match="before it was initialized"):
        nlp.update(make_phrase_examples(2))
    nlp.initialize()
    assert get_scores(nlp(TEXTS[0])) == get_scores(english(TEXTS[0]))
    assert nlp.update(make_phrase_examples(2))["neural_chunker"] > 0


def test_initialize_with_gold_spans_resets_default_model():
    nlp = make_pipeline()
    assert "SBAR" in get_chunker(nlp).labels
    nlp.initialize(lambda: make_phrase_examples(20))
    assert get_chunker(nlp).labels == ("NP", "PP", "VP")


@pytest.mark.parametrize("keep", ["all", "encoder"])
def test_bundled_model_is_valid_base(keep, english, parse_example):
    nlp, examples = make_pipeline(), [parse_example("[FOOD Quorn] please .")]
    nlp.config["initialize"]["components"]["neural_chunker"] = {"base": "shipped", "keep": keep}
    nlp.initialize(lambda: examples)
    bundled, initialized = (
        get_chunker(english).checkpoint.network,
        get_chunker(nlp).checkpoint.network,
    )
    assert all(map(torch.equal, bundled.encoder.parameters(), initialized.encoder.parameters()))
    assert get_chunker(nlp).labels == (get_chunker(english).labels if keep == "all" else ()) + (
        "FOOD",
    )
    assert (format_spans(nlp(TEXTS[0])) == format_spans(english(TEXTS[0]))) == (keep == "all")


@pytest.mark.parametrize("keep", ["all", "encoder"])
def test_new_head_takes_sizes_from_config(keep, toy, toy_directory):
    sizes = {"decoder_width": 20, "hidden_width": 10}
    nlp = make_pipeline(model={"@architectures": "spacy_neuralchunk.ModelIII.v1", **sizes})
    settings = {"base": str(toy_directory), "keep": keep}
    nlp.config["initialize"]["components"]["neural_chunker"] = settings
    nlp.initialize(lambda: make_phrase_examples(5))
    loaded = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    network = get_chunker(loaded).checkpoint.network
    assert network.labeller.decoder.hidden_size == (24 if keep == "all" else 20)
    assert network.encoder.output_width == get_chunker(toy).checkpoint.network.encoder.output_width


def test_bundled_weights_require_english_and_default_model():
    relabelled = make_pipeline()
    get_chunker(relabelled).add_label("FOOD")
    for nlp in (make_pipeline(lang="de"), relabelled):
        for operation in (
            lambda n: n("Hallo"),
            lambda n: get_chunker(n).labels,
            lambda n: n.to_bytes(),
        ):
            with pytest.raises(NeuralChunkError, match="not trained.*neuralchunk train"):
                operation(nlp)
    with pytest.raises(NeuralChunkError, match="comes with no weights"):
        make_pipeline(model=SMALL_CHUNKER)("Hello")


def test_components_cannot_share_spans_key(toy_directory):
    nlp = make_pipeline()
    with pytest.raises(NeuralChunkError, match="would both write"):
        nlp.add_pipe("neural_chunker", name="second")
    source = spacy.load(toy_directory)
    nlp.add_pipe("neural_chunker", name="sourced", source=source)
    with pytest.raises(NeuralChunkError, match="would both write"):
        nlp("Hello")


def test_static_vectors_generalize_to_unseen_words(tmp_path, parse_example):
    fix_random_seed(0)
    sizes = {"static_vectors": True, "character_filters": 0, "affix_width": 0}
    nlp = make_pipeline(model=SMALL_CHUNKER | sizes)
    examples = [
        parse_example(f"take [{label} {word}]", vocab=nlp.vocab)
        for word, label in (("tea", "DRINK"), ("bus", "RIDE"))
    ] * 4
    with pytest.raises(NeuralChunkError, match="asks for static vectors"):
        nlp.initialize(lambda: examples)
    for words, vector in ((("tea", "coffee"), [1, 0, 0]), (("bus", "tram"), [0, 1, 0])):
        for word in words:
            nlp.vocab.set_vector(word, np.float32(vector))
    nlp.initialize(lambda: examples)
    update_pipeline(nlp, examples).to_disk(tmp_path)
    nlp = spacy.load(tmp_path)
    assert format_spans(nlp("take coffee")) == ["DRINK coffee"]
    assert format_spans(nlp("take tram")) == ["RIDE tram"]


def test_listener_trains_shared_tok2vec(parse_example):
    fix_random_seed(0)
    nlp, examples = spacy.blank("en"), make_phrase_examples(30)
    tok2vec = nlp.add_pipe("tok2vec", config={"model": TOK2VEC})
    listener_model = SMALL_CHUNKER | {"tok2vec": LISTENER}
    nlp.add_pipe("neural_chunker", config={"model": listener_model})
    nlp.add_pipe("neural_chunker", "last", config={"model": listener_model, "spans_key": "rare"})
    nlp.initialize(lambda: examples + make_phrase_examples(1, key="rare"))
    before = tok2vec.model.to_bytes()
    # These examples have no gold spans for the last listener, which must still backpropagate.
    update_pipeline(nlp, [*examples, parse_example("")])
    assert tok2vec.model.to_bytes() != before
    assert compute_f1(nlp) > 0.95
    docs = nlp.pipe(["", " Tom saw Anna . Tom saw Anna ."])
    assert [len(doc.spans["chunks"]) for doc in docs] == [0, 6]
    with pytest.raises(NeuralChunkError, match="listener gave only zeros"):
        nlp("Tom saw Anna .", disable=["tok2vec"])


@pytest.mark.parametrize(
    "config, message",
    [
        ({"beam_width": 0}, "beam_width must be"),
        ({"min_score": 40}, "min_score must be"),
        ({"model": SMALL_CHUNKER | {"n_layers": 0}}, "n_layers must be"),
        ({"model": SMALL_CHUNKER | {"context_window": 2}}, "must be odd"),
        ({"model": {"@architectures": "spacy_neuralchunk.Hammerton.v1"}}, "for clause_finder"),
    ],
)
def test_invalid_setting_is_rejected(config, message):
    with pytest.raises(NeuralChunkError, match=message):
        make_pipeline(**config)
