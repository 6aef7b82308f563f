"""The dependency tree algorithms against brute force."""

from functools import cache
from itertools import product

import numpy as np
import pytest

from spacy_neuralchunk.networks.decoding.trees import find_best_tree, find_invalid_trees


def is_tree(heads):
    """Whether `heads` has one root, which every word reaches."""
    ancestors = range(len(heads))
    for _ in heads:
        ancestors = [heads[word] for word in ancestors]
    return len(set(ancestors)) == 1


@cache
def enumerate_trees(length):
    return [heads for heads in product(range(length), repeat=length) if is_tree(heads)]


def test_invalid_trees_match_brute_force():
    sentences = [heads for n in range(1, 6) for heads in product(range(n), repeat=n)]
    lengths = np.array(list(map(len, sentences)))
    firsts = (lengths.cumsum() - lengths).repeat(lengths)
    invalid = find_invalid_trees(np.concatenate(sentences) + firsts, firsts == range(len(firsts)))
    assert invalid.tolist() == [i for i, heads in enumerate(sentences) if not is_tree(heads)]
    assert len(sentences) - len(invalid) == sum(n ** (n - 1) for n in range(1, 6))  # by Cayley


def test_head_in_another_sentence_is_invalid():
    starts_sentence = np.array([True, False, True, False])
    assert find_invalid_trees(np.array([0, 0, 2, 1]), starts_sentence).tolist() == [1]


def test_long_chain_is_valid():
    heads = np.maximum(np.arange(257) - 1, 0)
    assert not len(find_invalid_trees(heads, np.arange(257) == 0))


@pytest.mark.parametrize("has_ties", [False, True])
def test_best_tree_matches_brute_force(has_ties):
    rng = np.random.default_rng(0)
    for length in rng.integers(1, 6, 400).tolist():
        scores = rng.normal(size=(length, length)) + np.eye(length) * rng.normal() * 2
        scores = scores.round() if has_ties else scores
        heads, words = find_best_tree(scores), np.arange(length)
        assert is_tree(heads)
        expected = scores[words, enumerate_trees(length)].sum(1).max()
        assert scores[words, heads].sum() == pytest.approx(expected)
