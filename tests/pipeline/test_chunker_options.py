"""N-best analyses, fixed spans, score thresholds, and the use of chunks by other components."""

import re

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.matcher import Matcher
from spacy.tokens import Span

from spacy_neuralchunk.display import picture
from spacy_neuralchunk.errors import NeuralChunkError
from tests.toy import (
    SMALL_CHUNKER,
    TEXTS,
    format_spans,
    get_scores,
    get_span_tuples,
    make_gold_doc,
    make_phrase_examples,
    make_pipeline,
    update_pipeline,
)


def test_n_best_is_distinct_and_ordered(english):
    doc = english("It rained. Time flies like an arrow.")
    analyses = english.get_pipe("neural_chunker").n_best(doc[3:], 5)
    spans = [[(s.start, s.end, s.label_) for s in analysis.spans] for analysis in analyses]
    probabilities = [analysis.probability for analysis in analyses]
    assert len(set(map(tuple, spans))) == 5 and all(analysis[0][0] >= 3 for analysis in spans)
    assert probabilities == sorted(probabilities, reverse=True) and sum(probabilities) <= 1
    assert english.get_pipe("neural_chunker").n_best(english(" "), 3) == [([], 1.0)]
    with pytest.raises(NeuralChunkError, match="up to 2000 tokens"):
        english.get_pipe("neural_chunker").n_best(english.make_doc("a " * 2001), 2)


@pytest.fixture(scope="module", params=[1, 4])
def fixed_span_nlp(request):
    return make_pipeline(fixed_spans_key="ruler", beam_width=request.param)


@given(st.lists(st.tuples(st.integers(0, 640), st.integers(1, 40)), max_size=30), st.booleans())
def test_fixed_spans_are_kept_and_not_overlapped(fixed_span_nlp, ranges, is_single_sentence):
    doc = fixed_span_nlp.make_doc(
        ("the old man sold a big house " + ("and " if is_single_sentence else ". ")) * 86
    )
    doc.spans["ruler"] = [Span(doc, start, start + length, "FIXED") for start, length in ranges]
    expected = [(s.start, s.end, "FIXED") for s in spacy.util.filter_spans(doc.spans["ruler"])]
    doc = fixed_span_nlp(doc)
    assert [span for span in get_span_tuples(doc) if span[2] == "FIXED"] == expected
    boundaries = [index for start, end, _ in get_span_tuples(doc) for index in (start, end)]
    assert boundaries == sorted(boundaries)
    assert len(get_scores(doc)) == len(get_span_tuples(doc)) > len(expected)


def test_chunks_surround_span_ruler_matches(fixed_span_nlp):
    nlp = spacy.blank("en")
    pattern = {"label": "FILM", "pattern": "Gone with the Wind", "id": "q"}
    nlp.add_pipe("span_ruler").add_patterns([pattern])
    doc = fixed_span_nlp(nlp("We watched Gone with the Wind in the old cinema."))
    (index,) = [i for i, span in enumerate(doc.spans["chunks"]) if span.end > 2 and span.start < 6]
    assert format_spans(doc)[index] == "FILM Gone with the Wind"
    assert 0 < index < len(format_spans(doc)) - 1
    assert (get_scores(doc)[index], doc.spans["chunks"][index].id_) == (1, "q")
    chunker = fixed_span_nlp.get_pipe("neural_chunker")
    analyses = chunker.n_best(doc, 4)
    assert all("FILM" in [span.label_ for span in analysis.spans] for analysis in analyses)
    unconstrained = make_pipeline(beam_width=chunker.beam_width)
    assert format_spans(fixed_span_nlp("We left.")) == format_spans(unconstrained("We left."))


def test_min_score_drops_exactly_the_low_scoring_chunks(english):
    threshold = sum(sorted(score for text in TEXTS for score in get_scores(english(text)))[4:6]) / 2
    n_dropped = 0
    for doc in make_pipeline(min_score=threshold).pipe(TEXTS):
        unfiltered = english(doc.text)
        kept = [i for i, score in enumerate(get_scores(unfiltered)) if score >= threshold]
        assert get_span_tuples(doc) == [get_span_tuples(unfiltered)[i] for i in kept]
        assert get_scores(doc) == pytest.approx([get_scores(unfiltered)[i] for i in kept], abs=1e-4)
        n_dropped += len(unfiltered.spans["chunks"]) - len(kept)
    assert n_dropped == 5


