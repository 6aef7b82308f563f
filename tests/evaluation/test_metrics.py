"""Span metrics, reports and error analysis."""

import pytest
import spacy
from spacy.training import Example

from spacy_neuralchunk.corpus.reading import read_corpus
from spacy_neuralchunk.evaluation.comparison import compare_examples
from spacy_neuralchunk.evaluation.confidence import ConfidenceMetrics
from spacy_neuralchunk.evaluation.metrics import Counts, count_spans
from spacy_neuralchunk.evaluation.report import build_error_report, build_report
from spacy_neuralchunk.evaluation.scorer import score_spans
from spacy_neuralchunk.training.augmentation.variation import make_example
from tests.toy import make_gold_doc


def compare_texts(predicted, gold, **options):
    doc = make_gold_doc(predicted)
    doc.spans["chunks"].attrs["scores"] = [1.0] * len(doc.spans["chunks"])
    return compare_examples([Example(doc, make_gold_doc(gold))], "chunks", **options)


def test_counts_match_conlleval(data):
    path, nlp = data("conlleval/output.txt"), spacy.blank("en")
    gold, predicted = (read_corpus(path, nlp, column=column).docs for column in "34")
    examples = list(map(Example, predicted, gold))
    counts = count_spans(compare_examples(examples, "chunks"))
    assert counts == Counts(gold=459, predicted=539, correct=371)
    scores = score_spans(examples, spans_key="chunks")
    percentages = [round(100 * scores[f"spans_chunks_{name}"], 2) for name in "prf"]
    assert percentages == [68.83, 80.83, 74.35]


@pytest.mark.parametrize("name, expected", [("testb3", 50.41), ("testb3.org", 47.71)])
def test_whole_sentence_clauses_match_conll2001_baseline(data, name, expected):
    examples = list(
        map(make_example, read_corpus(data(f"conll2001/{name}"), spacy.blank("en")).docs)
    )
    for example in examples:
        doc = example.predicted
        doc.spans["clauses"] = [spacy.tokens.Span(doc, 0, len(doc), "S")]
    scores = score_spans(examples, spans_key="clauses", nested=True)
    assert round(100 * scores["spans_clauses_f"], 2) == expected


@pytest.mark.parametrize(
    "predicted, gold, strict, expected",
    [
        # A prediction inside a gold token counts against precision.
        ("[NP third] - [NP quarter] [VP ended]", "[NP third-quarter] [VP ended]", False, (2, 3, 1)),
        ("[NP third - quarter]", "[NP third-quarter]", False, (1, 1, 1)),
        # A prediction that overlaps an unknown token is not scored.
        ("[NP a] [NP b c] [VP d]", "[NP a] [- b] c d", False, (1, 2, 1)),
        # A gold span inside a predicted token is unknown, or missed if `strict`.
        ("[NP ab] [VP c]", "[NP a] b [VP c]", False, (1, 1, 1)),
        ("[NP ab] [VP c]", "[NP a] b [VP c]", True, (2, 2, 1)),
    ],
)
def test_misaligned_and_unknown_spans_are_counted(predicted, gold, strict, expected):
    assert count_spans(compare_texts(predicted, gold, strict=strict)) == Counts(*expected)


def test_unannotated_examples_are_not_scored():
    unannotated = make_gold_doc("a")
    del unannotated.spans["chunks"]
    scores = score_spans([Example(make_gold_doc("[NP a]"), unannotated)], spans_key="chunks")
    assert scores["spans_chunks_f"] is None


def test_report_counts_by_label_length_and_segment():
    report = build_report(
        compare_texts("[A a] [B b] [A c d] [A e]", "[A a] [A b] [A c d e]"), nested=False
    )
    assert (report["precision"], report["recall"], report["segment_f1"]) == (25, 33.33, 57.14)
    assert report["by_label"]["A"]["precision"] == 33.33
    rows = {
        name: (row["gold"], row["predicted"], row["correct"])
        for name, row in report["by_length"].items()
    }
    assert rows == {"1": (2, 3, 1), "2": (0, 1, 0), "3+": (1, 0, 0)}


def test_clause_starts_and_ends_are_scored_separately():
    report = build_report(compare_texts("[S a [S b c] d]", "[S a [S b c d]]"), nested=True)
    assert (report["starts"]["f1"], report["ends"]["f1"], report["f1"]) == (100, 66.67, 50)


def test_errors_are_classified_by_type():
    comparisons = compare_texts("[A a] b [B c] d [A e] [A f]", "[A a b] [A c] [A d] e [A f]")
    report = build_error_report(comparisons, nested=False)
    error_types = [error["kind"] for error in report["errors"]]
    assert error_types == ["wrong boundary", "wrong label", "spurious", "missed"]
    assert report["errors"][0]["gold"] == "[A a b] c d e f"
    assert report["confusions"] == [{"gold": "A", "predicted": "B", "count": 1}]


def test_confidence_metrics_match_manual_computation():
    comparisons = compare_texts("[A a] [A b] [A c]", "[A a] [A b] c")
    comparisons[0].scores = [0.9, 0.6, 0.7]
    confidence = ConfidenceMetrics(comparisons)
    assert confidence.compute_calibration_error() == pytest.approx((0.1 + 0.4 + 0.7) / 3)
    assert (confidence.count_above(0.8).precision, confidence.count_above(0.8).recall) == (1, 0.5)
