"""As many columns as rows, with the same optimum, for data that has far more.

Under an L2 penalty the weights lie in the span of the rows, so all that matters of the rows is
their products with each other. The Cholesky factor of those is a square table with the same ones.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from scipy import linalg, sparse

from logitserve.execution.blocks import Block
from logitserve.execution.machine import usable_cpus
from logitserve.execution.shards import LocalShards, Shards
from logitserve.execution.threads import even_slices, on_all_cores, total
from logitserve.optim.problem import Solution
from logitserve.training.data_stats import DataStats
from logitserve.training.losses import Loss
from logitserve.training.products import SPARSE_ENOUGH, gram, scores_of, weighted_sums
from logitserve.types import Floats

# Past MOST_ROWS, the products cost more than the passes that they save.
FEWEST_COLUMNS, COLUMNS_FOR_EACH_ROW, MOST_ROWS = 256, 2, 4000
ROWS_FOR_EACH_CELL, FEWEST_SPARSE_CELLS = 2, 50_000
BAND_CELLS, SPARSE_BAND_CELLS = 2**21, 2**20
# Each row's product with itself grows by this many roundings, so that the factor exists.
JITTER = 16
# The share of the tolerance that rounding may use up.
ROUNDING_SHARE = 0.05


def suits_span(shards: Shards, stats: DataStats, columns: int, memory: int) -> bool:
    wide = columns >= max(COLUMNS_FOR_EACH_ROW * stats.rows, FEWEST_COLUMNS)
    if not (wide and isinstance(shards, LocalShards) and stats.rows <= MOST_ROWS):
        return False
    needed = 8 * (2 * usable_cpus() * stats.rows**2 + BAND_CELLS)
    if not stats.sparse_blocks:
        return needed <= memory
    # Only long rows, such as whole documents, make a pass dearer than one over the square table.
    is_long = stats.cells >= max(stats.rows**2 / ROWS_FOR_EACH_CELL, FEWEST_SPARSE_CELLS)
    return is_long and needed + 16 * stats.cells <= memory


class RowSpan:
    """`table` has the square table's rows. Its columns have the scale 1.

    basis: as an Objective's. It needs sparse rows.
    """

    def __init__(self, shards: Shards, scales: Floats, basis: Any = None) -> None:
        self.blocks: list[Block] = shards.sum(list, split=False)
        rows, dtype = sum(map(len, self.blocks)), self.blocks[0].features.dtype
        self.scales, self.basis = scales.astype(dtype), basis
        self.means = np.empty_like(self.scales)
        cores, is_dense = usable_cpus(), isinstance(self.blocks[0].features, np.ndarray)
        cells = BAND_CELLS if is_dense else SPARSE_BAND_CELLS
        bands = even_slices(len(scales), cores * -(-rows * len(scales) // (cells * cores)))
        if is_dense:
            products = total(on_all_cores(self._products, bands))
        else:
            products = self._sparse_products(bands)
        own = np.einsum("ii->i", products)
        own += JITTER * np.finfo(dtype).eps * (own + own.mean()) + np.finfo(dtype).tiny
        # Pivoting puts the strongest directions first, which leaves the columns little correlated.
        (pstrf,) = linalg.get_lapack_funcs(["pstrf"], [products])
        factor, order, rank, _ = pstrf(products.T, tol=0, overwrite_a=1)
        self.factor = np.tril(factor.T).astype(dtype, copy=False)
        self.order, self.is_whole = order - 1, rank == rows
        features = np.empty_like(self.factor, order="C")
        features[self.order] = self.factor
        parts = np.split(features, np.cumsum([len(block) for block in self.blocks[:-1]], dtype=int))
        self.table = [replace(b, features=p) for b, p in zip(self.blocks, parts, strict=True)]
        self.spreads = np.sqrt(np.einsum("ij,ij->j", features, features) / rows).astype(np.float64)
        self.extents = np.ptp(features, axis=0)

    def narrow(self, point: Floats) -> Floats:
        """A point of the square table that gives the rows the same scores."""
        intercept = point[-1] + self.means @ point[:-1]
        scores = (self._own_scores(point).T - intercept)[self.order]
        weights = linalg.solve_triangular(self.factor, scores, lower=True, check_finite=False)
        return np.ascontiguousarray(np.vstack([weights, intercept]))

    def widen(
        self, solution: Solution, loss: Loss, C: float, tolerance: float
    ) -> tuple[Solution, bool]:
        """The solution for the rows' own columns, and whether rounding has left it as good.

        The products are rounded, so its scores stray. The harm is second order in that.
        """
        narrow = solution.point
        shares = np.empty_like(narrow[:-1])
        shares[self.order] = linalg.solve_triangular(
            self.factor, narrow[:-1], trans=1, lower=True, check_finite=False
        )
        shares -= shares.mean(axis=0)
        parts = np.split(shares, np.cumsum([len(block) for block in self.blocks[:-1]], dtype=int))

        def sums(run: Sequence[tuple[Block, Floats]]) -> Floats:
            return total(np.asarray(weighted_sums(b.features, part.T)) for b, part in run)

        weights = total(on_all_cores(sums, list(zip(self.blocks, parts, strict=True))))
        if self.basis is not None:
            weights = self.basis[:-1, :-1].T @ weights
        weights /= self.scales[:, None]
        value = float(np.square(weights, dtype=np.float64).sum()) / (2 * C)
        weights /= self.scales[:, None]
        point = np.ascontiguousarray(np.vstack([weights, narrow[-1] - self.means @ weights]))

        scores = self._own_scores(point)
        strays = np.square(scores - self._scores(self.table, narrow))
        losses = loss.to_residuals(scores, np.concatenate([b.labels for b in self.blocks]))
        counts = np.concatenate(
            [np.ones(len(b)) if b.weights is None else b.weights for b in self.blocks]
        )
        value += float(losses @ counts)
        harm = float(np.einsum("ki,ki->i", np.abs(scores), strays) @ counts)
        sound = harm <= ROUNDING_SHARE * tolerance * value and strays.max() < 0.01
        trace = [*solution.trace[:-1], (solution.passes, value)]
        return Solution(point, solution.termination, trace), bool(sound)

    def _products(self, bands: Sequence[slice]) -> Floats:
        def of(band: slice) -> Floats:
            values: Floats = np.vstack([block.features[:, band] for block in self.blocks])
            self.means[band] = np.full(len(values), 1 / len(values), values.dtype) @ values
            values -= self.means[band]
            values /= self.scales[band]
            return values @ values.T

        return total(map(of, bands))

    def _sparse_products(self, bands: Sequence[slice]) -> Floats:
        """Centring would fill the rows in, so it is done to their products."""
        columns = sparse.vstack([block.features for block in self.blocks]).T.tocsr()
        mixing = None if self.basis is None else self.basis[:-1, :-1].T.tocsr()

        def of(band: slice) -> Any:
            values = columns[band] if mixing is None else mixing[band] @ columns
            values.data = values.data.astype(np.float64)  # Sparse sums are taken term by term.
            self.means[band] = values.sum(axis=1) / values.shape[1]
            common = np.diff(values.indptr) > SPARSE_ENOUGH * values.shape[1]
            factors = 1 / self.scales[band]
            products = gram(values[common].toarray(), factors[common])
            return products + gram(values[~common], factors[~common])

        cores = usable_cpus()
        runs = [bands[first::cores] for first in range(cores)]  # The first bands are the fullest.
        sums = on_all_cores(lambda own: total(map(of, chain.from_iterable(own))), runs)
        products: Floats = total(sums)
        products -= products.mean(axis=0)
        products -= products.mean(axis=1, keepdims=True)
        return products

    def _own_scores(self, point: Floats) -> Floats:
        return self._scores(self.blocks, point if self.basis is None else self.basis @ point)

    @staticmethod
    def _scores(blocks: Sequence[Block], point: Floats) -> Floats:
        parts = on_all_cores(lambda run: [scores_of(b.features, point) for b in run], blocks)
        return np.ascontiguousarray(np.hstack(total(parts)))
