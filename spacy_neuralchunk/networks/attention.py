"""Scoring all pairs of words in each sentence, as attention and the dependency heads do."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .layout import DeviceLayout
from .ops import take

MAX_DISTANCE = 32  # greater distances share one bias
# The grid's length is rounded up to a multiple of this. It then depends on a sentence's own length
# only, so that padding cannot change the order of a sum.
LENGTH_MULTIPLE = 8
_MASKED_SCORE = 1e4


class PairLayout(NamedTuple):
    """Index arrays for tensors of the shape [sentences, heads, steps, steps]."""

    rows: Tensor  # [sentences, 1, steps] the row at each step; 0 past a sentence's end
    mask: Tensor  # [sentences, 1, 1, steps] 0.0 for a token, and very negative for padding
    distances: Tensor  # [steps, steps] the clipped column minus row, counted from 0
    cell: Tensor  # [rows] as in `BatchLayout`

    @classmethod
    def from_layout(cls, layout: DeviceLayout) -> "PairLayout":
        """Derive the arrays from the grid of `layout`."""
        rows = layout.grid.permute(1, 0).unsqueeze(1)
        mask = (take(layout.is_token, rows).permute(0, 1, 3, 2) - 1) * _MASKED_SCORE
        steps = (layout.grid.narrow(1, 0, 1) * 0 + 1).cumsum(0)
        distances = (steps.permute(1, 0) - steps).clamp(-MAX_DISTANCE, MAX_DISTANCE) + MAX_DISTANCE
        return cls(rows, mask, distances, layout.cell)

    def gather_heads(self, values: Tensor, n_parts: int, heads: range, width: int) -> Tensor:
        """Arrange some column blocks of `values` as [sentences, heads, steps, width].

        values: [rows, n_parts * width]
        n_parts: The number of blocks in a row.
        heads: The indices of the blocks to select.
        width: The width of a block.
        """
        offsets = torch.arange(heads.start, heads.stop, device=values.device)[:, None]
        return take(values.reshape(-1, width), self.rows * n_parts + offsets)

    def score_pairs(self, queries: Tensor, keys: Tensor, distance_bias: Tensor) -> Tensor:
        """Compute the masked scores [sentences, heads, query steps, key steps].

        queries: [sentences, heads, steps, width]
        keys: [sentences, heads, steps, width]
        distance_bias: [distances, heads] From `make_distance_bias`.
        """
        bias = take(distance_bias, self.distances).permute(2, 0, 1)
        return queries @ keys.permute(0, 1, 3, 2) + bias + self.mask

    def scatter_to_rows(self, values: Tensor, row_width: int) -> Tensor:
        """Map `values` [sentences, heads, steps, width] to [rows, row_width = heads * width]."""
        return take(values.permute(2, 0, 1, 3).reshape(-1, row_width), self.cell)


def make_distance_bias(n_heads: int) -> nn.Parameter:
    """Create a bias [distances, n_heads] that initially prefers nearby words."""
    prior = -torch.arange(-MAX_DISTANCE, MAX_DISTANCE + 1).abs().log1p()
    return nn.Parameter(prior[:, None] * torch.linspace(1, 0.2, n_heads))
