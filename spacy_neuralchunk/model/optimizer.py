"""AdamW and Muon for pipelines of torch networks, which keep their weights in one flat buffer."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from spacy.util import registry
from thinc.api import Optimizer
from thinc.optimizers import FloatOrSeq
from thinc.types import FloatsXd
from torch import Tensor
from torch.optim.adamw import adamw

from ..errors import NeuralChunkError
from ..inference.devices import view_as_tensor
from .flat_weights import MatrixLocation
from .shim import OPTIMIZER_NAME

_NEWTON_SCHULZ_COEFFICIENTS, _NEWTON_SCHULZ_STEPS = (3.4445, -4.775, 2.0315), 5
_MUON_UPDATE_RMS = 0.2  # about that of AdamW, so that both can share a learning rate

_Key = tuple[int, str]


@registry.optimizers("spacy_neuralchunk.Adam.v1")
def make_adam(
    learn_rate: FloatOrSeq = 0.001,
    beta2: float = 0.99,
    L2: float = 0.0,
    use_averages: bool = False,
    average_power: float = 8.0,
    pretrained_scale: float = 1.0,
) -> Optimizer:
    """Create a `FusedAdam`.

    learn_rate: A constant or a schedule.
    beta2: The decay of the second moment.
    L2: The decoupled weight decay.
    use_averages: Whether to keep a moving average of the weights.
    average_power: Update n has a weight of about n to this power in the average. Thinc's is 8.
    pretrained_scale: Multiplies the learning rate of all weights outside this package's networks.
    """
    if average_power < 0:
        raise NeuralChunkError(f"average_power must be at least 0, not {average_power}.")
    optimizer = FusedAdam(learn_rate, beta2=beta2, L2=L2, use_averages=use_averages)
    optimizer.average_power, optimizer.pretrained_scale = average_power, pretrained_scale
    return optimizer


@registry.optimizers("spacy_neuralchunk.Muon.v1")
def make_muon(
    learn_rate: FloatOrSeq = 0.004,
    momentum: float = 0.95,
    beta2: float = 0.99,
    L2: float = 0.0,
    grad_clip: float = 2.0,
    use_averages: bool = False,
) -> Optimizer:
    """Create a `Muon`.

    learn_rate: A constant or a schedule, for both Muon and AdamW.
    momentum: The decay of Muon's Nesterov momentum.
    beta2: The decay of AdamW's second moment.
    L2: The decoupled weight decay.
    grad_clip: The maximum norm of a network's gradient.
    use_averages: Whether to keep a moving average of the weights.
    """
    if not 0 <= momentum < 1:
        raise NeuralChunkError(f"momentum is {momentum}: expected 0 <= value < 1.")
    if grad_clip <= 0:
        raise NeuralChunkError(f"grad_clip is {grad_clip}: expected a positive value.")
    optimizer = Muon(learn_rate, beta2=beta2, L2=L2, grad_clip=grad_clip, use_averages=use_averages)
    optimizer.momentum, optimizer.matrices, optimizer.groups = momentum, {}, {}
    return optimizer


class FusedAdam(Optimizer):
    """Thinc's Adam in one pass over the weights, where Thinc's implementation takes a dozen."""

    average_power = 8.0
    pretrained_scale = 1.0

    def __call__(
        self, key: _Key, weights: FloatsXd, gradient: FloatsXd, *, lr_scale: float = 1.0
    ) -> tuple[FloatsXd, FloatsXd]:
        if not key[1].startswith(OPTIMIZER_NAME):
            lr_scale *= self.pretrained_scale
        if key not in self.mom1:
            self.mom1[key], self.mom2[key] = weights * 0, weights * 0
        values, grad = view_as_tensor(weights).view(-1), view_as_tensor(gradient).view(-1)
        divisor = (grad.dot(grad).sqrt() / self.grad_clip).clamp(min=1)
        self._update_values(key, values, grad, divisor, self.learn_rate * lr_scale)
        self.nr_update[key] = update_count = self.nr_update[key] + 1
        if self.averages is not None:
            if key not in self.averages:
                self.averages[key] = weights * 0
            decay = min((1 + update_count) / (self.average_power + 2 + update_count), 0.9999)
            view_as_tensor(self.averages[key]).view(-1).lerp_(values, 1 - decay)
        grad.zero_()
        return weights, gradient

    def _update_values(
        self, key: _Key, values: Tensor, grad: Tensor, divisor: Tensor, learn_rate: float
    ) -> None:
        """Update `values` in place with the clipped gradient, which is `grad / divisor`."""
        adamw(
            params=[values],
            grads=[grad],
            exp_avgs=[view_as_tensor(self.mom1[key]).view(-1)],
            exp_avg_sqs=[view_as_tensor(self.mom2[key]).view(-1)],
            max_exp_avg_sqs=[],
            state_steps=[values.new_full((), self.nr_update[key])],
            fused=True,
            grad_scale=divisor,
            amsgrad=False,
            beta1=self.b1,
            beta2=self.b2,
            lr=learn_rate,
            weight_decay=self.L2,
            eps=self.eps,
            maximize=False,
        )


class _MatrixGroup:
    """The matrices of one shape, each transposed if it has more rows than columns."""

    def __init__(self, indices: Tensor) -> None:
        self.indices = indices  # [matrices, rows, columns] into the flat buffer
        self.momentum = torch.zeros(indices.shape, device=indices.device)


class Muon(FusedAdam):
    """Orthogonalized momentum for a network's hidden matrices, and AdamW for all other weights."""

    momentum: float
    matrices: dict[_Key, Sequence[MatrixLocation]]
    groups: dict[_Key, list[_MatrixGroup]]

    def register_matrices(self, key: _Key, matrices: Sequence[MatrixLocation]) -> None:
        """Declare the hidden `matrices` in the flat weights that are passed with `key`."""
        self.matrices[key] = matrices

    def _update_values(
        self, key: _Key, values: Tensor, grad: Tensor, divisor: Tensor, learn_rate: float
    ) -> None:
        if key not in self.groups:
            self.groups[key] = _group_matrices(self.matrices.get(key, ()), values.device)
        results = []
        for group in self.groups[key]:
            gradients = grad.take(group.indices) / divisor
            group.momentum.lerp_(gradients, 1 - self.momentum)
            update = orthogonalize_matrices(gradients.lerp_(group.momentum, self.momentum))
            step_size = learn_rate * _MUON_UPDATE_RMS * update.shape[2] ** 0.5
            decayed = values.take(group.indices).mul_(1 - learn_rate * self.L2)
            results.append(decayed.sub_(update, alpha=step_size))
        # One AdamW pass over the whole buffer is faster than one over each of the other tensors.
        super()._update_values(key, values, grad, divisor, learn_rate)
        for group, result in zip(self.groups[key], results, strict=True):
            values.index_copy_(0, group.indices.view(-1), result.view(-1))


def _group_matrices(matrices: Sequence[MatrixLocation], device: torch.device) -> list[_MatrixGroup]:
    by_shape = defaultdict(list)
    for offset, row_count, column_count in matrices:
        indices = torch.arange(offset, offset + row_count * column_count).view(row_count, -1)
        indices = indices.T if row_count > column_count else indices
        by_shape[indices.shape].append(indices)
    return [_MatrixGroup(torch.stack(parts).contiguous().to(device)) for parts in by_shape.values()]


def orthogonalize_matrices(matrices: Tensor) -> Tensor:
    """Move all singular values near 1 by Newton-Schulz iteration. A zero matrix stays zero.

    matrices: [matrices, rows, columns], with rows <= columns.
    """
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    result = matrices / torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True).clamp(
        min=1e-12
    )
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = result.bmm(result.transpose(1, 2))
        polynomial = gram.baddbmm(gram, gram, beta=cubic, alpha=quintic)
        result = result.baddbmm(polynomial, result, beta=linear)
    return result
