"""Builds each kind of preconditioner from sums over the rows."""

from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from logitserve.optim.preconditioners import (
    Additive,
    Balanced,
    BlockDiagonal,
    Correlated,
    Diagonal,
    Spectral,
)
from logitserve.optim.problem import Preconditioner
from logitserve.training.correlations import Correlations
from logitserve.training.curvature import MOST_SCORES, Curvature
from logitserve.training.data_stats import DataStats
from logitserve.training.objective import Objective
from logitserve.training.products import SPARSE_ENOUGH, squared
from logitserve.training.small_objective import SmallObjective
from logitserve.types import Floats

# Above this ratio of a column's curvature to its penalty, float32 cannot tell the penalty is there.
STIFF = 1e6
FAMILY_CLOSENESS = 0.25
# Finding families takes memory for each pair of classes, and time for each triple.
MOST_CLASSES_FOR_FAMILIES = 256


def stiffness(weight: float, spreads: Floats, l2: Floats | None, l1: Floats | None) -> float:
    """A bound on how many times a column's curvature exceeds what the penalty gives it."""
    if l2 is None and l1 is None:
        return np.inf
    held = (0 if l2 is None else l2[:-1, 0]) + (0 if l1 is None else l1[:-1, 0] * spreads)
    return weight * float((spreads**2 / np.maximum(held, 1e-300)).max()) / 4


