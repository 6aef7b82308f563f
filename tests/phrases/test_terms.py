"""Terms, from given chunks and parts of speech."""

import gc
import weakref

import pytest
import spacy

from spacy_neuralchunk.phrases import extract_terms
from tests.toy import make_parsed_doc


@pytest.fixture
def count_terms(build_tagged_doc):
    def count_in_texts(*notations):
        return {term.text: term.count for term in extract_terms(map(build_tagged_doc, notations))}

    return count_in_texts


@pytest.mark.parametrize(
    "variants",
    [
        ["server-side cache", "server side caches", "Server-Side Cache"],
        ["data sets", "dataset", "data-set", "“data set”"],
        ["battery", "batteries"],
        ["analyses", "analysis"],
        ["GPU", "GPUs"],
        ["time series data", "time\nseries data", "time **series** data"],
        ["heat pump fan", "heat pump (HP) fan", "the/DET two/NUM new/ADJ heat pump fans"],
    ],
)
def test_variants_are_merged_under_most_frequent_spelling(count_terms, variants):
    notations = [f"{{{variant}}}" for variant in [*reversed(variants), variants[0]]]
    assert count_terms(*notations) == {variants[0]: len(notations)}


def test_acronym_is_not_merged_with_a_word(count_terms):
    assert count_terms("{AIDS}", "{aid}") == {"AIDS": 1, "aid": 1}


def test_cohesive_combinations_are_terms(count_terms):
    notations = ["{a/DET bill} of/ADP {materials}", "{bills} of/ADP {materials}"]
    notations += 2 * ["{Bell/PROPN}{'s/PART palsy}", "{neural/ADJ network}"]
    expected = {"bill of materials": 2, "Bell's palsy": 2, "neural network": 2}
    assert count_terms(*notations) == expected


def test_free_combinations_count_for_their_parts(count_terms):
    notations = ["{red/ADJ heat pump}", "{cost} of/ADP {heat pumps}", "{a/DET heat pump}"]
    assert count_terms(*notations) == {"heat pump": 3, "cost": 1}


@pytest.mark.parametrize("notation", ["{Table 2/NUM}", "{people}", "{https://a.org/b}", "{12/NUM}"])
def test_generic_words_and_addresses_are_no_terms(count_terms, notation):
    assert count_terms(notation) == {}


def test_terms_are_ranked_by_frequency_spread_and_length(build_tagged_doc):
    notations = ["{gas meter}, {gas meter}, {oil tank}, {valve}", "{oil tank}, {valve}"]
    terms = extract_terms(map(build_tagged_doc, notations))
    assert [term.to_dict() for term in terms] == [
        {"text": "oil tank", "count": 2, "document_count": 2, "score": 2.0},
        {"text": "gas meter", "count": 2, "document_count": 1, "score": 1.414},
        {"text": "valve", "count": 2, "document_count": 2, "score": 0.1},
    ]


def test_single_doc_or_span_is_one_document(build_tagged_doc):
    doc = build_tagged_doc("{gas meter}, {oil tank}")
    assert [term.text for term in extract_terms(doc)] == ["gas meter", "oil tank"]
    assert [term.text for term in extract_terms([doc[2:]])] == ["oil tank"]
    assert extract_terms([]) == []


def test_docs_are_not_retained(build_tagged_doc):
    references = []

    def generate_docs():
        for _ in range(5):
            references.append(weakref.ref(doc := build_tagged_doc("{gas meter}")))
            yield doc
        gc.collect()
        assert [reference() for reference in references[:-1]] == [None] * 4

    assert extract_terms(generate_docs())[0].document_count == 5


def test_other_languages_merge_by_lemma():
    vocab = spacy.blank("de").vocab
    docs = [make_parsed_doc(f"[NP {w}/NOUN/ROOT/{w}]", vocab) for w in ("Haus", "Haus", "Häuser")]
    docs[2][0].lemma_ = "Haus"
    assert [(term.text, term.count) for term in extract_terms(docs)] == [("Haus", 3)]


def test_decomposed_accents_are_variants_of_composed_ones(english):
    texts = ["We like the caf\u00e9 menu a lot.", "We like the cafe\u0301 menu a lot."]
    terms = extract_terms(english.pipe(texts))
    assert [(term.text, term.count) for term in terms] == [("caf\u00e9 menu", 2)]
