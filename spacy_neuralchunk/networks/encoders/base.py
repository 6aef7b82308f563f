"""The interface of the contextual encoders."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from ..layout import DeviceInput, DeviceLayout
from ..ops import BoundedLinear, take

_TAG_WIDTH = 16


class Encoder(nn.Module):
    """Computes a contextual vector for each word."""

    output_width: int
    output_bound: ClassVar[float]  # the maximum absolute output, which determines its int8 scale

    def __init__(self, word_width: int, n_tags: int, tags_per_word: int) -> None:
        """Create the tag embeddings. `EncoderConfig.build_encoder` documents the parameters."""
        super().__init__()
        self.input_width = word_width + tags_per_word * _TAG_WIDTH
        self.tags = nn.Parameter(torch.randn(n_tags + 1, _TAG_WIDTH)) if tags_per_word else None
        self.dropout = nn.Dropout(0.0)

    def forward(self, tokens: DeviceInput, layout: DeviceLayout) -> tuple[Tensor, Tensor]:
        """Encode a batch.

        tokens: The word vectors and input tags.
        layout: The layout of the batch.
        Returns the paper's x [rows, input_width], 0 in padding rows, and h [rows, output_width].
        """
        words = self.dropout(self.look_up_words(tokens)) * layout.is_token
        return words, self.dropout(self.contextualize_words(words, layout))

    @property
    def upper_width(self) -> int:
        """The width of the result of `run_upper_stage`."""
        return self.output_width

    def look_up_words(self, tokens: DeviceInput) -> Tensor:
        """Return the word vector and tag embeddings [rows, input_width] of each of `tokens`."""
        words = take(tokens.vectors, tokens.vector_ids)
        if self.tags is None:
            return words
        return torch.cat([words, take(self.tags, tokens.tag_ids).flatten(1).tanh()], 1)

    def select_inputs(self, words: Tensor) -> Tensor:
        """Return the columns of `words` [rows, word_width] that `contextualize_words` reads."""
        return words

    def run_upper_stage(self, tokens: DeviceInput, context: Tensor, layout: DeviceLayout) -> Tensor:
        """Compute the vectors [rows, upper_width] for syntax and clauses. By default, `context`.

        tokens: The word vectors and input tags.
        context: [rows, output_width] The second result of `forward`.
        layout: The layout of the batch.
        """
        return context

    def run_clause_stage(self, upper: Tensor, layout: DeviceLayout) -> Tensor:
        """Compute the input [rows, upper_width] of a clause head.

        upper: [rows, upper_width] The result of `run_upper_stage`.
        layout: The layout of the batch.
        """
        return upper

    def contextualize_words(self, words: Tensor, layout: DeviceLayout) -> Tensor:
        """Compute the contextual vectors [rows, output_width].

        words: [rows, input_width] In the range -1 to 1, and 0 in padding rows.
        layout: The layout of the batch.
        """
        raise NotImplementedError

    def make_projection(self, width: int, n_inputs: int = 1) -> BoundedLinear:
        """Create a linear layer over this encoder's outputs.

        width: The layer's output width.
        n_inputs: The number of contextual vectors that are concatenated as its input.
        """
        return BoundedLinear(n_inputs * self.output_width, width, bound=self.output_bound)

    def make_upper_projection(self, width: int) -> BoundedLinear:
        """Create a linear layer with `width` outputs over the result of `run_upper_stage`."""
        return BoundedLinear(self.upper_width, width, bound=self.output_bound)


@dataclass(frozen=True, kw_only=True)
class EncoderConfig:
    """The settings of an encoder."""

    supports_bfloat16: ClassVar[bool] = False  # whether to train under bfloat16 autocast

    @property
    def length_multiple(self) -> int:
        """The value that `build_layout` needs for batch-independent results."""
        return 1

    def build_encoder(self, word_width: int, n_tags: int, tags_per_word: int) -> Encoder:
        """Create a randomly initialized encoder.

        word_width: The width of the word vectors.
        n_tags: The number of distinct input tags.
        tags_per_word: The number of input tags of each word, which may be 0.
        """
        raise NotImplementedError