def test_noun_chunks_need_no_parser_and_join_possessives(english):
    doc = english.make_doc("The chef's soup was for the guests' children.")
    doc.spans["chunks"] = [Span(doc, a, b, "NP") for a, b in [(0, 2), (2, 4), (6, 8), (8, 10)]]
    assert [span.text for span in doc.noun_chunks] == ["The chef's soup", "the guests' children"]
    assert [span.text for span in doc[4:].noun_chunks] == ["the guests' children"]


def test_noun_chunks_work_in_any_language(tmp_path):
    nlp = make_pipeline(lang="xx", model=SMALL_CHUNKER, noun_chunks=True)
    examples = make_phrase_examples(40)
    nlp.initialize(lambda: examples)
    update_pipeline(nlp, examples).to_disk(tmp_path)
    doc = spacy.load(tmp_path)("Tom saw the cat .")
    assert [span.text for span in doc.noun_chunks] == ["Tom", "the cat"]


def test_set_ents_keeps_existing_entities(toy):
    nlp = make_pipeline(model=SMALL_CHUNKER, set_ents=True).from_bytes(toy.to_bytes())
    doc = nlp.make_doc("Tom saw a small dog .")
    doc.ents = [Span(doc, 3, 4, "SIZE")]
    assert [ent.label_ for ent in nlp(doc).ents] == ["NP", "VP", "SIZE"]


def make_doc_with_clauses():
    doc = make_gold_doc("[S She said [S that [S the old house was sold]] .]", "clauses")
    doc.spans["chunks"] = [Span(doc, *span) for span in [(0, 1, "NP"), (3, 6, "NP"), (6, 8, "VP")]]
    doc.spans["chunks"].attrs["scores"] = [0.85, 0.9, 0.95]
    return doc


def test_merging_realigns_all_groups(english):
    plain, merged = make_doc_with_clauses(), make_pipeline("merge_chunks")(make_doc_with_clauses())
    assert all(len(span) == 1 for span in merged.spans["chunks"])
    assert all(format_spans(merged, key) == format_spans(plain, key) for key in plain.spans)
    assert [span._.chunk_score for span in merged.spans["chunks"]] == [0.85, 0.9, 0.95]
    assert [span._.clause_depth for span in merged.spans["clauses"]] == [0, 1, 2]


def test_merging_keeps_disjoint_groups_disjoint():
    doc = make_gold_doc("[NP a b c] d")
    doc.spans["slots"] = [Span(doc, 0, 1, "X"), Span(doc, 1, 2, "Y"), Span(doc, 2, 4, "Z")]
    doc.spans["slots"].attrs["scores"] = [0.1, 0.2, 0.3]
    doc = make_pipeline("merge_chunks")(doc)
    assert format_spans(doc, "slots") == ["X a b c", "Z d"]
    assert get_scores(doc, "slots") == [0.1, 0.3]


def test_matcher_can_use_the_iob_extension(english):
    matcher = Matcher(english.vocab)
    pattern = [{"_": {"chunk_iob": "B-NP"}}, {"_": {"chunk_iob": "I-NP"}, "OP": "+"}]
    matcher.add("NP", [pattern], greedy="LONGEST")
    doc = make_gold_doc(
        "[NP She] [VP said] that [NP the old house] [VP was sold]", vocab=english.vocab
    )
    assert [span.text for span in matcher(doc, as_spans=True)] == ["the old house"]


def test_picture_escapes_html_and_flags_low_scores():
    doc = make_gold_doc("[<b> <script>alert(1)</script>] [NP tea] [NP &amp;] [VP {x}]")
    doc.spans["chunks"].attrs["scores"] = [0.9, 0.3, 0.9, 0.9]
    page = picture(doc).page
    assert not re.search("<script|<b>|https?://", page)
    assert "&lt;script&gt;" in page and "&amp;amp;" in page and page.count("NP?") == 1
    assert picture(doc)._repr_html_() in page


def test_picture_draws_each_clause_depth_on_a_separate_level():
    labelled_lines = re.findall(
        r"top: (\d+)px[^>]*>\s*<span[^>]*>\s*(\w+)", picture(make_doc_with_clauses()).html
    )
    assert len({top for top, label in labelled_lines if label != "S"}) == 1
    assert len({top for top, _ in labelled_lines}) == 4
