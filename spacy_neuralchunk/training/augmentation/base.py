"""The augmentation rates, and the sequence of transformations that every reader applies."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from ...text.token_flags import Flags

FINAL_PUNCTUATION = (".", "?", "!")
JOINERS = frozenset("-/")

Text = TypeVar("Text")
Mask = TypeVar("Mask")


@dataclass(kw_only=True)
class AugmentationRates:
    """The probability, for each text, of each transformation. These are `Corpus.v1` settings.

    typed: Use the tokenizer's tokens instead of the corpus's.
    lower_case: Convert to lower case.
    headline_case: Convert to upper case or to title case, with equal probability.
    no_final_mark: Drop the final punctuation.
    typos: Insert a letter into a word, with probability `typos` / the word's corpus frequency.
    swap_values: Replace each span with another value of its label.
    commas: Insert commas, and an enumeration of values.
    bare_values: Reduce the text to one slot value or one word.
    """

    typed: float = 0.0
    lower_case: float = 0.0
    headline_case: float = 0.0
    no_final_mark: float = 0.0
    typos: float = 0.0
    swap_values: float = 0.0
    commas: float = 0.0
    bare_values: float = 0.0


@dataclass
class Augmenter(ABC, Generic[Text, Mask]):
    """Applies the transformations in order. A subclass adapts them to one representation.

    `Text` is that representation, of one text or of many, and `Mask` selects among its texts.

    rates: The probability of each transformation.
    """

    rates: AugmentationRates

    def augment(self, text: Text) -> tuple[Text, Mask]:
        """Change the tokens, then the case, then the final punctuation. Labels stay aligned.

        text: The labelled text.
        Returns the augmented text, and the mask that was drawn for `rates.typed`.
        """
        is_typed = self._sample_mask(text, self.rates.typed)
        text = self.rewrite_tokens(text, is_typed)
        converters = (str.lower, str.upper, capitalize_long_word)
        for mask, convert in zip(self._sample_case_masks(text), converters, strict=True):
            text = self._map_words(text, mask, convert)
        mask = self._sample_mask(text, self.rates.no_final_mark)
        return self._drop_final_punctuation(text, mask), is_typed

    @abstractmethod
    def rewrite_tokens(self, text: Text, is_typed: Mask) -> Text:
        """Apply the transformations that insert, delete, merge or replace tokens.

        text: The labelled text.
        is_typed: The texts that should have the tokenizer's tokens, not the Treebank's.
        """

    @abstractmethod
    def _sample_mask(self, text: Text, probability: float) -> Mask:
        """Select each text with `probability`."""

    @abstractmethod
    def _sample_case_masks(self, text: Text) -> tuple[Mask, Mask, Mask]:
        """Select the texts for lower case, upper case and title case."""

    @abstractmethod
    def _map_words(self, text: Text, mask: Mask, convert: Callable[[str], str]) -> Text:
        """Apply `convert` to each word of the selected texts."""

    @abstractmethod
    def _drop_final_punctuation(self, text: Text, mask: Mask) -> Text:
        """Drop a selected text's last token if it is in `FINAL_PUNCTUATION` and not the first."""


def sample_bernoulli(probability: float) -> bool:
    """Return True with the given probability.

    probability: From 0 to 1. At 0, no random number is consumed.
    """
    return probability > 0 and random.random() < probability


def capitalize_long_word(word: str) -> str:
    """Convert a word to title case, which leaves words of up to three characters unchanged.

    word: The token's text.
    """
    return word[0].upper() + word[1:] if len(word) > 3 else word


def find_compound_prefixes(is_joiner: Flags, has_space_after: Flags, is_boundary: Flags) -> Flags:
    """Find the tokens to merge with the next, so that `third-quarter` is one Treebank token.

    is_joiner: [tokens] Whether the token may join its two neighbors.
    has_space_after: [tokens] Whether whitespace follows the token.
    is_boundary: [tokens + 1] Whether a span or a text starts or ends before the token.
    Returns a [tokens] mask.
    """
    is_attached = ~has_space_after & ~is_boundary[1:]  # to the next token
    is_joiner = is_joiner & is_attached & np.roll(is_attached, 1)
    return is_joiner | np.roll(is_joiner, -1)
