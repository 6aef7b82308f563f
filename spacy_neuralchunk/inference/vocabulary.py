"""What a model learns from its corpus before training: labels, words and spelling conventions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from spacy.strings import get_string_id

from ..errors import NeuralChunkError
from ..networks.layout import Floats, Ints
from ..text.hashing import hash_word, is_hashed
from ..text.lemmatization import LemmaRules
from ..text.lexicon import Lexicon
from ..text.normalization import normalize_word
from ..text.sentences import SentenceBatch


@dataclass(frozen=True)
class WordVocabulary:
    """The words that have an embedding.

    counts: The frequency of each lower-case word, in order of embedding rows from 1. A word that
        may be private is keyed by `hash_word`.
    symbols: The non-alphanumeric characters that occur in the words.
    capitalized: Frequent spellings with capitals, for prefilling the embedding cache.
    is_cased: If false, the corpus had no capitals, and the model ignores case.
    is_punctuated: If false, the corpus had no punctuation, and the model ignores it.
    """

    counts: dict[str, int] = field(default_factory=dict)
    symbols: str = ""
    capitalized: Sequence[str] = ()
    is_cased: bool = True
    is_punctuated: bool = True

    @cached_property
    def clear_counts(self) -> dict[str, int]:
        """The entries of `counts` whose keys are not hashed."""
        return {word: count for word, count in self.counts.items() if not is_hashed(word)}

    @cached_property
    def counts_by_id(self) -> Floats:
        """[words + 1] The frequency of each word id."""
        return np.array([0, *self.counts.values()], np.float32)

    @cached_property
    def _ids(self) -> dict[str, int]:
        return index_names(self.counts, 1)

    @cached_property
    def _characters(self) -> set[str]:
        return set("".join(self.clear_counts) + self.symbols)

    def get_id(self, word: str) -> int:
        """Return the embedding row of the lower-case `word`, or 0 if it is out of vocabulary."""
        if (word_id := self._ids.get(word)) or len(self.clear_counts) == len(self.counts):
            return word_id or 0
        return self._ids.get(hash_word(word), 0)

    def get_ids(self, words: list[str]) -> list[int]:
        """Return `get_id` of each of `words`."""
        get_clear_id = self._ids.get
        return [get_clear_id(word) or self.get_id(word) for word in words]

    def apply_conventions(self, word: str) -> str:
        """Spell the normalized `word` as the corpus would: "P.M." is "pm" in transcribed speech."""
        word = word if self.is_cased else word.lower()
        if self.is_punctuated or word.isalnum() or self.get_id(word.lower()):
            return word
        if self.get_id((alphanumeric := "".join(filter(str.isalnum, word))).lower()):
            return alphanumeric
        return "".join(c for c in word if c.isalnum() or c in self._characters)

    def extend_with(self, added: "WordVocabulary") -> "WordVocabulary":
        """Return the union with `added`, in which the present words keep their ids.

        A word is stored in clear text if either side has it so, unless its count there is 1, as it
        can be in a model of format 1 or 2.
        """
        entries = (*self.clear_counts.items(), *added.clear_counts.items())
        clear_words = {hash_word(word): word for word, count in entries if count > 1}
        counts: dict[str, int] = {}
        for word, count in self.counts.items():
            key = hash_word(word) if count == 1 and not is_hashed(word) else word
            key = clear_words.get(key, key)
            counts[word if key in counts else key] = count  # a collision must not remove a row
        for word, count in added.counts.items():
            key = clear_words.get(word, word)
            counts[key] = counts.get(key, 0) + count
        return WordVocabulary(
            counts,
            select_symbols(self._characters | added._characters),
            [word for word in self.capitalized if word.lower() in counts],
            self.is_cased or added.is_cased,
            self.is_punctuated or added.is_punctuated,
        )


@dataclass(frozen=True)
class SyntaxVocabulary:
    """The outputs of the syntax heads.

    word_tags: Each pair of a fine-grained tag and a part of speech, such as "VBZ AUX".
    lemma_rules: The lemmatization rules of each tag.
    morphs: Each morphological analysis, such as "Number=Sing", or "" for no features.
    relations: The dependency labels, of which the first is the root's.
    """

    word_tags: list[str] = field(default_factory=list)
    lemma_rules: LemmaRules = field(default_factory=dict)
    morphs: list[str] = field(default_factory=list)
    relations: list[str] = field(default_factory=list)

    def extend_with(self, added: "SyntaxVocabulary") -> "SyntaxVocabulary":
        """Return the union with `added`, in which every present entry keeps its id."""
        return SyntaxVocabulary(
            merge_names(self.word_tags, added.word_tags),
            added.lemma_rules | self.lemma_rules,
            merge_names(self.morphs, added.morphs),
            merge_names(
                self.relations[:1] or added.relations[:1], self.relations, added.relations[1:]
            ),
        )


@dataclass(frozen=True)
class Vocabulary:
    """What every task has. A task with further inputs or outputs subclasses it.

    labels: The span labels, whose ids count from 1.
    max_span_length: The length in tokens of the longest span that the network can predict.
    words: The input words.
    syntax: Empty unless the network has syntax heads.
    lexicon: Synonyms and value lists.
    """

    max_unsplit_length: ClassVar[int] = 0  # a Doc of at most so many tokens is one sentence

    labels: Sequence[str] = ()
    max_span_length: int = 16
    words: WordVocabulary = field(default_factory=WordVocabulary)
    syntax: SyntaxVocabulary = field(default_factory=SyntaxVocabulary)
    lexicon: Lexicon = field(default_factory=Lexicon)

    @property
    def intents(self) -> Sequence[str]:
        """The classes that the network predicts for a whole text."""
        return ()

    @property
    def tags(self) -> Sequence[str]:
        """The token tags that the network takes as inputs or auxiliary targets."""
        return ()

    @cached_property
    def visible_punctuation(self) -> frozenset[str] | bool:
        """The punctuation tokens that the network reads: True for all, and False for none."""
        return self.words.is_punctuated

    @cached_property
    def label_hashes(self) -> np.ndarray:
        """[labels + 1] spaCy's hash of each label id."""
        return np.array([0, *map(get_string_id, self.labels)], np.uint64)

    def normalize_word(self, word: str) -> str:
        """Return the spelling from which the features of the token `word` are computed."""
        return self.words.apply_conventions(normalize_word(word))

    def normalize_words(self, words: Sequence[str]) -> list[str]:
        """Return `normalize_word` of each of `words`."""
        is_cased, normalize = self.words.is_cased, self.normalize_word
        return [w if is_cased and w.isalpha() and w.isascii() else normalize(w) for w in words]

    def encode_tags(
        self, sentences: SentenceBatch, names: Sequence[str], is_training: bool
    ) -> Ints:
        """Return the ids [visible tokens, tags per token] of the inputs besides the words.

        sentences: The input.
        names: The architecture's `given` setting.
        is_training: Whether to add training noise.
        """
        return np.zeros((len(sentences.positions), 0), np.int64)

    def add_lexicon(self, lexicon: Lexicon) -> Self:
        """Return a copy that also has the entries of `lexicon`."""
        if lexicon.matched_labels:
            raise NeuralChunkError("Value lists and regexes need spacy_neuralchunk.SlotFiller.v1.")
        return replace(self, lexicon=self.lexicon.merge_with(lexicon))

    def inherit_inputs(self, base: "Vocabulary") -> Self:
        """Return a copy whose input ids fit the encoder that was trained with `base`."""
        words, corpus = base.words.extend_with(self.words), self.words
        if corpus.counts:  # the new corpus decides whether case and punctuation are informative
            words = replace(words, is_cased=corpus.is_cased, is_punctuated=corpus.is_punctuated)
        return replace(self, words=words)

    def extend_with(self, added: Self) -> Self:
        """Return the union with `added`, in which every present entry keeps its id."""
        return replace(
            self,
            labels=merge_names(self.labels, added.labels),
            max_span_length=max(self.max_span_length, added.max_span_length),
            words=self.words.extend_with(added.words),
            syntax=self.syntax.extend_with(added.syntax),
            lexicon=self.lexicon.merge_with(added.lexicon),
        )


def merge_names(*lists: Iterable[str]) -> list[str]:
    """Concatenate `lists`, keeping the first occurrence of each name."""
    return list(dict.fromkeys(name for names in lists for name in names))


def index_names(names: Iterable[str], start: int = 0) -> dict[str, int]:
    """Map each of `names` to its index, counted from `start`."""
    return {name: i for i, name in enumerate(names, start)}


def select_symbols(characters: Iterable[str]) -> str:
    """Return the distinct non-alphanumeric `characters`, sorted."""
    return "".join(sorted(c for c in set(characters) if not c.isalnum()))
