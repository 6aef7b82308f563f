"""Chunks from dependency trees, near CoNLL-2000's conventions. docs/treebanks.md states the rules.

Some relations join a word to a host. A chunk consists of an anchor, which is a word that joins no
host, and the contiguous words that join it directly or indirectly.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from spacy.tokens import Doc

from ..spans.chunks import Chunk
from ..text.token_flags import Flags, Ints
from .roles import find_predicate_verbs, is_reflexive
from .trees import CLAUSE_PUNCTUATION, Trees, find_top_ancestors, has_flag_between

_SEPARATORS = (*CLAUSE_PUNCTUATION, *"、：()（）[]/?.。")


def has_universal_relations(docs: Sequence[Doc]) -> bool:
    """Whether `docs` use Universal Dependencies relations, as the rules need, not TIGER or SUD."""
    return bool(Trees.from_docs(docs).find_known_schemes([0, sum(map(len, docs))])[0])


def derive_chunks(docs: Sequence[Doc]) -> list[list[Chunk]]:
    """Return the chunks of each of the parsed `docs`."""
    trees = Trees.from_docs(docs)
    is_nominal = _find_nominals(trees)
    anchor = _find_anchors(trees, *_find_joins(trees, is_nominal))
    words = trees.index[trees.is_word]
    anchors, firsts, sizes = np.unique(anchor[words], return_index=True, return_counts=True)
    starts, ends = words[firsts], words[firsts + sizes - 1] + 1
    labels = _assign_labels(trees, is_nominal, anchor)[anchors]
    offsets, chunks = [0, *accumulate(map(len, docs))], [list[Chunk]() for _ in docs]
    doc_indices = np.searchsorted(offsets, starts, "right") - 1
    columns = (column.tolist() for column in (doc_indices, starts, ends, labels))
    for i, start, end, label in zip(*columns, strict=True):
        if label:
            chunks[i].append(Chunk(start - offsets[i], end - offsets[i], label))
    return chunks


def _find_nominals(trees: Trees) -> Flags:
    """Flag the nouns, and the other words in a noun's syntactic position."""
    is_argument = trees.has_dep("nsubj", "obj", "iobj", "nmod", "pobj", "expl")
    is_argument |= trees.has_child_dep("det", "nummod")
    is_argument |= trees.has_child_dep("case") & ~trees.has_pos("ADV")
    # Chinese nominalizes a word with a particle, which becomes its head.
    is_argument |= trees.has_pos("PART") & trees.has_child_dep("compound")
    is_noun = trees.has_pos("NOUN", "PROPN", "PRON", "NUM", "SYM", "X", "DET")
    is_verbal_noun = trees.has_child_dep("det") & ~trees.has_child_dep("nsubj", "aux")
    return np.where(trees.is_verb, is_verbal_noun, is_noun | is_argument)


