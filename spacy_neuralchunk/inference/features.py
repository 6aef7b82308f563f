"""Computing a network's input arrays from sentences."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from spacy.vocab import Vocab
from thinc.api import to_numpy

from ..errors import NeuralChunkError
from ..networks.base import NetworkConfig
from ..networks.encoders import words as encoder
from ..networks.layout import Array, Floats, Ints
from ..text.normalization import is_punctuation
from ..text.sentences import SentenceBatch
from .vocabulary import Vocabulary
from .word_cache import WordCache

# Saved models depend on all of these constants.
_PREFIX_LENGTH, _SUFFIX_LENGTH = 5, 7  # a longer word is truncated in the middle
_WIDTH = _PREFIX_LENGTH + _SUFFIX_LENGTH + 2  # with a boundary symbol at each end
_WINDOWS = np.lib.stride_tricks.sliding_window_view(np.arange(_WIDTH), encoder.CHARACTER_WINDOW)
# A spelling row has a word's first three letters, its last four, five characters for its shape,
# and a constant. Each feature hashes the columns that its mask has an x for.
_SPELLING_MASKS = (
    *("x...........x", "xxx.........x", "......x.....x", ".....xx.....x"),
    *("....xxx.....x", "...xxxx.....x", ".......xxxxxx"),
)
_SPELLING_HASHES = np.array(
    [[crc32(f"{i} {m}".encode()) * (c == "x") for i, c in enumerate(m)] for m in _SPELLING_MASKS]
).T
# The ranges of the whole word, and of each character n-gram from 3 to 5.
_GRAMS = [(0, _WIDTH), *((i, i + n) for n in (3, 4, 5) for i in range(_WIDTH - n + 1))]
_GRAM_ENDS = [end - 1 for _, end in _GRAMS]
_GRAM_HASHES = np.array(
    [[crc32(b"%d of %d" % (i - a, b - a)) * (a <= i < b) for a, b in _GRAMS] for i in range(_WIDTH)]
)
_WORD_DROPOUT = 0.5  # a word seen n times is dropped with probability 0.5 / (0.5 + n)


class Inputs(NamedTuple):
    """A network's input for all visible tokens, before it is split into batches.

    vectors: [n, width] The embedded words, or tokens.
    vector_ids: [visible tokens] Rows of `vectors`.
    tag_ids: [visible tokens, tags per token] The task's further inputs.
    """

    vectors: Array
    vector_ids: Ints
    tag_ids: Ints


def build_inputs(
    sentences: SentenceBatch,
    context: Array | None,
    config: NetworkConfig,
    vocabulary: Vocabulary,
    embed: Callable[[Any], Array],
    cache: WordCache | None = None,
    *,
    width: int | None = None,
    is_training: bool = False,
) -> Inputs:
    """Embed a batch, for training or for prediction.

    sentences: The batch.
    context: [batch tokens, width] The output of a tok2vec, which replaces the word features.
    config: The network's settings.
    vocabulary: The network's vocabulary.
    embed: Runs the network's `embed_words` method.
    cache: Holds the embeddings of earlier words.
    width: The number of leading columns that are needed of a cached vector, or None for all.
    is_training: Whether to add training noise.
    """
    tag_ids = vocabulary.encode_tags(sentences, config.given, is_training)
    if context is not None:
        return Inputs(embed(context), sentences.positions, tag_ids)

    def embed_words(words: list[str]) -> Array:
        static = _get_static_vectors(words, vocabulary, sentences.docs[0].vocab, config)
        return embed(build_word_features(words, config, vocabulary, static))

    vectors = (
        cache.look_up_vectors(sentences.words, embed_words, width)
        if cache
        else embed_words(sentences.words)
    )
    return Inputs(vectors, sentences.word_ids, tag_ids)


def build_word_features(
    words: Sequence[str], config: encoder.WordConfig, vocabulary: Vocabulary, static: Floats
) -> encoder.WordFeatures:
    """Compute the features of `words`. Those that the network does not use have no columns.

    words: The tokens' texts.
    config: The network's settings.
    vocabulary: The network's vocabulary.
    static: [words, static width] Their static vectors.
    """
    normalized = vocabulary.normalize_words(words)
    lower = list(map(str.lower, normalized))
    word_ids = np.array(vocabulary.words.get_ids(lower), np.int64)
    unused = np.zeros((len(words), 0), np.int64)
    gram_ids, gram_weights = _hash_ngrams(lower) if vocabulary.intents else (unused, unused)
    flags = (
        np.array([[is_punctuation(w)] for w in words], "f")
        if config.needs_punctuation_flags
        else unused
    )
    return encoder.WordFeatures(
        word_ids=word_ids,
        rarity=_WORD_DROPOUT / (_WORD_DROPOUT + vocabulary.words.counts_by_id[word_ids]),
        character_windows=_encode_windows(normalized) if config.character_filters else unused,
        affix_ids=_hash_affixes(normalized, lower) if config.affix_width else unused,
        spelling_ids=_hash_spellings(words, normalized, lower) if config.spelling_width else unused,
        gram_ids=gram_ids,
        gram_weights=gram_weights,
        is_punctuation=flags,
        static_vectors=static,
    )


def _encode_characters(words: list[str]) -> Ints:
    """Return [words, _WIDTH] code points between two boundary symbols, padded with zeros."""
    max_length, start, end = _WIDTH - 2, slice(_PREFIX_LENGTH), slice(-_SUFFIX_LENGTH, None)
    truncated = (word if len(word) <= max_length else word[start] + word[end] for word in words)
    rows = np.array([f"\x02{word}\x03" for word in truncated], f"U{_WIDTH}")
    return rows.view(np.uint32).reshape(-1, _WIDTH).astype(np.int64)


def _encode_windows(words: list[str]) -> Ints:
    return (_encode_characters(words) % encoder.N_CHARACTERS).take(_WINDOWS, 1)


def _hash_ngrams(words: list[str]) -> tuple[Ints, Floats]:
    """Return ids [words, n-grams], and weights [words, n-grams, 1] with unit norm for each word."""
    codes = _encode_characters(words)
    is_present = (codes[:, _GRAM_ENDS] > 0).astype(np.float32)
    is_present[:, 0] = 1
    weights = is_present / np.sqrt(is_present.sum(1, keepdims=True))
    return codes @ _GRAM_HASHES % encoder.N_GRAMS, weights[..., None]


def _hash_affixes(words: list[str], lower: list[str]) -> Ints:
    """Return [words, 3] ids of two suffixes and of the shape."""
    shapes = (w[:1].isupper() + 2 * w.isupper() + 4 * ("0" in w) + 8 * w.isalpha() for w in words)
    ids = [(crc32(w[-3:].encode(), 1), crc32(w[-2:].encode(), 2), next(shapes)) for w in lower]
    return np.array(ids, np.int64) % encoder.N_AFFIXES


def _hash_spellings(texts: Sequence[str], normalized: list[str], lower: list[str]) -> Ints:
    """Write each word as a spelling row, so that one matrix multiplication hashes them all."""
    rows = [
        low[:3].ljust(3)
        + low[-4:].rjust(4)
        + ("A    #" if word.isupper() else "a    #" if word == low else "T    #")
        if word.isalpha()
        else _format_mixed_row(text, word, low)
        for text, word, low in zip(texts, normalized, lower, strict=True)
    ]
    codes = np.frombuffer("".join(rows).encode("utf-32-le", "replace"), "<u4")
    return codes.reshape(len(rows), len(_SPELLING_HASHES)) @ _SPELLING_HASHES % encoder.N_SPELLINGS


def _format_mixed_row(text: str, word: str, lower: str) -> str:
    text = text.replace("\\/", "/")
    if len(text) == len(lower):  # restore the digits and currency signs that `word` has masked
        lower = "".join(a if b in "0$" else b for a, b in zip(text, lower, strict=True))
    types = ("A" if c.isupper() else "a" if c.isalpha() else c if c < "\x80" else "*" for c in word)
    shape = "".join(character_type for character_type, _ in groupby(types))
    return f"{lower[:3]:3}{lower[-4:]:>4}{shape[:3] + shape[3:][-1:]:4}{min(len(word), 6)}#"


def _get_static_vectors(
    words: Sequence[str], vocabulary: Vocabulary, vocab: Vocab, config: NetworkConfig
) -> Floats:
    if not (width := config.static_width):
        return np.zeros((len(words), 0), np.float32)
    if vocab.vectors_length != width:
        raise NeuralChunkError(
            f"This model reads static vectors of width {width}, but the pipeline's have width "
            f"{vocab.vectors_length}. Use it in a pipeline with the vectors it was trained on."
        )
    keys = (w if vocabulary.words.is_cased and vocab.has_vector(w) else w.lower() for w in words)
    return np.stack([to_numpy(vocab.get_vector(key)) for key in keys], dtype=np.float32)
