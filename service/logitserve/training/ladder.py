"""The preconditioners that suit an objective, each with its cost, for the solver to choose from."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from logitserve.model.types import Floats
from logitserve.solvers.preconditioners import Additive, Balanced, BlockDiagonal, Diagonal, Spectral
from logitserve.solvers.problem import Preconditioner, Rung
from logitserve.training.census import Census
from logitserve.training.curvature import Curvature
from logitserve.training.objective import Objective

# Nanoseconds on one core, in float32. Only their ratios matter.
CALL, CELL, DENSE_PRODUCT, SPARSE_PRODUCT, SCORE, WEIGHT = 60_000, 0.1, 0.02, 0.4, 3.0, 10.0
GATHER, GRAM, CHOLESKY, EIGEN = 1.0, 0.0045, 0.008, 0.09

ROWS_FOR_EACH_COLUMN = 4
MOST_EIGENVECTORS = 1024
SKETCHED_EIGENVECTORS = 256
# Above this ratio of a column's curvature to its penalty, float32 cannot tell the penalty is there.
STIFF = 1e6
FAMILY_CLOSENESS = 0.25

# How many times too small an estimate of the gap may be: with L2 alone, and with L1, under which
# nothing but the loss may curve the directions that a rough preconditioner misjudges.
DOUBTS = {"exact": (4, 4), "whole": (20, 100), "blocks": (300, 3e4), "rough": (1e4, 1e5)}


def stiffness(weight: float, spreads: Floats, l2: Floats | None, l1: Floats | None) -> float:
    """A bound on how many times a column's curvature exceeds what the penalty gives it."""
    if l2 is None and l1 is None:
        return np.inf
    held = (0 if l2 is None else l2[:-1, 0]) + (0 if l1 is None else l1[:-1, 0] * spreads)
    return weight * float((spreads**2 / np.maximum(held, 1e-300)).max()) / 4


