"""The dependency parses of a batch of Docs, as arrays of shape [tokens]."""

from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from typing import Any, Self

import numpy as np
from spacy.attrs import DEP, HEAD, LEMMA, LOWER, MORPH, POS, SPACY
from spacy.parts_of_speech import IDS as POS_IDS
from spacy.parts_of_speech import NAMES as POS_NAMES
from spacy.strings import get_string_id
from spacy.tokens import Doc
from spacy.vocab import Vocab

from ..text.languages import get_language_rules
from ..text.token_flags import Flags, Ints

# [tokens] The values of each attribute, by its ID, as `Doc.to_array` encodes them.
Attributes = dict[int, np.ndarray]
_Words = tuple[str, ...] | frozenset[str]

TREE_ATTRIBUTES = [HEAD, DEP, POS, LEMMA, MORPH, LOWER, SPACY]
# The attributes of a parse. spaCy's stubs for `DocBin` and `Doc.to_array` accept no common type.
PARSE_ATTRIBUTES: Any = ["TAG", "POS", "MORPH", "LEMMA", "HEAD", "DEP"]
CLAUSE_PUNCTUATION = (",", ";", ":", "-", "--", "–", "—", "..", "...", "....", "…", "!", "，", "；")
# The Universal Dependencies relation for each label of spaCy's English pipelines that differs.
_UNIVERSAL_NAMES = {
    **{"nsubjpass": "nsubj:pass", "csubjpass": "csubj:pass", "auxpass": "aux:pass"},
    **{"dobj": "obj", "dative": "iobj", "npadvmod": "obl:npmod", "prep": "obl:prep"},
    **{"poss": "nmod:poss", "predet": "det:predet", "relcl": "acl:relcl"},
    **{"prt": "compound:prt", "preconj": "cc:preconj", "neg": "advmod:neg"},
    **dict.fromkeys(["acomp", "attr", "oprd"], "xcomp:predicate"),
    "root": "ROOT",
}
# The relations that `Trees.has_dep` accepts. A label with another subtype counts as its main type.
_RELATIONS = (  # noqa: SIM905
    "unknown ROOT acl advcl advmod amod appos aux case cc ccomp clf compound conj cop csubj dep "
    "det discourse dislocated expl fixed flat goeswith iobj list mark nmod nsubj nummod obj obl "
    "orphan parataxis punct reparandum vocative xcomp agent intj meta pcomp pobj quantmod "
    "acl:relcl advmod:neg aux:pass cc:preconj compound:lvc compound:prt csubj:pass det:predet "
    "expl:comp expl:impers expl:pass expl:pv nmod:poss nsubj:pass obl:agent obl:npmod obl:prep "
    "xcomp:predicate"
).split()
_MAX_UNKNOWN_FRACTION = 0.2  # of the words


def read_attributes(docs: Sequence[Doc], attributes: Sequence[int]) -> Attributes:
    """Return two or more `attributes` of the concatenated tokens of `docs`."""
    arrays = [doc.to_array(attributes) for doc in docs]  # type: ignore[arg-type]
    table = np.concatenate(arrays) if len(arrays) > 1 else arrays[0]
    return dict(zip(attributes, table.T, strict=True))


