"""Distinguishing hard line breaks, which end a sentence, from those inserted by word wrap."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from . import token_flags as flag
from .markup import Markup, measure_prefix
from .token_flags import BULLETS, Flags, Ints, TokenFlags, has_flags

_MIN_WRAP_WIDTH = 30  # characters
# A line of this fraction of the block's longest line counts as full, since manual wrapping and
# wrapping in a proportional font are uneven.
_FULL_LINE_FRACTION = 0.75
_MARKER = re.compile(
    rf"""(?P<quote>(?:>\s*)*)
    (?: (?P<heading>(?:\#{{2,6}}\s+|\#\s+(?!\d))(?:\d\d?(?:\.\d\d?)*[.)]\s+)?)
      | (?P<item>[-+*–—{BULLETS}]\ |[-+{BULLETS}](?=[^\W\d_])
          | (?:\d\d?(?:\.\d\d?)*|[a-h])\.\  | \(?(?:\d\d?|[a-h]|[ivx]{{1,4}})\)\ )
        \s*(?:\[\s*[xX]?\]\s+)?
      | (?P<row>\|)
    )?""",
    re.VERBOSE,
)
_HORIZONTAL_RULE = re.compile(r"[-=_*~#|:+>\s]{3,}|>\s*|(```|~~~)\w*\s*")  # or a code fence
_ITEM_NUMBER = re.compile(r"[\w.]*\w")


class _Marker(NamedTuple):
    """The prefix of a list item, a heading or a block quote."""

    line: int
    style: str  # a list item's prefix with its number replaced by 0; otherwise empty
    end: int  # the index of the token after it
    remainder: str  # the part of its last token that is text, such as `item` in `-item`


def has_layout(tokens: TokenFlags) -> bool:
    """Whether the batch `tokens` may contain a line break or a line marker."""
    if tokens.all_flags & flag.LINE_BREAK:
        return True
    # Without line breaks each Doc is one line, so only its first token can start a marker.
    flags, leading = tokens.flags, flag.BULLET | flag.ORDINAL | flag.SPACE
    if not tokens.all_flags & leading or (len(tokens.doc_offsets) == 2 and not flags[0] & leading):
        return False
    firsts = np.minimum(tokens.doc_offsets[:-1], len(flags) - 1)
    return bool((_is_marker_candidate(tokens, firsts) | has_flags(flags[firsts], flag.SPACE)).any())


def _is_marker_candidate(tokens: TokenFlags, indices: Ints) -> Flags:
    flags, is_attached = tokens.flags[indices], tokens.has_space[indices] == 0
    return has_flags(flags, flag.BULLET) | has_flags(flags, flag.ORDINAL) & is_attached


def find_line_starts(tokens: TokenFlags, markup: Markup) -> Ints:
    """Return the indices of the tokens at which the layout starts a sentence.

    tokens: The batch.
    markup: Receives the line markers, the table cells, and the hyphens at wrapped line breaks.
    """
    if has_flags(tokens.flags, flag.SPACE).all():
        return np.zeros(0, np.int64)
    lines = _Lines(tokens)
    is_marked = lines.parse_markers(markup)
    is_start = lines.starts_block | is_marked | lines.find_hard_breaks(is_marked)
    is_wrap = ~is_start[1:]
    _split_hyphens(tokens, markup, lines.last[:-1][is_wrap], lines.first[1:][is_wrap])
    return lines.first[is_start]


def _split_hyphens(tokens: TokenFlags, markup: Markup, lasts: Ints, firsts: Ints) -> None:
    """Respell a wrapped line break as the adjacent hyphen. spaCy splits `well-known` into three
    tokens, but does not split `well-` at the end of a line or `--and` at its start."""
    for i in lasts[has_flags(tokens.flags[lasts], flag.HYPHEN_LAST)].tolist():
        word = tokens.get_word(i).rstrip("-")
        markup.spellings |= {i: word, i + 1: tokens.get_word(i).removeprefix(word)}
        markup.hyphens.append(i + 1)
    for i in firsts[has_flags(tokens.flags[firsts], flag.DASH_FIRST)].tolist():
        if tokens.flags[i - 1] & flag.SPACE:
            markup.spellings |= {i - 1: "--", i: tokens.get_word(i).lstrip("-")}
            markup.hyphens.append(i - 1)


class _Lines:
    """The non-blank lines of a batch. A block is a run of them. Each array has shape [lines]."""

    def __init__(self, tokens: TokenFlags) -> None:
        self.tokens, flags = tokens, tokens.flags
        (visible,) = (~has_flags(flags, flag.SPACE)).nonzero()

        def is_after_break(break_flag: int) -> Flags:
            breaks = np.append(has_flags(flags, break_flag).nonzero(), tokens.doc_offsets)
            mask = np.zeros(len(visible) + 1, bool)
            mask[visible.searchsorted(breaks)] = True
            return mask

        (boundaries,) = is_after_break(flag.LINE_BREAK).nonzero()
        self.first, self.last = visible[boundaries[:-1]], visible[boundaries[1:] - 1]  # tokens
        self.starts_block = is_after_break(flag.BLANK_LINE)[boundaries[:-1]]
        self.block = self.starts_block.cumsum() - 1
        self.is_early_break = self._find_early_breaks()

    def _find_early_breaks(self) -> Flags:
        """Flag each line whose first word would have fitted well within the previous line."""
        lengths = np.array(list(map(len, self.tokens.words)))[self.tokens.word_ids]
        spaces = self.tokens.has_space.astype(np.int64)
        ends = (lengths + spaces).cumsum() - spaces
        (word_ends,) = self.tokens.has_gap_after().nonzero()
        first_word_end = word_ends[word_ends.searchsorted(self.first)]
        start = ends[self.first] - lengths[self.first]
        width, first_word = ends[self.last] - start, ends[first_word_end] - start
        # Ignore lines of one word, such as a URL, which may exceed the margin.
        margin = np.maximum.reduceat(width * (first_word < width), self.starts_block.nonzero()[0])
        max_width = np.maximum(_FULL_LINE_FRACTION * margin, _MIN_WRAP_WIDTH)[self.block]
        return (_shift_right(width) + 1 + first_word <= max_width) & ~self.starts_block

    def parse_markers(self, markup: Markup) -> Flags:
        """Add the line markers to `markup`, and advance `first` past them.

        Returns a mask of the list items, headings and table rows, and of the lines that follow a
        heading, a table row or a horizontal rule.
        """
        is_marked, items = np.zeros(len(self.first) + 1, bool), []
        for line in _is_marker_candidate(self.tokens, self.first).nonzero()[0].tolist():
            first, stop = int(self.first[line]), int(self.last[line]) + 1
            texts = self.tokens.get_spaced_words(first, stop)
            match = _MARKER.match(text := "".join(texts))
            assert match is not None
            if _HORIZONTAL_RULE.fullmatch(text):
                markup.skip_tokens(range(first, stop), leading=False)
                is_marked[line + 1] = True
            elif match["row"]:
                for i in (i for i, word in enumerate(texts, first) if word.strip() == "|"):
                    markup.skip_tokens(range(i, i + 1), leading=i + 1 < stop)
                    markup.starts += [i + 1] * (i + 1 < stop)
                is_marked[line : line + 2] = True
            elif 0 < match.end() < len(text):
                n_tokens, length = measure_prefix(texts, match.end())
                style = _ITEM_NUMBER.sub("0", (match["item"] or "").strip())
                marker = _Marker(line, style, first + n_tokens, text[match.end() : length].strip())
                if style:
                    items.append(marker)
                else:
                    self._skip_marker(marker, markup)
                    is_marked[line : line + 2] |= bool(match["heading"])
        for marker in self._filter_list_items(items, is_marked) if items else ():
            self._skip_marker(marker, markup)
            is_marked[marker.line] = True
        return is_marked[:-1]

    def _skip_marker(self, marker: _Marker, markup: Markup) -> None:
        end = marker.end - bool(marker.remainder)
        markup.skip_tokens(range(self.first[marker.line], end), leading=True)
        if marker.remainder:
            markup.spellings[end] = marker.remainder
        self.first[marker.line] = end

    def _filter_list_items(self, markers: list[_Marker], is_marked: Flags) -> list[_Marker]:
        """Drop the `markers` that are a dash or a number which word wrap moved to a line start."""
        docs, blocks = self.tokens.find_doc_indices(self.first).tolist(), self.block.tolist()
        is_hard_break = (self.starts_block | self.is_early_break | is_marked[:-1]).tolist()
        styles = {(marker.line, marker.style) for marker in markers}
        n_in_doc = Counter((docs[line], style) for line, style in styles)
        lists = {
            (blocks[line], style)
            for line, style in styles
            if is_hard_break[line]
            or (line - 1, style) in styles
            or ("0" not in style and self.tokens.get_word(self.last[line - 1]) == ":")
        }

        def is_list_item(marker: _Marker) -> bool:
            line, style, _, remainder = marker
            is_ambiguous = remainder or style == "0."  # A single `-ism` or `3. Mai` is no list.
            is_repeated = n_in_doc[docs[line], style] > 1
            return (blocks[line], style) in lists and (is_repeated or not is_ambiguous)

        return list(filter(is_list_item, markers))

    def find_hard_breaks(self, is_marked: Flags) -> Flags:
        """Flag the lines that follow a hard break. `is_marked` is the result of `parse_markers`."""
        flags = self.tokens.flags
        # The flags of the tokens on each side of the line break.
        before, after = _shift_right(flags[self.last]), flags[self.first]
        n_terminals = np.append(0, has_flags(flags, flag.TERMINAL).cumsum())
        has_terminal = n_terminals[self.last + 1] > n_terminals[self.first]
        is_lower, is_early = has_flags(after, flag.LOWER), self.is_early_break

        # A run of lines is prose if only its first line starts with no lowercase letter, and it
        # contains terminal punctuation.
        starts_run = ~is_lower | self.starts_block | is_marked
        run = starts_run.cumsum() - 1
        is_prose = (np.bincount(run, has_terminal) > 0) & ~is_lower[starts_run]
        is_continued = is_lower & (is_prose[run] | has_flags(before, flag.COMMA) & ~is_early)
        # Whether the previous line ends in a token that is unlikely to end a sentence.
        is_incomplete = has_flags(before, flag.STOP_WORD) & has_flags(before, flag.LOWER)
        is_incomplete |= has_flags(before, flag.PUNCTUATION) & ~has_flags(before, flag.CLOSING)
        is_incomplete |= has_flags(before, flag.CAPITAL) & ~has_flags(after, flag.OPENER)

        # The break after a block's longest line is never early, so it is classified by the
        # statistics of all the undecided breaks in the block.
        is_undecided = ~(self.starts_block | is_marked | has_flags(before, flag.TERMINAL))

        def count_in_block(mask: Flags) -> Ints:
            return np.bincount(self.block, mask & is_undecided)[self.block]

        n_undecided = count_in_block(is_undecided)
        is_unpunctuated = np.bincount(self.block, has_terminal)[self.block] == 0
        all_capital = count_in_block(has_flags(after, flag.CAPITAL)) == n_undecided
        is_often_early = 2 * count_in_block(is_early & ~is_continued) >= n_undecided
        all_complete = count_in_block(is_incomplete) == 0
        n_list_cues = is_unpunctuated.astype(int) + all_complete + (n_undecided > 1)
        is_list = is_often_early & (is_unpunctuated | all_capital) | all_capital & (n_list_cues > 1)
        is_new_sentence = has_flags(after, flag.OPENER) & ~is_incomplete & all_capital
        return ~is_continued & (is_early | is_undecided & (is_list | is_new_sentence))


def _shift_right(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[:1], values[:-1]])
