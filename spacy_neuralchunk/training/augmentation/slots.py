"""Slot transformations, for inputs that users type but corpora seldom contain."""

import random
import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain

from spacy.language import Language
from spacy.tokens import Doc, Span, Token

from ...spans.alignment import convert_to_chunks
from ...tasks.slots.gazetteer import MAX_VALUE_LENGTH
from ...text.lexicon import Lexicon
from ...text.patterns import BoundedPattern
from .base import AugmentationRates, sample_bernoulli

Words = tuple[str, ...]
Segment = tuple[Words, str]  # a span and its label, or one word outside the spans and ""

# For utterances that have a listed slot, which is one whose label has a value list:
_MIN_LISTED_SWAP_RATE = 0.3
_LISTED_BARE_FACTOR = 3  # multiplies `bare_values`
_DECOY_RATE = 0.2
_MIN_DECOY_CONTEXT = 4  # segments; with fewer, the context cannot identify a decoy
# For sampled values:
_LIST_SAMPLE_RATE = 0.6  # from the label's value list instead of the corpus
_LIST_LOWER_CASE_RATE = 0.4
_SCRAMBLE_RATE, _RANDOM_DIGITS_RATE = 0.5, 0.5  # of the values from the corpus
# For utterances that get commas:
_ENUMERATION_RATE = 0.6
_BOUNDARY_COMMA_RATE, _OUTSIDE_COMMA_RATE, _INSIDE_COMMA_RATE = 0.25, 0.08, 0.08  # per token gap
# The other bare values may be non-slot words. Otherwise any single word would be learned as a slot.
_BARE_SLOT_RATE = 0.6


