"""The rules that pair evaluative words with their aspects. All indices are token indices."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from spacy.lang.en.stop_words import STOP_WORDS

from ..dependency_rules.token_tree import (
    NOUN_POS,
    PREDICATE,
    SUBJECT_RELATIONS,
    VERB_POS,
    TokenTree,
)
from ..pipeline.noun_phrases import Bounds
from ..text.languages.en import function_words
from .assertion import AssertionScopes
from .lexicon import Lexicon

_MAX_ASPECT_LENGTH = 6  # tokens; a longer aspect omits its of-phrase
_MAX_ANTECEDENT_DISTANCE = 3  # clauses between a pronoun and its antecedent
_MODIFIER_RELATIONS = ("compound", "nmod", "amod")
_OF = (function_words.GENITIVE_PREPOSITION,)


class OpinionIndices(NamedTuple):
    """An `Opinion` as token indices. `start` and `end` enclose both of its spans."""

    start: int
    end: int
    aspect: Bounds
    opinion: Bounds
    is_negated: bool


class _Pair(NamedTuple):
    """An opinion as the heads of its two spans."""

    aspect: int
    opinion: int
    is_negated: bool


class OpinionFinder:
    """Applies the rules to `tree`, with the word classes of `lexicon`."""

    def __init__(self, tree: TokenTree, lexicon: Lexicon) -> None:
        self.tree, self.lexicon, self.scopes = tree, lexicon, AssertionScopes(tree)

    def find_opinions(self) -> list[OpinionIndices]:
        """Return the asserted opinions, sorted."""
        pairs = {pair[:2]: pair for pair in self._find_pairs()}
        opinion_heads, opinions = {head for _, head in pairs}, set()
        for aspect_head, opinion_head, is_negated in pairs.values():
            if not self.scopes.is_hypothetical(opinion_head):
                is_negated |= self.tree.is_excluded(aspect_head)
                opinion = self._find_opinion_bounds(opinion_head, aspect_head)
                aspect = self._find_aspect_bounds(aspect_head, opinion_heads)
                if aspect[1] <= opinion[0] or opinion[1] <= aspect[0]:
                    start, end = min(aspect[0], opinion[0]), max(aspect[1], opinion[1])
                    opinions.add(OpinionIndices(start, end, aspect, opinion, is_negated))
        return sorted(opinions)

    def _find_pairs(self) -> list[_Pair]:
        tree, pairs = self.tree, list[_Pair]()
        for i, pos in enumerate(tree.pos):
            if pos in VERB_POS:
                pairs += self._find_verb_pairs(i)
            elif pos == "ADJ" and (tree.relation[i] == "ROOT" or tree.is_clause(i)):
                negations = self.scopes.find_clause_negations(i)
                pairs += self._pair_predicates(tree.find_subjects(i), [i], negations)
        aspects, opinions = {pair.aspect for pair in pairs}, {pair.opinion for pair in pairs}
        for i, pos in enumerate(tree.pos):
            if pos in NOUN_POS:
                pairs += (
                    pair
                    for pair in self._find_noun_pairs(i, is_evaluated=i in aspects)
                    if pair.opinion not in opinions
                )
        return pairs

    def _find_verb_pairs(self, verb: int) -> Iterable[_Pair]:
        tree, lexicon, lemma = self.tree, self.lexicon, self.tree.get_lemma(verb)
        if tree.relation[verb] in ("aux", "aux:pass", "amod"):
            return ()
        predicates = tree.find_children(verb, PREDICATE)
        predicates += [i for i in tree.find_children(verb, "xcomp", "ccomp") if self._is_bare(i)]
        is_passive = bool(tree.get_children(verb, "aux:pass"))
        adverbs = [
            i
            for i in tree.get_children(verb, "advmod")
            if tree.word[i] in lexicon.manner_adverbs
            and (i > verb or is_passive or tree.relation[verb] == PREDICATE)
            and tree.word[i - 1 : i + 1] != ["as", "well"]
        ]
        is_participle = is_passive and tree.word[verb] in lexicon.participles
        is_liking, is_behavior = lemma in lexicon.object_verbs, lemma in lexicon.subject_verbs
        if not (predicates or adverbs or is_participle or is_liking or is_behavior):
            return ()
        subjects, objects = tree.find_subjects(verb), tree.get_children(verb, "obj")
        negations = self.scopes.find_clause_negations(verb)
        if is_liking:
            if not objects and (omitted := tree.find_omitted_object(verb)) is not None:
                objects = [omitted]
            elif not objects and verb + 2 in tree.get_children(verb, "conj"):
                objects = tree.get_children(verb + 2, "obj")  # "love and recommend the cafe"
            aspects = self._find_aspects(subjects if is_passive else objects)
            return [_Pair(i, verb, bool(negations)) for i in aspects]
        if predicates or is_participle:
            heads = [i for i in objects if i < max(predicates, default=0)] or subjects
            return self._pair_predicates(heads, predicates or [verb], negations)
        if not adverbs:
            aspects = [] if objects else self._find_aspects(subjects)
            return [_Pair(i, verb, bool(negations)) for i in aspects]
        aspects = self._find_aspects(objects or subjects)
        if not aspects and not objects and not self._has_personal_pronoun(subjects):
            aspects = [verb]  # "It runs perfectly"
        words = self._find_coordinated_words(adverbs, negations)
        return [_Pair(i, word, is_negated) for word, is_negated in words for i in aspects]

    def _pair_predicates(
        self, subjects: Sequence[int], predicates: Iterable[int], negations: list[int]
    ) -> Iterator[_Pair]:
        tree, aspects = self.tree, self._find_aspects(subjects)
        for i, is_negated in self._find_coordinated_words(predicates, negations):
            is_adjectival = tree.is_hyphen(i - 1) and not tree.get_children(i, "det")  # "top-notch"
            if tree.pos[i] in NOUN_POS and not (is_adjectival or self._is_strong_adjective(i)):
                words = [word for word, _ in self._find_modifiers(i)]
                words += [i] if self._is_evaluative_noun(i) and not words else []
                pairs = [(aspect, word) for aspect in aspects for word in words]
                if not words and self._is_aspect(i):  # "The problem is the hinge"
                    pairs += [(i, j) for j in subjects if self._is_evaluative_noun(j)]
                    modifiers = (
                        j for subject in subjects for j, _ in self._find_modifiers(subject)
                    )
                    if not aspects or self.scopes.is_definite(i):  # "The best part was the view"
                        pairs += [(i, j) for j in modifiers if self._is_strong_adjective(j)]
            elif tree.pos[i] in ("ADJ", "ADV", "VERB", *NOUN_POS) and self._is_evaluative(i):
                pairs = [(aspect, i) for aspect in aspects or self._find_complements(i, subjects)]
            else:
                continue
            yield from (_Pair(aspect, word, is_negated) for aspect, word in pairs)

    def _find_complements(self, adjective: int, subjects: Sequence[int]) -> list[int]:
        """Return what a predicate evaluates if its subject is no aspect: "happy with the fit"."""
        tree, is_personal = self.tree, self._has_personal_pronoun(subjects)
        heads = [adjective, tree.head[adjective]][: 1 + (tree.relation[adjective] == PREDICATE)]
        prepositions = function_words.STIMULUS_PREPOSITIONS if is_personal else ("for", "with")
        for head in heads:
            if not is_personal and (verbs := tree.get_children(head, "xcomp")):
                return [i for i in verbs if tree.pos[i] == "VERB"]  # "It is easy to use"
            if nouns := tree.find_prepositional_objects(head, prepositions):
                return self._find_aspects(nouns[:1])
        return []

    def _find_noun_pairs(self, noun: int, is_evaluated: bool) -> Iterator[_Pair]:
        """If a predicate evaluates `noun`, a modifier often identifies it: "The big fan broke"."""
        tree = self.tree
        if self._is_evaluative_noun(noun):
            nouns = tree.find_prepositional_objects(noun, ("with",))
            nouns = nouns or tree.find_children(noun, "compound")[-1:]
            is_negated = self._is_noun_negated(noun)
            yield from (_Pair(i, noun, is_negated) for i in self._find_aspects(nouns))
        words = self._find_modifiers(noun)
        if is_evaluated:
            words = [item for item in words if self._is_strong_adjective(item[0])]
        elif tree.relation[noun] in ("ROOT", "conj", "appos"):  # "Nice crowd, but never loud"
            later = [i for i in tree.find_children(noun, "conj", "appos") if self._is_bare(i)]
            words += self._find_coordinated_words(filter(self._is_evaluative, later), [])
        if words and self._is_aspect(noun):
            aspects, is_noun_negated = [noun], self._is_noun_negated(noun)
            for i in tree.get_children(noun, "conj"):  # "tasty rolls and noodles"
                is_modified = tree.find_children(i, "det", "nmod:poss", "amod", "nummod")
                if (
                    not is_modified
                    and tree.get_conjunction_text(i) == "and" == tree.word[min(noun + 1, i)]
                    and self._is_aspect(i)
                ):
                    aspects.append(i)
            for word, is_negated in words:
                yield from (_Pair(i, word, is_negated or is_noun_negated) for i in aspects)

    def _is_noun_negated(self, noun: int) -> bool:
        tree = self.tree
        negations = self.scopes.find_negations(noun)
        if tree.relation[noun] in (PREDICATE, "obj"):
            is_definite = tree.relation[noun] == "obj" and self.scopes.is_definite(noun)
            negations += [] if is_definite else self.scopes.find_clause_negations(tree.head[noun])
        return any(i < noun for i in negations)

    def _find_modifiers(self, noun: int) -> list[tuple[int, bool]]:
        """Return the evaluative adjectives of `noun`, each with whether it is negated."""
        tree = self.tree
        adjectives = tree.find_children(noun, "amod")
        adjectives += filter(self._is_strong_adjective, tree.get_children(noun, "compound"))
        if not adjectives:
            return []
        return [
            (i, is_negated)
            for i, is_negated in self._find_coordinated_words(adjectives, [])
            if (tree.pos[i] in ("ADJ", "VERB") or self._is_strong_adjective(i))
            and self._is_evaluative(i)
            and not tree.is_hyphen(i + 1)
            and " ".join(tree.word[i : i + 2]) not in self.lexicon.compounds
        ]

    def _find_coordinated_words(
        self, heads: Iterable[int], negations: list[int]
    ) -> Iterator[tuple[int, bool]]:
        """Yield `heads` and the words in a list with them, each with whether it is negated.

        A negation applies to the next word, and to those that follow "or".
        """
        tree = self.tree
        words = {k for j in heads for k in tree.find_conjuncts(j)}
        for i in [i for i in words if tree.pos[i] == "ADJ"]:  # a list without a conjunction
            for j in tree.find_children(i, "amod", "appos", "advmod", "advcl", "dep"):
                if self._is_bare(j) and tree.word[min(i, j) + 1] in (",", "-", "--", "–", "—"):
                    words.update(() if tree.is_hyphen(min(i, j) + 1) else tree.find_conjuncts(j))
        negations = negations + [j for i in words for j in self.scopes.find_negations(i)]
        for i in [i for i in words if self._ends_negative_phrase(i + 1)]:  # "far from tender"
            words = words - {i} | {i + 2}
        previous, is_negated = -1, False
        for i in sorted(words):
            conjunction = tree.get_conjunction_text(i)
            is_negated &= conjunction in function_words.DISJUNCTIONS
            is_negated |= conjunction == "nor" or any(previous < j < i for j in negations)
            is_negated |= self._ends_negative_phrase(i - 1)
            previous = i
            yield i, is_negated

    def _ends_negative_phrase(self, i: int) -> bool:
        words = self.tree.word
        is_inside = 0 < i < len(words) - 1
        return is_inside and f"{words[i - 1]} {words[i]}" in function_words.NEGATIVE_PHRASES

    def _find_aspects(self, heads: Iterable[int]) -> list[int]:
        """Return the nouns that the phrases at `heads` refer to."""
        tree, aspects = self.tree, []
        for i in (k for j in heads for k in tree.find_conjuncts(self._resolve_pronoun(j))):
            if self._is_aspect(i):
                aspects.append(i)
            else:  # "some of the dishes"
                aspects += filter(self._is_aspect, tree.find_prepositional_objects(i, _OF))
        return aspects

    def _resolve_pronoun(self, i: int) -> int:
        """Return the antecedent of token `i` in an earlier clause of its sentence, or `i`."""
        tree = self.tree
        if tree.word[i] not in function_words.ANAPHORIC_PRONOUNS:
            return tree.find_antecedent(i)
        verb = tree.head[i]
        if tree.find_children(verb, "xcomp", "csubj"):  # "it" is a placeholder for that clause
            return i
        for _ in range(_MAX_ANTECEDENT_DISTANCE):
            earlier = [j for j in tree.get_children(verb, "ccomp")[:1] if j < verb]
            verb = earlier[0] if earlier else tree.head[verb]
            for noun in tree.find_children(verb, *SUBJECT_RELATIONS, "obj"):
                is_plural = tree.word[noun] != tree.get_lemma(noun)
                is_plural |= bool(tree.get_children(noun, "conj"))
                if noun < i and self._is_aspect(noun) and is_plural == (tree.word[i] != "it"):
                    return noun
        return i

    def _has_personal_pronoun(self, subjects: Sequence[int]) -> bool:
        return any(self.tree.word[i] in function_words.PERSONAL_PRONOUNS for i in subjects)

    def _is_aspect(self, i: int) -> bool:
        tree = self.tree
        if tree.pos[i] not in NOUN_POS:  # A tagger can miss a noun: "The remote".
            is_argument = tree.pos[i] == "ADJ" and tree.relation[i] in (*SUBJECT_RELATIONS, "obj")
            return is_argument and bool(tree.get_children(i, "det"))
        if tree.get_lemma(i) in self.lexicon.generic_nouns:
            return bool(tree.get_children(i, "compound"))
        return tree.word[i] not in function_words.PRO_FORMS and not self._is_evaluative_noun(i)

    def _is_bare(self, i: int) -> bool:
        """Whether token `i` is an adjective without a subject of its own."""
        return self.tree.pos[i] == "ADJ" and not self.tree.is_clause(i)

    def _is_evaluative(self, i: int) -> bool:
        word = self.tree.word[i]
        if self.tree.pos[i] == "ADV":
            return word in self.lexicon.manner_adverbs
        if self.tree.pos[i] == "VERB" and self.tree.relation[i] != PREDICATE:
            is_adjective = word in self.lexicon.manner_adverbs or self._is_strong_adjective(i)
            return is_adjective or word in self.lexicon.participles
        return word[0].isalpha() and word not in self.lexicon.classifying_adjectives

    def _is_strong_adjective(self, i: int) -> bool:
        return self.tree.word[i] in self.lexicon.strong_adjectives

    def _is_evaluative_noun(self, i: int) -> bool:
        is_noun = self.tree.pos[i] == "NOUN"
        return is_noun and self.tree.get_lemma(i) in self.lexicon.evaluative_nouns

    def _find_opinion_bounds(self, head: int, aspect: int) -> Bounds:
        """Include its adverbs, but no negation, and an adverb's verb: "works really well"."""
        tree, (start, end) = self.tree, self.tree.extend_over_hyphens(head, head + 1)
        while (
            start > 0
            and (tree.relation[start - 1], tree.pos[start - 1]) == ("advmod", "ADV")
            and start <= tree.head[start - 1] <= head
            and tree.word[start - 1] not in self.scopes.negation_words
        ):
            start -= 1
        follows_verb = tree.relation[head] == "advmod" and tree.head[head] == start - 1 != aspect
        return start - follows_verb, end + (tree.word[end : end + 1] == ["enough"])

    def _find_aspect_bounds(self, head: int, opinion_heads: set[int]) -> Bounds:
        """Include the compounds, the adjectives that are no opinions, and a short of-phrase."""
        tree, start, end = self.tree, head, head + 1
        for i in sorted(tree.find_children(head, *_MODIFIER_RELATIONS), reverse=True):
            if i < head:
                is_quantifier = tree.relation[i] == "amod" and tree.word[i] in STOP_WORDS
                if is_quantifier or not opinion_heads.isdisjoint(tree.find_conjuncts(i)):
                    break
                while (modifiers := tree.find_children(i, *_MODIFIER_RELATIONS)) and (
                    min(modifiers) < i and opinion_heads.isdisjoint(modifiers)
                ):
                    i = min(modifiers)
                start = i
        while (
            end < len(tree.word)
            and tree.head[end] == head
            and (tree.relation[end] in ("flat", "nummod", "compound:prt"))
        ):
            end += 1
        if tree.pos[head] in NOUN_POS and tree.word[end : end + 1] == [*_OF]:
            for i in tree.find_prepositional_objects(head, _OF)[:1]:
                has_opinion = not opinion_heads.isdisjoint(range(end, i + 1))
                if end < i < start + _MAX_ASPECT_LENGTH and not has_opinion:
                    end = i + 1
        return tree.extend_over_hyphens(start, end)
