"""Whether a clause asserts what it says, and whether it negates it."""

from collections.abc import Sequence

from ..dependency_rules.token_tree import PREDICATE, PREPOSITION, VERB_POS, TokenTree
from ..text.languages.en import function_words

_COMPLEMENT_RELATIONS = ("ccomp", "xcomp", "obj", PREPOSITION)
_NEGATION_RELATIONS = ("advmod:neg", "advmod", "cc:preconj", "det")
_MAX_AUXILIARY_DISTANCE = 4  # tokens
_ARGUMENTS = ("obj", PREDICATE, "xcomp", PREPOSITION)


class AssertionScopes:
    """Finds the tokens of `tree` that a wish, a condition, a question or a negation governs."""

    def __init__(self, tree: TokenTree) -> None:
        self.tree = tree
        self._is_hypothetical: dict[int, bool] = {}
        words = set(tree.word)
        self._has_negative_conjunction = bool(words & function_words.NEGATIVE_CONJUNCTIONS)
        self._has_disjunction = self._has_negative_conjunction or "or" in words
        self.negation_words = tree.cues.negations | function_words.NEGATIVE_CONJUNCTIONS

    def is_hypothetical(self, i: int) -> bool:
        """Whether token `i` is inside a wish, a condition or a question."""
        known, path = self._is_hypothetical, []
        while i not in known:
            known[i] = self._starts_hypothesis(i)
            if not known[i] and not self._is_independent(i):
                path.append(i)
                i = self.tree.head[i]
        known |= dict.fromkeys(path, known[i])
        return known[i]

    def _is_independent(self, i: int) -> bool:
        """Whether the subtree of token `i` is asserted even if its head is not."""
        tree, head = self.tree, self.tree.head[i]
        match tree.relation[i]:
            case "parataxis":
                return True
            case "ccomp":  # Parsers give this label to the first clause of a comma splice.
                return i < head
            case "advcl":
                return bool(tree.get_children(i, "mark"))
            case "conj" if tree.pos[i] in VERB_POS:
                is_contrast = tree.get_conjunction_text(i) in tree.cues.contrasts
                return is_contrast or tree.is_clause(i) and tree.relation[head] in ("ROOT", "conj")
            case "amod":  # A definite phrase presupposes its modifiers, unless they select.
                return self.is_definite(head) and not tree.word[i].endswith("est")
            case "nsubj" | "obl:npmod" | "dep":  # a fragment: "Poor food, would not return"
                return "," in tree.word[max(i, head - _MAX_AUXILIARY_DISTANCE) : head]
        return False

    def is_definite(self, noun: int) -> bool:
        """Whether `noun` has a definite determiner."""
        words = (self.tree.word[i] for i in self.tree.find_children(noun, "det", "nmod:poss"))
        return not function_words.DEFINITE_DETERMINERS.isdisjoint(words)

    def _starts_hypothesis(self, i: int) -> bool:
        tree, head = self.tree, self.tree.head[i]
        is_complement = tree.relation[i] in _COMPLEMENT_RELATIONS and head < i
        if is_complement and tree.get_lemma(head) in function_words.DESIRE_VERBS:
            return True
        if tree.pos[i] not in VERB_POS:
            return False
        words = {tree.word[j] for j in tree.find_children(i, "mark", "advmod", "aux")}
        if not words.isdisjoint(function_words.HYPOTHETICAL_MARKERS):
            return True
        if not words.isdisjoint(function_words.HYPOTHETICAL_MODALS):
            return tree.get_lemma(i) not in function_words.ADVICE_VERBS
        return any("?" in tree.word[j] for j in tree.get_children(i, "punct"))

    def find_negations(self, i: int) -> list[int]:
        """Return the negations among the dependents of token `i` and of its adverbs."""
        tree = self.tree
        words = tree.find_children(i, *_NEGATION_RELATIONS)
        words += [k for j in words for k in tree.find_children(j, "advmod:neg", "advmod")]
        return [
            j
            for j in words
            if tree.word[j] in self.negation_words
            and function_words.FOCUS_ADVERBS.isdisjoint(tree.word[j + 1 : j + 2])
        ]

    def find_clause_negations(self, verb: int) -> list[int]:
        """Return the negations of `verb`, of its subject, and of a governor such as "think"."""
        tree, negations = self.tree, self.find_negations(verb)
        for subject in tree.find_subjects(verb):
            is_negative = tree.word[subject] in function_words.NEGATIVE_QUANTIFIERS
            negations += [subject] if is_negative else self.find_negations(subject)
        head = tree.head[verb]
        is_complement = tree.relation[verb] in ("ccomp", "xcomp") and head < verb
        if is_complement and tree.get_lemma(head) in function_words.NEGATION_RAISING_VERBS:
            negations += self.find_negations(head)
        return negations + self.find_coordination_negations(verb)

    def find_coordination_negations(self, verb: int) -> list[int]:
        """Return a "nor" before `verb`, or the negation that it shares: "didn't call or write"."""
        tree, conjunction = self.tree, self.tree.find_conjunction(verb)
        if conjunction is None or tree.word[conjunction] not in function_words.DISJUNCTIONS:
            return []
        if tree.word[conjunction] in function_words.NEGATIVE_CONJUNCTIONS:
            return [conjunction]
        if tree.relation[verb] != "conj" or tree.is_clause(verb) or tree.get_children(verb, "aux"):
            return []
        return self.find_negations(tree.head[verb])

    def find_conjunction_negations(self, verbs: Sequence[int]) -> list[int]:
        """Return a "neither" or "nor" that negates one of `verbs`, or a negation that it shares."""
        tree = self.tree
        for verb in verbs if self._has_disjunction else ():
            if negations := self.find_coordination_negations(verb):
                return negations[:1]
            if self._has_negative_conjunction:
                heads = [verb, *tree.find_subjects(verb), *tree.find_children(verb, *_ARGUMENTS)]
                for i in heads + [k for j in heads for k in self.find_negations(j)]:
                    if tree.word[i] in function_words.NEGATIVE_CONJUNCTIONS:
                        return [i]
        return []
