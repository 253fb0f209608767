"""Stand-ins for the Hessian, from the cheapest to the truest.

The curvature that each is given includes the L2 penalty's. With many columns, most of a class's
curvature lies along the mean of the rows that it is unsure about, so the two cheap ones first
centre each class on that mean, which parts its weights from its intercept.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from logitserve.optim.problem import Preconditioner, by_pieces
from logitserve.optim.reduced_hessian import ReducedHessian, cholesky, submatrix
from logitserve.types import Floats, Integers

# The most of a column's curvature that is trusted to be shared with other columns.
MOST_SHARED = 0.8


class Diagonal:
    """For each output, one curvature for each centred column.

    totals: (outputs,), the intercepts' curvatures.
    means, curvatures: (columns, outputs).
    blocks: for L1 steps, each output's columns that have a weight, and their centred Hessian.
    """

    separable = True

    def __init__(self, totals: Floats, means: Floats, curvatures: Floats) -> None:
        self.totals, self.means, self.curvatures = totals, means, curvatures
        self.blocks: list[tuple[Integers, Floats]] = []

    def solve(self, gradient: Floats) -> Floats:
        step = np.empty_like(gradient)

        def solve(weights: Floats, slopes: Floats, means: Floats, curvatures: Floats) -> Any:
            np.multiply(means, gradient[-1], out=weights)
            np.subtract(slopes, weights, out=weights)
            self._solve_centred(weights, curvatures)
            return np.einsum("jk,jk->k", means, weights)

        arrays = step[:-1], gradient[:-1], self.means, self.curvatures
        shift = by_pieces(solve, *arrays) if self.separable else solve(*arrays)
        step[-1] = gradient[-1] / self.totals - shift
        return step

    def _solve_centred(self, weights: Floats, curvatures: Floats) -> None:
        weights /= curvatures

    def reduced(self, columns: Integers, outputs: Integers) -> ReducedHessian:
        is_weight = columns < len(self.means)
        at = columns[is_weight], outputs[is_weight]
        diagonal = self.totals[outputs].astype(np.float64)
        diagonal[is_weight] = self.curvatures[at]
        cells = np.flatnonzero(~is_weight)[at[1]], np.flatnonzero(is_weight)
        centring = sparse.csr_array((self.means[at], cells), shape=(len(columns), len(columns)))
        blocks = []
        edges = np.searchsorted(outputs, np.arange(len(self.totals) + 1))
        for (known, matrix), start, stop in zip(self.blocks, edges, edges[1:], strict=False):
            _, indices, rows = np.intersect1d(columns[start:stop], known, True, True)
            blocks.append((start + indices, submatrix(matrix, rows)))
        return ReducedHessian(diagonal, blocks, centring)


class Correlated(Diagonal):
    """The diagonal, but for a few leading columns, which have the same `correlations` in every
    output where the loss curves them more than the penalty, their `ridge`, does.

    Under softmax, such a column also moves all the classes that it occurs in at little cost.
    """

    def __init__(
        self,
        diagonal: Diagonal,
        leading: Integers,
        correlations: Floats,
        ridge: Floats,
        coupled: bool,
    ) -> None:
        super().__init__(diagonal.totals, diagonal.means, diagonal.curvatures)
        curvatures = self.curvatures[leading]
        shares = np.maximum(1 - ridge / curvatures, 1e-6)  # The loss's, of each curvature.
        most = shares.max(axis=1, keepdims=True)
        roots = np.sqrt(MOST_SHARED * most, dtype=np.float32)
        matrix = correlations * roots * roots.T
        np.fill_diagonal(matrix, 1)
        inverse = lapack.strtri(np.tril(cholesky(matrix)), lower=1)[0]
        self.excess = inverse.T @ inverse - np.eye(len(leading), dtype=np.float32)
        self.leading, self.reach = leading, shares / most / np.sqrt(curvatures)
        # The inverse of diag(b + ridge) - b bᵀ / Σb has one term more than the diagonal's.
        held = ridge / curvatures
        held -= held.mean(axis=1, keepdims=True)
        self.together = coupled * held / np.sqrt(ridge * shares.sum(axis=1, keepdims=True))

    def solve(self, gradient: Floats) -> Floats:
        step, means = super().solve(gradient), self.means[self.leading]
        slopes = gradient[self.leading] - means * gradient[-1]
        extra = self.reach * (self.excess @ (self.reach * slopes))
        extra += self.together * np.vecdot(self.together, slopes)[:, None]
        step[self.leading] += extra
        step[-1] -= np.einsum("jk,jk->k", means, extra)
        return step


class Spectral(Diagonal):
    """All outputs share the leading directions of one covariance, each at its own strength.

    curvatures: (columns, 1), the average output's.
    basis: (columns, rank), orthonormal once columns are scaled to unit curvature.
    along, across: each output's curvature in those directions (rank, outputs), and in any other.
    """

    separable = False

    def __init__(self, average: Diagonal, basis: Floats, along: Floats, across: Floats) -> None:
        super().__init__(average.totals, average.means, average.curvatures * across)
        self.basis = basis / np.sqrt(average.curvatures)
        self.complete = basis.shape[0] == basis.shape[1]
        self.gains = 1 / along if self.complete else 1 / along - 1 / across

    def _solve_centred(self, weights: Floats, curvatures: Floats) -> None:
        leading = self.basis @ (self.gains * (self.basis.T @ weights))
        weights[:] = leading if self.complete else leading + weights / curvatures


class BlockDiagonal:
    """Dense matrices over a point's entries taken output by output: one each, or one for all."""

    def __init__(self, matrices: Floats) -> None:
        self.matrices = matrices
        self._factors: list[Floats] = []

    def solve(self, gradient: Floats) -> Floats:
        if not self._factors:  # L1 steps never need them.
            self._factors = list(map(cholesky, self.matrices))
        step = np.array(gradient.T, self.matrices.dtype, order="C")
        trsv = blas.strsv if step.itemsize == 4 else blas.dtrsv
        for factor, part in zip(self._factors, step.reshape(len(self._factors), -1), strict=True):
            trsv(factor, part, lower=1, overwrite_x=1)
            trsv(factor, part, lower=1, trans=1, overwrite_x=1)
        return np.ascontiguousarray(step.T, gradient.dtype)

    def reduced(self, columns: Integers, outputs: Integers) -> ReducedHessian:
        size = len(self.matrices[0])
        block, index = np.divmod(outputs * (columns[-1] + 1) + columns, size)
        edges = np.searchsorted(block, np.arange(len(self.matrices) + 1))
        spans = map(np.arange, edges, edges[1:])
        blocks = [(s, submatrix(m, index[s])) for s, m in zip(spans, self.matrices, strict=True)]
        return ReducedHessian(np.ones(len(columns)), blocks)


class Balanced:
    """Keeps each row of a step summing to zero, as it does at the optimum of softmax with L2."""

    def __init__(self, inner: Preconditioner) -> None:
        self.inner, self.reduced = inner, inner.reduced

    def solve(self, gradient: Floats) -> Floats:
        step = self.inner.solve(gradient)
        shares = np.full((step.shape[1], 1), 1 / step.shape[1], step.dtype)

        def balance(rows: Floats) -> int:
            rows -= rows @ shares
            return 0

        by_pieces(balance, step)
        return step


class Additive:
    """Adds a second preconditioner's step, taken along combinations of the outputs."""

    def __init__(self, main: Preconditioner, extra: Preconditioner, combinations: Floats) -> None:
        self.main, self.extra, self.combinations, self.reduced = (
            main,
            extra,
            combinations,
            main.reduced,
        )

    def solve(self, gradient: Floats) -> Floats:
        extra = self.extra.solve(gradient @ self.combinations) @ self.combinations.T
        step: Floats = self.main.solve(gradient) + extra
        return step
