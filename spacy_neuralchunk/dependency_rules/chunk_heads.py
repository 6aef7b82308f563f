"""The head word of each chunk, in trees that may disagree with the chunks."""

import numpy as np

from ..text.token_flags import Flags, Ints
from .trees import Trees, find_top_ancestors

_MODIFIER_RELATIONS = ("det", "amod", "compound", "nummod", "nmod", "quantmod", "advmod")
_MAX_RANK = 4


def score_chunk_heads(trees: Trees, chunk: Ints) -> Ints:
    """[tokens] Score each token as the head of its chunk.

    The score is positive for one head in each chunk that has a content word, and for the conjuncts
    and appositions of that head. The negative scores rank the other tokens.

    trees: The parses.
    chunk: [tokens] An increasing ID that the tokens of each chunk share.
    """
    is_content, rank = _rank_tokens(trees)
    is_outermost = is_content & ((chunk[trees.head] != chunk) | trees.is_root)
    is_item = is_content & trees.has_dep("conj", "appos")
    is_head = _select_heads(chunk, is_outermost, rank) == trees.index
    is_head = trees.add_descendants(is_outermost & (is_head | is_item), is_item)
    return np.where(is_head, 1, rank - _MAX_RANK - 1)


def attach_modifiers(trees: Trees, chunk: Ints, is_in_noun_phrase: Flags) -> Ints:
    """[tokens] Return the head indices, with each modifier attached inside its noun phrase.

    A modifier keeps its outside head if the change would create a cycle.

    trees: The parses.
    chunk: [tokens] An increasing ID that the tokens of each chunk share.
    is_in_noun_phrase: [tokens] The tokens of NP chunks.
    """
    is_outermost = is_in_noun_phrase & ((chunk[trees.head] != chunk) | trees.is_root)
    is_moved = is_outermost & trees.is_word & trees.has_dep(*_MODIFIER_RELATIONS)
    if not is_moved.any():
        return trees.head
    is_content, rank = _rank_tokens(trees)
    chunk_head = _select_heads(chunk, is_outermost & is_content, rank)
    head = np.where(is_moved & (chunk_head != trees.index), chunk_head, trees.head)
    return np.where(trees.is_root[find_top_ancestors(head)], head, trees.head)


def _rank_tokens(trees: Trees) -> tuple[Flags, Ints]:
    """Return a mask of the content words, and each token's fitness as a head, up to `_MAX_RANK`."""
    is_content = trees.is_word & ~trees.has_dep("case", "cc")
    is_noun = trees.has_pos("NOUN", "PROPN", "PRON")
    rank = 1 + is_noun + 2 * ~trees.has_dep(*_MODIFIER_RELATIONS)
    return is_content, np.where(is_content, rank, 0)


def _select_heads(chunk: Ints, is_candidate: Flags, rank: Ints) -> Ints:
    """[tokens] Return the last candidate of the highest rank in each token's chunk, or 0."""
    (candidates,), n_tokens = is_candidate.nonzero(), len(chunk)
    best = np.zeros(n_tokens + 1, np.int64)
    np.maximum.at(best, chunk[candidates], rank[candidates] * n_tokens + candidates)
    return best[chunk] % max(n_tokens, 1)
