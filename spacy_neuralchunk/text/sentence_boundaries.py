"""Sentence boundary detection from punctuation.

An ambiguous mark ends no sentence here. The network reads both sides as one sequence, and its
syntax heads predict whether a sentence starts there.
"""

import re

import numpy as np

from . import token_flags as flag
from .normalization import normalize_word
from .token_flags import Flags, Ints, TokenFlags, has_flags

SENTENCE_END_FLAGS = flag.TERMINAL | flag.PAUSE | flag.ABBREVIATION
# If an abbreviation ends a sentence, the next token has one of these flags.
_AFTER_LAST_ABBREVIATION = flag.OPENER | flag.PUNCTUATION | flag.TRAILING
# These match a word before a period, with the preceding word and a space.
_CONTRACTION = r"[b-df-hj-np-tv-xz]{1,5}"  # after the first letter
_ABBREVIATION = re.compile(
    rf"\S* (?:[A-Za-z]{_CONTRACTION}|[A-Z][a-z]{{1,5}})|\S*[\d¼-¾] [a-z]{{1,4}}"
)
_CONTRACTED_TITLE = re.compile(rf"\S* [A-Z]{_CONTRACTION}")


def find_sentence_starts(tokens: TokenFlags) -> Ints:
    """Return the indices of the tokens that start a sentence in the batch `tokens`.

    Closing punctuation belongs to the preceding sentence, and an opening quote to the next one.
    """
    flags, offsets = tokens.flags, tokens.doc_offsets
    (ends,) = (flags[:-1] & SENTENCE_END_FLAGS).nonzero()
    ends = ends[offsets[offsets.searchsorted(ends + 1)] != ends + 1]  # not a Doc's last token
    if not len(ends):
        return ends
    gap_after = tokens.has_gap_after()
    can_start = ~has_flags(flags, flag.TRAILING | flag.SPACE)
    can_start[1:] |= has_flags(flags[1:], flag.TWO_WAY) & gap_after[:-1] & ~gap_after[1:]
    starts, docs = _find_next_true(can_start, ends + 1), tokens.find_doc_indices(ends)
    doc_end = offsets[docs + 1]
    has_both_sides = (starts < doc_end) & (_find_next_true(can_start, offsets[docs]) <= ends)
    ends, starts, doc_end = ends[has_both_sides], starts[has_both_sides], doc_end[has_both_sides]

    next_word = _find_next_true(~has_flags(flags, flag.PUNCTUATION | flag.SPACE), starts)
    following = np.where(next_word < doc_end, flags[np.minimum(next_word, len(flags) - 1)], 0)
    ending = flags[ends]
    is_period = has_flags(ending, flag.PERIOD)
    # The flags of the word that a period is attached to. The tokenizer keeps `Mr.` and `U.S.`
    # whole, but splits the period from `mr.` and `u.s.`.
    stem = flags[ends - 1] * (is_period & ~gap_after[ends - 1])
    has_comma = _find_next_true(has_flags(flags, flag.COMMA), ends) < starts
    is_abbreviation = has_flags(ending, flag.ABBREVIATION) | has_flags(stem, flag.TITLE)
    is_pause = has_flags(ending, flag.PAUSE) | has_flags(stem, flag.SHORT_FORM)
    is_quoted = (_find_next_true(has_flags(flags, flag.CLOSING), ends) < starts) & ~is_period
    # An abbreviation or a pause ends a sentence only if the next word has the `required` flag.
    required = np.where(is_abbreviation, flag.OPENER, flag.CAPITAL)
    is_certain = has_flags(following, flag.OPENER) | (next_word > starts)
    is_uncased = ~has_flags(following, flag.LOWER | flag.CAPITAL)
    # The speaker may follow: "Why?" she asked. "Why?" Ann asked.
    is_continued = is_quoted & (has_flags(following, flag.LOWER) | ~(is_certain | is_uncased))
    is_end = np.where(is_abbreviation | is_pause, following & required != 0, ~is_continued)
    is_end &= ~has_comma
    is_open = is_end & ~is_certain & (stem != 0) & ~has_flags(stem, flag.STOP_WORD)
    is_open &= has_flags(stem, flag.CAPITAL) | ~has_flags(following, flag.CAPITAL)
    if is_open.any():
        precedes_capital = has_flags(following[is_open], flag.CAPITAL)
        stems = ends[is_open] - 1
        is_end[is_open] = ~_may_abbreviate(tokens, stems, precedes_capital, starts[is_end])
    return starts[is_end]


def _may_abbreviate(
    tokens: TokenFlags, stems: Ints, precedes_capital: Flags, starts: Ints
) -> Flags:
    """Flag the `stems` that may be unlisted abbreviations, in a Doc that capitalizes its sentences.

    stems: The indices of words before a period. One qualifies if it is short, and lacks vowels, is
        capitalized or follows a number: "tbsp.", "Dept.", "5 min.".
    precedes_capital: Where the next word is capitalized, only a contracted title qualifies: "Intl."
    starts: The indices of the sentence starts so far, without those of the Docs.
    """
    firsts = np.union1d(starts, tokens.doc_offsets[:-1])
    firsts = _find_next_true(has_flags(tokens.flags, flag.LOWER | flag.CAPITAL), firsts)
    capitalized = firsts[has_flags(tokens.flags.take(firsts, mode="clip"), flag.CAPITAL)]
    doc_starts = tokens.doc_offsets[tokens.find_doc_indices(stems)]
    is_cased = capitalized.searchsorted(stems, "right") > capitalized.searchsorted(doc_starts)
    patterns = map((_ABBREVIATION, _CONTRACTED_TITLE).__getitem__, precedes_capital.tolist())
    words = [
        f"{tokens.get_word(max(i - 1, start)).strip()} {normalize_word(tokens.get_word(i))}"
        for i, start in zip(stems.tolist(), doc_starts.tolist(), strict=True)
    ]
    is_cased &= ~np.isin(stems, firsts) | precedes_capital  # "Great. we left"
    return is_cased & list(map(bool, map(re.fullmatch, patterns, words)))


def may_end_sentence(ending: int, following: int, is_last_pair: bool) -> bool:
    """A necessary condition for `find_sentence_starts` to end a sentence at a token.

    ending: The flags of the token, which has one of `SENTENCE_END_FLAGS`.
    following: The flags of the next token, which is not whitespace.
    is_last_pair: Whether the next token is the last of its Doc.
    """
    is_closed = following & flag.TRAILING and is_last_pair
    is_continued = ending & flag.ABBREVIATION and not following & _AFTER_LAST_ABBREVIATION
    return not (is_closed or is_continued or following & flag.COMMA)


def _find_next_true(mask: Flags, indices: Ints) -> Ints:
    """Return the first true index of `mask` at or after each of `indices`, or `len(mask)`."""
    (true_indices,) = np.append(mask, True).nonzero()
    return true_indices[true_indices.searchsorted(indices)]
