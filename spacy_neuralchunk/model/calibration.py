"""Calibration: from the probabilities of a span's decisions to the probability that it is right."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from ..inference.devices import reset_torch_modes
from ..networks.layout import Floats

Calibration = list[list[float]]  # [2, decisions] a slope and an offset for each one's log-odds

# These regularize the fits towards no change, which matters on a small dev set.
_PLATT_PENALTY, _TEMPERATURE_PENALTY = 1.0, 4.0
_MAX_LOG_PROBABILITY = -1e-6  # float32 does not resolve a probability nearer to 1


def make_identity_calibration(decision_count: int) -> Calibration:
    """Return the calibration that leaves `decision_count` probabilities unchanged."""
    return [[1.0] * decision_count, [0.0] * decision_count]


def _compute_log_odds(log_probabilities: Floats) -> Floats:
    clipped = np.minimum(log_probabilities, _MAX_LOG_PROBABILITY)
    return clipped - np.log(-np.expm1(clipped))


def compute_span_scores(log_probabilities: Floats, calibration: Calibration) -> Floats:
    """Return [spans], the product of each span's decision probabilities after Platt scaling.

    log_probabilities: [spans, decisions]
    calibration: The scaling.
    """
    if not len(log_probabilities):
        return log_probabilities[:, 0]
    slopes, offsets = np.array(calibration, np.float32)
    scaled = np.maximum(_compute_log_odds(log_probabilities) * slopes + offsets, -25)
    return 1 / (1 + np.exp(-scaled)).prod(1)


def compute_intent_probabilities(logits: Floats, scale: float) -> Floats:
    """Return the softmax of `logits` [texts, intents] times `scale`. The logits are
    log-probabilities, so no maximum has to be subtracted."""
    weights = np.exp(logits * scale)
    return weights / np.add.reduce(weights, 1, keepdims=True)


def fit_intent_scale(logits: Floats, gold: Sequence[int]) -> float:
    """Return the inverse temperature that fits `logits` [texts, intents] to the ids `gold`."""

    def compute_loss(scale: float) -> float:
        probabilities = compute_intent_probabilities(logits, scale)[np.arange(len(gold)), gold]
        return _TEMPERATURE_PENALTY * np.log(scale) ** 2 - np.log(probabilities + 1e-9).sum()

    return min(np.geomspace(1 / 4, 4, 57).tolist(), key=compute_loss)


@reset_torch_modes(grad=True)
def fit_calibration(log_probabilities: Floats, is_correct: NDArray[np.bool_]) -> Calibration:
    """Fit the Platt scaling by maximum likelihood.

    log_probabilities: [spans, decisions] Of held-out predictions.
    is_correct: [spans] Whether each equals a gold span.
    """
    log_odds = torch.tensor(_compute_log_odds(log_probabilities)).double()
    identity = torch.tensor(make_identity_calibration(log_odds.shape[1])).double()
    parameters, labels = identity.clone().requires_grad_(), torch.tensor(is_correct)
    optimizer = torch.optim.LBFGS([parameters], max_iter=200, line_search_fn="strong_wolfe")

    def compute_loss() -> torch.Tensor:
        optimizer.zero_grad()
        log_p = functional.logsigmoid(log_odds * parameters[0] + parameters[1]).sum(1)
        log_not_p = (-log_p.clamp(max=-1e-12).expm1()).log()
        penalty = _PLATT_PENALTY * (parameters - identity).square().sum()
        loss = penalty - torch.where(labels, log_p, log_not_p).sum()
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    return parameters.tolist()
