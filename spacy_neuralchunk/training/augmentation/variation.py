"""Augmentation of gold Docs, and their conversion to Examples."""

import random
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.training import Example

from ...dependency_rules.trees import PARSE_ATTRIBUTES
from ...tasks.clauses.input_tags import get_required_attributes
from ...text.normalization import detokenize_words
from ...text.tokenization import tokenize_text
from .base import FINAL_PUNCTUATION, JOINERS, Augmenter, find_compound_prefixes, sample_bernoulli
from .slots import SlotRewriter


class DocAugmenter(Augmenter[Doc, bool]):
    """Augments one Doc that has the tokenizer's tokens. An unchanged Doc is not copied."""

    def rewrite_tokens(self, text: Doc, is_typed: bool) -> Doc:
        return text if is_typed else join_compounds(text)

    def _sample_mask(self, text: Doc, probability: float) -> bool:
        return sample_bernoulli(probability)

    def _sample_case_masks(self, text: Doc) -> tuple[bool, bool, bool]:
        is_lower = sample_bernoulli(self.rates.lower_case)
        is_headline = not is_lower and sample_bernoulli(self.rates.headline_case)
        is_upper = is_headline and random.choice([True, False])
        return is_lower, is_upper, is_headline and not is_upper

    def _map_words(self, text: Doc, mask: bool, convert: Callable[[str], str]) -> Doc:
        return _replace_words(text, [convert(token.text) for token in text]) if mask else text

    def _drop_final_punctuation(self, text: Doc, mask: bool) -> Doc:
        return drop_final_punctuation(text) if mask else text


@dataclass
class GoldAugmenter(DocAugmenter):
    """Augments one Doc of a gold corpus, with slot values and typos drawn from that corpus.

    The Doc keeps the corpus's tokens: `make_retokenized_example` converts a typed one.

    word_counts: The frequency of each word in the corpus, for `rates.typos`.
    slot_rewriter: Rewrites the spans, or None to keep them.
    """

    word_counts: Mapping[str, int]
    slot_rewriter: SlotRewriter | None

    def rewrite_tokens(self, text: Doc, is_typed: bool) -> Doc:
        if self.slot_rewriter:
            text = self.slot_rewriter.rewrite_doc(text, self.rates)
        return self._insert_typos(text) if self.rates.typos and not is_typed else text

    def _insert_typos(self, doc: Doc) -> Doc:
        """Insert a letter of the text into rare words, which makes them out of vocabulary."""
        words = [token.text for token in doc]
        indices = [i for i, word in enumerate(words) if self._sample_typo(word)]
        letters = [letter for letter in "".join(words).lower() if letter.isalpha()]
        for i in indices:
            offset = random.randrange(1, len(words[i]))
            words[i] = words[i][:offset] + random.choice(letters) + words[i][offset:]
        return _replace_words(doc, words) if indices else doc

    def _sample_typo(self, word: str) -> bool:
        is_eligible = len(word) > 1 and word.isalpha()
        count = self.word_counts.get(word, 1)  # Listed and scrambled values are not in the corpus.
        return is_eligible and sample_bernoulli(self.rates.typos / count)


def make_example(gold: Doc, given: Collection[str] = ()) -> Example:
    """Make an Example whose input has the corpus's tokens and sentence starts.

    gold: The reference Doc.
    given: The input tags (`tag`, `dep` and so on) and span groups to copy to the input.
    """
    words = [token.text for token in gold]
    doc = Doc(gold.vocab, words=words, spaces=[bool(token.whitespace_) for token in gold])
    copy_attributes(["SENT_START", *get_required_attributes(given)], gold, doc)
    for key in given:
        if key in gold.spans:
            doc.spans[key] = [Span(doc, s.start, s.end, s.label) for s in gold.spans[key]]
    return Example(doc, gold)


