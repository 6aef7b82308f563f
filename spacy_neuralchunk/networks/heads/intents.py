"""The intent classifier of the slot filler."""

import torch
from torch import Tensor, nn

from ..labels import sum_cross_entropy
from ..layout import DeviceLayout
from ..ops import BoundedLinear, bounded_linear, take

_POOLED_WIDTH, _POOLED_BOUND = 256, 4.0
_ENSEMBLE_WEIGHT = 0.6  # of each member; the unweighted sum of their logits is overconfident
_LABEL_SMOOTHING = 0.1
_EMBEDDING_SCALE = 3.0  # raises the effective learning rate of the intent embeddings
_UNSEEN_ODDS = 0.003  # multiplies the odds of a slot label that never occurred with the intent


class IntentHead(nn.Module):
    """An ensemble of a classifier on max-pooled features and a linear model on character n-grams.

    The members have separate losses, so that their errors differ.
    """

    def __init__(self, input_width: int, slot_width: int, n_intents: int, n_labels: int) -> None:
        """Create the layers.

        input_width: The width of the per-token features.
        slot_width: The width of the slot filler's hidden layer.
        n_intents: The number of intents.
        n_labels: The number of slot labels, excluding O.
        """
        super().__init__()
        self.pooled = BoundedLinear(input_width, _POOLED_WIDTH)
        self.output = BoundedLinear(_POOLED_WIDTH, n_intents, bound=_POOLED_BOUND)
        self.hints = nn.Parameter(torch.randn(n_intents, slot_width) * 0.1)  # intent embeddings
        self.dropout = nn.Dropout(0.0)
        self._bias_widths = [slot_width, n_labels + 1]
        self.seen: Tensor  # 1 where a label has occurred with an intent in training
        self.register_buffer("seen", torch.zeros(n_intents, n_labels + 1))
        self.seen[:, 0] = 1

    def forward(self, inputs: Tensor, ngrams: Tensor | None, layout: DeviceLayout) -> list[Tensor]:
        """Compute the logits [sentences, intents] of each ensemble member.

        inputs: [rows, input_width] The per-token features.
        ngrams: [rows, intents] Each word's scores from the n-gram model, or None to omit it.
        layout: The layout of the batch.
        """
        pooled = take(self.pooled(inputs) * layout.is_token, layout.grid).amax(0)
        head_logits = [self.output(self.dropout(pooled.clamp(0.0, _POOLED_BOUND)))]
        if ngrams is not None:
            n_words = take(layout.is_token, layout.grid).sum(0)
            sums = take(ngrams, layout.grid).cumsum(0).reshape(-1, len(self.seen))
            head_logits.append(take(sums, take(layout.cell, layout.last)) * n_words.pow(-0.5))
        return head_logits

    def combine_logits(self, head_logits: list[Tensor]) -> Tensor:
        """Combine `head_logits`, from `forward`, into log-probabilities [sentences, intents]."""
        first, *others = head_logits
        return ((first + others[0]) * _ENSEMBLE_WEIGHT if others else first).log_softmax(1)

    def compute_slot_biases(self, probabilities: Tensor) -> tuple[Tensor, Tensor]:
        """Condition the slots on the intent.

        probabilities: [sentences, intents] The intent distribution of each sentence.
        Returns biases for the hidden layer [sentences, slot_width] and for the label scores
        [sentences, labels + 1].
        """
        weight = torch.cat([self.hints * _EMBEDDING_SCALE, self.seen], 1).T
        hidden, seen = bounded_linear(probabilities, weight, None, 1.0).split(self._bias_widths, 1)
        return hidden, (seen + _UNSEEN_ODDS).log()

    def compute_loss(self, head_logits: list[Tensor], gold: Tensor) -> Tensor:
        """Sum the cross-entropies of the members. Only the first has label smoothing.

        head_logits: The result of `forward`.
        gold: [sentences] The gold intents, or `UNKNOWN_LABEL`.
        """
        first, *others = head_logits
        loss = sum_cross_entropy(first, gold, label_smoothing=_LABEL_SMOOTHING)
        return loss + sum_cross_entropy(others[0], gold) if others else loss
