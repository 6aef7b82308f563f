"""Augmentation with punctuation that may or may not end a sentence."""

from string import ascii_uppercase

import numpy as np
from numpy.random import Generator

from ...networks.labels import UNKNOWN_LABEL, TreeColumn
from ...text.token_flags import Flags
from ..packed_corpus import PackedCorpus

_CLOSING_QUOTES = '"', "”", "’", "'"
_TRUNCATION_RATE, _NUMBERED_TRUNCATION_RATE = 0.008, 0.15  # of the eligible words
_FINAL_ABBREVIATION_RATE = 0.03  # of the eligible sentences
_COMMA_EXCLAMATION_RATE, _PERIOD_EXCLAMATION_RATE = 0.5, 0.15  # of the quotations that end so
_MIN_TRUNCATED_LENGTH = 6  # characters


def abbreviate_inner_words(text: PackedCorpus, rng: Generator) -> PackedCorpus:
    """Return a copy in which some words are truncated and followed by a period: `Dept . of`.

    text: Parsed sentences.
    rng: The source of all random draws.
    """
    if not len(periods := np.flatnonzero(text.has_word(".") & text.has_tag("PUNCT"))):
        return text
    is_eligible = text.has_tag("NOUN", "PROPN", "ADJ") & ~np.roll(text.has_tag("PUNCT"), -1)
    is_eligible[text.starts[1:] - 1] = False
    precedes_number = np.roll(text.has_tag("NUM"), -1)
    is_unit = np.roll(text.has_tag("NUM"), 1)
    rate = np.where(precedes_number | is_unit, _NUMBERED_TRUNCATION_RATE, _TRUNCATION_RATE)
    tokens = np.flatnonzero(is_eligible & (rng.random(len(text)) < rate))
    words = [text.word_table.words[i] for i in text.word_ids[tokens].tolist()]
    is_long = [len(word) >= _MIN_TRUNCATED_LENGTH and word.isalpha() for word in words]
    tokens, period_targets = tokens[np.array(is_long, bool)], text.syntax[periods[0]]
    # No span may outgrow the longest, which may have the network's maximum length.
    growth = tokens.searchsorted(text.spans.end) - tokens.searchsorted(text.spans.start)
    overlong = text.spans.select(text.spans.lengths + growth > text.spans.lengths.max(initial=0))
    tokens = np.setdiff1d(tokens, overlong.covered_indices)
    for convert, subset in zip(
        _ABBREVIATORS, (tokens[::3], tokens[1::3], tokens[2::3]), strict=True
    ):
        text.map_words(subset, convert)
    text, inserted = text.insert_dependents(tokens, ".", "punct")
    text.syntax[inserted, : TreeColumn.RELATION] = period_targets[: TreeColumn.RELATION]
    return text


_ABBREVIATORS = (
    lambda word: word[:3],
    lambda word: word[: 2 + 2 * (len(word) % 2)],
    lambda word: word[0] + "".join(letter for letter in word[1:] if letter not in "aeiou")[:3],
)


def abbreviate_final_words(text: PackedCorpus, rng: Generator) -> PackedCorpus:
    """Return a copy in which some sentences end in a token that has the period: `vitamin C.`

    text: Parsed sentences.
    rng: The source of all random draws.
    """
    last = text.starts[1:][text.lengths > 3] - 1
    last = last[text.has_word(".")[last] & text.has_tag("NOUN", "PROPN")[last - 1]]
    last = last[~text.has_tag("DET")[last - 2]]
    last = last[rng.random(len(last)) < _FINAL_ABBREVIATION_RATE]
    heads = text.word_ids[text.spans.end - 1]  # "Inc." and "U.S." end chunks, and "Mr." does not
    found = heads[np.isin(heads, _find_abbreviation_ids(text))][: len(ascii_uppercase)]
    letters = text.word_table.intern_words(f"{letter}." for letter in ascii_uppercase)
    text.word_ids[last - 1] = rng.choice(np.append(letters, found), len(last))
    text.syntax[last - 1, : TreeColumn.RELATION] = UNKNOWN_LABEL
    return text.drop_tokens(text.make_mask(last))


def exclaim_quotations(text: PackedCorpus, rng: Generator) -> PackedCorpus:
    """End some quotations with `?` or `!`, in place. It replaces a comma or a period, so that only
    the following words tell whether the sentence goes on: `"Go!" Ann said.`

    text: Parsed sentences.
    rng: The source of all random draws.
    """
    is_closed = np.roll(text.has_word(*_CLOSING_QUOTES), -1) & ~text.has_space_after
    marks = np.flatnonzero(text.has_word(",", ".") & is_closed)
    rate = np.where(text.has_word(",")[marks], _COMMA_EXCLAMATION_RATE, _PERIOD_EXCLAMATION_RATE)
    marks = marks[rng.random(len(marks)) < rate]
    text.word_ids[marks] = rng.choice(text.word_table.intern_words("?!"), len(marks))
    text.syntax[marks, : TreeColumn.RELATION] = UNKNOWN_LABEL
    return text


def find_ambiguous_endings(text: PackedCorpus) -> Flags:
    """Return a [sentences] mask of those whose end a punctuation rule cannot recognize.

    text: Sentences.
    """
    last = text.starts[1:] - 1
    is_quoted = text.has_word(*_CLOSING_QUOTES)[last] & text.has_word("?", "!")[last - 1]
    return is_quoted | np.isin(text.word_ids[last], _find_abbreviation_ids(text))


def _find_abbreviation_ids(text: PackedCorpus) -> list[int]:
    words = text.word_table.words
    distinct = np.unique(text.word_ids).tolist()
    return [i for i in distinct if words[i][-1] == "." and words[i][0].isalpha()]
