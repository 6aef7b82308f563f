"""The boundaries of the flat view, which splits a sentence into self-contained segments."""

import numpy as np
from numpy.typing import NDArray

from ..text.token_flags import Flags
from .trees import CLAUSE_PUNCTUATION, Trees, has_flag_between

_MAX_SUBORDINATOR_LENGTH = 3  # words, as in "as soon as"
# Without a semicolon, a sentence has several segments only if it has one of these relations.
_CLAUSE_RELATIONS = ("conj", "appos", "advcl", "acl", "ccomp", "parataxis", "dep")
# The cost of a cut between a dependent's subtree and the side of its head. Later entries override.
_ATTACHMENT_COSTS = {
    ("nsubj", "csubj"): 4,
    ("obj", "iobj", "xcomp", "pcomp"): 6,
    ("advmod", "dep", "xcomp:predicate"): 7,
    ("obl", "agent", "conj", "cc"): 4,
    ("acl", "appos", "ccomp"): 3,
    ("advcl", "acl:relcl", "parataxis"): 2,
}
_MAX_ATTACHMENT_COST = 12


def find_segment_starts(trees: Trees, starts_sentence: Flags) -> Flags:
    """[tokens] Flag the first word of each segment that does not start a sentence.

    trees: The parses.
    starts_sentence: [tokens] The sentence starts, including the first token.
    """
    has_dep, head, index, cues = trees.has_dep, trees.head, trees.index, trees.cues
    is_semicolon = trees.has_text((";", "；"))
    if not (is_semicolon | has_dep(*_CLAUSE_RELATIONS)).any():
        return np.zeros(len(index), bool)
    first, last = trees.subtree_bounds
    # Limited to the sentence, so that no result depends on the adjacent Docs of a batch.
    limits, sentence = np.append(starts_sentence.nonzero()[0], len(index)), starts_sentence.cumsum()
    previous_word = np.maximum(trees.previous_word, limits[sentence - 1])
    next_word = np.minimum(trees.next_word, limits[sentence])
    has_subject = trees.has_child_dep("nsubj", "csubj", "expl")
    is_predicate = trees.is_verb | trees.has_child_dep("cop")
    is_pause = trees.has_text(CLAUSE_PUNCTUATION)
    pause_before = has_flag_between(is_pause, previous_word[first], first)
    pause_after = has_flag_between(is_pause, last, next_word[last])

    # Parsers label one half of a comma splice as `ccomp`, `parataxis` or `dep` of the other.
    is_reported = trees.has_lemma(cues.reporting_verbs)
    is_spliced = has_dep("ccomp", "parataxis", "dep") & ~trees.has_child_dep("mark")
    is_spliced &= ~is_reported[head] & ~is_reported & (last > first)
    # A complement clause rarely precedes both its verb and that verb's subject, except in a run-on.
    is_run_on = has_subject & has_subject[head] & has_dep("ccomp", "parataxis")
    is_spliced &= np.where(index < head, pause_after | is_run_on, pause_before)
    is_linked = has_dep("conj", "advcl", "xcomp")
    is_main = trees.add_descendants(trees.is_root, is_linked | is_spliced)
    # The main clauses, and the complement clauses that end them.
    is_open = trees.add_descendants(is_main, is_linked | has_dep("ccomp") & (last == last[head]))

    before = previous_word[first]
    opener = np.where(has_dep("cc")[before] & ~has_dep("cc")[first], before, first)
    is_contrast = trees.has_text(cues.contrasts)[opener] & ~trees.has_child_dep("cc:preconj")[head]
    has_pause = has_flag_between(is_pause, previous_word[opener], first)
    is_command = is_predicate & ~has_subject[head] & trees.is_root[head] & has_pause
    has_adjective = trees.has_child_dep("amod") & ~is_predicate
    is_verbless = has_adjective & has_adjective[head] & has_pause & ~has_dep("xcomp")[head]
    is_statement = is_main[head] & (has_subject | is_command | is_verbless & trees.is_root[head])
    is_contrast &= (is_open | has_dep("obj") & is_open[head])[head]
    is_coordinated = has_dep("conj", "appos") & (is_statement | is_contrast)

    is_infinitive = trees.has_child(trees.has_text(cues.infinitives))
    is_adverbial = has_dep("advcl") & has_subject & ~is_infinitive
    is_adverbial |= _has_subordinator(trees, has_subject & has_dep("ccomp", "advcl", "acl"))
    is_adverbial &= (is_open & is_predicate)[head]
    is_adverbial &= is_main[head] | (index > head)  # "She said that if it rains, ..." stays whole
    is_spliced &= is_main[head]
    # Parsers may attach "in case" beside the clause that it introduces, which then has no opener.
    has_opener = (has_dep("mark", "advmod", "aux") | is_pause)[first] | pause_before
    is_bare_object = has_dep("pobj") & trees.has_pos("NOUN") & (head == index - 1)
    is_introduced = is_adverbial & ~has_opener & is_bare_object[before] & (index > head)
    opener = np.where(is_introduced, head[before], opener)

    starts = np.zeros(len(index) + 1, bool)
    starts[opener[is_coordinated | is_adverbial | is_spliced]] = True
    is_detached = is_spliced & (index < head) | is_adverbial & is_main[head]
    starts[next_word[last[is_detached]]] = True
    starts[next_word[is_semicolon]] = True
    starts = starts[:-1] & trees.is_word & ~_is_in_brackets(trees, starts_sentence)

    # A segment of only conjunctions, adverbs or interjections joins the next one.
    bounds = np.flatnonzero(starts | starts_sentence)
    is_content = trees.is_word & ~trees.has_pos("CCONJ", "SCONJ", "ADV", "INTJ")
    starts[bounds[1:][~has_flag_between(is_content, bounds[:-1], bounds[1:])]] = False
    return starts & ~starts_sentence


