"""The augmentations of packed corpora leave correct trees and clauses."""

import re
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from spacy.tokens import Doc, Span
from spacy.training import Example

from spacy_neuralchunk.networks.labels import UNKNOWN_LABEL, TreeColumn
from spacy_neuralchunk.training.augmentation import boundaries, substitution
from spacy_neuralchunk.training.augmentation.base import AugmentationRates
from spacy_neuralchunk.training.augmentation.batches import BatchAugmenter
from spacy_neuralchunk.training.distillation.oversampling import compute_repeat_counts
from spacy_neuralchunk.training.distillation.packed_reader import _pack_examples
from spacy_neuralchunk.training.packed_corpus import PackedCorpus
from tests.toy import SMALL_CONVOLUTIONS, VOCAB, get_span_tuples, make_parsed_doc, make_pipeline

# Each sentence, and its clauses.
SENTENCES = {
    "[PP At/ADP/prep/said] [NP noon/NOUN/pobj/At] ,/PUNCT/punct/said [NP Tom/PROPN/nsubj/said] "
    "[VP said/VERB/ROOT/said] [NP cats/NOUN/nsubj/sleep] [VP sleep/VERB/ccomp/said] "
    "./PUNCT/punct/said": [(0, 8), (5, 7)],
    "[NP Anna/PROPN/nsubj/came] [VP came/VERB/ROOT/came] [VP to/PART/aux/feed "
    "feed/VERB/advcl/came] [NP the/DET/det/mice grey/ADJ/amod/mice mice/NOUN/dobj/feed] "
    "./PUNCT/punct/came": [(0, 8), (2, 7)],
    "[NP Prices/NOUN/nsubj/hit] [VP hit/VERB/ROOT/hit] [NP an/DET/det/high "
    "all/DET/det/time -/PUNCT/punct/time time/NOUN/nmod/high high/NOUN/dobj/hit] "
    "./PUNCT/punct/hit": [(0, 8)],
    "[NP We/PRON/nsubj/met] [VP met/VERB/ROOT/met] [NP runners/NOUN/dobj/met -/PUNCT/punct/runners "
    "up/ADP/prt/runners] !/PUNCT/punct/met": [(0, 6)],
}
UNIVERSAL_RELATIONS = {"dobj": "obj", "prt": "parataxis"}
ROOTS = {"said", "came", "hit", "met", "feed", "mice", "high"}


def make_doc(sentence, clauses, relation_names):
    source = make_parsed_doc(sentence)
    words = [token.text for token in source]
    doc = Doc(
        VOCAB,
        words,
        ["-" not in words[i : i + 2] for i in range(len(words))],
        tags=["VB" if token.text == "feed" else token.tag_ for token in source],
        pos=[token.pos_ for token in source],
        heads=[token.head.i for token in source],
        deps=[relation_names.get(token.dep_, token.dep_) for token in source],
    )
    doc.spans["chunks"] = [Span(doc, *span) for span in get_span_tuples(source)]
    doc.spans["clauses"] = [Span(doc, start, end, "S") for start, end in clauses]
    return doc


def pack_sentences(relation_names=None):
    docs = [make_doc(*item, relation_names or {}) for item in SENTENCES.items()]
    examples = [Example(doc, doc) for doc in docs]
    nlp = make_pipeline(model=SMALL_CONVOLUTIONS | {"syntax": True})
    nlp.initialize(lambda: examples)
    return _pack_examples(examples, nlp.get_pipe("neural_chunker"))


def list_words(corpus):
    return [corpus.word_table.words[i].lower() for i in corpus.word_ids]


def list_arcs(corpus):
    """Return each known arc as (dependent, relation, head)."""
    words, names = list_words(corpus), corpus.vocabulary.relations
    rows = zip(words, corpus.syntax[:, TreeColumn.RELATION], corpus.heads, strict=True)
    return [(word, names[relation], words[head]) for word, relation, head in rows if relation >= 0]


