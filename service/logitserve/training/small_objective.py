"""The objective of a small dense table, where the time goes on calls and not on arithmetic."""

from dataclasses import dataclass, field

import numpy as np

from logitserve.execution.blocks import stack
from logitserve.execution.shards import LocalShards, Shards
from logitserve.optim.problem import dot
from logitserve.training.curvature import hessian_of
from logitserve.training.data_stats import DataStats
from logitserve.training.losses import own_cells
from logitserve.training.objective import Objective
from logitserve.types import Floats, Integers

MOST_CELLS = 2**16


@dataclass(frozen=True)
class SmallTable:
    """columns: (columns + 1, rows), the last of ones. truths: (outputs, rows), the labels' ones."""

    columns: Floats
    labels: Integers
    weights: Floats | None
    truths: Floats

    @classmethod
    def of(cls, shards: Shards, stats: DataStats, outputs: int) -> "SmallTable | None":
        small = max(stats.cells, stats.rows * outputs) <= MOST_CELLS
        if not (small and isinstance(shards, LocalShards)) or stats.sparse_blocks:
            return None
        block = shards.blocks[0] if stats.blocks == 1 else stack(shards.blocks)
        rows = slice(None) if block.weights is None else block.weights > 0
        features, labels = block.features[rows], block.labels[rows]
        columns = np.empty((features.shape[1] + 1, len(labels)), features.dtype)
        columns[:-1], columns[-1] = features.T, 1
        truths = np.zeros((outputs, len(labels)), features.dtype)
        cells, own = own_cells(truths, labels)
        cells[own] = 1
        return cls(columns, labels, None if block.weights is None else block.weights[rows], truths)


@dataclass
class SmallObjective(Objective):
    """It keeps its last residuals, from which the Hessian follows with no second pass."""

    table: SmallTable = field(kw_only=True)
    _last: tuple[Floats, Floats] | None = None

    def evaluate(self, point: Floats) -> tuple[float, Floats]:
        table = self.table
        residuals = point.T.dot(table.columns)
        losses = self.loss.to_residuals(residuals, table.labels)
        self._last = point, residuals
        if table.weights is not None:
            losses, residuals = losses * table.weights, residuals * table.weights
        value, gradient = float(np.add.reduce(losses, dtype=float)), table.columns.dot(residuals.T)
        if self.l2 is not None:
            gradient += (pull := self.l2 * point)
            value += dot(pull, point) / 2
        return value + self.l1_term(point), gradient

    def hessians(self, point: Floats, damping: float, dtype: np.dtype[np.floating]) -> Floats:
        """The loss's: the whole one under softmax, and otherwise one for each output."""
        if self._last is None or self._last[0] is not point:
            self.evaluate(point)
        assert self._last is not None
        table, residuals = self.table, self._last[1]
        residuals = residuals * (1 - damping) if damping else residuals
        if self.loss.coupled:
            factors = residuals + table.truths
        else:
            factors = np.abs(residuals)
            factors = np.sqrt(factors * np.abs(1 - factors))
        if table.weights is not None:
            factors *= np.sqrt(table.weights)
        spread = np.multiply(factors[:, None], table.columns, dtype=dtype)
        if not self.loss.coupled:
            return spread @ spread.mT
        spread = spread.reshape(point.size, -1)
        return hessian_of(spread.dot(spread.T), *point.shape)
