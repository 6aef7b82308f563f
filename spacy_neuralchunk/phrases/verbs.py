"""Verb groups: each VP chunk with its function words and its arguments."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from itertools import filterfalse
from typing import NamedTuple

import numpy as np
from spacy.strings import get_string_id
from spacy.tokens import Doc, Span, Token

from ..dependency_rules.token_tree import NOUN_POS, VERB_POS
from ..networks.heads.roles import Column, Role
from ..pipeline.noun_phrases import (
    Bounds,
    find_head_index,
    merge_abbreviations,
    merge_possessors,
)
from ..pipeline.syntax_columns import Syntax
from ..spans.chunks import CHUNKS_KEY, NOUN_PHRASE
from ..spans.group_index import get_group_index
from ..text.markup import get_visible_text
from .arguments import ArgumentExpander
from .assertion import AssertionScopes
from .scope import build_token_tree, get_results_in_span

VERB_PHRASE = "VP"
_PHRASE_IDS = get_string_id(VERB_PHRASE), get_string_id(NOUN_PHRASE)
_AUXILIARIES = frozenset([Role.AUXILIARY, Role.PASSIVE_AUXILIARY])
_QUOTES, _SPEECH_ENDS = frozenset(['"', "'", "“", "”", "‘", "’", "``", "''"]), frozenset(",?!")


@dataclass(frozen=True)
class VerbGroup:
    """A VP chunk with its function words and its arguments."""

    span: Span  # the VP chunk
    verbs: list[Token]  # excluding auxiliaries
    negation: Token | None
    particle: Token | None
    auxiliary: Token | None  # one outside the chunk, such as that before a question's subject
    subject: Span | None
    object: Span | None
    complement: Span | None
    is_passive: bool
    tokens: list[Token]  # those of the chunk, with `negation`, `particle` and `auxiliary`
    subjects: list[Span]  # each conjunct with its of-phrases; a relative pronoun's antecedent
    objects: list[Span]  # likewise
    prepositional_phrases: list[Span]  # excluding the agent
    agent: Span | None
    indirect_object: Span | None

    @property
    def verb(self) -> Token:
        """The main verb, which is the last of `verbs`."""
        return self.verbs[-1]

    @property
    def text(self) -> str:
        """The text of `tokens`, without a subject or object between them: "didn't go through"."""
        text, end = "", self.tokens[0].idx
        for token in self.tokens:
            text += token.text if token.idx == end else f" {token.text}"
            end = token.idx + len(token)
        return text

    def to_dict(self) -> dict[str, str | int | list[str] | None]:
        """Return the texts of the fields, and the group's character offsets, as JSON values."""
        words = {"negation": self.negation, "particle": self.particle, "auxiliary": self.auxiliary}
        spans = {"subject": self.subject, "object": self.object, "complement": self.complement}
        spans |= {"agent": self.agent, "indirect_object": self.indirect_object}
        lists = {"subjects": self.subjects, "objects": self.objects}
        lists["prepositional_phrases"] = self.prepositional_phrases
        return {
            "text": self.text,
            "start": self.tokens[0].idx,
            "end": self.tokens[-1].idx + len(self.tokens[-1]),
            "verb": self.verb.text,
            "verbs": [verb.text for verb in self.verbs],
            **{key: None if token is None else token.text for key, token in words.items()},
            **{
                key: None if span is None else get_visible_text(span) for key, span in spans.items()
            },
            **{key: list(map(get_visible_text, items)) for key, items in lists.items()},
            "is_passive": self.is_passive,
        }

    def __str__(self) -> str:
        return self.text


