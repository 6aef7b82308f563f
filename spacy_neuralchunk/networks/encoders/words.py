"""The input layer, which computes one vector for each distinct word."""

from dataclasses import dataclass
from typing import ClassVar, Generic, NamedTuple

import torch
from torch import Tensor, nn

from ..layout import ArrayT
from ..ops import take

N_CHARACTERS = 512
N_AFFIXES = 4096
N_SPELLINGS = 12_289  # a prime, because it is the modulus of a hash
AFFIXES_PER_WORD = 3
CHARACTER_WINDOW = 3
N_GRAMS = 32_749
_CHARACTER_WIDTH = 16


@dataclass(frozen=True, kw_only=True)
class WordConfig:
    """The settings of `WordEncoder`. A width of 0 omits that input."""

    needs_punctuation_flags: ClassVar[bool] = False  # for `WordFeatures.is_punctuation`

    static_vectors: bool = False
    embedding_width: int = 64
    character_filters: int = 48
    affix_width: int = 16
    spelling_width: int = 0
    word_dropout: float = 0.0
    word_hidden_width: int = 0
    word_width: int = 62
    # The widths of the external inputs, which are measured at initialization.
    static_width: int = 0
    tok2vec_width: int = 0


class WordFeatures(NamedTuple, Generic[ArrayT]):
    """The features of distinct words. A feature that the network does not use is [words, 0]."""

    word_ids: ArrayT  # [words] 0 for an out-of-vocabulary word
    rarity: ArrayT  # [words] the probability that training replaces the word's ID with 0
    character_windows: ArrayT  # [words, positions, CHARACTER_WINDOW]
    affix_ids: ArrayT  # [words, AFFIXES_PER_WORD]
    spelling_ids: ArrayT  # [words, features] hashes of the word's prefixes, suffixes and shape
    gram_ids: ArrayT  # [words, n-grams] hashes of its character n-grams
    gram_weights: ArrayT  # [words, n-grams, 1] 0.0 for the padding n-grams of a short word
    is_punctuation: ArrayT  # [words, 1] 1.0 for punctuation and symbols
    static_vectors: ArrayT  # [words, static_width]


def _make_embedding(n_rows: int, width: int, scale: float) -> nn.Parameter:
    return nn.Parameter(torch.randn(n_rows, width) * scale)


def look_up_embeddings(table: Tensor, rows: Tensor) -> Tensor:
    """Compute `table[rows]` without a dense gradient for the whole table.

    On the CPU, once `table.grad` exists, the backward pass adds to the selected rows in place.

    table: [n, ...] An embedding table.
    rows: Indices of any shape.
    """
    table_gradient = table.grad if torch.is_grad_enabled() and table.requires_grad else None
    if table_gradient is None or table.device.type != "cpu":
        return take(table, rows)

    def accumulate_gradient(gradient: Tensor) -> None:
        table_gradient.index_add_(0, rows.flatten(), gradient.flatten(0, rows.dim() - 1))

    vectors = take(table.detach(), rows).requires_grad_()
    vectors.register_hook(accumulate_gradient)
    return vectors


class BoundedProjection(nn.Module):
    """A linear layer, layer normalization and tanh."""

    def __init__(self, input_width: int, width: int) -> None:
        """Create a projection from `input_width` to `width`."""
        super().__init__()
        self.project = nn.Linear(input_width, width)
        self.normalise = nn.LayerNorm(width)

    def forward(self, vectors: Tensor) -> Tensor:
        """Map `vectors` [n, input_width] to [n, width], in the range -1 to 1."""
        return self.normalise(self.project(vectors)).tanh()


class WordEncoder(nn.Module):
    """Combines a word's embedding, character features and static vector."""

    def __init__(self, config: WordConfig, n_words: int) -> None:
        """Create the layers.

        config: The width of each input.
        n_words: The vocabulary size, excluding the unknown word.
        """
        super().__init__()
        self.word_dropout, width = config.word_dropout, config.embedding_width
        self.embedding = _make_embedding(n_words + 1, width, 0.1)
        self.characters = self.convolution = self.affixes = self.spellings = self.static = None
        if n_filters := config.character_filters:
            self.characters = _make_embedding(N_CHARACTERS, _CHARACTER_WIDTH, 0.3)
            self.convolution = nn.Linear(CHARACTER_WINDOW * _CHARACTER_WIDTH, n_filters)
        if config.affix_width:
            self.affixes = _make_embedding(N_AFFIXES, config.affix_width, 0.1)
        if config.spelling_width:
            self.spellings = _make_embedding(N_SPELLINGS, config.spelling_width, 0.04)
        if config.static_width:
            self.static, width = BoundedProjection(config.static_width, width), 2 * width
        width += n_filters + AFFIXES_PER_WORD * config.affix_width + config.spelling_width
        self.hidden = nn.Linear(width, n) if (n := config.word_hidden_width) else None
        self.output = BoundedProjection(n or width, config.word_width)

    def forward(self, features: WordFeatures[Tensor]) -> Tensor:
        """Map `features` to word vectors [words, word_width], in the range -1 to 1."""
        word_ids = features.word_ids
        if self.training:
            dropout_rates = features.rarity + self.word_dropout
            word_ids = word_ids * (torch.rand_like(dropout_rates) >= dropout_rates)
        parts = [look_up_embeddings(self.embedding, word_ids)]
        if self.convolution is not None:
            windows = take(self.characters, features.character_windows).flatten(2)
            parts.append(self.convolution(windows).amax(1))
        if self.affixes is not None:
            parts.append(take(self.affixes, features.affix_ids).flatten(1))
        if self.spellings is not None:
            parts.append(look_up_embeddings(self.spellings, features.spelling_ids).sum(1))
        if self.static is not None:
            parts.append(self.static(features.static_vectors) * 0.3)
        vectors = torch.cat(parts, 1)
        return self.output(vectors if self.hidden is None else self.hidden(vectors).relu())