class Ladder:
    def __init__(
        self, objective: Objective, census: Census, spreads: Floats, dtype: Any, memory: int
    ) -> None:
        self.objective, self.census, self.memory = objective, census, memory
        self.size, self.outputs = len(spreads) + 1, objective.loss.outputs
        l2, l1 = objective.l2, objective.l1
        self.smooth = l1 is None
        self.doubts = {kind: pair[not self.smooth] for kind, pair in DOUBTS.items()}
        stiff = dtype == np.float64 or stiffness(census.weight, spreads, l2, l1) > STIFF
        self.dtype = np.dtype(np.float64 if stiff else np.float32)

        # A trace of curvature keeps every matrix invertible where no L2 penalty does.
        units = np.append(np.where(spreads > 0, spreads, 1.0), 1.0)
        self.ridge = 1e-14 * census.weight / census.rows * units**2
        if l2 is not None:
            self.ridge += l2[:, 0]
        elif l1 is not None:
            self.ridge += 1e-6 * l1[:, 0] * units
        self.rarity = (1 / (spreads**2 + 20 * self.ridge[:-1] / census.weight)).astype(dtype)

        product = SPARSE_PRODUCT if census.sparse_blocks else DENSE_PRODUCT
        self.pass_cost = (
            CALL * (1 + census.blocks / 2)
            + census.cells * (CELL + product * self.outputs)
            + census.rows * (self.outputs + 3) * SCORE
            + self.size * self.outputs * WEIGHT
        )

    def rungs(self) -> list[Rung]:
        size, outputs, rows = self.size, self.outputs, self.census.rows
        coupled = self.objective.loss.coupled
        # The whole Hessian is one matrix for softmax, and one for each output otherwise.
        count, order = (1, size * outputs) if coupled else (outputs, size)
        whole = self._whole if coupled else self._blocks

        exact = self._dense_rung(whole, count, order, rows, "whole")
        if exact and exact.cost <= 3:
            return [exact]
        rungs: list[Rung | None] = []
        if self.census.sparse_blocks or not self.smooth:
            rungs.append(Rung(1.5, self.doubts["rough"], partial(self._diagonal, 1.0)))
        else:
            rungs.append(self._spectral_rung())
        if coupled:
            sampled = ROWS_FOR_EACH_COLUMN * size
            rungs.append(self._dense_rung(self._blocks, outputs, size, sampled, "blocks"))
        rungs.append(self._dense_rung(whole, count, order, ROWS_FOR_EACH_COLUMN * order, "whole"))
        return [rung for rung in rungs if rung and not rung.exact] + ([exact] if exact else [])

    def _dense_rung(
        self,
        build: Callable[..., Preconditioner],
        count: int,
        order: int,
        rows: float,
        kind: str,
    ) -> Rung | None:
        if 3 * count * order**2 * self.dtype.itemsize > self.memory:
            return None
        slowness = self.dtype.itemsize / 4
        row_cost = count * order * (GATHER + order * GRAM) * slowness
        # A sample that costs less than the pass which draws it may as well be larger.
        rows = min(max(rows, self.pass_cost / row_cost / 2), self.census.rows)
        cost = rows * row_cost + count * (order**3 * CHOLESKY * slowness + CALL / 3)
        share = rows / self.census.rows
        whole = kind == "whole"
        exact = whole and share == 1
        return Rung(
            1 + cost / self.pass_cost,
            self.doubts["exact" if exact else kind],
            partial(build, share),
            whole,
            exact,
        )

    def _spectral_rung(self) -> Rung:
        columns = self.size - 1
        rank = columns if columns <= MOST_EIGENVECTORS else SKETCHED_EIGENVECTORS
        rows = min(ROWS_FOR_EACH_COLUMN * max(rank, 512), self.census.rows)
        cost = rows * columns * (2 * GATHER + rank * GRAM * (1 if rank == columns else 4))
        cost += columns * rank**2 * EIGEN + 3 * CALL
        build = partial(self._spectral, rows / self.census.rows, rank)
        return Rung(1 + cost / self.pass_cost, self.doubts["rough"], build)

    def _curvature(self, share: float, point: Floats, caution: float) -> Curvature:
        return Curvature(self.objective.loss, point, caution, share, self.rarity, self.dtype)

    def _balanced(self, preconditioner: Preconditioner) -> Preconditioner:
        return Balanced(preconditioner) if self.objective.loss.coupled else preconditioner

    def _diagonal(self, share: float, point: Floats, caution: float) -> Preconditioner:
        totals, first, second = self.objective.shards.sum(
            self._curvature(share, point, caution).moments
        )
        totals += self.ridge[-1]
        means = first / totals
        second -= np.multiply(first, means, out=first)
        np.abs(second, out=second)
        second += self.ridge[:-1, None].astype(second.dtype)
        return self._balanced(Diagonal(totals, means, second))

    def _spectral(self, share: float, rank: int, point: Floats, caution: float) -> Preconditioner:
        columns, ridge = self.size - 1, self.ridge[:-1].astype(self.dtype)
        probes = None
        if rank < columns:
            probes = np.random.default_rng(0).standard_normal((columns, rank), np.float32)
            probes = (probes * np.sqrt(self.rarity)[:, None]).astype(self.dtype)
        sums = partial(self._curvature(share, point, caution).pooled, probes)
        totals, first, diagonal, scatter = self.objective.shards.sum(sums, split=False)
        totals += self.ridge[-1]
        diagonal, scatter = diagonal / self.outputs, scatter / self.outputs
        if probes is None:
            scale = diagonal + ridge
            scatter[np.diag_indices(columns)] += ridge
            values, basis = linalg.eigh(scatter / np.sqrt(np.outer(scale, scale)), driver="evd")
        else:
            factor = _nystrom_factor(scatter, probes)
            rest = np.maximum(diagonal - np.einsum("jr,jr->j", factor, factor), 0.01 * diagonal)
            scale = rest + ridge
            factor /= np.sqrt(scale)[:, None]
            values, turn = linalg.eigh(factor.T @ factor, driver="evd")
            kept = values > 1e-5 * values[-1]
            basis, values = factor @ (turn[:, kept] / np.sqrt(values[kept])), values[kept] + 1
        # The loss's part of each curvature grows with the output's total bend; the penalty's not.
        strength = totals / totals.mean()
        held = (ridge / scale) @ np.square(basis)
        floor = 10 * np.finfo(self.dtype).eps * values.max(initial=1)
        along = np.outer(np.maximum(values - held, floor), strength) + held[:, None]
        across = strength + (1 - strength) * (ridge / scale).mean()
        average = Diagonal(totals, first / totals, scale[:, None])
        return self._balanced(Spectral(average, basis, along, across))

    def _blocks(self, share: float, point: Floats, caution: float) -> Preconditioner:
        curvature = self._curvature(share, point, caution)
        families = self._families(curvature)
        blocks = self.objective.shards.sum(partial(curvature.blocks, families), split=False)
        np.einsum("kjj->kj", blocks)[:] += self.ridge
        own: Preconditioner = BlockDiagonal(blocks[: self.outputs])
        if families.size:
            own = Additive(own, BlockDiagonal(blocks[self.outputs :]), families)
        return self._balanced(own)

    def _families(self, curvature: Curvature) -> Floats:
        """Contrasts between groups of classes that are mistaken for each other, as columns.

        Moving such a group together costs far less than its classes' own blocks say.
        """
        if not (self.objective.loss.coupled and self.smooth and self.outputs > 3):
            return np.empty((self.outputs, 0), curvature.point.dtype)
        links = (self.objective.sample or self.objective.shards).sum(curvature.confusion)
        np.fill_diagonal(links, 0)
        scale = (links.sum(axis=1) + 1e-30) ** -0.5
        closeness, vectors = np.linalg.eigh(links * np.outer(scale, scale))
        contrasts = (vectors * scale[:, None])[:, :-1][:, closeness[:-1] > FAMILY_CLOSENESS]
        contrasts -= contrasts.mean(axis=0)
        return np.asarray(contrasts / np.linalg.norm(contrasts, axis=0), curvature.point.dtype)

    def _whole(self, share: float, point: Floats, caution: float) -> Preconditioner:
        hessian = self.objective.shards.sum(
            self._curvature(share, point, caution).whole, split=False
        )
        grid = hessian.reshape(self.outputs, self.size, self.outputs, self.size)
        diagonal = np.einsum("kjkj->kj", grid)
        diagonal += self.ridge
        # Adding one number to a column's weights for all outputs leaves the loss flat. No gradient
        # points that way unless L1 does, so curvature there only keeps the matrix well conditioned.
        flat = slice(None) if self.smooth else slice(-1, None)
        np.einsum("kjlj->klj", grid)[:, :, flat] += diagonal[:, flat].sum(axis=0) / self.outputs**2
        return BlockDiagonal([hessian])


def _nystrom_factor(product: Floats, probes: Floats) -> Floats:
    """F such that F Fᵀ approximates the matrix M from below, given `product` = M · probes."""
    values, vectors = linalg.eigh(probes.T @ product, driver="evd")
    kept = values > 1e-5 * values[-1]
    factor: Floats = product @ (vectors[:, kept] / np.sqrt(values[kept]))
    return factor
