"""The objective of curves and pairs, and a preconditioner for it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from logitserve.execution.blocks import Block
from logitserve.execution.one_hot import OneHot
from logitserve.execution.shards import Shard, Shards
from logitserve.execution.threads import total
from logitserve.optim.problem import Direction, Problem
from logitserve.training.additive.basis import Basis
from logitserve.training.hessian_sampler import curvatures_of
from logitserve.training.keyed_splits import GOLDEN
from logitserve.training.losses import Loss
from logitserve.training.objective import loss_sums
from logitserve.training.products import FEW_OUTPUTS, scores_of, squared, weighted_sums
from logitserve.types import Floats, Integers

# The columns whose curvature most exceeds their penalty get a dense block, from a sample of rows.
MOST_LEADING, LEAST_CURVATURE = 200, 0.5
ROWS_FOR_EACH_COLUMN, OVERSAMPLING = 5, 4
RIDGE = 0.02
LEAST_DAMPING = 0.03
# The curvature is measured again once the loss has changed by this factor.
STALE = 1.6


class Curvature(NamedTuple):
    """The Hessian's diagonal, its block among the `leading` columns, and the loss at the time."""

    diagonal: Floats
    leading: Integers
    gram: Floats
    loss: float


class LeadingBlock:
    """Each output's own diagonal, and the outputs' shared correlations among the leading columns.

    The other columns are nearly uncorrelated, or else the penalty rules them.
    """

    def __init__(self, curvature: Curvature, l2: Floats, *, coupled: bool) -> None:
        self.measured = curvatures, leading, gram, _ = curvature
        self.curvatures, self.leading, self.coupled = curvatures, leading, coupled
        self.scales = 1 / np.sqrt(curvatures + l2 + 1e-12)
        exact = curvatures[leading].mean(axis=1)
        unsampled = np.maximum(exact - gram.diagonal(), 0) / 2
        block = gram + np.diag(l2[leading, 0] + RIDGE * exact + unsampled + 1e-12)
        roots = np.sqrt(block.diagonal())
        factor = linalg.cholesky(block / roots / roots[:, None], lower=True, check_finite=False)
        inverse = linalg.lapack.strtri(factor, lower=1)[0]
        self.inverse = inverse.T @ inverse

    def solve(self, gradient: Floats) -> Floats:
        step = gradient * self.scales
        step[self.leading] = self.inverse @ step[self.leading]
        step *= self.scales
        if self.coupled:
            step -= step @ np.full((step.shape[1], 1), 1 / step.shape[1], step.dtype)
        return step

    def freedoms(self, l2: Floats) -> Floats:
        """Each column's effective degrees of freedom, over all outputs."""
        held = l2 / (self.curvatures + l2 + 1e-12)
        free = 1 - held
        shared = 1 - self.inverse.diagonal()[:, None] * held[self.leading]
        free[self.leading] = np.maximum(shared, free[self.leading] / 10)
        sums: Floats = free.sum(axis=1) * (1 - self.coupled / free.shape[1])
        return sums


@dataclass(eq=False)
class BinnedObjective(Problem):
    """Σ weight · loss over `rows` rows of bins, plus the penalty on the basis's coefficients.

    passed: the same rows, or what `weighted_rows` made of them.
    curvature: the latest measured, which a fit takes over from the one before it.
    """

    shards: Shards
    passed: Shards
    rows: int
    loss: Loss
    basis: Basis
    l2: Floats
    curvature: Curvature | None

    def __post_init__(self) -> None:
        self.l1, self.separable_below = None, -math.inf
        # The penalty curves every direction, so no step can hide a large gain behind it.
        self.extents = np.zeros_like(self.l2)
        self.latest: LeadingBlock | None = None

    @property
    def coupled(self) -> bool:
        return self.loss.coupled

    def evaluate(self, point: Floats) -> tuple[float, Floats]:
        value, sums = self._loss_sums(point)
        self._loss, gradient = value, self.l2 * point
        value += float(np.vdot(gradient, point)) / 2
        gradient += sums
        return value, gradient

    def _loss_sums(self, point: Floats) -> tuple[float, Floats]:
        loss: Any = self.loss
        relative = self.coupled and point.shape[1] <= FEW_OUTPUTS + 1
        if relative:  # Only the differences of scores count, so one class needs no look-up.
            by_output = np.ascontiguousarray(point.T)
            loss, point = _LastIsZero(loss), (by_output[:-1] - by_output[-1]).T
        value, *parts = self.passed.sum(partial(_loss_sums, loss, laid_out(self.basis, point)))
        sums = self.basis.reduce(np.vstack(parts, dtype=np.float32))
        return value, np.vstack([sums.T, -sums.T.sum(axis=0)]).T if relative else sums

    def probe(self, point: Floats, direction: Direction) -> float | None:
        return None

    def preconditioner(self, point: Floats, damping: float) -> Any:
        known = self.curvature
        if known is None or not known.loss / STALE < self._loss < known.loss * STALE:
            known, self.latest = self._measure(point, damping), None
        self.curvature = known
        self.latest = self.latest or LeadingBlock(known, self.l2, coupled=self.coupled)
        return self.latest

    def _measure(self, point: Floats, damping: float) -> Curvature:
        wanted = ROWS_FOR_EACH_COLUMN * min(MOST_LEADING, len(point))
        share, damping = OVERSAMPLING * wanted / self.rows, max(damping, LEAST_DAMPING)
        each = partial(_curvature_sums, self.loss, laid_out(self.basis, point), damping, share)
        by_cell, totals, pieces = self.shards.sum(each)
        curvatures = self.basis.reduce(np.vstack([by_cell, totals]), squared=True).copy()

        ratios = curvatures[:-1].mean(axis=1) / self.l2[:-1, 0]
        leading = np.flatnonzero(ratios > LEAST_CURVATURE)
        leading = leading[np.argsort(-ratios[leading], kind="stable")[:MOST_LEADING]]
        leading = np.append(np.sort(leading), len(point) - 1)
        rows = sparse.vstack([features.tocsr() for features, _ in pieces], format="csr")
        pooled = np.concatenate([weights for _, weights in pieces], dtype=np.float64)
        chances = np.minimum(pooled * (wanted / (pooled.sum() or 1)), 1)
        drawn = np.diff(np.floor(chances.cumsum()), prepend=0).nonzero()[0]
        columns = self.basis.columns(rows[drawn], leading)
        columns *= np.sqrt(pooled[drawn] / chances[drawn], dtype=np.float32)[:, None]
        return Curvature(curvatures, leading, columns.T @ columns, self._loss)


