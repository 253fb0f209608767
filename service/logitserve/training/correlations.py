"""How the commonest sparse columns go together, as a word does with the pairs that it is in."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from logitserve.execution.blocks import Block
from logitserve.execution.mixed import Mixed
from logitserve.execution.shards import Shard
from logitserve.execution.threads import total
from logitserve.training.objective import Objective
from logitserve.training.products import SPARSE_ENOUGH, gram
from logitserve.types import Floats, Integers

ROWS_FOR_EACH_COLUMN = 24
PIECE_ROWS = 2048


class Correlations:
    """They hardly depend on the point or the penalty, so a fitter measures them once."""

    def __init__(self) -> None:
        self.measured: tuple[Integers, Floats] | None = None

    def of(
        self, objective: Objective, rows: int, merits: Floats, count: int
    ) -> tuple[Integers, Floats]:
        """The `count` columns of most merit, and their correlations over a sample of the rows."""
        if self.measured is None:
            chosen = np.sort(np.argpartition(merits, -count)[-count:])
            basis = objective.basis
            if basis is None:
                basis = sparse.eye_array(len(merits) + 1, dtype=np.float32, format="csr")
            stride = rows // (ROWS_FOR_EACH_COLUMN * count) | 1
            weight, sums, squares = objective.shards.sum(
                partial(_moments, basis[:-1][:, chosen], stride)
            )
            scatter = squares - np.outer(sums, sums / max(weight, 1e-30))
            # Centring leaves only rounding of a column that is constant.
            roots = np.sqrt(np.abs(scatter.diagonal()) + 1e-4 * squares.diagonal() + 1e-30)
            self.measured = chosen, (scatter / roots / roots[:, None]).astype(np.float32)
        return self.measured


def _moments(columns: Any, stride: int, shard: Shard) -> tuple[float, Floats, Floats]:
    def of(block: Block, first: int) -> tuple[float, Floats, Floats]:
        features, rows = block.features, slice(first, first + PIECE_ROWS * stride, stride)
        if isinstance(features, Mixed):
            values = features.dense[rows] @ columns[features.columns]
            values += (features.sparse[rows] @ columns).toarray()
        else:
            values = features[rows] @ columns
        if sparse.issparse(values) and values.nnz > SPARSE_ENOUGH * np.prod(values.shape):
            values = values.toarray()
        weights = np.ones(len(block), values.dtype) if block.weights is None else block.weights
        weights = weights[rows]
        return float(weights.sum()), weights @ values, gram(values, np.sqrt(weights))

    step = PIECE_ROWS * stride
    return total(of(block, first) for block in shard for first in range(0, len(block) or 1, step))
