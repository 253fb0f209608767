"""A quick way to score a float32 matrix, for a model that only weighs its elements.

Each piece is checked while it is half the size, and then widened, so the product is in float64.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from logitserve.execution.machine import usable_cpus
from logitserve.execution.threads import even_slices, on_all_cores, single_threaded_blas, total
from logitserve.model.fields import Vector
from logitserve.model.input_checks.ranges import RangeCheck
from logitserve.model.terms.base import SMALL_PRODUCT
from logitserve.types import Floats

PIECE_CELLS = 2**18
FEWEST_CELLS = 2**16
FEWEST_STRIP_ROWS = 16
# Held at once by a core, however many the rows and classes.
MOST_SCORES = 2**20


def is_single_matrix(X: Any, vector: Vector | None) -> bool:
    if type(X) is not np.ndarray or X.dtype != np.float32 or X.size < FEWEST_CELLS or not vector:
        return False
    return X.shape[1:] in (vector.shape, (vector.width,)) and X.flags.c_contiguous


class MatrixScorer:
    def __init__(self, weights: Floats, offsets: Floats, base: Floats, check: RangeCheck) -> None:
        self.weights, self.base, self.check = np.ascontiguousarray(weights.T), base, check
        self.offsets = offsets if offsets.any() else None
        rows, small = max(PIECE_CELLS // len(offsets), 1), SMALL_PRODUCT // weights.size
        self.strip = min(small, rows) if small >= FEWEST_STRIP_ROWS else rows
        self.rows = rows // self.strip * self.strip

    def __call__(self, X: Floats, finish: Callable[[Floats], Floats]) -> tuple[Floats, list[slice]]:
        """`finish` of the scores, and the ranges of rows that may earn a warning or an error."""
        matrix = X.reshape(len(X), -1)
        count = min(usable_cpus(), max(X.size // PIECE_CELLS, 1), len(X))
        count = min(count * -(-len(X) * len(self.base) // (count * MOST_SCORES)), len(X))

        def of(rows: slice) -> tuple[list[Floats], list[slice]]:
            with np.errstate(all="ignore"):
                scores, doubtful = self._scores(matrix, rows.start, rows.stop)
                return [finish(scores)], doubtful

        with single_threaded_blas():
            runs = on_all_cores(lambda run: total(map(of, run)), even_slices(len(X), count))
        parts, doubtful = total(runs)
        return np.concatenate(parts), doubtful

    def _scores(self, matrix: Floats, first: int, last: int) -> tuple[Floats, list[slice]]:
        (width, classes), doubtful = self.weights.shape, []
        scores, wide = np.empty((last - first, classes)), np.empty((self.rows, width))
        for start in range(first, last, self.rows):
            piece = matrix[start : min(start + self.rows, last)]
            values, out = wide[: len(piece)], scores[start - first :][: len(piece)]
            if len(rows := self.check.doubtful_rows(piece)):
                doubtful.append(slice(start + int(rows[0]), start + int(rows[-1]) + 1))
            values[:] = piece
            if self.offsets is not None:
                values -= self.offsets
            whole = len(piece) // self.strip * self.strip
            strips = values[:whole].reshape(-1, self.strip, width)
            np.matmul(strips, self.weights, out=out[:whole].reshape(-1, self.strip, classes))
            if whole < len(piece):
                np.matmul(values[whole:], self.weights, out=out[whole:])
        scores += self.base
        return scores, doubtful
