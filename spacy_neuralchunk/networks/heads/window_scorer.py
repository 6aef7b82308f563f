"""An ensemble member for slots: a linear model of the words in and around a span."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..encoders.words import N_SPELLINGS, WordFeatures, look_up_embeddings
from ..layout import DeviceLayout
from ..ops import take

_SCALE, _DROPOUT = 5.0, 0.3
# A slot's first word, its last word, any word in it, the two words before and the two words after.
_N_POSITIONS = 7


class LinearWindowScorer(nn.Module):
    """A linear model with its own loss.

    On a small corpus its errors differ from the network's, so their ensemble makes fewer.
    """

    def __init__(self, n_words: int, n_labels: int, max_length: int) -> None:
        """Create the weights.

        n_words: The vocabulary size, excluding the unknown word.
        n_labels: The number of slot labels, excluding O.
        max_length: The maximum number of tokens in a slot.
        """
        super().__init__()
        self.width = _N_POSITIONS * (n_labels + 1)
        shape = _N_POSITIONS, n_labels + 1
        self.words = nn.Parameter(torch.zeros(min(n_words + 1, N_SPELLINGS), *shape))
        self.spellings = nn.Parameter(torch.zeros(N_SPELLINGS, *shape))
        self.lengths = nn.Parameter(torch.full((max_length, n_labels + 1), -2.0))

    def embed_words(self, features: WordFeatures[Tensor]) -> Tensor:
        """Map `features` to each word's scores [words, width] for every position and label."""
        word = look_up_embeddings(self.words, features.word_ids.reshape(-1, 1) % N_SPELLINGS)
        spellings = look_up_embeddings(self.spellings, features.spelling_ids)
        weights = torch.cat([word, spellings], 1).flatten(2)
        if self.training:
            weights = weights * functional.dropout(torch.ones_like(weights[..., :1]), _DROPOUT)
        return weights.sum(1) * _SCALE

    def forward(self, scores: Tensor, layout: DeviceLayout) -> tuple[Tensor, Tensor, Tensor]:
        """Add the scores of the context words to the boundary words.

        scores: [rows, width] From `embed_words`.
        layout: The layout of the batch.
        Returns each row's scores [rows, labels + 1] as a slot's first, last and any word.
        """
        first, last, inside, *context = (scores * layout.is_token).chunk(_N_POSITIONS, 1)
        before = take(context[0] + take(context[1], layout.before), layout.before)
        after = take(context[2] + take(context[3], layout.after), layout.after)
        return first + before, last + after, inside