def _find_joins(trees: Trees, is_nominal: Flags) -> tuple[Ints, Flags, Flags]:
    """Return each word's host, a mask of the strong joins, and a mask of the weak joins.

    A weak join holds only for a word that lies between other words of the chunk.
    """
    has_dep, head, index = trees.has_dep, trees.head, trees.index
    is_before, has_case = index < head, trees.has_child_dep("case")
    is_part = has_dep("flat", "fixed", "goeswith", "clf", "compound") & ~has_dep("compound:prt")
    is_hyphen = trees.has_text(("-",)) & ~trees.has_space_after
    is_part |= (head == index + 2) & ~trees.has_space_after & np.roll(is_hyphen, -1)
    is_name_link = has_dep("case", "cc") & has_dep("flat")[head]

    is_bare = ~has_case & ~trees.has_child_dep("obl", "nmod", "obj", "xcomp", "ccomp")
    is_modifier = has_dep("amod", "nummod") & (is_before | is_bare) | has_dep("det", "quantmod")
    is_case_particle = has_dep("case") & trees.has_pos("PART")
    is_modifier |= is_before & (has_dep("nmod") & ~has_case | is_case_particle)
    is_modifier &= (is_nominal | ~trees.is_verb)[head]
    is_item = is_modifier[head] | trees.has_pos("ADJ") & trees.has_pos("ADJ")[head]
    is_item &= has_dep("conj") & is_bare & ~trees.has_child_dep("det", "nsubj", "cop")

    is_negation = has_dep("advmod:neg") | has_dep("advmod") & trees.has_feature("Polarity=Neg")
    is_graded = trees.has_pos("ADJ", "ADV", "NUM") | has_dep("amod")
    is_degree = has_dep("advmod") & is_before & is_graded[head] & ~is_negation

    # The auxiliaries of a non-verbal predicate join its copula.
    verb = find_predicate_verbs(trees)[head]
    is_aux = has_dep("aux") | has_dep("mark") & (trees.has_pos("PART") | trees.is_verb)
    is_aux |= is_reflexive(trees) | is_negation & (index < verb)
    is_aux |= has_dep("cop") & trees.is_verb[head]
    is_chained = has_dep("xcomp") & trees.is_verb | has_dep("cop") & has_dep("xcomp")[head]
    verb = np.where(has_dep("cop"), np.where(is_chained, head[head], head), verb)
    is_adjunct = has_dep("advmod") & ~is_degree | has_dep("mark") & has_dep("xcomp")[head]
    is_aux = (is_aux | is_chained) & trees.is_verb[verb]
    is_adjunct &= trees.is_verb[verb]
    host = np.where((is_aux | is_adjunct) & ~is_part, verb, head)

    # CoNLL-2000 starts a chunk at the possessive marker: [the chef] ['s special].
    is_possessive = is_case_particle & has_dep("nmod:poss")[head] & ~is_before
    host[is_possessive] = head[head[is_possessive]]

    is_separator = trees.has_text(_SEPARATORS) & ~trees.is_word & ~is_hyphen
    is_separated = has_flag_between(is_separator, np.minimum(index, host), np.maximum(index, host))
    is_listed = is_item | is_before & has_dep("amod", "det", "nummod") & is_nominal[head]
    is_strong = is_part | is_name_link | is_modifier | is_item | is_degree | is_aux
    is_strong = is_strong & (~is_separated | is_listed) | is_possessive
    is_weak = is_adjunct & ~is_strong | has_dep("cc")
    return host, is_strong & (host != index), is_weak & (host != index)


def _find_anchors(trees: Trees, host: Ints, is_strong: Flags, is_weak: Flags) -> Ints:
    """Return the anchor of each word's chunk. Joins are removed until every chunk is contiguous."""
    index, is_word = trees.index, trees.is_word
    joins = (is_strong | is_weak) & is_word & is_word[host]
    while True:
        anchor = find_top_ancestors(np.where(joins, host, index))
        run = np.cumsum(is_word & (anchor != anchor[trees.previous_word]))
        is_core = trees.add_descendants(~joins & is_word, joins & is_strong)
        first, last = np.full(run[-1] + 1, len(index)), np.full(run[-1] + 1, -1)
        np.minimum.at(first, run[is_core], index[is_core])
        np.maximum.at(last, run[is_core], index[is_core])
        removed = joins & is_weak & ((index < first[run]) | (index > last[run]))
        removed |= joins & (run != run[host])
        if not removed.any():
            return anchor
        joins &= ~removed


def _assign_labels(trees: Trees, is_nominal: Flags, anchor: Ints) -> np.ndarray:
    """Return the label of the chunk that each word would anchor, or "" for no chunk."""
    has_dep, has_pos = trees.has_dep, trees.has_pos
    has_verb = np.bincount(anchor[trees.is_verb & has_dep("compound")], minlength=len(anchor)) > 0
    is_light = has_verb & trees.has_child(trees.is_verb & (trees.index > trees.head))
    is_nonfinite = trees.has_feature("VerbForm=Inf", "VerbForm=Ger", "VerbForm=Part")
    is_nonfinite &= ~trees.has_child_dep("nsubj", "aux")
    rules = [
        ("CONJP", has_dep("cc") & trees.has_child_dep("fixed")),
        ("", has_dep("cc")),
        ("PRT", has_dep("compound:prt")),
        ("PP", has_dep("case", "obl:prep") | has_dep("mark") & is_nonfinite[trees.head]),
        ("SBAR", has_dep("mark")),
        ("", has_dep("advmod") & has_pos("PART", "CCONJ")),
        ("ADVP", has_dep("advmod") & ~trees.is_verb),
        ("VP", trees.is_verb & ~is_nominal | is_light),
        ("NP", is_nominal),
        ("ADJP", has_pos("ADJ")),
        ("ADVP", has_pos("ADV")),
        ("PP", has_pos("ADP")),
        ("SBAR", has_pos("SCONJ")),
        ("INTJ", has_pos("INTJ")),
    ]
    return np.select([mask for _, mask in rules], [label for label, _ in rules], "")
