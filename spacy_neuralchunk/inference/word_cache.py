"""A cache of word vectors, keyed by spelling."""

import threading
from collections.abc import Callable, Sequence
from itertools import repeat

import numpy as np

from ..networks.layout import Array, Floats

_CAPACITY = 100_000
_MAX_WORD_LENGTH = 64  # a longer word is not cached
_BATCH_SIZE = 256

EmbedWords = Callable[[list[str]], Array]


class WordCache:
    """Thread-safe and bounded: it is cleared when it is full.

    The keys are Python strings and not `StringStore` IDs, so they stay valid after a memory zone.
    """

    def __init__(self) -> None:
        self._rows: dict[str, int] = {}
        self._table = np.empty((0, 0), np.float32)
        self._n_used = 0
        self._lock = threading.Lock()

    def prefill_vectors(self, words: list[str], embed_words: EmbedWords) -> None:
        """Cache vectors in advance, up to about two thirds of the capacity.

        words: Distinct words, the most important first.
        embed_words: Computes the vectors [words, width].
        """
        for start in range(0, min(len(words), _CAPACITY * 2 // 3), _BATCH_SIZE):
            batch = words[start : start + _BATCH_SIZE]
            self._store_vectors(batch, _embed_batch(batch, embed_words))

    def look_up_vectors(
        self, words: Sequence[str], embed_words: EmbedWords, width: int | None = None
    ) -> Floats:
        """Return the vectors [words, width].

        words: Usually distinct.
        embed_words: Computes the vectors of the words that are not cached.
        width: The number of leading columns to return, or None for all.
        """
        if not self._rows:
            self.prefill_vectors(["a"], embed_words)  # allocates a table of the right width
        with self._lock:
            rows = list(map(self._rows.get, words, repeat(-1)))
            vectors = self._table.take(rows, 0) if width is None else self._table[rows, :width]
        missing = [i for i, row in enumerate(rows) if row < 0] if -1 in rows else []
        for start in range(0, len(missing), _BATCH_SIZE):
            indices = missing[start : start + _BATCH_SIZE]
            new_words = [words[i] for i in indices]
            new_vectors = _embed_batch(new_words, embed_words)
            vectors[indices] = new_vectors[:, :width]
            self._store_vectors(new_words, new_vectors)
        return vectors

    def _store_vectors(self, words: list[str], vectors: Array) -> None:
        with self._lock:
            if not self._table.size:  # the OS commits its pages only when they are written
                self._table = np.empty((_CAPACITY, vectors.shape[1]), np.float32)
            if self._n_used + len(words) > _CAPACITY:
                self._rows, self._n_used = {}, 0
            first, self._n_used = self._n_used, self._n_used + len(words)
            self._table[first : self._n_used] = vectors
            self._rows.update(zip(words, range(first, self._n_used), strict=True))
            if max(map(len, words)) > _MAX_WORD_LENGTH:
                for word in {word for word in words if len(word) > _MAX_WORD_LENGTH}:
                    del self._rows[word]


def _embed_batch(words: list[str], embed_words: EmbedWords) -> Array:
    """A single word is repeated, since the kernels for one row round differently."""
    return embed_words(words) if len(words) > 1 else embed_words(words * 2)[:1]
