"""The chunker and the clause finder in one pipeline, where they share an encoder pass."""

from itertools import permutations

import pytest
import spacy
import torch
from spacy.tokens import Span

from spacy_neuralchunk.inference.predictor import Predictor
from tests.toy import TEXTS, get_scores, get_span_tuples, make_pipeline, make_random_texts

KEYS = {"neural_chunker": "chunks", "clause_finder": "clauses"}
CONFIGS = {"neural_chunker": {"fixed_spans_key": "fixed"}, "clause_finder": {}}


@pytest.fixture(scope="module")
def separate():
    """A pipeline for each factory."""
    return {factory: make_pipeline(factory, **CONFIGS[factory]) for factory in KEYS}


@pytest.fixture(scope="module", params=permutations(KEYS), ids="-".join)
def joint(request):
    """A pipeline with both components, in either order."""
    nlp = spacy.blank("en")
    for factory in request.param:
        nlp.add_pipe(factory, config=CONFIGS[factory])
    return nlp


@pytest.fixture
def encoded_lengths(monkeypatch):
    """The length of each sequence that any predictor passes to its encoder."""
    lengths, predict_windows, predict_single = (
        [],
        Predictor._predict_windows,
        Predictor._predict_single,
    )

    def record_windows(self, job, windows):
        lengths.extend(windows.length.tolist())
        return predict_windows(self, job, windows)

    def record_single(self, inputs):
        lengths.append(len(inputs.vector_ids))
        return predict_single(self, inputs)

    monkeypatch.setattr(Predictor, "_predict_windows", record_windows)
    monkeypatch.setattr(Predictor, "_predict_single", record_single)
    return lengths


def keep_doc(doc):
    return doc


def split_doc(doc):
    if len(doc) % 2 and len(doc) > 4:
        doc[4].is_sent_start = True
    return doc


def fix_span(doc):
    doc.spans["fixed"] = [Span(doc, 1, 4, "NAME")] if len(doc) > 4 else []
    return doc


def merge_tokens(doc):
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[:2])
    return doc


def annotate_texts(components, texts, prepare_doc, edit_doc):
    """Run each (pipeline, factory) of `components`, and return the spans and scores after each."""
    docs, results = [prepare_doc(components[0][0].make_doc(text)) for text in texts], []
    for nlp, factory in components:
        docs, key = list(nlp.get_pipe(factory).pipe(docs)), KEYS[factory]
        results.append([(get_span_tuples(doc, key), get_scores(doc, key)) for doc in docs])
        docs = list(map(edit_doc, docs))
    return results


def assert_equals_separate(joint, separate, texts, prepare_doc=keep_doc, edit_doc=keep_doc):
    actual = [(joint, factory) for factory in joint.pipe_names]
    expected = [(separate[factory], factory) for factory in joint.pipe_names]
    arguments = texts, prepare_doc, edit_doc
    assert annotate_texts(actual, *arguments) == annotate_texts(expected, *arguments)


@pytest.fixture(params=[None, "fixed"])
def fixed_spans_key(request, joint, monkeypatch):
    """Only a chunker without this setting reuses the output of a clause finder."""
    monkeypatch.setattr(joint.get_pipe("neural_chunker"), "fixed_spans_key", request.param)


@pytest.mark.usefixtures("fixed_spans_key")
@pytest.mark.parametrize("edit_doc", [keep_doc, split_doc, merge_tokens])
def test_output_equals_that_of_separate_pipelines(joint, separate, edit_doc):
    for texts in (make_random_texts()[:30], TEXTS[:1], ["the cat saw the dog and the bird ."]):
        assert_equals_separate(joint, separate, texts, edit_doc=edit_doc)


@pytest.mark.usefixtures("fixed_spans_key")
def test_sentences_beyond_either_window_size(joint, separate):
    texts = [" ".join(["she said that he left and"] * count) for count in (2, 50, 100)]
    assert_equals_separate(joint, separate, texts)


def test_fixed_spans_constrain_only_the_chunker(joint, separate):
    assert_equals_separate(joint, separate, make_random_texts()[:30], prepare_doc=fix_span)


@pytest.mark.parametrize("texts", [TEXTS[:2], ["the cat saw the dog"]])
def test_encoder_runs_once(joint, texts, encoded_lengths, monkeypatch):
    monkeypatch.setattr(joint.get_pipe("neural_chunker"), "fixed_spans_key", None)
    joint(texts[0])  # the predictors encode a synthetic sentence when they are created
    encoded_lengths.clear()
    docs = list(joint.pipe(texts))
    assert sorted(encoded_lengths) == sorted(map(len, docs))


def test_word_cache_is_shared_until_the_weights_differ(separate):
    nlp = make_pipeline()
    finder = nlp.add_pipe("clause_finder")

    def count_caches():
        return len({id(pipe._get_predictor()._cache) for _, pipe in nlp.pipeline})

    expected = get_scores(separate["clause_finder"](TEXTS[0]), "clauses")
    assert get_scores(nlp(TEXTS[0]), "clauses") == expected and count_caches() == 1
    with torch.no_grad():
        finder.checkpoint.network.words.embedding.mul_(0.5)
    doc = nlp(TEXTS[0])
    assert get_scores(doc, "clauses") != expected and count_caches() == 2
    assert get_scores(doc) == get_scores(separate["neural_chunker"](TEXTS[0]))
