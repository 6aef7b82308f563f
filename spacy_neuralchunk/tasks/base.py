"""The interface through which the rest of the package uses a task."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import ClassVar

import numpy as np
from spacy.training import Example

from ..inference.vocabulary import Vocabulary
from ..networks.base import NetworkConfig, SpanNetwork
from ..networks.layout import Ints
from .recipe import Recipe
from .vocabulary_builder import VocabularyBuilder

# These are never inherited.
_HEAD_SETTINGS = {"word_dropout", "adversarial_norm", "syntax", "syntax_weight", "role_heads"}


class Task:
    """Groups networks with their vocabulary, input features, targets and training recipe."""

    networks: ClassVar[tuple[type[SpanNetwork], ...]]
    factory: ClassVar[str] = "neural_chunker"  # the component that runs the networks
    nested: ClassVar[bool] = False  # whether spans may contain each other
    has_beam_search: ClassVar[bool] = False  # which fixed spans and n-best lists need too
    vocabulary_type: ClassVar[type[Vocabulary]] = Vocabulary
    builder_type: ClassVar[type[VocabularyBuilder]] = VocabularyBuilder
    recipe_type: ClassVar[type[Recipe]] = Recipe

    def check_packed_training(self) -> None:
        """Raise if the task's augmentations or targets cannot be made from packed arrays."""

    def inherit_encoder(self, config: NetworkConfig, base: NetworkConfig) -> NetworkConfig:
        """Return `config` with the settings that fix the word features and encoder of `base`."""
        names = {field.name for field in fields(NetworkConfig)} - _HEAD_SETTINGS
        return replace(config, **{name: getattr(base, name) for name in names})

    def encode_intents(self, examples: Sequence[Example], vocabulary: Vocabulary) -> Ints:
        """Return the intent id of each token of `examples` in `vocabulary`, as [tokens, 1], or as
        [tokens, 0] if there are no intents."""
        return np.zeros((sum(map(len, examples)), 0), np.int64)

    def encode_auxiliary_tags(
        self, examples: Sequence[Example], vocabulary: Vocabulary, names: Sequence[str]
    ) -> Ints:
        """Return the ids in `vocabulary` of the auxiliary targets `names` of each token of
        `examples`, as [tokens, names]."""
        return np.zeros((sum(map(len, examples)), 0), np.int64)