class SlotRewriter:
    """Rewrites the Docs whose only annotation is one group of disjoint spans, and an intent.

    nlp: The pipeline whose tokenizer splits the listed values.
    docs: The corpus, which also supplies the values to swap in.
    key: The span group's key.
    lexicon: More values for each label: those of its list, and random matches of its patterns.
    """

    def __init__(self, nlp: Language, docs: Iterable[Doc], key: str, lexicon: Lexicon) -> None:
        self._nlp, self._key, self._patterns = nlp, key, lexicon.patterns
        self._value_lists = dict(lexicon.value_lists)
        for label, sources in lexicon.patterns.items():
            if values := [
                v for source in sources for v in BoundedPattern(source).generate_values()
            ]:
                self._value_lists[label] = [*self._value_lists.get(label, ()), *values]
        docs = (doc for doc in docs if list(doc.spans) == [key] and len(doc))
        self._inner_spaces: dict[Words, list[bool]] = {}  # by `_compute_shapes` of a value
        self._segments = {doc: self._split_segments(doc) for doc in docs}
        self._values: defaultdict[str, list[Words]] = defaultdict(list)
        for words, label in chain.from_iterable(self._segments.values()):
            self._values[label].append(words)
        self._counts = Counter(chain.from_iterable(self._values.values()))
        n_listed = sum(map(self._has_listed_slot, self._segments.values()))
        self._listed_fraction = n_listed / max(len(self._segments), 1)

    def rewrite_doc(self, doc: Doc, rates: AugmentationRates) -> Doc:
        """Return a rewritten copy, or the Doc itself if no transformation is drawn.

        doc: A Doc of the corpus.
        rates: The probabilities `swap_values`, `bare_values` and `commas`.
        """
        if not (segments := self._segments.get(doc)):
            return doc
        slots = [(words, label) for words, label in segments if label]
        swap_rate, bare_rate = rates.swap_values, rates.bare_values
        if is_listed := self._has_listed_slot(slots):
            swap_rate = max(swap_rate, _MIN_LISTED_SWAP_RATE)
            bare_rate *= _LISTED_BARE_FACTOR
        if slots and sample_bernoulli(swap_rate):
            segments = list(map(self._swap_value, segments))
        if sample_bernoulli(bare_rate):  # A bare value has no known intent, so it gets no cats.
            candidates = slots if slots and sample_bernoulli(_BARE_SLOT_RATE) else segments
            return self._build_doc([self._swap_value(random.choice(candidates))], doc)
        if sample_bernoulli(_DECOY_RATE * (1 if is_listed else self._listed_fraction)):
            segments = self._insert_decoy(segments)
        if sample_bernoulli(rates.commas):
            segments = self._insert_commas(segments)
        if segments is self._segments[doc]:
            return doc
        rewritten = self._build_doc(segments, doc)
        rewritten.cats = doc.cats
        return rewritten

    def _has_listed_slot(self, segments: list[Segment]) -> bool:
        return any(label in self._value_lists for _, label in segments)

    def _split_segments(self, doc: Doc) -> list[Segment]:
        words, previous_end = [token.text for token in doc], 0
        segments: list[Segment] = []
        for start, end, label in sorted(convert_to_chunks(doc, doc.spans[self._key])):
            segments += [((word,), "") for word in words[previous_end:start]]
            segments.append((tuple(words[start:end]), label))
            previous_end = end
            self._record_spacing(doc[start:end])
        return segments + [((word,), "") for word in words[previous_end:]]

    def _record_spacing(self, tokens: Iterable[Token]) -> None:
        tokens = list(tokens)
        if not all(spaces := [bool(token.whitespace_) for token in tokens[:-1]]):
            self._inner_spaces[_compute_shapes(token.text for token in tokens)] = spaces

    def _swap_value(self, segment: Segment) -> Segment:
        return (self._sample_value(label), label) if (label := segment[1]) else segment

    def _sample_value(self, label: str) -> Words:
        if label in self._value_lists and sample_bernoulli(_LIST_SAMPLE_RATE):
            words = self._sample_listed_value(label)
            if len(words) <= MAX_VALUE_LENGTH:
                # If all listed values kept their case, it would separate them from the decoys.
                is_lower = sample_bernoulli(_LIST_LOWER_CASE_RATE)
                return tuple(map(str.lower, words)) if is_lower else words
        words = random.choice(self._values[label])
        # Without scrambling, every out-of-vocabulary value in training would be a listed one.
        if self._value_lists and self._counts[words] == 1 and sample_bernoulli(_SCRAMBLE_RATE):
            if self._patterns and label not in self._patterns:
                words = tuple(map(_randomize_code, words))
            return tuple(map(_scramble_word, words))
        is_randomized = sample_bernoulli(_RANDOM_DIGITS_RATE)
        return tuple(map(_randomize_digits, words)) if is_randomized else words

    def _sample_listed_value(self, label: str) -> Words:
        tokens = self._nlp.make_doc(random.choice(self._value_lists[label]))
        self._record_spacing(tokens)
        return tuple(token.text for token in tokens if not token.is_space)

    def _insert_decoy(self, segments: list[Segment]) -> list[Segment]:
        """Replace a rare non-slot word with a listed value, since "nice" is not always a city."""
        decoy = self._sample_listed_value(random.choice(list(self._value_lists)))
        weights = [0 if label else 1 / self._counts[words] for words, label in segments]
        if len(decoy) > 1 or len(segments) < _MIN_DECOY_CONTEXT or not any(weights):
            return segments
        (i,) = random.choices(range(len(segments)), weights)
        return [*segments[:i], ((decoy[0].lower(),), ""), *segments[i + 1 :]]

    def _insert_commas(self, segments: list[Segment]) -> list[Segment]:
        """Insert commas between segments, in an enumeration, and inside values (as in a date)."""
        slots = [i for i, (_, label) in enumerate(segments) if label]
        enumerated = random.choice(slots) if slots and sample_bernoulli(_ENUMERATION_RATE) else None
        comma: Segment = (",",), ""
        result = []
        for i, (words, label) in enumerate(segments):
            rate = _BOUNDARY_COMMA_RATE if label or segments[i - 1][1] else _OUTSIDE_COMMA_RATE
            if i and sample_bernoulli(rate):
                result.append(comma)
            if i == enumerated:
                for _ in range(random.randint(1, 3)):
                    result += [(self._sample_value(label), label), comma]
            elif sample_bernoulli(_INSIDE_COMMA_RATE * (len(words) - 1)):
                index = random.randrange(1, len(words))
                words = (*words[:index], ",", *words[index:])
            result.append((words, label))
        return result

    def _build_doc(self, segments: list[Segment], source: Doc) -> Doc:
        words: list[str] = []
        spans, spaces = [], []
        for value, label in segments:
            spans += [(len(words), len(words) + len(value), label)] if label else []
            words += value
            # A value such as "AB-12" keeps its spacing, or a pattern would no longer match it.
            inner = self._inner_spaces.get(_compute_shapes(value)) if len(value) > 1 else None
            spaces += [*inner, True] if inner else [True] * len(value)
        is_unspaced = len(source) > 1 and not any(token.whitespace_ for token in source)
        spaces = [False] * len(words) if is_unspaced else spaces
        doc = Doc(source.vocab, words=words, spaces=spaces if not all(spaces) else None)
        doc.spans[self._key] = [Span(doc, *span) for span in spans]
        return doc


def _compute_shapes(words: Iterable[str]) -> Words:
    """Mask the letters and the digits, which are all that scrambling and randomization change."""
    return tuple(re.sub(r"\d", "0", re.sub(r"[^\W\d]", "x", word)) for word in words)


def _randomize_digits(word: str) -> str:
    """Keep a number's length and first two digits, which show its type. The rest would overfit."""
    return re.sub(r"(?<=[0-9]{2})[0-9]", lambda _: str(random.randrange(10)), word)


def _randomize_code(word: str) -> str:
    """Replace the ASCII letters of a word that has digits, so that unseen codes occur with the
    labels that have no pattern too."""
    if not any(map(str.isdigit, word)):
        return word
    word = re.sub("[a-z]", lambda _: random.choice(string.ascii_lowercase), word)
    return re.sub("[A-Z]", lambda _: random.choice(string.ascii_uppercase), word)


def _scramble_word(word: str) -> str:
    """Permute the letters of an alphabetic word, and keep its case pattern."""
    if not word.isalpha():
        return word
    letters = zip(word, random.sample(word, len(word)), strict=True)
    return "".join(new.upper() if old.isupper() else new.lower() for old, new in letters)
