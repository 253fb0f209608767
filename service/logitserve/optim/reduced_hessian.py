"""A preconditioner's matrix, cut down to the few entries of a point that an L1 step may move."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from logitserve.types import Floats, Integers


@dataclass(frozen=True)
class ReducedHessian:
    """The matrix (I + N)ᵀ D (I + N). Vectors are columns.

    D is `diagonal`, but for the dense `blocks`, each given with its indices. N is the `centring`,
    which adds the means' share to each intercept, so N² = 0.
    """

    diagonal: Floats
    blocks: Sequence[tuple[Integers, Floats]]
    centring: sparse.csr_array | None = None

    def times(self, vectors: Floats) -> Floats:
        if self.centring is not None:
            vectors = vectors + self.centring @ vectors
        product = self.diagonal[:, None] * vectors
        for indices, matrix in self.blocks:
            product[indices] = matrix @ vectors[indices]
        if self.centring is not None:
            product += self.centring.T @ product
        return product

    def solve(self, vectors: Floats, free: np.ndarray) -> Floats:
        """Solve with the `free` rows and columns alone. The other entries come back as zero."""
        if self.centring is not None:
            vectors = vectors - self.centring.T @ vectors
        solved: Floats = vectors * (free / self.diagonal)[:, None]
        for indices, matrix in self.blocks:
            if len(kept := free[indices].nonzero()[0]):
                factor = cholesky(submatrix(matrix, kept))
                solved[indices[kept]] = lapack.dpotrs(factor, vectors[indices[kept]], lower=1)[0]
        if self.centring is not None:
            solved -= self.centring @ solved
        return solved


def submatrix(matrix: Floats, indices: Integers) -> Floats:
    if len(indices) < len(matrix):
        matrix = matrix.take(indices, axis=0).take(indices, axis=1)
    return matrix.astype(np.float64, copy=False)


def cholesky(matrix: Floats) -> Floats:
    """The lower factor, after as little is added to the diagonal as rounding calls for."""
    single = matrix.itemsize == 4
    potrf = lapack.spotrf if single else lapack.dpotrf
    jitter = 1e-6 if single else 1e-14
    while jitter < 1e3:
        jittered = matrix.copy()
        jittered.ravel()[:: len(matrix) + 1] *= 1 + jitter
        factor: Floats
        factor, failed = potrf(jittered.T, lower=1, clean=0, overwrite_a=1)
        if not failed:
            return factor
        jitter *= 30
    raise linalg.LinAlgError("the curvature is not finite")
