"""The function that training minimises."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from logitserve.execution.shards import Shard, Shards
from logitserve.optim.problem import Direction, by_pieces
from logitserve.training.losses import Loss
from logitserve.training.products import scores_of, weighted_sums
from logitserve.types import Floats

PROBED_LENGTHS = np.array([0, 0.2, 0.5, 1, 2, 4])


@dataclass
class Objective:
    """Σ weight · loss over the rows, plus the penalty. See `optim.problem.Problem`.

    `sample` holds a few of the rows, weighted to stand for all.
    `basis`, if there is one, turns a point into the weights of the rows' columns.
    """

    shards: Shards
    sample: Shards | None
    loss: Loss
    l2: Floats | None
    l1: Floats | None
    extents: Floats
    separable_below: float = -math.inf
    basis: Any = None

    @property
    def coupled(self) -> bool:
        return self.loss.coupled

    def weights_of(self, point: Floats) -> Floats:
        return point if self.basis is None else self.basis @ point

    @cached_property
    def pullback(self) -> Any:
        """From sums for the rows' columns to sums for the point's, the intercept aside."""
        return self.basis[:-1, :-1].T.tocsr()

    def evaluate(self, point: Floats) -> tuple[float, Floats]:
        sums = partial(loss_sums, self.loss, self.weights_of(point))
        value, weights, intercept = self.shards.sum(sums)
        if self.basis is not None:
            weights = self.pullback @ weights
        gradient = np.empty_like(point)
        if self.l2 is None:
            gradient[:-1] = weights
        else:
            value += by_pieces(_with_l2, gradient[:-1], point[:-1], self.l2[:-1], weights)
        gradient[-1] = intercept
        return value + self.l1_term(point), gradient

    def l1_term(self, point: Floats) -> float:
        return 0.0 if self.l1 is None else float((self.l1 * np.abs(point)).sum(dtype=np.float64))

    def probe(self, point: Floats, direction: Direction) -> float | None:
        """The slope at the start is known, so the sample need only tell how it rises from there."""
        if self.sample is None:
            return None
        step, slope, _ = direction
        along = partial(_slopes_along, self.loss, self.weights_of(point), self.weights_of(step))
        slopes = self.sample.sum(along)
        slopes += slope - slopes[0]
        if self.l2 is not None:
            slopes += PROBED_LENGTHS * (np.einsum("jk,jk->j", step, step) @ self.l2[:, 0])
        return max(float(np.interp(0, slopes, PROBED_LENGTHS)), 0.05)


def _with_l2(gradient: Floats, weights: Floats, l2: Floats, sums: Floats) -> float:
    """Fills in the gradient, and returns the penalty."""
    np.multiply(l2, weights, out=gradient)
    penalty = float(np.vecdot(gradient, weights).sum(dtype=np.float64)) / 2
    gradient += sums
    return penalty


def _slopes_along(loss: Loss, point: Floats, step: Floats, shard: Shard) -> Floats:
    slopes = np.zeros(len(PROBED_LENGTHS))
    for block in shard:
        scores, moves = scores_of(block.features, point), scores_of(block.features, step)
        weighted = moves if block.weights is None else moves * block.weights
        for index, length in enumerate(PROBED_LENGTHS.tolist()):
            residuals = moves * length
            residuals += scores
            loss.to_residuals(residuals, block.labels)
            slopes[index] += np.vdot(residuals.ravel("K"), weighted.ravel("K"))
    return slopes


def loss_sums(loss: Loss, point: Floats, shard: Shard) -> tuple[float, Any, Floats]:
    """Summed over a shard: the loss, and its gradient Xᵀ(p - y) for weights and intercept."""
    value, weights, intercept = 0.0, None, np.zeros(point.shape[1])
    for block in shard:
        residuals = scores_of(block.features, point)
        losses = loss.to_residuals(residuals, block.labels)
        if block.weights is not None:
            losses *= block.weights
            residuals *= block.weights
        value += float(losses.sum(dtype=np.float64))
        intercept += residuals.sum(axis=1)
        sums = weighted_sums(block.features, residuals)
        if weights is None:
            # Over many blocks, float32 would lose too much of the sum.
            weights = sums.astype(np.float64) if len(shard) > 8 else sums
        else:
            weights += sums
    return value, weights, intercept
