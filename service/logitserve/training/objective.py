"""The function that training minimises."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from logitserve.data.shards import Shard, Shards
from logitserve.model.types import Floats
from logitserve.training.losses import Loss
from logitserve.training.products import scores_of, weighted_sums


@dataclass(frozen=True)
class Objective:
    """Σ weight · loss over the rows, plus the penalty. See `solvers.problem.Problem`."""

    shards: Shards
    loss: Loss
    l2: Floats | None
    l1: Floats | None
    extents: Floats
    separable_below: float = -math.inf

    def evaluate(self, point: Floats) -> tuple[float, Floats]:
        value, gradient = self.shards.sum(partial(loss_sums, self.loss, point))
        gradient = gradient.astype(point.dtype, copy=False)
        if self.l2 is not None:
            pull = self.l2 * point
            value += float(np.einsum("jk,jk->j", pull, point).sum(dtype=np.float64)) / 2
            gradient += pull
        if self.l1 is not None:
            value += float((self.l1 * np.abs(point)).sum(dtype=np.float64))
        return value, gradient


def loss_sums(loss: Loss, point: Floats, shard: Shard) -> tuple[float, Floats]:
    """The loss and its gradient, Xᵀ(p - y), summed over a shard's rows."""
    value, gradient = 0.0, np.zeros(point.shape, np.float64 if len(shard) > 8 else point.dtype)
    for block in shard:
        residuals = scores_of(block.features, point)
        losses = loss.to_residuals(residuals, block.labels)
        if block.weights is not None:
            losses *= block.weights
            residuals *= block.weights
        value += float(losses.sum(dtype=np.float64))
        gradient[:-1] += weighted_sums(block.features, residuals)
        gradient[-1] += residuals.sum(axis=1)
    return value, gradient
