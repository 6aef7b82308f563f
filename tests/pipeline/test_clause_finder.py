"""The `clause_finder` component and its decoders."""

import itertools

import numpy as np
import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Span

from spacy_neuralchunk.errors import NeuralChunkError
from spacy_neuralchunk.networks.decoding.bracketing import select_non_crossing_spans
from spacy_neuralchunk.networks.hammerton import balance_brackets
from spacy_neuralchunk.training.augmentation import variation
from tests.toy import (
    SMALL_FINDER,
    format_spans,
    make_clause_examples,
    make_example,
    make_gold_doc,
    make_pipeline,
    train_pipeline,
)


def is_crossing(*spans):
    (first_start, first_end, _), (second_start, second_end, _) = sorted(spans)
    return first_start < second_start < first_end < second_end


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(1, 6), st.integers(1, 9)), max_size=9))
def test_non_crossing_selection_matches_brute_force(candidates):
    spans = [(start, start + length, gain) for start, length, gain in candidates]
    subsets = (s for n in range(len(spans) + 1) for s in itertools.combinations(spans, n))
    valid_subsets = [
        s for s in subsets if not any(is_crossing(*pair) for pair in itertools.combinations(s, 2))
    ]
    is_selected = select_non_crossing_spans(*np.array(spans, np.int64).reshape(-1, 3).T)
    selected = tuple(itertools.compress(spans, is_selected))
    assert selected in valid_subsets
    assert sum(gain for *_, gain in selected) == max(
        sum(gain for *_, gain in s) for s in valid_subsets
    )


@pytest.mark.parametrize(
    "opens, closes, expected",
    [
        ([1, 1, 0, 0], [0, 0, 1, 1], [(1, 2), (0, 3)]),
        ([0, 1, 0, 0], [2, 0, 1, 3], [(1, 2)]),
        ([1, 1, 0, 0], [0, 0, 0, 1], [(1, 2), (0, 3)]),
        ([2, 0, 0, 0], [0, 0, 0, 0], [(0, 2), (0, 2)]),
    ],
)
def test_brackets_are_balanced_by_hammerton_rule(opens, closes, expected):
    assert balance_brackets(opens, closes, last_word=2) == expected


def test_predicted_clauses_have_parents_and_depths():
    nlp = train_pipeline(make_clause_examples(40), "clause_finder", steps=70)
    _, doc = nlp.pipe(["Tom saw Anna .", "Anna saw Tom . Tom likes Anna when Anna saw Tom ."])
    first, main_clause, adverbial, inner = clauses = doc.spans["clauses"]
    assert (adverbial.text, inner.text) == ("when Anna saw Tom", "Anna saw Tom")
    assert [span._.clause_depth for span in clauses] == [0, 0, 1, 2]
    assert [span._.clause_parent for span in clauses] == [None, None, main_clause, adverbial]
    assert 0.5 < first._.clause_score <= 1
    assert doc[0:1]._.clause_depth is None


def test_labels_are_learned_from_training_data(tmp_path):
    examples = make_clause_examples(40)
    for example in examples:
        spans = example.reference.spans["clauses"]
        example.reference.spans["clauses"] = [
            Span(example.reference, s.start, s.end, "SUB" if s.start else "MAIN") for s in spans
        ]
    train_pipeline(examples, "clause_finder", steps=70).to_disk(tmp_path)
    assert format_spans(spacy.load(tmp_path)("Tom likes Anna when Anna saw Tom ."), "clauses") == [
        "MAIN Tom likes Anna when Anna saw Tom .",
        "SUB when Anna saw Tom",
        "SUB Anna saw Tom",
    ]


def make_tagged_examples():
    """Build examples in which only the tags determine the start of the inner clause."""
    examples = []
    for start in range(1, 5):
        gold = make_gold_doc(f"[S {'w ' * start} [S {'w ' * (6 - start)}] .]", "clauses")
        gold.spans["chunks"] = [Span(gold, 0, 1, "NP")]
        for token in gold:
            token.tag_ = "OPEN" if token.i == start else "X"
        examples.append(variation.make_example(gold, ["tag", "chunks"]))
    return examples


@pytest.mark.parametrize(
    "model",
    [
        SMALL_FINDER | {"given": ["tag", "chunks"]},
        {"@architectures": "spacy_neuralchunk.Hammerton.v1"},
    ],
)
def test_networks_learn_from_given_tags(model, tmp_path):
    nlp = train_pipeline(make_tagged_examples(), "clause_finder", steps=400, model=model)
    nlp.to_disk(tmp_path)
    nlp = spacy.load(tmp_path)
    assert nlp.evaluate(make_tagged_examples())["spans_clauses_f"] == 1
    with pytest.raises(NeuralChunkError, match="reads token.tag_, which is not set"):
        nlp("w w w .")


def test_side_tasks_need_tags_only_in_training():
    def compute_loss(side_tasks):
        nlp = train_pipeline(
            make_tagged_examples(),
            "clause_finder",
            0,
            model=SMALL_FINDER | {"side_tasks": side_tasks},
        )
        assert "clauses" in nlp("w w .").spans
        return nlp.update(make_tagged_examples())["clause_finder"]

    assert compute_loss(["tag", "chunks"]) > compute_loss([]) + 20


def test_crossing_gold_clauses_are_named_in_error():
    gold = make_gold_doc("[S a b] c", "clauses")
    gold.spans["clauses"].append(Span(gold, 1, 3, "S"))
    with pytest.raises(NeuralChunkError, match="S 'a b'.* crosses S 'b c'"):
        make_pipeline("clause_finder").initialize(lambda: [make_example(gold)])