def drawn_rows(block: Block, share: float) -> Integers:
    """About `share` of the rows, evenly, and the same wherever the blocks' edges fall."""
    drawn = np.arange(block.start, block.start + len(block)) * GOLDEN % 1 < share
    return np.flatnonzero(drawn if block.weights is None else drawn & (block.weights > 0))


def laid_out(basis: Basis, point: Floats) -> Floats:
    """The bins' weights, in the order that `scores_of` reads fastest."""
    weights = basis.expand(point)
    return weights if point.shape[1] <= FEW_OUTPUTS else np.ascontiguousarray(weights)


def residuals_of(loss: Loss, weights: Floats, block: Block) -> Floats:
    scores = scores_of(block.features, weights)
    loss.to_residuals(scores, block.labels)
    return scores


@dataclass(frozen=True)
class _LastIsZero:
    """A loss, given the scores of all its outputs but the last."""

    loss: Loss

    def to_residuals(self, scores: Floats, labels: Integers) -> Floats:
        every = np.concatenate([scores, np.zeros_like(scores[:1])])
        losses = self.loss.to_residuals(every, labels)
        scores[:] = every[:-1]
        return losses


class _AsSparse:
    """A shard whose weighted rows are turned into sparse matrices only as their turn comes."""

    def __init__(self, shard: Shard) -> None:
        self.shard = shard

    def __len__(self) -> int:
        return len(self.shard)

    def __iter__(self) -> Iterator[Block]:
        for block in self.shard:
            features, labels, weights = block.features, block.labels, block.weights
            if not isinstance(features, OneHot):
                yield block
                continue
            if weights is not None and weights.any():
                rows = (weights > 0).nonzero()[0]
                features, labels, weights = features[rows], labels[rows], weights[rows]
            yield replace(
                block, features=features.tocsr(), labels=labels, weights=weights, keys=None
            )


def weighted_rows(shard: Shard) -> list[Block]:
    return list(_AsSparse(shard))


def _loss_sums(loss: Any, weights: Floats, shard: Shard) -> tuple[float, Any, Floats]:
    return loss_sums(loss, weights, _AsSparse(shard))  # type: ignore[arg-type]


def _curvature_sums(
    loss: Loss, weights: Floats, damping: float, share: float, shard: Shard
) -> tuple[Floats, Floats, list[tuple[Any, Floats]]]:
    """The Hessian's diagonal by cell and for the intercept; some rows, weighted by curvature."""

    def of(kept: Block) -> tuple[Floats, Floats, list[tuple[Any, Floats]]]:
        block = replace(kept, features=kept.features.tocsr())
        curvatures = curvatures_of(residuals_of(loss, weights, block) * (1 - damping), block)
        squares = block.features if block.features is not kept.features else squared(kept.features)
        rows = drawn_rows(block, share)
        pooled = curvatures[:, rows].mean(axis=0) / min(share, 1)
        piece = kept.features[rows], pooled
        return weighted_sums(squares, curvatures), curvatures.sum(axis=1), [piece]

    return total(map(of, shard))
