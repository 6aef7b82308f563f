"""The conversion of per-word bracket counts to clauses."""

import numpy as np
import pytest

from spacy_neuralchunk.networks.heads.clauses import MAX_CLAUSE_LENGTH, match_clause_brackets
from spacy_neuralchunk.networks.labels import UNKNOWN_LABEL, TreeColumn
from spacy_neuralchunk.networks.layout import build_layout


def match_brackets(sentences):
    """Return the sorted (start row, end row, label) for each sentence's (opens, closes) pairs."""
    layout = build_layout(np.array(list(map(len, sentences))))
    targets = np.full((len(layout.cell), len(TreeColumn)), UNKNOWN_LABEL)
    targets[layout.is_token[:, 0] > 0, TreeColumn.CLAUSE_STARTS :] = np.concatenate(sentences)
    spans = match_clause_brackets(targets, layout)
    return sorted(zip(*(array.tolist() for array in spans[:3]), strict=True))


def generate_clauses(rng, start, end):
    """Return random nested ranges between `start` and `end`."""
    clauses = [(start, end)] if rng.random() < 0.6 else []
    if end - start > 1:
        middle = int(rng.integers(start + 1, end))
        clauses += generate_clauses(rng, start, middle) + generate_clauses(rng, middle, end)
    return clauses


def test_bracket_counts_round_trip():
    rng, sentences, expected, first_row = np.random.default_rng(0), [], [], 1
    for length in rng.integers(1, 12, 50).tolist():
        sentences.append(counts := np.zeros((length, 2), np.int64))
        for start, end in generate_clauses(rng, 0, length):
            counts[[start, end - 1], [0, 1]] += 1
            expected.append((first_row + start, first_row + end, 1))
        first_row += length + 1
    assert match_brackets(sentences) == sorted(expected)


@pytest.mark.parametrize(
    "counts",
    [
        pytest.param([(2, 0), (0, 1)], id="unclosed"),
        pytest.param([(0, 1), (1, 0)], id="closed before it opens"),
        pytest.param([(1, 0), (UNKNOWN_LABEL, UNKNOWN_LABEL), (0, 1)], id="unknown"),
        pytest.param([(1, 1)] * (MAX_CLAUSE_LENGTH + 1), id="too long"),
    ],
)
def test_invalid_counts_affect_only_containing_sentence(counts):
    valid, end = [(1, 0), (0, 1)], 4 + len(counts)
    expected = [(1, 3, 1), (4, end, UNKNOWN_LABEL), (end + 1, end + 3, 1)]
    assert match_brackets([valid, counts, valid]) == expected
