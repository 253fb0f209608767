"""Products with a block's features, each for both dense and sparse ones.

Coefficients have shape (columns + 1, outputs); their last row is the intercept.
"""

from typing import Any

import numpy as np
from scipy import sparse

from logitserve.execution.mixed import Mixed
from logitserve.types import Floats

# Up to about a million multiplications, BLAS has kernels that skip packing their operands. With
# few outputs, packing is half the cost, so the rows go through in strips of that size.
STRIP_WORK = 600_000
FEWEST_STRIP_ROWS = 8
MANY_OUTPUTS = 48
# With fewer non-zeros than this share, a sparse product XᵀX beats a dense one.
SPARSE_ENOUGH = 0.05
# Up to this many, SciPy multiplies a sparse matrix by one vector at a time faster than by all.
FEW_OUTPUTS = 6


def scores_of(features: Any, coefficients: Floats) -> Floats:
    """Of shape (outputs, rows), laid out so that the longer NumPy loops are contiguous."""
    weights, outputs = coefficients[:-1], coefficients.shape[1]
    if strip := _strip_rows(features, outputs):
        whole = len(features) // strip * strip
        product = np.empty((len(features), outputs), features.dtype)
        np.matmul(_strips(features, strip), weights, out=_strips(product, strip))
        np.matmul(features[whole:], weights, out=product[whole:])
    elif (
        1 < outputs <= FEW_OUTPUTS and coefficients.flags.f_contiguous and sparse.issparse(features)
    ):
        product = np.array([features @ each for each in weights.T]).T
    else:
        product = features @ weights
    scores: Floats = product.T if outputs >= MANY_OUTPUTS else np.ascontiguousarray(product.T)
    scores += coefficients[-1][:, None]
    return scores


def weighted_sums(features: Any, by_row: Floats) -> Any:
    """`features.T @ by_row.T`: for each column and output, a sum over the rows."""
    if isinstance(features, Mixed):
        return features.sums(by_row.T)
    if strip := _strip_rows(features, len(by_row)):
        whole = len(features) // strip * strip
        sums = np.matmul(_strips(by_row.T, strip).mT, _strips(features, strip)).sum(axis=0).T
        sums += features[whole:].T @ by_row.T[whole:]
    else:
        sums = features.T @ by_row.T
    return sums


def squared(features: Any) -> Any:
    if isinstance(features, np.ndarray):
        return np.square(features)
    if isinstance(features, Mixed):
        return Mixed(squared(features.sparse), np.square(features.dense), features.columns)
    # SciPy's own power would sort the block's indices in place, and they may be read-only.
    return _with_values(features, features.data**2)


def gram(rows: Any, factors: Floats) -> Any:
    """AᵀA as a dense matrix, where A is the rows, each times its factor. Dense rows are used up."""
    if isinstance(rows, np.ndarray):
        rows *= factors[:, None]
        return rows.T @ rows
    by_cell = (
        np.repeat(factors, np.diff(rows.indptr)) if rows.format == "csr" else factors[rows.indices]
    )
    rows = _with_values(rows, rows.data * by_cell)
    return (rows.T @ rows).toarray()


def with_ones(rows: Any, dtype: Any) -> Any:
    """A copy with a last column of ones, for the intercept."""
    ones = np.ones((rows.shape[0], 1), dtype)
    if isinstance(rows, np.ndarray):
        return np.concatenate([rows, ones], axis=1, dtype=dtype)
    return sparse.hstack([rows, type(rows)(ones)], format=rows.format, dtype=dtype)


def _with_values(matrix: Any, values: Floats) -> Any:
    return type(matrix)((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def _strip_rows(features: Any, outputs: int) -> int:
    """How many rows make a strip, or 0 for one plain product."""
    if not isinstance(features, np.ndarray) or not 1 < outputs < MANY_OUTPUTS:
        return 0
    rows, columns = features.shape
    strip = STRIP_WORK // (columns * outputs) // FEWEST_STRIP_ROWS * FEWEST_STRIP_ROWS
    return int(strip) if 3 * strip <= 2 * rows else 0


def _strips(matrix: Floats, strip: int) -> Floats:
    return matrix[: len(matrix) // strip * strip].reshape(-1, strip, matrix.shape[1])