def make_retokenized_example(nlp: Language, gold: Doc) -> Example:
    """Make an Example whose input is the detokenized text, with ordinary quotes and spacing.

    nlp: The pipeline whose tokenizer splits that text.
    gold: The reference Doc.
    """
    if gold.has_unknown_spaces and len(gold):
        words, spaces = detokenize_words([token.text for token in gold])
        if len(words) > 1 and words[-1] == "." and words[-2].endswith("."):
            words.pop()  # The abbreviation's period also ends the sentence: "in the U.S."
        gold = _replace_words(gold, words, spaces)
    return Example(tokenize_text(nlp, gold.text), gold)


def convert_to_lower_case(gold: Doc) -> Doc:
    """Return a copy in lower case.

    gold: The Doc, whose annotation is kept.
    """
    return _replace_words(gold, [token.text.lower() for token in gold])


def convert_to_upper_case(gold: Doc) -> Doc:
    """Return a copy in upper case.

    gold: The Doc, whose annotation is kept.
    """
    return _replace_words(gold, [token.text.upper() for token in gold])


def drop_final_punctuation(gold: Doc) -> Doc:
    """Return a copy without the final `.`, `?` or `!`, or the Doc itself if none can be dropped.

    gold: The Doc, whose annotation is kept.
    """
    if len(gold) < 2 or gold[-1].text not in FINAL_PUNCTUATION:
        return gold
    return _replace_words(gold, [token.text for token in gold[:-1]])


def join_compounds(gold: Doc) -> Doc:
    """Merge each compound such as `third-quarter`, unless a span starts or ends inside it.

    gold: The Doc, whose spans, sentence starts and categories are kept.
    """
    words = [token.text for token in gold]
    if JOINERS.isdisjoint(words):
        return gold
    spaces = [bool(token.whitespace_) for token in gold]
    is_joiner, is_boundary = np.zeros(len(words), bool), np.zeros(len(words) + 1, bool)
    for i in range(1, len(words) - 1):
        is_joiner[i] = words[i] in JOINERS and (words[i - 1][-1] + words[i + 1][0]).isalnum()
    is_boundary[[i for group in gold.spans.values() for s in group for i in (s.start, s.end)]] = 1
    is_last = ~find_compound_prefixes(is_joiner, np.array(spaces), is_boundary)
    ranges = list(pairwise([0, *(is_last.nonzero()[0] + 1).tolist()]))
    new_index = [0, *is_last.cumsum().tolist()]
    doc = Doc(
        gold.vocab,
        words=["".join(words[start:end]) for start, end in ranges],
        spaces=[spaces[end - 1] for _, end in ranges],
        sent_starts=[gold[start].is_sent_start for start, _ in ranges],
    )
    doc.cats = gold.cats
    for key, group in gold.spans.items():
        doc.spans[key] = [Span(doc, new_index[s.start], new_index[s.end], s.label) for s in group]
    return doc


def _replace_words(gold: Doc, words: list[str], spaces: list[bool] | None = None) -> Doc:
    """Copy `gold` with `words` as its tokens, truncating the annotation to `len(words)`."""
    n_words = len(words)
    if spaces is None and not gold.has_unknown_spaces:
        spaces = [bool(token.whitespace_) for token in gold]
    doc = Doc(gold.vocab, words=words, spaces=spaces and spaces[:n_words])
    keeps_parse = gold.has_annotation("DEP") and not any(t.n_lefts for t in gold[n_words:])
    copy_attributes(PARSE_ATTRIBUTES if keeps_parse else ["SENT_START", "TAG"], gold, doc)
    doc.cats = gold.cats
    for key, group in gold.spans.items():
        doc.spans[key] = [
            Span(doc, span.start, min(span.end, n_words), span.label, kb_id=span.kb_id)
            for span in group
            if span.start < n_words
        ]
    return doc


def copy_attributes(attributes: Sequence[str], source: Doc, target: Doc) -> None:
    """Copy token attributes between Docs.

    attributes: The attributes' names, such as `TAG`.
    source: The Doc to read.
    target: The Doc to write. It may have fewer tokens than `source`.
    """
    values: Any = source.to_array([*attributes]).reshape(len(source), len(attributes))
    target.from_array([*attributes], values[: len(target)])
