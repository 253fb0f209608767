"""Fits one set of curves and pairs to one set of rows, and learns how much each one matters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from logitserve.execution.shards import Shards
from logitserve.optim.minimise import minimise
from logitserve.optim.problem import PreconditionerOption, Solution
from logitserve.training.additive.basis import Basis, Smooth
from logitserve.training.additive.objective import BinnedObjective, LeadingBlock
from logitserve.training.additive.rows import column_sums
from logitserve.training.losses import Loss
from logitserve.types import Floats

HISTORY_SIZE, MOST_PASSES = 6, 2_000
PRECONDITIONER_COST, SAFETY_FACTOR = 3.0, 0.25
# In degrees of freedom, how much evidence it takes to move a term's variance.
INERTIA = 2.0


@dataclass(frozen=True)
class Fit:
    """The prior variance of a smooth's coefficient is `C` times its entry of `variances`."""

    C: float
    variances: Floats
    point: Floats
    solution: Solution | None = None
    preconditioner: LeadingBlock | None = None


class Learned(NamedTuple):
    """What one fit hands on to another. Terms are known by their keys.

    factors: what each term's prior variances were multiplied by.
    coefficients: each term's, with an axis for each variable. rest: those of the other columns.
    """

    factors: dict[tuple[int, ...], float]
    coefficients: dict[tuple[int, ...], Floats]
    rest: Floats


class BinnedFitter:
    """
    cells: all the rows. fitted: the same, with the weights that the fit gives them, in the two
    forms that `BinnedObjective` takes.
    plain: the fixed prior variance of each column that is not binned.
    """

    def __init__(
        self,
        smooths: Sequence[Smooth],
        basis: Basis,
        plain: Floats,
        cells: Shards,
        fitted: tuple[Shards, Shards],
        rows: int,
        loss: Loss,
    ) -> None:
        self.smooths, self.basis, self.plain = smooths, basis, plain
        self.cells, (self.fitted, self._passed), self.rows, self.loss = cells, fitted, rows, loss
        self.means = cells.sum(column_sums) / rows
        self._informed = np.concatenate([smooth.informed for smooth in smooths])[:, None]
        counted = self.means[: len(self._informed), None] * self._informed
        totals = np.add.reduceat(counted, basis.edges[:-1]).repeat(np.diff(basis.edges), axis=0)
        self._shares = counted / np.maximum(totals, 1e-300)

    def start(self, intercept: Floats) -> Fit:
        point = np.zeros((self.basis.size, self.loss.outputs), np.float32)
        point[-1] = intercept
        return Fit(1.0, np.concatenate([smooth.variances for smooth in self.smooths]), point)

    def extend(self, fit: Fit) -> Fit:
        """A start from the fit of this one's first smooths."""
        start, known = self.start(fit.point[-1]), len(fit.variances)
        start.variances[:known] = fit.C * fit.variances
        start.point[:known] = fit.point[:known]
        start.point[len(start.variances) :] = fit.point[known:]
        return start

    def learned(self, fit: Fit) -> Learned:
        factors, coefficients, starts = {}, {}, self.basis.starts
        for smooth, start, stop in zip(self.smooths, starts, starts[1:], strict=False):
            ratio = fit.variances[start:stop].sum() / smooth.variances.sum()
            factors[smooth.key] = float(ratio)
            coefficients[smooth.key] = fit.point[start:stop].reshape(*smooth.ranks, -1)
        return Learned(factors, coefficients, fit.point[starts[-1] :])

    def resume(self, folds: Sequence[Learned]) -> Fit:
        """A start from the average of the folds, whose terms need not all be this one's."""
        fit, starts = self.start(folds[0].rest[-1]), self.basis.starts
        fit.point[starts[-1] :] = np.mean([fold.rest for fold in folds], axis=0)
        for smooth, start, stop in zip(self.smooths, starts, starts[1:], strict=False):
            key, own = smooth.key, fit.point[start:stop].reshape(*smooth.ranks, -1)
            found = [fold for fold in folds if key in fold.factors]
            for fold in found:
                shared = tuple(map(slice, map(min, own.shape, fold.coefficients[key].shape)))
                own[shared] += fold.coefficients[key][shared] / len(folds)
                fit.variances[start:stop] *= fold.factors[key] ** (1 / len(found))
        return fit

    def fit(self, C: float, before: Fit, tolerance: float) -> Fit:
        l2 = self._l2(C, before.variances)
        curvature = before.preconditioner.measured if before.preconditioner else None
        objective = BinnedObjective(
            self.fitted, self._passed, self.rows, self.loss, self.basis, l2, curvature
        )
        option = PreconditionerOption(PRECONDITIONER_COST, SAFETY_FACTOR, objective.preconditioner)
        solution = minimise(
            objective,
            before.point,
            [option],
            tolerance=tolerance,
            history_size=HISTORY_SIZE,
            most_passes=MOST_PASSES,
            earlier_fits=[before.solution.passes] if before.solution else [],
        )
        return Fit(C, before.variances, solution.point, solution, objective.latest)

    def reweigh(self, fit: Fit, tolerance: float) -> Fit:
        """Moves variance to the terms that use it, by a step of MacKay's evidence update."""
        assert fit.preconditioner is not None
        l2, starts = self._l2(fit.C, fit.variances), self.basis.starts
        freedoms = np.add.reduceat(fit.preconditioner.freedoms(l2), starts)[:-1]
        sizes = np.add.reduceat((l2 * fit.point**2).sum(axis=1), starts)[:-1]
        # The overall strength is left to C, which held-out rows choose.
        sizes *= freedoms.sum() / (sizes.sum() + 1e-30)
        factors = (sizes + INERTIA) / (freedoms + INERTIA)
        variances = fit.variances * factors.astype(np.float32).repeat(np.diff(starts))
        return self.fit(fit.C, replace(fit, variances=variances), tolerance)

    def weights(self, fit: Fit) -> Floats:
        """For each cell, then the rest. Each term averages zero, and no evidence is zero."""
        weights: Floats = self.basis.expand(fit.point).astype(np.float64, order="C")
        edges = self.basis.edges
        tables = weights[: edges[-1]]
        averages = np.add.reduceat(tables * self._shares, edges[:-1])
        tables -= averages.repeat(np.diff(edges), axis=0)
        tables *= self._informed
        weights[-1] += averages.sum(axis=0)
        return weights

    def _l2(self, C: float, variances: Floats) -> Floats:
        every: Floats = np.concatenate([C * variances, self.plain, [np.inf]])
        return (1 / np.maximum(every, 1e-25)).astype(np.float32)[:, None]
