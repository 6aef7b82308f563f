"""The vocabulary, auxiliary targets and recipe of the clause finder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from spacy.training import Example

from ...inference.vocabulary import Vocabulary, index_names, merge_names
from ...networks.base import NetworkConfig
from ...networks.clause_scorer import ClauseScorer
from ...networks.hammerton import Hammerton
from ...networks.labels import UNKNOWN_LABEL
from ...networks.layout import Ints
from ...spans.alignment import Gold, has_same_tokens
from ...text.sentences import SentenceBatch
from ..base import Task
from ..recipe import CONVOLUTIONS, STUDENT_WORD_SETTINGS, Recipe
from ..vocabulary_builder import VocabularyBuilder
from .input_tags import get_tags, require_tags


@dataclass(frozen=True)
class ClauseVocabulary(Vocabulary):
    """tags: The values of the `given` and `side_tasks` annotations, whose ids count from 1."""

    tags: Sequence[str] = ()

    @cached_property
    def _tag_ids(self) -> dict[str, int]:
        return index_names(self.tags, 1)

    def encode_tags(
        self, sentences: SentenceBatch, names: Sequence[str], is_training: bool
    ) -> Ints:
        ids = np.zeros((sentences.doc_offsets[-1], len(names)), np.int64)
        for column, name in enumerate(names):
            tags = (tag for doc in sentences.docs for tag in require_tags(doc, name))
            ids[:, column] = [self._tag_ids.get(tag, 0) for tag in tags]
        return ids[sentences.positions]

    def inherit_inputs(self, base: Vocabulary) -> Self:
        return replace(super().inherit_inputs(base), tags=merge_names(base.tags, self.tags))

    def extend_with(self, added: Self) -> Self:
        return replace(super().extend_with(added), tags=merge_names(self.tags, added.tags))


class ClauseVocabularyBuilder(VocabularyBuilder):
    """Also collects the tags."""

    def __init__(self, config: NetworkConfig, key: str) -> None:
        super().__init__(config, key)
        self._tags: set[str] = set()

    def add_example(self, example: Example) -> Gold | None:
        if gold := super().add_example(example):
            predicted, reference = example.predicted, example.reference
            for name in self.config.given:
                # An annotating component has not run yet, but the gold Doc may have its tags.
                self._tags.update(get_tags(predicted, name) or require_tags(reference, name))
            for name in self.config.side_tasks:
                self._tags.update(get_tags(reference, name) or ())
        return gold

    def build_vocabulary(self) -> ClauseVocabulary:
        return ClauseVocabulary(**vars(super().build_vocabulary()), tags=sorted(self._tags))


class ClauseRecipe(Recipe):
    """A student's encoder has a wider receptive field than a chunker's."""

    student_settings = STUDENT_WORD_SETTINGS | {
        "side_tasks": [],
        "span_width": 64,
        "encoder": {**CONVOLUTIONS, "dilations": [1, 2, 1, 1, 2, 4, 1], "lstm_width": 62},
    }


class ClauseTask(Task):
    """Finding nested clauses."""

    networks = (ClauseScorer, Hammerton)
    factory = "clause_finder"
    nested = True
    vocabulary_type = ClauseVocabulary
    builder_type = ClauseVocabularyBuilder
    recipe_type = ClauseRecipe

    def encode_auxiliary_tags(
        self, examples: Sequence[Example], vocabulary: Vocabulary, names: Sequence[str]
    ) -> Ints:
        tag_ids = index_names(vocabulary.tags, 1)
        targets = [np.full((len(example), len(names)), UNKNOWN_LABEL) for example in examples]
        for example, rows in zip(examples, targets, strict=True):
            for column, name in enumerate(names if names and has_same_tokens(example) else ()):
                if tags := get_tags(example.reference, name):
                    rows[:, column] = [tag_ids.get(tag, UNKNOWN_LABEL) for tag in tags]
        return np.concatenate(targets)
