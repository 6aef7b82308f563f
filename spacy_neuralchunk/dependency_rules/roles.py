"""Each word's role for a verb, and its function in its noun phrase."""

import numpy as np

from ..networks.heads.roles import Role
from ..text.token_flags import Flags, Ints
from .trees import Trees


def derive_verb_roles(trees: Trees) -> tuple[Ints, Ints]:
    """Return each token's `Role` in `trees`, and its verb's index minus its own, both [tokens].

    A copula counts as the verb of its clause.
    """
    has_dep, head = trees.has_dep, trees.head
    predicate_verb = find_predicate_verbs(trees)
    has_copula, verb = predicate_verb != trees.index, predicate_verb[head]

    # A negation may depend on a dependent of the verb: "is no longer", "is hardly new".
    is_negation = _is_negative(trees) & has_dep("advmod")
    is_indirect = is_negation & ~trees.is_verb[verb] & has_dep("advmod", "xcomp")[head]
    is_joined = is_indirect & has_dep("advmod")[head] & trees.has_text(trees.cues.joined_negations)
    is_negation[head[is_joined]] = True
    verb[is_indirect] = predicate_verb[head[head[is_indirect]]]

    has_object = trees.has_child_dep("obj")
    is_expletive = has_dep("expl") & ~is_reflexive(trees)
    has_subject = trees.has_child(has_dep("nsubj", "csubj") | is_expletive)
    is_particle = has_dep("advmod") & trees.has_text(trees.cues.particles) & (verb < trees.index)
    is_predicate = has_dep("xcomp") & ~trees.is_verb | has_dep("xcomp:predicate")
    is_conjunct = has_dep("conj") | has_dep("dep") & (head < trees.index)
    rules = {
        Role.NEGATION: is_negation,
        Role.SUBJECT: has_dep("nsubj") | is_expletive & ~trees.has_child_dep("nsubj")[head],
        Role.OBJECT: has_dep("obj"),
        Role.PASSIVE_AUXILIARY: has_dep("aux:pass"),
        Role.AUXILIARY: has_dep("aux") & trees.is_verb,
        Role.PARTICLE: has_dep("compound:prt") | is_particle,
        Role.COMPLEMENT: is_predicate & ~has_copula & ~has_object[head],
        Role.CONJUNCT: is_conjunct & trees.is_verb & ~has_subject,
    }
    role = np.select(list(rules.values()), list(rules), Role.NONE)
    role[has_copula], verb[has_copula] = Role.COMPLEMENT, predicate_verb[has_copula]
    role[~trees.is_verb[verb] | (verb == trees.index)] = Role.NONE
    return role, (verb - trees.index) * (role > 0)


def find_predicate_verbs(trees: Trees) -> Ints:
    """[tokens] Return the index in `trees` of each token's copula or light verb, or its own."""
    is_light = trees.has_dep("compound:lvc") & trees.is_verb & ~trees.is_verb[trees.head]
    predicate_verb, is_support = trees.index.copy(), trees.has_dep("cop") | is_light
    predicate_verb[trees.head[is_support]] = trees.index[is_support]
    return predicate_verb


def is_reflexive(trees: Trees) -> Flags:
    """[tokens] Flag the expletives in `trees` that are part of their verb, not its subject."""
    is_oblique = trees.has_feature("Reflex=Yes", "Case=Acc", "Case=Dat")
    is_marked = trees.has_dep("expl:pv", "expl:pass", "expl:impers", "expl:comp")
    return is_marked | trees.has_dep("expl") & is_oblique


def score_verbs(trees: Trees) -> Ints:
    """[tokens] Return 1 for each verb in `trees`, 0 for a word with a verb's dependents, or -1."""
    return np.where(trees.is_verb, 1, trees.has_child_dep("nsubj", "obj", "aux") - 1)


def find_determiners(trees: Trees) -> Flags:
    """[tokens] Flag the determiners in `trees` that a key phrase omits.

    It keeps a negative one, and one in a compound, such as "all" in "all-day".
    """
    is_possessive = trees.has_dep("nmod:poss") & trees.has_pos("PRON", "DET")
    is_compound = ~trees.has_space_after & np.roll(trees.has_text(("-",)), -1)
    is_conjunct = trees.has_dep("conj") & trees.has_pos("DET", "PRON")
    is_determiner = trees.add_descendants(trees.has_dep("det"), is_conjunct)
    is_determiner |= trees.has_dep("clf") & is_determiner[trees.previous_word]
    return (is_determiner | is_possessive) & ~_is_negative(trees) & ~is_compound


def _is_negative(trees: Trees) -> Flags:
    is_marked = trees.has_dep("advmod:neg") | trees.has_feature("Polarity=Neg", "PronType=Neg")
    return (is_marked | trees.has_text(trees.cues.negations)) & ~trees.has_dep("cc")
