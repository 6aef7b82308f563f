"""Segmentation of Docs into the sentences of visible tokens that a network reads.

A token has up to four indices: in its Doc; in the batch, which concatenates the Docs; among the
batch's visible tokens, which exclude whitespace and markup; and its row inside a network.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
from spacy.attrs import IDX, ORTH, SENT_START, SPACY
from spacy.tokens import Doc
from spacy.vocab import Vocab

from . import token_flags as flag
from .line_breaks import find_line_starts, has_layout
from .markup import Markup, find_inline_markup
from .normalization import normalize_word
from .sentence_boundaries import SENTENCE_END_FLAGS, find_sentence_starts, may_end_sentence
from .token_flags import PUNCTUATION, SPACE, Flags, Ints, TokenFlags, has_flags

BatchIndices = Ints
VisibleIndices = Ints
# True or False for all punctuation, or the normalized spellings of the tokens that are visible.
_Visibility = bool | frozenset[str]

_ATTRIBUTES = [ORTH, SENT_START, SPACY, IDX]
_MAX_TOKENS_FOR_DICT = 200  # Up to this size, a dict deduplicates faster than `np.unique`.
_MAX_SINGLE_LENGTH = 128  # tokens; a longer Doc is rarely one sentence


@dataclass
class SentenceBatch:
    """The visible tokens of a batch of Docs, divided into sentences."""

    docs: Sequence[Doc]
    doc_offsets: BatchIndices  # [docs + 1] the index of each Doc's first token
    words: list[str]  # the spellings, usually deduplicated
    is_punctuation: Flags  # [words]
    word_ids: Ints  # [visible] indices into `words`
    positions: BatchIndices  # [visible]
    starts: VisibleIndices  # [sentences]
    lengths: Ints  # [sentences]
    hyphens: list[int]  # batch indices of the line breaks that are visible as a hyphen
    character_offsets: np.ndarray | None = None  # [batch tokens] each `Token.idx`, if it was read

    def map_to_batch(self, start: Ints, end: Ints) -> tuple[BatchIndices, BatchIndices]:
        """Convert spans from visible indices to batch indices.

        start, end: [spans] The boundaries, as visible indices.
        Returns the boundaries without whitespace, so a span over only a line break becomes empty.
        """
        first, last = self.positions[start], self.positions[end - 1]
        if self.hyphens:
            first = self.positions.take(start + np.isin(first, self.hyphens), mode="clip")
            last = last - np.isin(last, self.hyphens)
        return first, last + 1

    def restrict_to_range(self, start: int, end: int) -> "SentenceBatch":
        """Return a copy whose only sentence runs from the batch index `start` to `end`."""
        first, stop = np.searchsorted(self.positions, [start, end])
        starts = np.array([first] if first < stop else [], np.int64)
        return replace(self, starts=starts, lengths=stop - starts)


class TokenTable:
    """The concatenated tokens of `docs` as arrays, with their layout and markup detected."""

    def __init__(self, docs: Sequence[Doc]) -> None:
        self.docs = docs
        self.doc_offsets = offsets = np.array([0, *accumulate(map(len, docs))])
        arrays = [doc.to_array(_ATTRIBUTES) for doc in docs]
        table = np.concatenate(arrays) if len(docs) > 1 else arrays[0]
        self._sent_start, self._character_offsets = table[:, 1], table[:, 3].copy()
        words, word_ids = _deduplicate_words(table[:, 0], docs)
        self._original = tokens = TokenFlags(docs[0].lang_, offsets, words, word_ids, table[:, 2])
        self._markup = markup = Markup()
        self._line_starts = find_line_starts(tokens, markup) if has_layout(tokens) else None
        if tokens.all_flags & flag.INLINE:
            find_inline_markup(tokens, markup)
        self._stripped = tokens.replace_words(markup.spellings) if markup.spellings else tokens

    def find_sentence_starts(self, max_unsplit_length: int = 0) -> Flags:
        """[tokens] Flag a Doc's annotated sentence starts, or detect them if it has none.

        max_unsplit_length: In a Doc of at most this many tokens, punctuation ends no sentence.
        """
        detected = self._detect_starts(max_unsplit_length)
        if not np.count_nonzero(self._sent_start[1:]):
            return detected
        sizes, is_set = np.diff(self.doc_offsets), self._sent_start != 0
        is_set[self.doc_offsets[:-1][sizes > 0]] = False  # spaCy sets each Doc's first token
        if not is_set.any():
            return detected
        n_set = np.diff(np.append(0, np.cumsum(is_set))[self.doc_offsets])
        return np.where(np.repeat(n_set > 0, sizes), self._sent_start == 1, detected)

    def has_gap_after(self) -> Flags:
        """[tokens] Whether each token is whitespace, or precedes whitespace or its Doc's end."""
        return self._original.has_gap_after()

    def _detect_starts(self, max_unsplit_length: int) -> Flags:
        """Whitespace belongs to the preceding sentence, and a list marker to the following one.
        The first sentence of a Doc is not flagged."""
        tokens = self._stripped
        starts = np.zeros(len(tokens.flags) + 1, bool)
        if tokens.all_flags & SENTENCE_END_FLAGS and len(tokens.flags) > max_unsplit_length:
            starts[find_sentence_starts(tokens)] = True
            if max_unsplit_length:
                sizes = np.diff(self.doc_offsets)
                starts[:-1] &= (sizes > max_unsplit_length).repeat(sizes)
        starts[self._markup.starts] = True
        if self._line_starts is not None:
            starts[self._line_starts] = True
        elif not self._markup.spellings:
            return starts[:-1]
        # Keep one start between two visible tokens: the first marker there, or the later token.
        visible = np.append(~has_flags(tokens.flags, SPACE), True).nonzero()[0]
        flagged = starts.nonzero()[0]
        n_before = visible.searchsorted(flagged)
        previous, following = np.append(-1, visible)[n_before], visible[n_before]
        docs = tokens.find_doc_indices(flagged)
        is_inner = (previous >= self.doc_offsets[docs]) & (following < self.doc_offsets[docs + 1])
        leading = np.sort([*self._markup.leading, len(starts)])
        starts[:] = False
        starts[np.minimum(leading[leading.searchsorted(previous)], following)[is_inner]] = True
        return starts[:-1]

    def split_sentences(
        self, starts: Flags | None, keep_punctuation: _Visibility = True, keep_markup: bool = False
    ) -> SentenceBatch:
        """Divide the visible tokens into sentences. Whitespace is never visible.

        starts: [tokens] The sentence starts, or None to split only between Docs.
        keep_punctuation: Whether punctuation is visible, or its visible normalized spellings.
        keep_markup: Whether list markers, footnote references and other markup are visible.
        """
        tokens = self._original if keep_markup else self._stripped
        hidden = tokens.all_flags & (SPACE if keep_punctuation is True else SPACE | PUNCTUATION)
        bounds, is_punctuation = self.doc_offsets, has_flags(tokens.word_flags, PUNCTUATION)
        if starts is not None and np.count_nonzero(starts):
            bounds = np.sort(np.concatenate([bounds, starts.nonzero()[0]]))
        words, word_ids, positions = tokens.words, tokens.word_ids, np.arange(len(tokens.flags))
        if hidden:
            is_visible = tokens.word_flags & hidden == 0
            if hidden & PUNCTUATION and isinstance(keep_punctuation, frozenset):
                for i in is_punctuation.nonzero()[0].tolist():
                    is_visible[i] = normalize_word(words[i]) in keep_punctuation
            (positions,) = is_visible[word_ids].nonzero()
            bounds, word_ids = positions.searchsorted(bounds), word_ids[positions]
        lengths = bounds[1:] - bounds[:-1]
        (non_empty,) = lengths.nonzero()
        hyphens = [] if keep_markup else self._markup.hyphens
        token_fields = self.docs, self.doc_offsets, words, is_punctuation, word_ids, positions
        sentence_fields = bounds[non_empty], lengths[non_empty], hyphens
        return SentenceBatch(*token_fields, *sentence_fields, self._character_offsets)


