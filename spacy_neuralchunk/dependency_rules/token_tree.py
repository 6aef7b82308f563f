"""One Doc's dependency tree as lists, for rules that start at a token and follow its arcs."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Sequence
from functools import cached_property

from ..text.languages.en import function_words
from .trees import Trees

PREDICATE, PREPOSITION, AGENT = "xcomp:predicate", "obl:prep", "agent"
SUBJECT_RELATIONS = ("nsubj", "nsubj:pass")
NOUN_POS, VERB_POS = ("NOUN", "PROPN"), ("VERB", "AUX")
# The dependents of a nonverbal predicate that belong to its clause, and so to its copula.
_CLAUSE_RELATIONS = (*SUBJECT_RELATIONS, "csubj", "aux", "mark", "advcl", "parataxis", "punct")


class TokenTree:
    """A tree in which copulas and prepositions are heads, as in spaCy's English scheme.

    A Universal Dependencies tree is converted to that shape. The relations have the names of
    `Trees.has_dep`, and each list has one item for each token.
    """

    def __init__(self, trees: Trees, start: int, end: int) -> None:
        """Copy the Doc that has the tokens from `start` to `end` in the batch `trees`."""
        self._trees, self._range, self.cues = trees, slice(start, end), trees.cues
        self.head: list[int] = (trees.head[start:end] - start).tolist()
        self.relation = trees.get_relations(self._range)
        self.pos = trees.get_pos_names(self._range)
        self.word = trees.get_lowercase_words(self._range)
        if "cop" in self.relation:
            self._promote_copulas()
        if "case" in self.relation and "pobj" not in self.relation:
            self._promote_prepositions()
        self._children: dict[tuple[int, str], list[int]] = defaultdict(list)
        for i, key in enumerate(zip(self.head, self.relation, strict=True)):
            if key[0] != i:
                self._children[key].append(i)
        self._subjects: dict[int, list[int]] = {}

    def _promote_copulas(self) -> None:
        copulas = {self.head[i]: i for i, name in enumerate(self.relation) if name == "cop"}
        for i, name in enumerate(self.relation):
            is_clause = name == "conj" and (i in copulas or self.pos[i] in VERB_POS)
            is_introductory = name == "cc" and i < copulas.get(self.head[i], i)
            if is_clause or is_introductory or name in _CLAUSE_RELATIONS:
                self.head[i] = copulas.get(self.head[i], self.head[i])
        for predicate, copula in copulas.items():
            self._promote_token(copula, self.relation[predicate], PREDICATE)

    def _promote_prepositions(self) -> None:
        for i, name in enumerate(self.relation):
            if name == "case" and self.pos[i] == "ADP":
                relation, outer = self.relation[self.head[i]], self.head[self.head[i]]
                if relation in ("obl", "obl:agent", "nmod", PREDICATE):
                    self._promote_token(
                        i, AGENT if relation == "obl:agent" else PREPOSITION, "pobj"
                    )
                elif relation == "conj" and self.relation[outer] == "pobj":
                    self._promote_token(i, relation, "pobj")
                    self.head[i] = self.head[outer]

    def _promote_token(self, i: int, relation: str, child_relation: str) -> None:
        """Make token `i` the head of its own head."""
        child = self.head[i]
        self.head[i] = i if self.head[child] == child else self.head[child]
        self.head[child], self.relation[i], self.relation[child] = i, relation, child_relation

    @cached_property
    def has_space_after(self) -> list[bool]:
        """Whether each token has trailing whitespace."""
        return self._trees.has_space_after[self._range].tolist()

    def get_lemma(self, i: int) -> str:
        """Return the lowercase lemma of token `i`, or its text if it has none."""
        return self._trees.get_lemma(self._range.start + i).lower() or self.word[i]

    def get_children(self, i: int, relation: str) -> Sequence[int]:
        """Return the children of token `i` that have exactly `relation`, in order."""
        return self._children.get((i, relation), ())

    def find_children(self, i: int, *relations: str) -> list[int]:
        """Return the children of token `i` that have one of `relations`, in the order of those."""
        children: list[int] = []
        for name in relations:
            children += self._children.get((i, name), ())
        return children

    def find_conjuncts(self, i: int) -> list[int]:
        """Return token `i` and the later items of its coordination, except for any clause."""
        if (i, "conj") not in self._children:
            return [i]
        conjuncts = [i]
        for conjunct in conjuncts:
            children = self.get_children(conjunct, "conj")
            conjuncts += (j for j in children if j > conjunct and not self.is_clause(j))
        return sorted(conjuncts)

    def is_excluded(self, i: int) -> bool:
        """Whether token `i` is a conjunct that is denied: "tea but not milk"."""
        if self.relation[i] != "conj":
            return False
        head = self.head[i]
        words = self.find_children(i, "advmod:neg", "advmod", "cc")
        words += self.find_children(head, "advmod:neg", "cc")[-2:]
        return any(head < j < i and self.word[j] in function_words.EXCLUDING_WORDS for j in words)

    def is_clause(self, i: int) -> bool:
        """Whether token `i` has a subject, or is a verb that is coordinated with a non-verb."""
        is_verb = self.pos[i] in VERB_POS and self.pos[self.head[i]] not in (*VERB_POS, "ADJ")
        return is_verb or bool(self.find_children(i, *SUBJECT_RELATIONS))

    def find_subjects(self, verb: int) -> list[int]:
        """Return the subjects of `verb`, or else of the verb that it continues or complements."""
        path = []
        while verb not in self._subjects:
            self._subjects[verb] = self.find_children(verb, *SUBJECT_RELATIONS)
            if not self._subjects[verb] and self.relation[verb] in ("conj", "xcomp"):
                path.append(verb)
                verb = self.head[verb]
        self._subjects |= dict.fromkeys(path, self._subjects[verb])
        return self._subjects[verb]

    def find_omitted_object(self, verb: int) -> int | None:
        """Return the noun of a relative clause that lacks an object: "the car we sold"."""
        subjects, noun = self.get_children(verb, "nsubj"), self.head[verb]
        if self.relation[verb] != "acl:relcl" or not subjects:
            return None
        prepositions = self.get_children(verb, PREPOSITION)
        has_other_gap = (
            self.find_children(verb, PREDICATE, "xcomp", "ccomp")
            or any(max(self.get_children(i, "pobj"), default=0) < i for i in prepositions)
            or any(word.startswith("wh") for word in self.word[noun + 1 : subjects[0] + 1])
            or self.word[subjects[0]] == "that"
            or self.word[noun] in function_words.ADVERBIAL_NOUNS
        )
        return None if has_other_gap else noun

    def find_antecedent(self, i: int) -> int:
        """Return the noun that the relative pronoun `i` refers to, or `i` for another token."""
        if self.word[i] not in function_words.RELATIVE_PRONOUNS:
            return i
        verb = self.head[i]
        while self.relation[verb] in ("xcomp", "ccomp", "conj") and i < self.head[verb] < verb:
            verb = self.head[verb]
        is_relative = self.relation[verb] == "acl:relcl" and self.head[verb] < i
        return self.head[verb] if is_relative else i

    def find_prepositional_objects(self, i: int, prepositions: Container[str]) -> list[int]:
        """Return the objects of those of token `i`'s prepositions that are in `prepositions`."""
        return [
            noun
            for child in self.find_children(i, PREPOSITION, AGENT)
            if self.word[child] in prepositions
            for noun in self.get_children(child, "pobj")
        ]

    def find_conjunction(self, i: int) -> int | None:
        """Return the conjunction between the conjunct `i` and its head, or one that starts its
        sentence."""
        previous = self.head[i] if self.relation[i] == "conj" else -1
        if previous < 0 and (i, "cc") not in self._children:
            return None
        # Universal Dependencies attaches it to the later conjunct, and spaCy to the earlier one.
        for parent in (i, previous):
            conjunctions = self.get_children(parent, "cc")
            index = bisect_left(conjunctions, i)
            if index and conjunctions[index - 1] > previous:
                return conjunctions[index - 1]
        return None

    def get_conjunction_text(self, i: int) -> str:
        """Return the lowercase text of `find_conjunction(i)`, or "" if there is none."""
        conjunction = self.find_conjunction(i)
        return "" if conjunction is None else self.word[conjunction]

    def find_last_word(self, i: int) -> int:
        """Return the last token in the subtree of token `i` that is no punctuation."""
        while (child := self._last_children.get(i, i)) > i:
            i = child
        return i

    @cached_property
    def _last_children(self) -> dict[int, int]:
        is_word = self._trees.is_word[self._range].tolist()
        return {head: i for i, head in enumerate(self.head) if is_word[i]}

    def is_hyphen(self, i: int) -> bool:
        """Whether token `i` exists, and is a hyphen that joins two words."""
        if not 0 < i < len(self.word) - 1 or self.word[i] != "-":
            return False
        return not (self.has_space_after[i - 1] or self.has_space_after[i])

    def is_hyphenated(self, i: int) -> bool:
        """Whether token `i` is a part of a hyphenated word."""
        return self.is_hyphen(i - 1) or self.is_hyphen(i + 1)

    def extend_over_hyphens(self, start: int, end: int) -> tuple[int, int]:
        """Return the range from `start` to `end` with the rest of its hyphenated words."""
        while self.is_hyphen(start - 1):
            start -= 2
        while self.is_hyphen(end):
            end += 2
        return start, end
