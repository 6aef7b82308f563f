"""Checking that predicted heads form trees, and finding the best tree where they do not."""

import numpy as np

from ..layout import Bools, Ints


def find_invalid_trees(heads: Ints, starts_sentence: Bools) -> Ints:
    """Return the indices of the sentences whose heads are not one tree.

    heads: [tokens] The index of each token's head. A root is its own head.
    starts_sentence: [tokens] The sentence starts. The first must be true.
    """
    sentence, is_root = starts_sentence.cumsum() - 1, heads == np.arange(len(heads))
    ancestors = heads
    for _ in range(int(np.bincount(sentence).max()).bit_length()):  # pointer doubling
        ancestors = ancestors[ancestors]
    is_invalid = np.bincount(sentence, is_root) != 1
    is_invalid[sentence[~is_root[ancestors] | (sentence[heads] != sentence)]] = True
    return is_invalid.nonzero()[0]


def find_best_tree(scores: np.ndarray) -> list[int]:
    """Find the maximum spanning tree with exactly one root, in quadratic time.

    This is the Chu-Liu-Edmonds algorithm with the root constraint of Gabow and Tarjan (1984). Each
    cycle is contracted into its first node, in place.

    scores: [dependents, heads] Finite scores. The diagonal has each word's score as the root.
    Returns each word's head. The root is its own head.
    """
    n = len(scores)
    # Column n stands for the root.
    arcs = np.concatenate([scores, scores.diagonal()[:, None]], 1, dtype=np.float64)
    np.fill_diagonal(arcs, -np.inf)
    heads, nodes, contractions = arcs.argmax(1).tolist(), list(range(n)), []
    while True:
        if not (cycle := _find_cycle(heads, nodes)):
            if len(roots := [node for node in nodes if heads[node] == n]) == 1:
                break
            # Demote the root that loses least. If that closes a cycle, it may still be chosen.
            alternatives = arcs[roots, :n]
            root = roots[(arcs[roots, n] - alternatives.max(1)).argmin()]
            heads[root] = int(arcs[root, :n].argmax())
            if not (cycle := _find_cycle(heads, [root])):
                arcs[root, n] = -np.inf
                continue
        first, members, cycle_heads = cycle[0], set(cycle), [heads[node] for node in cycle]
        entering, leaving = arcs[cycle] - arcs[cycle, cycle_heads][:, None], arcs[:, cycle]
        contractions.append((cycle, cycle_heads, entering.argmax(0), leaving.argmax(1), nodes))
        arcs[:, first], arcs[first] = leaving.max(1), entering.max(0)
        arcs[:, cycle[1:]] = arcs[first, first] = -np.inf
        nodes = [node for node in nodes if node == first or node not in members]
        heads = [first if head in members else head for head in heads]
        heads[first] = int(arcs[first].argmax())

    for cycle, cycle_heads, entered, left, nodes in reversed(contractions):
        outer_head = heads[cycle[0]]
        for node in nodes:
            if heads[node] == cycle[0]:
                heads[node] = cycle[left[node]]
        for node, head in zip(cycle, cycle_heads, strict=True):
            heads[node] = head
        heads[cycle[entered[outer_head]]] = outer_head
    return [node if head == n else head for node, head in enumerate(heads)]


def _find_cycle(heads: list[int], nodes: list[int]) -> list[int]:
    """Return a cycle that one of `nodes` leads to, or []. `len(heads)` is the root's head."""
    visitors = [*[-1] * len(heads), len(heads)]
    for start in nodes:
        node = start
        while visitors[node] < 0:
            visitors[node], node = start, heads[node]
        if visitors[node] == start:
            cycle = [node]
            while heads[cycle[-1]] != node:
                cycle.append(heads[cycle[-1]])
            return cycle
    return []
