"""The output of a model's syntax heads for a batch of Docs."""

from typing import NamedTuple

import numpy as np

from ..inference.vocabulary import SyntaxVocabulary
from ..model.checkpoint import Checkpoint
from ..networks.heads.roles import Column
from ..networks.labels import TreeColumn
from ..text.sentences import SentenceBatch
from ..text.token_flags import Flags

SKIPPED_TOKEN_TAG = -1  # the tag of the tokens that the network does not read


class PredictedSyntax(NamedTuple):
    """The output for all tokens of a batch, including whitespace and markup."""

    words: np.ndarray  # [tokens, columns], with offsets that count all tokens
    has_trees: bool  # whether the columns are `TreeColumn`, or the `Column` of a format 2 model
    vocabulary: SyntaxVocabulary
    sentence_starts: Flags | None  # [tokens] where the input was split, apart from between Docs

    @classmethod
    def from_output(
        cls, output: np.ndarray, sentences: SentenceBatch, starts: Flags | None, model: Checkpoint
    ) -> "PredictedSyntax":
        """Add a row for each skipped token.

        output: [visible tokens, columns] The predictor's output.
        sentences: The batch that the network read.
        starts: [tokens] The sentence starts that `sentences` was built from.
        model: The model that ran.
        """
        words, positions, has_trees = output, sentences.positions, not model.config.role_heads
        if len(positions) != sentences.doc_offsets[-1]:
            link = TreeColumn.HEAD if has_trees else Column.LINK
            words = np.zeros((sentences.doc_offsets[-1], output.shape[1]), np.int32)
            words[:, TreeColumn.TAG] = SKIPPED_TOKEN_TAG
            if not has_trees:
                words[:, Column.IS_HEAD] = np.iinfo(np.int16).min
            words[positions] = output
            targets = positions[np.arange(len(positions)) + output[:, link]]
            words[positions, link] = targets - positions
        return cls(words, has_trees, model.vocabulary.syntax, starts)

    @property
    def tag_ids(self) -> np.ndarray:
        """[tokens] The index in `vocabulary.word_tags`, or `SKIPPED_TOKEN_TAG`."""
        return self.words[:, TreeColumn.TAG if self.has_trees else Column.TAG]

    def find_run_on_starts(self) -> Flags:
        """[tokens] Flag the sentence starts that the network predicts inside a sequence."""
        column = TreeColumn.STARTS_SENTENCE if self.has_trees else Column.STARTS_SENTENCE
        return self.words[:, column] > 0
