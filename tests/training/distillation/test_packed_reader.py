"""`Packed.v1`: the targets of its batches stay aligned under every augmentation."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import spacy
from spacy.tokens import Doc, DocBin, Span
from thinc.api import fix_random_seed

from spacy_neuralchunk.errors import NeuralChunkError
from spacy_neuralchunk.inference.features import build_word_features
from spacy_neuralchunk.networks.labels import TreeColumn
from spacy_neuralchunk.training.distillation import packed_reader
from tests.toy import (
    SMALL_CONVOLUTIONS,
    get_span_tuples,
    make_parsed_doc,
    make_phrase_examples,
    make_pipeline,
    save_examples,
)

SENTENCES = [
    "[PP At/ADP/prep/chased] [NP noon/NOUN/pobj/At] ,/PUNCT/punct/chased "
    "[NP cats/NOUN/nsubj/chased] [VP chased/VERB/ROOT/chased] [NP the/DET/det/mice "
    "grey/ADJ/amod/mice mice/NOUN/dobj/chased] ./PUNCT/punct/chased",
    "[NP cats/NOUN/nsubj/chased] [VP chased/VERB/ROOT/chased] [NP half/ADV/advmod/grey "
    "-/PUNCT/punct/grey grey/ADJ/amod/mice mice/NOUN/dobj/chased] ./PUNCT/punct/chased",
]
CHUNKS = {"PP at", "NP noon", "NP cats", "VP chased", "NP the grey mice", "NP grey mice"}
CHUNKS |= {"NP half - grey mice", "NP half-grey mice"}


def make_hyphenated_doc(sentence):
    """Like `make_parsed_doc`, without spaces inside `half-grey`."""
    source, attributes = make_parsed_doc(sentence), ["TAG", "POS", "HEAD", "DEP"]
    words = [token.text for token in source]
    doc = Doc(source.vocab, words, [word not in ("half", "-") for word in words])
    doc.from_array(attributes, source.to_array(attributes))
    doc.spans["chunks"] = [Span(doc, *span) for span in get_span_tuples(source)]
    return doc


@pytest.fixture
def reader(tmp_path):
    docs = [make_hyphenated_doc(sentence) for sentence in SENTENCES] * 100
    (tmp_path / "labelled").mkdir()
    DocBin(docs=[Doc.from_docs(docs)]).to_disk(tmp_path / "labelled/0.spacy")
    rates = {"typed": 0.5, "lower_case": 0.2, "headline_case": 0.2, "no_final_mark": 0.3}
    readers = spacy.registry.readers
    gold = readers.get("spacy_neuralchunk.Corpus.v1")(
        save_examples(make_phrase_examples(9), tmp_path / "gold.spacy"), **rates
    )
    return readers.get("spacy_neuralchunk.Packed.v1")(gold, tmp_path / "labelled", 0, 200)


def test_spans_and_arcs_stay_aligned(reader, no_abbreviations):
    fix_random_seed(0)
    nlp = make_pipeline(model=SMALL_CONVOLUTIONS | {"syntax": True})
    nlp.initialize(lambda: reader.iterate_all_forms(nlp))
    vocabulary = nlp.get_pipe("neural_chunker").checkpoint.vocabulary
    labels, chunks, arcs, n_run_ons = vocabulary.labels, set(), set(), 0
    for example in islice(reader(nlp), 60):
        sentences, _, gold, targets, _ = example.reference.targets
        words = [sentences.words[i].lower() for i in sentences.word_ids]
        chunks |= {
            f"{labels[n - 1]} {' '.join(words[a:b])}" for a, b, n in zip(*gold[:3], strict=True)
        }
        relations, offsets = targets.syntax[:, [TreeColumn.RELATION, TreeColumn.HEAD]].T
        for i in (relations > 0).nonzero()[0]:
            arcs.add((words[i], vocabulary.syntax.relations[relations[i]], words[i + offsets[i]]))
        run_ons = (targets.syntax[:, TreeColumn.STARTS_SENTENCE] > 0).nonzero()[0]
        assert {words[i] for i in run_ons} <= {"at", "cats", "grey", "half-grey"}
        n_run_ons += len(run_ons)
    assert chunks == CHUNKS and n_run_ons > 20
    assert {arc for arc in arcs if arc[1] != "punct"} == {
        *[("at", "prep", "chased"), ("noon", "pobj", "at"), ("cats", "nsubj", "chased")],
        *[("mice", "dobj", "chased"), ("the", "det", "mice"), ("grey", "amod", "mice")],
        *[("half", "advmod", "grey"), ("half-grey", "amod", "mice")],
    }


@pytest.fixture
def nlp(reader):
    nlp = make_pipeline(model=SMALL_CONVOLUTIONS | {"syntax": True})
    nlp.initialize(lambda: reader.iterate_all_forms(nlp))
    return nlp


def test_cached_features_equal_computed_features(reader, nlp):
    checkpoint, reader.rare_word_dropout = nlp.get_pipe("neural_chunker").checkpoint, 3.0
    for example in islice(reader(nlp), 0, 200, 20):
        sentences, *_, features = example.reference.targets
        static = np.zeros((len(sentences.words), 0), "f")
        config, vocabulary = checkpoint.config, checkpoint.vocabulary
        expected = build_word_features(sentences.words, config, vocabulary, static)
        expected = expected._replace(
            rarity=3 / (3 + vocabulary.words.counts_by_id[expected.word_ids])
        )
        assert all(map(np.array_equal, features, expected))


def load_arrays(reader, nlp):
    """Return the words and all arrays of the gold and the labelled corpus, as lists."""
    corpora = reader.load_corpora(nlp, nlp.get_pipe("neural_chunker"))
    arrays = [(c.starts, *c.spans[:3], c.word_ids, c.has_space_after, c.syntax) for c in corpora]
    return [corpora[0].word_table.words, *(array.tolist() for row in arrays for array in row)]


def test_cache_replaces_doc_bins(reader, nlp, monkeypatch):
    expected = load_arrays(reader, nlp)
    monkeypatch.setattr(packed_reader, "build_targets", None)
    assert load_arrays(reader, nlp) == expected
    (reader.labelled / "0.spacy").unlink()
    assert load_arrays(reader, nlp) == expected


def test_cache_is_cleared_when_doc_bin_changes(reader, nlp):
    load_arrays(reader, nlp)
    DocBin(docs=[make_hyphenated_doc(SENTENCES[0])]).to_disk(reader.labelled / "0.spacy")
    assert len(reader.load_corpora(nlp, nlp.get_pipe("neural_chunker"))[1]) == 9
    assert len(list(reader.labelled.glob("cache/corpus-*"))) == 2


@pytest.mark.parametrize("change", ["labels", "relations"])
def test_cache_is_not_used_for_another_vocabulary(reader, nlp, change):
    original, checkpoint = load_arrays(reader, nlp), nlp.get_pipe("neural_chunker").checkpoint
    root, *relations = (syntax := checkpoint.vocabulary.syntax).relations
    changes = {"labels": checkpoint.vocabulary.labels[::-1]}
    if change == "relations":
        changes = {"syntax": replace(syntax, relations=[root, *relations[::-1]])}
    checkpoint.vocabulary = replace(checkpoint.vocabulary, **changes)
    assert load_arrays(reader, nlp) != original


def test_damaged_cache_is_rebuilt(reader, nlp):
    expected = load_arrays(reader, nlp)
    for path in reader.labelled.glob("cache/corpus-*/word_ids"):
        path.write_bytes(path.read_bytes()[:20])
    assert load_arrays(reader, nlp) == expected
    (reader.labelled / "0.spacy").unlink()
    assert load_arrays(reader, nlp) == expected


def test_unwritable_cache_is_skipped(reader, nlp):
    (reader.labelled / "cache").write_text("a file")
    assert load_arrays(reader, nlp) == load_arrays(reader, nlp)


@pytest.mark.parametrize("setting", [{"substitution": 1.5}, {"rare_word_dropout": 0}])
def test_invalid_setting_is_refused(reader, setting):
    with pytest.raises(NeuralChunkError, match=f"{next(iter(setting))} is"):
        replace(reader, **setting)


def test_pipeline_with_two_components_is_refused(reader):
    nlp = make_pipeline()
    nlp.add_pipe("sentencizer")
    with pytest.raises(NeuralChunkError, match="Use Mixed.v1"):
        next(reader(nlp))