class _GroupIndices(NamedTuple):
    """A `VerbGroup` as token indices, which can be cached without keeping the Doc alive.

    It holds tuples, which the garbage collector stops scanning.
    """

    start: int
    end: int
    verbs: tuple[int, ...]
    function_words: tuple[int | None, ...]  # negation, particle, auxiliary
    arguments: tuple[Bounds | None, ...]  # subject, object, complement, agent, indirect object
    argument_lists: tuple[tuple[Bounds, ...], ...]  # subjects, objects, prepositional phrases
    is_passive: bool
    tokens: tuple[int, ...]

    def build_group(self, doc: Doc) -> VerbGroup:
        """Look up the indices in `doc`."""
        start, end, verbs, function_words, arguments, argument_lists, is_passive, indices = self
        # Each Token and Span is created once, although most occur in two fields.
        tokens: dict[int | None, Token] = {i: doc[i] for i in indices}
        spans: dict[Bounds | None, Span] = {
            bounds: Span(doc, *bounds) for bounds in set(arguments).union(*argument_lists) if bounds
        }
        subject, object_, complement, agent, indirect_object = map(spans.get, arguments)
        subjects, objects, phrases = [[*map(spans.__getitem__, ids)] for ids in argument_lists]
        negation, particle, auxiliary = map(tokens.get, function_words)
        parts = negation, particle, auxiliary, subject, object_, complement, is_passive
        span, verb_tokens = Span(doc, start, end, _PHRASE_IDS[0]), [tokens[i] for i in verbs]
        obliques = phrases, agent, indirect_object
        return VerbGroup(
            span, verb_tokens, *parts, [*tokens.values()], subjects, objects, *obliques
        )


def verb_groups(doc: Doc | Span, spans_key: str = CHUNKS_KEY) -> list[VerbGroup]:
    """Return each VP chunk with its function words and its arguments.

    doc: A chunked Doc, or a Span of one.
    spans_key: The span group that holds the chunks.
    """
    groups = get_results_in_span(doc, spans_key, _find_groups)
    return [indices.build_group(doc.doc) for indices in groups]


def _find_groups(doc: Doc, key: str, syntax: Syntax) -> list[_GroupIndices]:
    return _GroupFinder(doc, key, syntax).find_groups()