class Trees:
    """The concatenated parses of some Docs. Each `has_*` method returns a mask of shape [tokens].

    index, head: [tokens] The batch index of each token and of its head.
    is_word: [tokens] Whether a token is neither punctuation nor whitespace.
    """

    def __init__(self, attributes: Attributes, vocab: Vocab) -> None:
        """Wrap `attributes`, which include `TREE_ATTRIBUTES`. `vocab` has their strings."""
        self._attributes, self._strings = attributes, vocab.strings
        self.cues = get_language_rules(vocab.lang).cues
        labels = attributes[DEP].tolist()
        ids = {label: _get_relation_id(self._strings[label]) for label in set(labels)}
        self._relation_ids = np.fromiter(map(ids.__getitem__, labels), np.int64, len(labels))
        self._pos_ids = attributes[POS].astype(np.int64)
        self.has_space_after = attributes[SPACY] > 0
        self.index = np.arange(len(labels))
        self.head: Ints = self.index + attributes[HEAD].astype(np.int64)
        self.is_root = self.head == self.index
        self.is_word = ~(self.has_pos("PUNCT", "SPACE") | self.has_dep("punct"))
        self.is_verb = self.has_pos("VERB", "AUX")

    @classmethod
    def from_docs(cls, docs: Sequence[Doc]) -> Self:
        """Read the parses of `docs`, which share a vocab."""
        return cls(read_attributes(docs, TREE_ATTRIBUTES), docs[0].vocab)

    def find_known_schemes(self, offsets: list[int]) -> Flags:
        """[ranges] Flag each token range whose labels the rules know, unlike TIGER's or SUD's.

        offsets: [ranges + 1] The boundaries of consecutive ranges, such as Docs.
        """
        n_unknown, n_words = (
            np.diff(np.append(0, flags.cumsum())[offsets])
            for flags in (self.is_word & self.has_dep("unknown"), self.is_word)
        )
        return n_unknown <= _MAX_UNKNOWN_FRACTION * n_words

    def get_relations(self, tokens: slice) -> list[str]:
        """Return the relation of each of `tokens`, by the name that `has_dep` accepts."""
        return [_RELATIONS[i] for i in self._relation_ids[tokens].tolist()]

    def get_pos_names(self, tokens: slice) -> list[str]:
        """Return the universal part of speech of each of `tokens`."""
        return [POS_NAMES[i] for i in self._pos_ids[tokens].tolist()]

    def get_lowercase_words(self, tokens: slice) -> list[str]:
        """Return the lowercase text of each of `tokens`."""
        return list(map(self._strings.__getitem__, self._attributes[LOWER][tokens].tolist()))

    def get_lemma(self, i: int) -> str:
        """Return the lemma of token `i`, or "" if it has none."""
        return self._strings[self._attributes[LEMMA].item(i)]

    def has_dep(self, *relations: str) -> Flags:
        """Whether a token has one of `relations`. One without a subtype matches all subtypes."""
        return _build_relation_mask(relations)[self._relation_ids]

    def has_pos(self, *names: str) -> Flags:
        """Whether a token's universal part of speech is one of `names`."""
        return build_pos_mask(names)[self._pos_ids]

    def has_text(self, words: _Words) -> Flags:
        """Whether a token's lowercase text is one of `words`."""
        return has_word(self._attributes[LOWER], words)

    def has_lemma(self, lemmas: _Words) -> Flags:
        """Whether a token's lemma is one of the lowercase `lemmas`, or that with capitals."""
        return _is_in_sorted(self._attributes[LEMMA], _hash_words(lemmas, with_capitals=True))

    def has_feature(self, *features: str) -> Flags:
        """Whether a token has one of the morphological `features`, such as "Case=Acc"."""
        keys = [key for key, present in self._features if not present.isdisjoint(features)]
        return _is_in_sorted(self._attributes[MORPH], np.array(keys, np.uint64))

    @cached_property
    def _features(self) -> list[tuple[int, set[str]]]:
        keys = sorted(set(self._attributes[MORPH].tolist()))
        return [(key, set(self._strings[key].split("|"))) for key in keys]

    def has_child(self, mask: Flags) -> Flags:
        """Whether a token has a child that is flagged in `mask`."""
        return np.bincount(self.head[mask & ~self.is_root], minlength=len(mask)) > 0

    def has_child_dep(self, *relations: str) -> Flags:
        """Whether a token has a child with one of `relations`."""
        return self.has_child(self.has_dep(*relations))

    def add_descendants(self, seeds: Flags, through: Flags) -> Flags:
        """Return the mask `seeds` with each descendant whose path has only `through` tokens."""
        while (added := through & seeds[self.head] & ~seeds).any():
            seeds = seeds | added
        return seeds

    @cached_property
    def subtree_bounds(self) -> tuple[Ints, Ints]:
        """The indices of the first and of the last word of each token's subtree."""
        first, last = self.index.copy(), self.index.copy()
        words = ancestors = self.index[self.is_word]
        for _ in range(len(first)):  # bounded, since an invalid parse may contain a cycle
            if not (has_parent := ~self.is_root[ancestors]).any():
                break
            words, ancestors = words[has_parent], self.head[ancestors[has_parent]]
            np.minimum.at(first, ancestors, words)
            np.maximum.at(last, ancestors, words)
        return first, last

    @cached_property
    def previous_word(self) -> Ints:
        """The index of the word before each token, or 0."""
        return np.append(0, np.maximum.accumulate(self.index * self.is_word)[:-1])

    @cached_property
    def next_word(self) -> Ints:
        """The index of the word after each token, or the number of tokens."""
        indices = np.append(np.where(self.is_word, self.index, len(self.index)), len(self.index))
        return np.minimum.accumulate(indices[::-1])[::-1][1:]


def has_word(hashes: np.ndarray, words: _Words) -> Flags:
    """Whether each of the string `hashes` is that of one of `words`."""
    return _is_in_sorted(hashes, _hash_words(words))


def has_flag_between(flags: Flags, start: Ints, end: Ints) -> Flags:
    """Whether `flags[start[i] : end[i]]` has a true element, for each i."""
    counts = np.append(0, flags.cumsum())
    return counts[end] > counts[start]


def find_top_ancestors(head: Ints) -> Ints:
    """[tokens] Follow the indices `head` to each token's root, or to a token on a cycle."""
    for _ in range(len(head).bit_length()):
        head = head[head]
    return head


@cache
def build_pos_mask(names: tuple[str, ...]) -> Flags:
    """Return a lookup table that is true at spaCy's ID of each part of speech in `names`."""
    mask = np.zeros(max(POS_IDS.values()) + 1, bool)
    mask[[POS_IDS[name] for name in names]] = True
    return mask


@lru_cache(1024)
def _get_relation_id(label: str) -> int:
    label = _UNIVERSAL_NAMES.get(label, label)
    names = (name for name in (label, label.partition(":")[0]) if name in _RELATIONS)
    return _RELATIONS.index(next(names, "unknown"))


@cache
def _build_relation_mask(relations: tuple[str, ...]) -> Flags:
    mask = np.array([name.partition(":")[0] in relations for name in _RELATIONS])
    mask[list(map(_RELATIONS.index, relations))] = True
    return mask


@cache
def _hash_words(words: _Words, with_capitals: bool = False) -> np.ndarray:
    spellings = [*words, *map(str.title, words), *map(str.upper, words)] if with_capitals else words
    return np.array(sorted(map(get_string_id, spellings)), np.uint64)


def _is_in_sorted(values: np.ndarray, keys: np.ndarray) -> Flags:
    """As `np.isin` for sorted `keys`, with a tenth of its overhead."""
    if not len(keys):
        return np.zeros(len(values), bool)
    return keys.take(keys.searchsorted(values), mode="clip") == values