def build_single_sentence(
    doc: Doc, keep_punctuation: _Visibility, max_unsplit_length: int
) -> SentenceBatch | None:
    """Build the batch of one short Doc as `TokenTable` does, with less overhead.

    doc: Any Doc.
    keep_punctuation: As in `TokenTable.split_sentences`.
    max_unsplit_length: As in `TokenTable.find_sentence_starts`.
    Returns None if `doc` is long or has no visible token, or if it may have several sentences,
    whitespace tokens or markup.
    """
    if not 0 < (n_tokens := len(doc)) <= _MAX_SINGLE_LENGTH:
        return None
    table = doc.to_array(_ATTRIBUTES)
    orths, sentence_starts, spaces, _ = table.T.tolist()
    words = _get_texts(doc.vocab, orths)
    # Of the flags that are tested here, an alphabetic word can only have ORDINAL.
    classify_words = flag.get_token_classifier(doc.lang_)
    symbols = [i for i, word in enumerate(words) if not word.isalpha()]
    first_flags, *symbol_flags = classify_words([words[i] for i in (0, *symbols)])
    is_marker = first_flags & flag.BULLET or (first_flags & flag.ORDINAL and not spaces[0])
    if is_marker or any(sentence_starts[1:]):
        return None
    positions, is_punctuation = list(range(n_tokens)), np.zeros(n_tokens, bool)
    for i, flags in zip(symbols, symbol_flags, strict=True):
        if flags & (SPACE | flag.INLINE):
            return None
        if flags & SENTENCE_END_FLAGS and n_tokens > max(max_unsplit_length, i + 1):
            [following] = classify_words([words[i + 1]])
            if may_end_sentence(flags, following, i + 2 == n_tokens):
                return None
        if flags & PUNCTUATION:
            is_punctuation[i] = True
            if not _is_visible(words[i], keep_punctuation):
                positions.remove(i)
    if not positions:
        return None
    numbers = np.array([0, n_tokens, len(positions), *positions])  # one allocation for four
    offsets, starts, lengths, ids = numbers[:2], numbers[:1], numbers[2:3], numbers[3:]
    token_fields = [doc], offsets, words, is_punctuation, ids, ids
    return SentenceBatch(*token_fields, starts, lengths, [], table[:, 3].copy())


def _get_texts(vocab: Vocab, orths: list[int]) -> list[str]:
    return list(map(vocab.strings.__getitem__, orths))


def _is_visible(punctuation: str, visible: _Visibility) -> bool:
    return visible if isinstance(visible, bool) else normalize_word(punctuation) in visible


def _deduplicate_words(orths: np.ndarray, docs: Sequence[Doc]) -> tuple[list[str], Ints]:
    """Return the distinct texts of the hashes `orths`, and each token's index among them."""
    if len(orths) > _MAX_TOKENS_FOR_DICT:
        unique, word_ids = np.unique(orths, return_inverse=True)
        distinct = unique.tolist()
    else:
        ids: dict[int, int] = {}
        word_ids = np.array([ids.setdefault(orth, len(ids)) for orth in orths.tolist()], np.int64)
        distinct = list(ids)
    vocab = docs[0].vocab
    if all(doc.vocab is vocab for doc in docs):
        return _get_texts(vocab, distinct), word_ids
    texts = {token.orth: token.text for doc in docs for token in doc}
    return [texts[orth] for orth in distinct], word_ids
