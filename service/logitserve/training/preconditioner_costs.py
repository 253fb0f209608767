"""The preconditioners that suit a problem's shape, and what each costs to build."""

import math
from functools import partial
from typing import Any

from logitserve.optim.problem import PreconditionerOption
from logitserve.optim.schedule import CHEAP
from logitserve.training import correlations
from logitserve.training.correlations import Correlations
from logitserve.training.data_stats import DataStats
from logitserve.training.preconditioner_builder import PreconditionerBuilder
from logitserve.training.small_objective import SmallObjective

# Nanoseconds on one core, in float32. Only their ratios matter.
CALL, CELL, DENSE_PRODUCT, SPARSE_PRODUCT, SCORE, WEIGHT = 60_000, 0.1, 0.02, 0.4, 3.0, 10.0
GATHER, GRAM, SPARSE_GRAM, CHOLESKY, EIGEN = 1.0, 0.0045, 2.0, 0.008, 0.18
INVERSE = 0.015
# In passes.
DIAGONAL_COST, ACTIVE_COST = 1.5, 7.0

ROWS_FOR_EACH_COLUMN, SPARSE_ROWS_FOR_EACH_COLUMN = 4, 60
FEWEST_SAMPLED = 600
MOST_EIGENVECTORS, SKETCHED_EIGENVECTORS = 1024, 256
MOST_ACTIVE_COLUMNS, MOST_LEADING = 1000, 800

# How many times too small an estimate of the suboptimality may be: with L2 alone, and with L1,
# under which nothing but the loss may curve the directions that a rough preconditioner misjudges.
SAFETY_FACTORS = {"exact": (4, 4), "whole": (20, 100), "blocks": (300, 3e4), "rough": (1e4, 1e5)}


class PreconditionerCosts:
    """With no `correlations`, the columns are known to have little."""

    def __init__(
        self, builder: PreconditionerBuilder, stats: DataStats, correlations: Correlations | None
    ) -> None:
        self.correlations = correlations
        self.builder, self.rows, self.memory = builder, stats.rows, builder.memory
        self.is_sparse, self.row_cells = stats.sparse_blocks > 0, stats.cells / stats.rows + 1
        product = SPARSE_PRODUCT if self.is_sparse else DENSE_PRODUCT
        self.pass_cost = (
            CALL * (1 + stats.blocks / 2)
            + stats.cells * (CELL + product * (builder.outputs + 3 * self.is_sparse))
            + stats.rows * (builder.outputs + 3) * SCORE
            + builder.size * builder.outputs * WEIGHT
        )

    def options(self) -> list[PreconditionerOption]:
        """From the roughest to the truest that fits in memory."""
        builder = self.builder
        diagonal = self._option("rough", DIAGONAL_COST, builder.diagonal)
        if builder.objective.basis is not None:
            return [diagonal, *self._correlated()]
        exact = self._dense(whole=True, sampled=False)
        if exact and exact[0].cost <= CHEAP:
            small = isinstance(builder.objective, SmallObjective)
            return [exact[0]._replace(build=builder.small)] if small else exact
        if builder.smooth:
            spectral = self.correlations and not self.is_sparse
            options = [self._spectral()] if spectral else [diagonal, *self._correlated()]
            if builder.objective.coupled:
                options += self._dense(whole=False, sampled=True)
        else:
            most = min(MOST_ACTIVE_COLUMNS, int((self.memory / (32 * builder.outputs)) ** 0.5) + 1)
            options = [diagonal, self._option("blocks", ACTIVE_COST, builder.active, most)]
        return options + [o for o in self._dense(whole=True, sampled=True) if not o.exact] + exact

    def _dense(self, *, whole: bool, sampled: bool) -> list[PreconditionerOption]:
        """The whole Hessian or each output's block, if it fits. But for softmax they are one."""
        builder = self.builder
        count, order = builder.outputs, builder.size
        build: Any = builder.blocks
        if whole and builder.objective.coupled:
            count, order, build = 1, count * order, builder.whole
        if 4 * count * order**2 * builder.dtype.itemsize > self.memory:
            return []
        slowness = builder.dtype.itemsize / 4
        row_cost, rows = count * order * (GATHER + order * GRAM) * slowness, float(self.rows)
        wanted = max(ROWS_FOR_EACH_COLUMN * order, FEWEST_SAMPLED)
        if builder.keep_sparse:
            # A rare column is in few rows, so the sample must be large to hold each several times.
            grams = builder.outputs if order == builder.size else math.comb(builder.outputs, 2)
            row_cost = grams * self.row_cells**2 * SPARSE_GRAM
            wanted = SPARSE_ROWS_FOR_EACH_COLUMN * builder.size
        if sampled:
            # A sample that costs less than the pass which draws it may as well be larger.
            rows = min(max(wanted, self.pass_cost / row_cost / 2), rows)
        # Each matrix takes a call for each run of rows whose scores can be held at once.
        runs = math.ceil(self.rows * builder.outputs / builder.most_scores)
        cost = rows * row_cost + count * runs * CALL / 3
        share: float | None = rows / self.rows
        at_once = self.rows * order**2 * (GATHER + count * GRAM * 2) * slowness
        if count > 1 and at_once < cost:
            cost, share = at_once, None
        cost += count * order**3 * CHOLESKY * slowness
        kind = "blocks" if not whole else "whole" if share and share < 1 else "exact"
        return [self._option(kind, 1 + cost / self.pass_cost, build, share)]

    def _correlated(self) -> list[PreconditionerOption]:
        """For as many columns as a part of a pass pays to invert."""
        builder, known = self.builder, self.correlations
        if not (known and builder.objective.l2 is not None and builder.smooth and builder.size > 1):
            return []
        count = int(min((self.pass_cost / INVERSE / 2) ** (1 / 3), MOST_LEADING, builder.size - 1))
        cost = count**3 * INVERSE + CALL
        if known.measured is None:
            rows = min(correlations.ROWS_FOR_EACH_COLUMN * count, self.rows)
            cost += rows * count * (GATHER + count * GRAM) / 2 + 10 * CALL
        passes = DIAGONAL_COST + cost / self.pass_cost
        return [self._option("rough", passes, builder.correlated, known, count)]

    def _spectral(self) -> PreconditionerOption:
        columns = self.builder.size - 1
        rank = columns if columns <= MOST_EIGENVECTORS else SKETCHED_EIGENVECTORS
        rows = min(ROWS_FOR_EACH_COLUMN * max(rank, 512), self.rows)
        cost = rows * columns * (2 * GATHER + rank * GRAM * (1 if rank == columns else 4))
        cost += columns * rank**2 * EIGEN + 3 * CALL
        passes = 1 + cost / self.pass_cost
        return self._option("rough", passes, self.builder.spectral, rows / self.rows, rank)

    def _option(self, kind: str, passes: float, build: Any, *sizes: Any) -> PreconditionerOption:
        safety_factor = SAFETY_FACTORS[kind][not self.builder.smooth]
        whole, exact = kind in ("whole", "exact"), kind == "exact"
        return PreconditionerOption(passes, safety_factor, partial(build, *sizes), whole, exact)