def format_clauses(corpus):
    """Return each sequence as text with brackets, unless its clauses are unknown."""
    opens, closes = corpus.syntax[:, TreeColumn.CLAUSE_STARTS :].T.tolist()
    rows = zip(opens, list_words(corpus), closes, strict=True)
    words = ["[" * a + word + "]" * b for a, word, b in rows]
    return [" ".join(words[a:b]) for a, b in pairwise(corpus.starts) if min(opens[a:b]) >= 0]


@pytest.fixture(scope="module")
def corpus():
    return pack_sentences()


def augment_copies(corpus, seed):
    rng = np.random.default_rng(seed)
    rates = AugmentationRates(typed=0.5, lower_case=0.2, headline_case=0.1, no_final_mark=0.3)
    copies = corpus.select_sentences(rng.integers(len(SENTENCES), size=3000))
    return BatchAugmenter(rates, rng).augment(copies)[0]


@pytest.mark.parametrize("relation_names", [{}, UNIVERSAL_RELATIONS], ids=["english", "universal"])
@pytest.mark.parametrize("seed", range(3))
def test_each_sentence_is_valid_tree(seed, relation_names):
    result = augment_copies(pack_sentences(relation_names), seed)
    relations, heads, index = (
        result.syntax[:, TreeColumn.RELATION],
        result.heads,
        range(len(result)),
    )
    assert relations.min() == 0 and ((relations == 0) == (heads == index)).all()
    is_start = result.make_mask(result.starts[:-1])
    is_run_on = result.syntax[:, TreeColumn.STARTS_SENTENCE] > 0
    roots, sentence = np.flatnonzero(relations == 0), np.cumsum(is_start | is_run_on) - 1
    for _ in range(5):  # to the ancestor at distance 32
        heads = heads[heads]
    assert len(roots) == sentence[-1] + 1 and (heads == roots[sentence]).all()
    assert is_run_on.sum() > 100
    assert {word for word, relation, _ in list_arcs(result) if relation == "ROOT"} == ROOTS


@pytest.mark.parametrize(
    ("relation_names", "splice_relation"), [({}, "ccomp"), (UNIVERSAL_RELATIONS, "parataxis")]
)
@pytest.mark.usefixtures("no_abbreviations")
def test_new_arcs_are_those_of_compounds_and_splices(relation_names, splice_relation):
    corpus = pack_sentences(relation_names)
    result = augment_copies(corpus, 0)
    arcs = {arc for arc in list_arcs(result) if arc[1] not in ("punct", "ROOT")}
    splices = {arc for arc in arcs if {arc[0], arc[2]} <= ROOTS and arc[1] == splice_relation}
    object_relation = relation_names.get("dobj", "dobj")
    compounds = {("all-time", "nmod", "high"), ("runners-up", object_relation, "met")}
    assert splices and arcs - splices - set(list_arcs(corpus)) == compounds
    offsets = result.syntax[result.has_relation(splice_relation) & result.has_tag("VERB")]
    is_forward = offsets[:, TreeColumn.HEAD] > 0  # to a head in the second sentence
    assert is_forward.any() == (splice_relation == "ccomp")


@pytest.mark.parametrize("seed", range(3))
def test_clauses_stay_correct(corpus, seed, no_abbreviations):
    end = r"( [^\w\s\[\]]+)?\]"
    patterns = [
        r"\[at noon (, )?tom said \[cats sleep\]",
        r"\[anna came \[to feed (the )?grey mice\]",
        r"\[feed (the )?grey mice",
        r"\[prices hit (an )?(all - |all-|- )time high",
        r"\[we met runners( - |-)up",
    ]
    sequences = format_clauses(augment_copies(corpus, seed))
    pattern = f"(({'|'.join(patterns)}){end} ?)+"
    assert [text for text in sequences if not re.fullmatch(pattern, text)] == []
    assert len(sequences) > 1500 and "[feed grey mice .]" in sequences