def compute_cut_costs(trees: Trees) -> NDArray[np.float64]:
    """[tokens] Return the cost of a cut before each word, which is low at a weak attachment."""
    has_dep, head, index = trees.has_dep, trees.head, trees.index
    first, last = trees.subtree_bounds
    attachment = np.full(len(index), _MAX_ATTACHMENT_COST, np.float64)
    for relations, cost in _ATTACHMENT_COSTS.items():
        attachment[has_dep(*relations)] = cost
    is_noun_modifier = has_dep("obl", "nmod") & (index > head) & ~trees.is_verb[head]
    attachment[is_noun_modifier] = (
        5 + 3 * trees.has_text(trees.cues.genitives)[first][is_noun_modifier]
    )
    attachment[has_dep("conj", "cc") & trees.is_verb[head]] = 2
    attachment[has_dep("xcomp") & trees.is_verb] = 4
    attachment[has_dep("nsubj") & (last - first < 3)] = 8

    costs = np.full(len(index) + 1, _MAX_ATTACHMENT_COST, np.float64)
    is_dependent = trees.is_word & ~trees.is_root
    boundary = np.where(index > head, first, trees.next_word[last])
    np.minimum.at(costs, boundary[is_dependent], attachment[is_dependent])
    # A cut inside a subtree also crosses the arcs that pass over that subtree.
    left, right = np.minimum(index, head)[is_dependent], np.maximum(index, head)[is_dependent]
    n_arcs = np.bincount(left + 1, minlength=len(costs)) - np.bincount(
        right + 1, minlength=len(costs)
    )
    is_pause = trees.has_text((*CLAUSE_PUNCTUATION, "(", ")"))
    has_pause = has_flag_between(is_pause, trees.previous_word, index)
    is_leading = trees.has_pos("ADP", "CCONJ", "SCONJ", "DET") & ~has_dep("compound:prt")
    follows_leading = (is_leading | has_dep("aux", "mark"))[trees.previous_word]
    costs = costs[:-1] + 0.5 * n_arcs.cumsum()[:-1] + 8 * follows_leading
    return np.where(has_pause, costs / 3, costs)


def _has_subordinator(trees: Trees, is_clause: Flags) -> Flags:
    """Flag the adverbials made of a few function words and a clause: "in case it breaks"."""
    first, last = trees.subtree_bounds
    is_content = trees.has_dep("det", "amod", "nmod", "nsubj", "obj")
    is_content |= trees.has_pos("PRON", "PROPN", "NUM") | trees.has_feature("Number=Plur")
    has_mark, mask = trees.has_child_dep("mark"), np.zeros(len(first), bool)
    clauses = ancestors = np.flatnonzero(is_clause)
    for _ in range(2):
        ancestors = trees.head[ancestors]
        n_words = first[clauses] - first[ancestors]
        is_match = (n_words > 0) & (n_words <= _MAX_SUBORDINATOR_LENGTH)
        is_match &= last[clauses] == last[ancestors]
        is_match &= ~has_flag_between(is_content, first[ancestors], first[clauses])
        is_match &= has_mark[clauses] | ~trees.is_verb[ancestors]  # "provided that", not "saying"
        mask[ancestors[is_match]] = True
    is_purpose = trees.has_text(trees.cues.infinitives)[first]
    return mask & trees.has_dep("obl", "advcl", "advmod") & ~is_purpose


def _is_in_brackets(trees: Trees, starts_sentence: Flags) -> Flags:
    depth = np.cumsum(trees.has_text(("(", "[")).astype(int) - trees.has_text((")", "]")))
    sentence_start = np.maximum.accumulate(trees.index * starts_sentence)
    return depth > np.append(0, depth)[sentence_start]
