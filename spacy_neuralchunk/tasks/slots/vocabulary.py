"""A slot filler's vocabulary: intents, gazetteer entries, and the punctuation that it reads."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, cast

from spacy.training import Example

from ...errors import NeuralChunkError
from ...inference.vocabulary import Vocabulary, merge_names
from ...networks.base import NetworkConfig
from ...networks.layout import Ints
from ...networks.slot_filler import SlotFillerConfig
from ...spans.alignment import Gold, get_intent
from ...spans.chunks import SYNTHETIC_KEY
from ...text import normalization
from ...text.lexicon import Lexicon
from ...text.normalization import SEPARATORS, is_punctuation, normalize_word
from ...text.sentences import SentenceBatch
from ...text.token_flags import is_emoji
from ..vocabulary_builder import VocabularyBuilder
from .gazetteer import MAX_VALUE_LENGTH, GazetteerMatcher, hash_value
from .pattern_matcher import PatternMatcher

_LENGTH_MARGIN = 2  # the tokens that a slot may gain under another tokenization
_MIN_PUNCTUATION_COUNT = 5


@dataclass(frozen=True)
class SlotVocabulary(Vocabulary):
    """intents: The intent names, whose ids count from 0.
    punctuation: The punctuation that is read, besides separators. None if no corpus was seen.
    annotated_values: For each label, the number of texts in which each `hash_value` is annotated.
    """

    max_unsplit_length = 64

    intents: Sequence[str] = ()
    punctuation: Sequence[str] | None = None
    annotated_values: dict[str, dict[str, int]] = field(default_factory=dict)

    @cached_property
    def _matcher(self) -> GazetteerMatcher:
        return GazetteerMatcher(self.labels, self.annotated_values, self.lexicon)

    @cached_property
    def visible_punctuation(self) -> frozenset[str] | bool:
        known = self.punctuation
        return self.words.is_punctuated if known is None else SEPARATORS.union(known)

    def normalize_word(self, word: str) -> str:
        word = normalize_word(word)
        if self.punctuation is not None:
            word = word if word.isascii() else normalization.replace_irreversible_letters(word)
            if word in SEPARATORS and word not in self.punctuation:
                return ","
        return self.words.apply_conventions(word)

    def encode_tags(
        self, sentences: SentenceBatch, names: Sequence[str], is_training: bool
    ) -> Ints:
        return self._matcher.encode_matches(sentences, is_training)

    def add_lexicon(self, lexicon: Lexicon) -> Self:
        if unknown := lexicon.matched_labels.difference(self.labels):
            entry = "value list" if min(unknown) in lexicon.value_lists else "regex"
            raise NeuralChunkError(
                f"There is a {entry} for '{min(unknown)}', which is no label. Expected one of "
                f"{', '.join(self.labels)}."
            )
        PatternMatcher(lexicon.patterns)  # raises for an invalid pattern before it is saved
        return replace(self, lexicon=self.lexicon.merge_with(lexicon))

    def extend_with(self, added: Self) -> Self:
        old, new = self.annotated_values, added.annotated_values
        punctuation = sorted({*(self.punctuation or ()), *(added.punctuation or ())})
        return replace(
            super().extend_with(added),
            intents=merge_names(self.intents, added.intents),
            punctuation=None if self.punctuation is None else punctuation,
            annotated_values={name: old.get(name, {}) | new.get(name, {}) for name in old | new},
        )


class SlotVocabularyBuilder(VocabularyBuilder):
    """Also collects intents, annotated values and informative punctuation."""

    def __init__(self, config: NetworkConfig, key: str) -> None:
        super().__init__(config, key)
        self._intents: set[str | None] = set()
        self._required_tokens: set[str] = set()  # read however rare they are
        self._texts_by_value: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))

    def add_example(self, example: Example) -> Gold | None:
        if cast(SlotFillerConfig, self.config).intents:
            self._intents.add(get_intent(example.reference))
        gold, doc = super().add_example(example), example.predicted
        if gold and SYNTHETIC_KEY not in example.reference.spans:
            # Without a word, a text's symbols are all that its intent depends on.
            if all(is_punctuation(token.text) for token in doc):
                self._required_tokens.update(token.text for token in doc)
            text_id = hash_value(doc.text)
            for start, end, label in gold.spans:
                span = doc[start:end]
                self._required_tokens.update(token.text for token in span)
                if not any(map(str.isdigit, span.text)):  # a number's hash is easily inverted
                    self._texts_by_value[label][str(hash_value(span.text))].add(text_id)
        return gold

    def build_vocabulary(self) -> SlotVocabulary:
        tokens = {word for word, n in self._count_words().items() if n >= _MIN_PUNCTUATION_COUNT}
        required = (*self._required_tokens, *filter(is_emoji, self.spellings))
        tokens.update(map(normalize_word, required))
        return SlotVocabulary(
            **vars(super().build_vocabulary()),
            intents=sorted(filter(None, self._intents)),
            punctuation=sorted(filter(is_punctuation, tokens - {""})),
            annotated_values={
                label: {value: len(text_ids) for value, text_ids in values.items()}
                for label, values in self._texts_by_value.items()
            },
        )

    def _make_word_key(self, spelling: str) -> str:
        return normalization.replace_irreversible_letters(normalize_word(spelling)).lower()

    def _select_words(self, counts: Counter[str], is_punctuated: bool) -> dict[str, int]:
        counts[","] += _MIN_PUNCTUATION_COUNT  # augmentation inserts commas
        return super()._select_words(counts, is_punctuated=True)

    def _get_max_length(self) -> int:
        return max(super()._get_max_length(), MAX_VALUE_LENGTH) + _LENGTH_MARGIN