class _GroupFinder:
    """Combines the chunks in `doc.spans[key]` with the roles and links in `syntax`."""

    def __init__(self, doc: Doc, key: str, syntax: Syntax) -> None:
        self.doc, self.syntax, index = doc, syntax, get_group_index(doc, key)
        self.role = syntax.get_column(Column.ROLE).tolist()
        self.verb_scores = syntax.get_column(Column.IS_VERB).tolist()
        self.governor = (np.arange(len(doc)) + syntax.get_column(Column.LINK)).tolist()
        self.dependents: dict[int, list[int]] = defaultdict(list)
        for i in syntax.get_column(Column.ROLE).nonzero()[0].tolist():
            self.dependents[self.governor[i]].append(i)
        self.tree = build_token_tree(doc, syntax)
        self.scopes = AssertionScopes(self.tree)
        self.verb_chunks = index.find_bounds(VERB_PHRASE)
        phrases = [(a, b) for a, b, label in index.disjoint_bounds if label not in _PHRASE_IDS]
        noun_phrases = merge_abbreviations(doc, index.find_bounds(NOUN_PHRASE), syntax)
        noun_phrases = merge_possessors(doc, noun_phrases)
        self.phrase_by_token = {i: item for item in phrases + noun_phrases for i in range(*item)}
        self.noun_phrases = set(noun_phrases)
        self.expander = ArgumentExpander(doc, syntax, self.tree, self.role, self.phrase_by_token)
        self.subject_by_token: dict[int, int | None] = {}  # of the groups found so far

    def find_groups(self) -> list[_GroupIndices]:
        """Return the groups in order. A chunk of only auxiliaries joins its verb's later chunk.

        If that verb is in no VP chunk, it is their complement: [VP is] [ADJP closed]. Any other
        verb that has a subject is a group of its own.
        """
        chunk_by_token = {i: bounds for bounds in self.verb_chunks for i in range(*bounds)}
        members: dict[Bounds, list[int]] = defaultdict(list)
        for bounds in self.verb_chunks:
            host, indices = bounds, list(range(*bounds))
            verbs = [i for i in indices if self.verb_scores[i] > 0]
            if verbs and _AUXILIARIES.issuperset(map(self.role.__getitem__, verbs)):
                if (governor := self.governor[verbs[-1]]) in chunk_by_token:
                    host = max(chunk_by_token[governor], bounds)
                elif governor > verbs[-1]:
                    indices.append(governor)
            members[host] += indices
        covered = {i for indices in members.values() for i in indices}
        candidates = (self.syntax.get_column(Column.IS_VERB) >= 0).nonzero()[0].tolist()
        for i in candidates:
            if i not in covered and self._is_clause_head(i):
                members[i, i + 1] = [i]
                self._split_phrase(i)
        return [self._find_group(*bounds, members[bounds]) for bounds in sorted(members)]

    def _is_clause_head(self, i: int) -> bool:
        """Whether token `i` is a verb with a subject, or a word with a subject and an object."""
        tree = self.tree
        if tree.word[i].isspace() or tree.is_hyphenated(i):
            return False
        if tree.pos[i] not in VERB_POS:
            return bool(tree.get_children(i, "nsubj") and tree.get_children(i, "obj"))
        subjects = [j for j in self.dependents.get(i, ()) if self.role[j] == Role.SUBJECT]
        return any(j in self.phrase_by_token for j in subjects)

    def _split_phrase(self, verb: int) -> None:
        """Remove `verb` from its phrase: [NP The firm imports]."""
        start, end = bounds = self.phrase_by_token.get(verb, (verb, verb))
        parts = [(start, verb), (verb + 1, end)]
        self.phrase_by_token |= {i: part for part in parts for i in range(*part)}
        if bounds in self.noun_phrases:
            self.noun_phrases.update(parts)

    def _find_group(self, start: int, end: int, members: list[int]) -> _GroupIndices:
        """`members` are the tokens of the chunk, and those that `find_groups` joined to it."""
        tree, expander, by_role = self.tree, self.expander, defaultdict(list)
        for i in sorted([i for member in members for i in self.dependents.get(member, ())]):
            by_role[self.role[i]].append(i)
        words = [i for i in range(start, end) if not tree.word[i].isspace()]
        predicates = verbs = self._select_verbs(words)
        if members[-1] >= end:
            predicates = [*verbs, members[-1]]
            by_role[Role.COMPLEMENT].insert(0, members[-1])
        heads = subject, object_, _ = self._find_arguments(start, end, verbs, by_role)
        self.subject_by_token |= dict.fromkeys(members, subject)

        passives = by_role[Role.PASSIVE_AUXILIARY]
        auxiliaries = sorted(by_role[Role.AUXILIARY] + passives)
        del auxiliaries[bisect_left(auxiliaries, start) :]
        negations = by_role[Role.NEGATION] or self.scopes.find_conjunction_negations(predicates)
        particles = list(filterfalse(self._is_in_compound, by_role[Role.PARTICLE]))
        firsts = (
            negations[0] if negations else None,
            particles[0] if particles else None,
            auxiliaries[0] if auxiliaries else None,
        )
        is_passive = verbs[-1] in map(self.governor.__getitem__, passives)
        tokens = tuple(sorted({*words, *negations, *particles, *auxiliaries}))

        agent, indirect_object, phrases = expander.find_obliques(predicates)
        chunks = [None if i is None else expander.find_chunk(i) for i in heads]
        if object_ is None and not is_passive:
            object_ = tree.find_omitted_object(verbs[-1])
        subjects = () if subject is None else tuple(expander.expand_argument(subject))
        objects = () if object_ is None else tuple(expander.expand_argument(object_))
        arguments, lists = (*chunks, agent, indirect_object), (subjects, objects, tuple(phrases))
        return _GroupIndices(start, end, tuple(verbs), firsts, arguments, lists, is_passive, tokens)

    def _is_in_compound(self, i: int) -> bool:
        """Whether token `i` is hyphenated, or is a modifier in an NP chunk: "one off gains"."""
        bounds = self.phrase_by_token.get(i, (i, i))
        is_modifier = bounds in self.noun_phrases and bounds[0] < i < bounds[1] - 1
        return is_modifier or self.tree.is_hyphenated(i)

    def _select_verbs(self, words: list[int]) -> list[int]:
        """Return the verbs among `words` that are no auxiliaries, or else the best candidate."""
        if len(words) == 1:
            return words
        scores = self.verb_scores
        verbs = [i for i in words if scores[i] > 0] or [max(words, key=scores.__getitem__)]
        return [i for i in verbs if self.role[i] not in _AUXILIARIES] or verbs[-1:]

    def _find_arguments(
        self, start: int, end: int, verbs: list[int], by_role: dict[int, list[int]]
    ) -> tuple[int | None, int | None, int | None]:
        """Return the heads of the subject, the object and the complement.

        Of several candidates, the subject is the last one before the chunk, and the object or
        complement is the first one after the main verb.
        """
        tree, verb = self.tree, verbs[-1]
        if tree.pos[verb] in NOUN_POS and not by_role[Role.SUBJECT]:  # as in a headline
            return self._find_adjacent_noun(start - 1), self._find_adjacent_noun(end), None
        subjects, following = _split_indices(by_role[Role.SUBJECT], start, start)
        subjects = self._sort_subjects(subjects, verbs[0])
        fronted, objects = _split_indices(by_role[Role.OBJECT], start, end)
        fronted_complements, complements = _split_indices(by_role[Role.COMPLEMENT], start, end)
        complements += fronted_complements
        if (following or objects) and self._reports_speech(start, verb, subjects):
            subjects, objects = (following, objects) if following else (objects[:1], objects[1:])
        elif subjects and not objects and not complements and tree.pos[verb] == "VERB":
            objects = following  # A verb has only one subject.
        if len(subjects) > 1 and any(
            subjects[1] < i < subjects[0] for i in by_role[Role.AUXILIARY]
        ):
            fronted.append(subjects[1])  # the question phrase in "Which song did Ann sing?"
        subjects, objects = subjects + following, objects + fronted
        if not objects and (receivers := tree.get_children(verb, "iobj")):  # It implies an object.
            i = receivers[0]
            noun = self._find_adjacent_noun(self.phrase_by_token.get(i, (i, i))[1])
            objects = [noun] if noun and tree.pos[i] != "ADP" else []
        subject = subjects[0] if subjects else None
        if subject is None and self.role[verbs[0]] == Role.CONJUNCT:
            subject = self.subject_by_token.get(self.governor[verbs[0]])
        return subject, objects[0] if objects else None, complements[0] if complements else None

    def _find_adjacent_noun(self, i: int) -> int | None:
        """Return the head of the NP chunk that contains token `i`, if any."""
        if (bounds := self.phrase_by_token.get(i)) not in self.noun_phrases:
            return None
        return find_head_index(self.doc, *bounds, self.syntax)

    def _sort_subjects(self, heads: list[int], verb: int) -> list[int]:
        """Order `heads`, which precede `verb`, from the nearest, but with an appositive name last.

        A parser can take the name in "a clerk at the firm Acme" for the subject.
        """
        tree, subjects = self.tree, heads[::-1]
        if subjects and tree.pos[name := subjects[0]] == "PROPN":
            previous = self.phrase_by_token.get(name, (name,))[0] - 1
            if previous > 0 and tree.pos[previous] == "NOUN" and tree.relation[previous] == "pobj":
                others = [i for i in tree.get_children(verb, "dep") if tree.pos[i] == "NOUN"]
                return [*subjects[1:], *(i for i in others if i < previous), name]
        return subjects

    def _reports_speech(self, start: int, verb: int, subjects: list[int]) -> bool:
        """Whether the chunk at `start` follows what it reports, so that a speaker comes next."""
        tree = self.tree
        previous = tree.word[max(start - 2, 0) : start]
        if _SPEECH_ENDS.isdisjoint(previous):
            return False
        if not _QUOTES.isdisjoint(previous) and tree.has_space_after[start - 1]:
            # A subject that precedes the opening quote is the verb's own.
            return all(_QUOTES.isdisjoint(tree.word[i : start - 2]) for i in subjects)
        is_reporting = (lemma := tree.get_lemma(verb)) in tree.cues.reporting_verbs
        has_report = any(i < start for i in tree.get_children(verb, "ccomp"))
        has_report |= tree.relation[verb] == "parataxis"
        return not subjects and has_report and is_reporting and tree.word[verb] != lemma


def _split_indices(indices: list[int], start: int, end: int) -> tuple[list[int], list[int]]:
    """Return those of the sorted `indices` that are less than `start`, and at least `end`."""
    if not indices:
        return [], []
    return indices[: bisect_left(indices, start)], indices[bisect_left(indices, end) :]