class PreconditionerBuilder:
    """Each public method takes its sizes, then a point and a damping (see `optim.schedule`).

    `dtype` is the type in which matrices are summed and factored, and `memory` the bytes to hand.
    """

    def __init__(
        self, objective: Objective, stats: DataStats, spreads: Floats, dtype: Any, memory: int
    ) -> None:
        self.objective, self.rows, self.memory = objective, stats.rows, memory
        self.size, self.outputs = len(spreads) + 1, objective.loss.outputs
        l2, l1 = objective.l2, objective.l1
        self.smooth = l1 is None
        self.keep_sparse = stats.cells < SPARSE_ENOUGH * stats.rows * len(spreads)
        stiff = dtype == np.float64 or stiffness(stats.weight, spreads, l2, l1) > STIFF
        self.dtype: np.dtype[Any] = np.dtype(np.float64 if stiff else np.float32)

        # A trace of curvature keeps every matrix invertible where no L2 penalty does.
        units = np.ones(self.size)
        np.copyto(units[:-1], spreads, where=spreads > 0)
        self.ridge = 1e-14 * stats.weight / stats.rows * units**2
        if l2 is not None:
            self.ridge += l2[:, 0]
        elif l1 is not None:
            self.ridge += 1e-6 * l1[:, 0] * units
        self.rarity = (1 / (spreads**2 + 20 * self.ridge[:-1] / stats.weight)).astype(dtype)
        self.most_scores = min(MOST_SCORES, memory // 64)
        self._curvature = partial(
            Curvature, objective.loss, self.rarity, self.dtype, self.keep_sparse, self.most_scores
        )

    def diagonal(self, point: Floats, damping: float) -> Preconditioner:
        weights = self.objective.weights_of(point)
        return self._balanced(self._diagonal(self._curvature(1, weights, damping)))

    def correlated(
        self, known: Correlations, count: int, point: Floats, damping: float
    ) -> Preconditioner:
        """The diagonal, with the correlations of the `count` columns that the loss curves most."""
        diagonal = self._diagonal(self._curvature(1, self.objective.weights_of(point), damping))
        merits = diagonal.curvatures @ np.ones(self.outputs, point.dtype) / self.ridge[:-1]
        leading, matrix = known.of(self.objective, self.rows, merits, count)
        ridge = self.ridge[leading, None].astype(diagonal.curvatures.dtype)
        return self._balanced(Correlated(diagonal, leading, matrix, ridge, self.objective.coupled))

    def active(self, most: int, point: Floats, damping: float) -> Preconditioner:
        """The diagonal, with each output's own block among the `most` columns that it uses most."""
        curvature = self._curvature(1, point, damping)
        result = self._diagonal(curvature)
        uses = (np.abs(point[:-1]) * self.objective.extents[:-1]).T
        used = [use.nonzero()[0] for use in uses]
        columns = [np.sort(c[use[c].argsort()[-most:]]) for c, use in zip(used, uses, strict=True)]
        grams = self.objective.shards.sum(partial(curvature.among, columns))
        for own, gram in zip(columns, grams, strict=True):
            sums, total = gram[-1, :-1], gram[-1, -1] + self.ridge[-1]
            block = gram[:-1, :-1] - np.outer(sums, sums / total)
            np.fill_diagonal(
                block, block.diagonal() + 1e-12 * gram.diagonal()[:-1] + self.ridge[own]
            )
            result.blocks.append((own, block))
        return result

    def spectral(self, share: float, rank: int, point: Floats, damping: float) -> Preconditioner:
        columns, ridge = self.size - 1, self.ridge[:-1].astype(self.dtype)
        probes = None
        if rank < columns:
            probes = np.random.default_rng(0).standard_normal((columns, rank), np.float32)
            probes = (probes * np.sqrt(self.rarity)[:, None]).astype(self.dtype)
        sums = partial(self._curvature(share, point, damping).pooled, probes)
        totals, first, diagonal, scatter = self.objective.shards.sum(sums, split=False)
        totals += self.ridge[-1]
        diagonal, scatter = diagonal / self.outputs, scatter / self.outputs
        if probes is None:
            scale = diagonal + ridge
            scatter[np.diag_indices(columns)] += ridge
            values, basis = linalg.eigh(scatter / np.sqrt(np.outer(scale, scale)), driver="evd")
        else:
            # Nyström: F Fᵀ approximates the scatter from below.
            factor = scatter @ _whitener(probes.T @ scatter)[1]
            rest = np.maximum(diagonal - np.einsum("jr,jr->j", factor, factor), 0.01 * diagonal)
            scale = rest + ridge
            factor /= np.sqrt(scale)[:, None]
            values, whitener = _whitener(factor.T @ factor)
            basis, values = factor @ whitener, values + 1
        # The loss's part of each curvature grows with the output's total; the penalty's does not.
        strength = totals / totals.mean()
        held = (ridge / scale) @ np.square(basis)
        floor = 10 * np.finfo(self.dtype).eps * values.max(initial=1)
        along = np.outer(np.maximum(values - held, floor), strength) + held[:, None]
        across = strength + (1 - strength) * (ridge / scale).mean()
        average = Diagonal(totals, first / totals, scale[:, None])
        return self._balanced(Spectral(average, basis, along, across))

    def blocks(self, share: float | None, point: Floats, damping: float) -> Preconditioner:
        """With no `share` to sample, every row serves all outputs at once."""
        curvature = self._curvature(share or 1, point, damping)
        families = self._families(curvature)
        sums = partial(curvature.blocks if share else curvature.outer_products, families)
        blocks = self.objective.shards.sum(sums, split=not share)
        np.einsum("kjj->kj", blocks)[:] += self.ridge
        own: Preconditioner = BlockDiagonal(blocks[: self.outputs])
        if families.size:
            own = Additive(own, BlockDiagonal(blocks[self.outputs :]), families)
        return self._balanced(own)

    def whole(self, share: float, point: Floats, damping: float) -> Preconditioner:
        curvature = self._curvature(share, point, damping)
        return self._whole(self.objective.shards.sum(curvature.whole, split=False))

    def small(self, point: Floats, damping: float) -> Preconditioner:
        """The exact Hessian of a small table."""
        assert isinstance(self.objective, SmallObjective)
        hessians = self.objective.hessians(point, damping, self.dtype)
        if self.objective.coupled:
            return self._whole(hessians)
        hessians.reshape(self.outputs, -1)[:, :: self.size + 1] += self.ridge
        return BlockDiagonal(hessians)

    def _whole(self, hessian: Floats) -> Preconditioner:
        grid = hessian.reshape(self.outputs, self.size, self.outputs, self.size)
        diagonal = hessian.ravel()[:: len(hessian) + 1].reshape(self.outputs, self.size)
        diagonal += self.ridge
        # Adding one number to a column's weights for all outputs leaves the loss flat. No gradient
        # points that way unless L1 does, so curvature there only keeps the matrix well conditioned.
        flat = slice(None) if self.smooth else slice(-1, None)
        np.einsum("kjlj->klj", grid)[:, :, flat] += diagonal[:, flat].sum(axis=0) / self.outputs**2
        return BlockDiagonal(hessian[None])

    def _families(self, curvature: Curvature) -> Floats:
        """Contrasts between groups of classes that are mistaken for each other, as columns.

        Moving such a group together costs far less than its classes' own blocks say.
        """
        few = 3 < self.outputs <= MOST_CLASSES_FOR_FAMILIES
        if not (self.objective.loss.coupled and self.smooth and few):
            return np.empty((self.outputs, 0), curvature.point.dtype)
        links = (self.objective.sample or self.objective.shards).sum(curvature.confusion)
        np.fill_diagonal(links, 0)
        scale = (links.sum(axis=1) + 1e-30) ** -0.5
        closeness, vectors = np.linalg.eigh(links * np.outer(scale, scale))
        contrasts = (vectors * scale[:, None])[:, :-1][:, closeness[:-1] > FAMILY_CLOSENESS]
        contrasts -= contrasts.mean(axis=0)
        return np.asarray(contrasts / np.linalg.norm(contrasts, axis=0), curvature.point.dtype)

    def _diagonal(self, curvature: Curvature) -> Diagonal:
        totals, first, second = self.objective.shards.sum(curvature.moments)
        if self.objective.basis is not None:
            # The second leaves out the products of different columns, which seldom meet in a row.
            pullback = self.objective.pullback
            first, second = pullback @ first, squared(pullback) @ second
        totals += self.ridge[-1]
        means = first / totals
        second -= np.multiply(first, means, out=first)
        np.abs(second, out=second)
        second += self.ridge[:-1, None].astype(second.dtype)
        return Diagonal(totals, means, second)

    def _balanced(self, preconditioner: Preconditioner) -> Preconditioner:
        return Balanced(preconditioner) if self.objective.loss.coupled else preconditioner


def _whitener(matrix: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues that are clear of rounding, and their vectors over their roots."""
    values, vectors = linalg.eigh(matrix, driver="evd")
    kept = values > 1e-5 * values.max(initial=0)
    return values[kept], vectors[:, kept] / np.sqrt(values[kept])
