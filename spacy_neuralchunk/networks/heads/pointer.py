"""The pointer network that chooses the end of a chunk (equation 6 of the paper)."""

import torch
from torch import Tensor, nn

from ..decoding.steps import Step
from ..encoders.base import Encoder
from ..ops import BoundedLinear, take

_LENGTH_WIDTH = 16


class Pointer(nn.Module):
    """Additive attention over the candidate ends of a chunk, plus a score for its length."""

    def __init__(self, encoder: Encoder, state_width: int, width: int, max_length: int) -> None:
        """Create the layers.

        encoder: The encoder whose inputs and outputs are read.
        state_width: The width of the decoder's states.
        width: The width of the attention layer.
        max_length: The maximum number of tokens in a chunk.
        """
        super().__init__()
        self.end_context = encoder.make_projection(width)
        self.end_word = BoundedLinear(encoder.input_width, width, bias=False)
        self.start_word = BoundedLinear(encoder.input_width, width, bias=False)
        self.state = BoundedLinear(state_width, width, bias=False)
        self.score = nn.Parameter(torch.randn(width, 1) * 0.4)
        # Short chunks are the most frequent, so the initial scores decrease with length.
        self.length_score = nn.Parameter(torch.full((_LENGTH_WIDTH, 1), 0.5))
        prior = -torch.arange(1, max_length + 1).log() * 4 / _LENGTH_WIDTH
        self.lengths = nn.Parameter(prior[:, None].repeat(1, _LENGTH_WIDTH))

    def forward(self, ends: Tensor, starts: Tensor, states: Tensor, step: Step[Tensor]) -> Tensor:
        """Compute the scores [lengths, queries, 1]. This axis order broadcasts fastest.

        ends: [rows, width] The sum of the outputs of `end_context` and `end_word`.
        starts: [rows, width] The output of `start_word`.
        states: [states, state_width] From `Labeller.run_decoder`.
        step: The queries.
        """
        query = take(starts, step.query_start) + self.state(take(states, step.query_state))
        scores = (take(ends, step.query_lasts) + query).tanh() @ self.score
        return scores + take(self.lengths @ self.length_score, step.offsets)
