"""An auxiliary task that trains the encoder on BIOES tags. Only a `TagGuide` reads them."""

import numpy as np
from torch import Tensor, nn

from ..labels import UNKNOWN_LABEL, Spans, sum_cross_entropy
from ..layout import to_device


class AuxiliaryTagger(nn.Linear):
    """Tag 0 is O, and each label has four consecutive tags, so a new label only appends outputs."""

    def __init__(self, context_width: int, n_labels: int) -> None:
        """Create the layer.

        context_width: The encoder's output width.
        n_labels: The number of chunk labels, excluding O.
        """
        super().__init__(context_width, 1 + 4 * n_labels)

    def compute_loss(self, context: Tensor, tiles: Spans) -> Tensor:
        """Compute the summed cross-entropy.

        context: [rows, context_width] The encoder's output.
        tiles: The gold segmentation, from `tile_sentences`.
        """
        rows, lengths = tiles.covered_indices, tiles.lengths
        start, end, label = np.repeat([tiles.start, tiles.end, tiles.label], lengths, 1)
        tags = np.full(len(context), UNKNOWN_LABEL)
        tags[rows] = np.where(label > 0, 4 * label - (rows == start) - 2 * (rows == end - 1), label)
        return sum_cross_entropy(self(context), to_device(tags, context.device))
