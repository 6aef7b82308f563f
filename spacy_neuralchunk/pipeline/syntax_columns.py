"""What noun chunks, `merge_chunks` and the phrase functions read about each token."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from spacy.parts_of_speech import NAMES as POS_NAMES

from ..dependency_rules import roles
from ..dependency_rules.chunk_heads import score_chunk_heads
from ..dependency_rules.trees import Trees
from ..networks.heads.roles import Column
from ..networks.layout import Ints
from .predicted_syntax import SKIPPED_TOKEN_TAG

Columns = Mapping[Column, np.ndarray]  # each of shape [tokens]
PHRASE_COLUMNS = [column for column in Column if column < Column.STARTS_SENTENCE]
# By ID. The last element is that of `SKIPPED_TOKEN_TAG`.
_POS_NAMES = np.array([POS_NAMES.get(i, "") for i in range(max(POS_NAMES) + 2)], object)


class Syntax(NamedTuple):
    """The `PHRASE_COLUMNS` of one Doc, which is the range from `start` to `end` of a batch.

    `Column.TAG` holds spaCy's ID of the part of speech, or `SKIPPED_TOKEN_TAG`. The flags are
    positive where they are true.
    """

    columns: Columns  # of the batch
    start: int
    end: int

    def get_column(self, column: Column) -> np.ndarray:
        """[tokens] Return `column` for the Doc's tokens."""
        return self.columns[column][self.start : self.end]

    def is_skipped(self, i: int) -> bool:
        """Whether token `i` is whitespace or markup."""
        return self.columns[Column.TAG].item(self.start + i) == SKIPPED_TOKEN_TAG

    def get_pos(self, i: int) -> str:
        """Return the part of speech of token `i`, or "" if it is skipped."""
        return POS_NAMES.get(self.columns[Column.TAG].item(self.start + i), "")

    def list_pos(self) -> list[str]:
        """Return `get_pos` of every token."""
        return _POS_NAMES[self.get_column(Column.TAG)].tolist()


class DerivedColumns(dict[Column, np.ndarray]):
    """Derives each column from the trees of a whole batch, when a Doc first reads it.

    tags: [tokens] `Column.TAG`.
    build_trees: Returns the trees. It must hold no Doc, since the Docs' cache entries hold it.
    chunk_ids: [tokens] An increasing ID that the tokens of each chunk share.
    """

    def __init__(self, tags: Ints, build_trees: Callable[[], Trees], chunk_ids: Ints) -> None:
        super().__init__({Column.TAG: tags})
        self._build_trees, self._chunk_ids = build_trees, chunk_ids

    @cached_property
    def trees(self) -> Trees:
        """The trees of the batch."""
        return self._build_trees()

    def __missing__(self, column: Column) -> np.ndarray:
        match column:
            case Column.IS_HEAD:
                scores = score_chunk_heads(self.trees, self._chunk_ids)
                is_skipped = self[Column.TAG] == SKIPPED_TOKEN_TAG
                self[column] = np.where(is_skipped, np.iinfo(np.int16).min, scores)
            case Column.IS_DETERMINER:
                self[column] = roles.find_determiners(self.trees)
            case Column.IS_VERB:
                self[column] = roles.score_verbs(self.trees)
            case Column.ROLE | Column.LINK:
                self[Column.ROLE], self[Column.LINK] = roles.derive_verb_roles(self.trees)
            case _:
                raise KeyError(column)
        return self[column]
