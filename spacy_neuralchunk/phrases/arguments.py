"""The extent of a verb's arguments, from the chunks and the tree. Indices are token indices."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from spacy.tokens import Doc

from ..dependency_rules.token_tree import AGENT, PREPOSITION, TokenTree
from ..networks.heads.roles import Role
from ..pipeline.noun_phrases import Bounds, trim_footnote, trim_phrase_boundaries
from ..pipeline.syntax_columns import Syntax
from ..text.languages.en import function_words

_SEPARATORS = (",", ";", "，", "、")
# Space-separated tokens that need no trimming: words, with hyphens, commas and 's inside.
_PLAIN_PHRASE = re.compile(r"[a-z0-9]([a-z0-9 ,.-]| ['’]s )*(?<=[a-z0-9])")


class Obliques(NamedTuple):
    """The arguments of a verb besides its subject, its object and its complement."""

    agent: Bounds | None
    indirect_object: Bounds | None
    prepositional_phrases: list[Bounds]


class ArgumentExpander:
    """Expands the head of an argument to its chunk, or to its conjuncts and their of-phrases.

    doc, syntax, tree: A Doc and its analyses.
    role: The `Role` of each token.
    chunk_by_token: The bounds of the chunk around each token, unless that is a VP chunk.
    """

    def __init__(
        self,
        doc: Doc,
        syntax: Syntax,
        tree: TokenTree,
        role: list[int],
        chunk_by_token: dict[int, Bounds],
    ) -> None:
        self.doc, self.syntax, self.tree, self.role = doc, syntax, tree, role
        self._chunk_by_token, self._trimmed_chunks = chunk_by_token, dict[int, Bounds | None]()

    def find_chunk(self, head: int) -> Bounds | None:
        """Return the chunk that contains `head`, without punctuation or the verb's negation."""
        if head not in self._trimmed_chunks:
            start, end = self._chunk_by_token.get(head) or (head, head + 1)
            while start < head and self.role[start] == Role.NEGATION:
                start += 1
            bounds: Bounds | None = start, end
            words = self.tree.word[start:end]
            if not ("".join(words).isalpha() or _PLAIN_PHRASE.fullmatch(" ".join(words))):
                limits = 0, len(self.doc)
                bounds = trim_phrase_boundaries(self.doc, (start, end), limits, self.syntax)
                bounds = bounds and trim_footnote(self.doc, *bounds)
            self._trimmed_chunks[head] = bounds
        return self._trimmed_chunks[head]

    def expand_argument(self, head: int) -> list[Bounds]:
        """Return a phrase for each conjunct of `head`, or of its antecedent."""
        noun, phrases, previous = self.tree.find_antecedent(head), list[Bounds](), -1
        for i in self.tree.find_conjuncts(noun):
            if noun < head < i or (bounds := self._find_phrase(i)) is None:
                continue
            if phrases and bounds[0] < phrases[-1][1]:  # the conjuncts share a chunk
                separators = list(filter(self._is_separator, range(previous + 1, i)))
                first, _ = phrases.pop()
                if separators:
                    phrases.append((first, separators[0]))
                bounds = separators[-1] + 1 if separators else first, bounds[1]
            phrases.append(bounds)
            previous = i
            if i != noun and self.tree.is_excluded(i):
                phrases.pop()
                break
        return phrases

    def find_obliques(self, verbs: Iterable[int]) -> Obliques:
        """Return the first agent and indirect object of `verbs`, and their sorted other phrases."""
        tree, agent, indirect_object, phrases = self.tree, None, None, list[Bounds]()
        for verb in verbs:
            for i in tree.find_children(verb, PREPOSITION, AGENT, "iobj"):
                if tree.relation[i] == "iobj" and tree.pos[i] != "ADP":
                    noun = tree.find_antecedent(i)
                    indirect_object = indirect_object or self._find_coordination(noun)
                elif (agent_head := self._find_agent_head(i)) is not None:
                    agent = agent or self._find_coordination(tree.find_antecedent(agent_head))
                else:
                    conjuncts = tree.find_conjuncts(i)
                    phrases += filter(None, map(self._find_prepositional_phrase, conjuncts))
        return Obliques(agent, indirect_object, sorted(phrases))

    def _find_coordination(self, head: int) -> Bounds | None:
        """Return one range that has the phrases of `head` and of all its conjuncts."""
        first, last = self._find_phrase(head), self.tree.find_conjuncts(head)[-1]
        if first and last != head and (bounds := self._find_phrase(last)):
            return first[0], max(first[1], bounds[1])
        return first

    def _find_prepositional_phrase(self, preposition: int) -> Bounds | None:
        tree, last = self.tree, preposition
        while not (nouns := tree.get_children(last, "pobj")):  # "out of", "by cutting costs"
            later = [i for i in tree.find_children(last, PREPOSITION, "pcomp") if i > last]
            if not later:  # The object is fronted, or the parser attached it elsewhere.
                has_noun = tree.pos[last : last + 2] == ["ADP", "DET"]
                bounds = self._find_phrase(last + 1) if has_noun else None
                return bounds and (preposition, bounds[1])
            if tree.pos[last := later[0]] != "ADP":
                return preposition, tree.find_last_word(last) + 1
        if (bounds := self._find_coordination(nouns[0])) is None:
            return None
        if bounds[1] == preposition:  # a postposition
            return bounds[0], preposition + 1
        return (preposition, bounds[1]) if preposition < nouns[0] else None

    def _find_phrase(self, head: int) -> Bounds | None:
        """Return the chunk of `head` with its possessor and its of-phrases."""
        if (bounds := self.find_chunk(head)) is None:
            return None
        tree, (start, end) = self.tree, bounds
        for i in tree.get_children(head, "nmod:poss"):  # "the Bank of England's governor"
            if i < start and (possessor := self.find_chunk(i)):
                start = possessor[0]
        while start < head and tree.relation[start] in ("cc:preconj", "cc"):
            start += 1
        while (
            tree.word[end : end + 1] == [function_words.GENITIVE_PREPOSITION]
            and start <= tree.head[end] < end
        ):
            nouns = [i for i in tree.find_children(end, "pobj", "pcomp") if i > end]
            if not nouns or tree.word[nouns[0]] in function_words.RELATIVE_PRONOUNS - {"that"}:
                break
            last = tree.find_conjuncts(nouns[0])[-1]
            if tree.relation[nouns[0]] == "pcomp":
                return start, tree.find_last_word(last) + 1
            if (inner := self.find_chunk(last)) is None:
                break
            end = inner[1]
        return start, end

    def _find_agent_head(self, preposition: int) -> int | None:
        """Parsers confuse an agent with a deadline, and miss one that is a question word."""
        tree = self.tree
        for noun in tree.get_children(preposition, "pobj"):
            if tree.relation[preposition] == AGENT:
                return None if tree.word[noun] in function_words.TIME_NOUNS else noun
            if (tree.word[preposition], tree.word[noun]) == ("by", "whom"):
                return noun if tree.get_children(tree.head[preposition], "aux:pass") else None
        return None

    def _is_separator(self, i: int) -> bool:
        """An ampersand, or a conjunction between hyphens, is part of a name or a compound."""
        word = self.tree.word[i]
        is_conjunction = self.tree.relation[i] == "cc" and word != "&"
        return word in _SEPARATORS or is_conjunction and not self.tree.is_hyphen(i - 1)