@pytest.mark.parametrize(
    ("dropped", "expected"),
    [
        ([0, 7], "[noon , tom said [cats sleep]]"),
        ([5], "[at noon , tom said [sleep] .]"),
        ([5, 6], "[at noon , tom said .]"),
        ([0, 1, 2, 3, 4, 6], "[[cats] .]"),
    ],
)
def test_clauses_shrink_to_remaining_tokens(corpus, dropped, expected):
    result = corpus.drop_tokens(corpus.make_mask(np.array(dropped)))
    assert format_clauses(result) == [expected, *format_clauses(corpus)[1:]]


def test_truncated_word_keeps_its_period_in_its_chunk(corpus, monkeypatch):
    monkeypatch.setattr(boundaries, "_TRUNCATION_RATE", 1)
    result = boundaries.abbreviate_inner_words(
        corpus.select_sentences(np.array([2, 0])), np.random.default_rng(0)
    )
    assert format_clauses(result) == ["[pri . hit an all - time high .]", format_clauses(corpus)[0]]
    assert (result.spans.start[:2].tolist(), result.spans.end[:2].tolist()) == ([0, 2], [2, 3])
    expected = [("pri", "nsubj", "hit"), (".", "punct", "pri"), ("hit", "ROOT", "hit")]
    assert list_arcs(result)[:3] == expected


def test_inserted_period_never_exceeds_maximum_chunk_length(corpus, monkeypatch):
    monkeypatch.setattr(boundaries, "_TRUNCATION_RATE", 1)
    monkeypatch.setattr(boundaries, "_MIN_TRUNCATED_LENGTH", 4)
    copy = corpus.select_sentences(np.arange(len(SENTENCES)))
    result = boundaries.abbreviate_inner_words(copy, np.random.default_rng(0))
    assert len(result) > len(corpus) and result.spans.lengths.max() == corpus.spans.lengths.max()


def test_sentence_starts_after_final_abbreviation(corpus, monkeypatch):
    monkeypatch.setattr(boundaries, "_FINAL_ABBREVIATION_RATE", 1)
    result = augment_copies(corpus, 0)
    is_initial = np.array([bool(re.fullmatch(r"\w\.", word)) for word in list_words(result)])
    is_inner = is_initial & ~result.make_mask(result.starts[1:] - 1)
    assert is_inner.sum() > is_initial.sum() / 2 > 100
    assert (result.syntax[np.roll(is_inner, 1), TreeColumn.STARTS_SENTENCE] == 1).all()


def test_dependent_of_dropped_token_has_unknown_head(corpus):
    result = corpus.drop_tokens(corpus.has_word("At"))
    assert result.syntax[0, [TreeColumn.RELATION, TreeColumn.HEAD]].tolist() == [UNKNOWN_LABEL, 0]
    assert list_arcs(result) == list_arcs(corpus)[2:]


def test_substitution_keeps_tags_and_frequent_words(corpus, monkeypatch):
    monkeypatch.setattr(substitution, "_FREQUENT_WORD_COUNT", 8)
    source = corpus.select_sentences(np.array([0, 0, 0, 0, 1, 2, 3]))
    substituter = substitution.WordSubstituter(source, 0.6, np.random.default_rng(0))
    original, result = (corpus.select_sentences(np.arange(400) % 4) for _ in range(2))
    substituter.substitute_words(result)
    pairs = Counter(zip(list_words(original), list_words(result), strict=True))
    groups = [["came", "hit", "met"], ["mice", "time", "high", "runners"]]
    expected = {(a, b) for group in groups for a in group for b in group if a != b}
    assert {(old, new) for old, new in pairs if old != new} == expected
    assert pairs["mice", "mice"] / 100 == pytest.approx(0.4 + 0.6 / 4, abs=0.15)
    assert np.array_equal(result.syntax, original.syntax)


def test_sentence_with_rare_particle_is_oversampled(corpus):
    counts = compute_repeat_counts(PackedCorpus.concatenate([corpus] * 10))
    assert counts[:4].tolist() == [1, 1, 1, 10]
