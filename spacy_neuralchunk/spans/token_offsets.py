"""Detecting that a Doc was retokenized, of which spaCy keeps no record."""

from collections.abc import Iterable

import numpy as np
from spacy.attrs import IDX
from spacy.tokens import Doc

_MAX_COMPARED_TOKENS = 1_000_000  # by consecutive partial reads: about 15 ms


class TokenOffsets:
    """A snapshot of the character offset of each token of `doc`.

    offsets: [tokens] The result of `doc.to_array(IDX)`, if the caller has it.
    """

    __slots__ = ("_offsets", "_n_compared_tokens")

    def __init__(self, doc: Doc, offsets: np.ndarray | None = None) -> None:
        self._offsets = doc.to_array(IDX) if offsets is None else offsets
        self._n_compared_tokens = 0

    def is_current(self, doc: Doc, token_indices: Iterable[int] | None = None) -> bool:
        """Whether the Doc has not been retokenized since the snapshot.

        doc: The Doc of the snapshot.
        token_indices: The tokens that a partial read depends on; None for a read of the whole Doc.
            After `_MAX_COMPARED_TOKENS`, consecutive partial reads compare only these tokens and
            the adjacent ones, so that a loop over a long Doc takes linear time.
        """
        offsets, n_tokens = self._offsets, len(doc)
        if n_tokens != len(offsets):
            return False
        if token_indices is None:
            self._n_compared_tokens = 0
        elif self._n_compared_tokens < _MAX_COMPARED_TOKENS:
            self._n_compared_tokens += n_tokens
        else:
            return all(
                doc[i].idx == offsets.item(i)
                for index in token_indices
                for i in range(max(index - 1, 0), min(index + 2, n_tokens))
            )
        return doc.to_array(IDX).tobytes() == offsets.tobytes()
