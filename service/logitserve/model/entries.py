"""Sparse rows, without SciPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from logitserve.types import Floats, Integers

CHUNK_CELLS = 2**16
# Some columns, and the numbers in them.
SparseRow: TypeAlias = tuple[Sequence[int], Sequence[float]]


def starts_of(counts: Integers) -> Integers:
    starts = np.zeros(len(counts) + 1, np.intp)
    np.cumsum(counts, out=starts[1:])
    return starts


def runs(firsts: Integers, counts: Integers) -> Integers:
    """`range(first, first + count)` for each first and count, end to end."""
    starts = starts_of(counts)
    return np.repeat(firsts - starts[:-1], counts) + np.arange(starts[-1])


@dataclass(slots=True)
class Entries:
    """Rows in CSR form. A row has no column twice, in no set order."""

    starts: Integers
    columns: Integers
    values: Floats

    @classmethod
    def of_rows(cls, rows: Sequence[SparseRow]) -> "Entries":
        return cls(
            starts_of(np.array([len(columns) for columns, _ in rows], np.intp)),
            np.fromiter(chain.from_iterable(columns for columns, _ in rows), np.int32),
            np.fromiter(chain.from_iterable(values for _, values in rows), np.float64),
        )

    @classmethod
    def of_matrix(cls, matrix: Floats) -> "Entries":
        height, width = matrix.shape
        places = (matrix != 0).ravel().nonzero()[0]
        starts = places.searchsorted(np.arange(0, (height + 1) * width, width))
        return cls(starts, places % width, matrix.ravel()[places])

    @classmethod
    def side_by_side(cls, parts: Sequence["Entries"], shifts: Sequence[int]) -> "Entries":
        """Parts with the same rows, each moved right by its shift."""
        starts = np.sum([part.starts for part in parts], axis=0)
        columns, values = np.empty(starts[-1], np.int32), np.empty(starts[-1])
        free = starts[:-1].copy()
        for part, shift in zip(parts, shifts, strict=True):
            counts = np.diff(part.starts)
            places = free if (counts == 1).all() else runs(free, counts)
            columns[places], values[places] = part.columns + shift, part.values
            free += counts
        return cls(starts, columns, values)

    def take(self, rows: Integers) -> "Entries":
        counts = np.diff(self.starts)
        if (counts == 1).all():
            return Entries(np.arange(len(rows) + 1), self.columns[rows], self.values[rows])
        places = runs(self.starts[rows], counts[rows])
        return Entries(starts_of(counts[rows]), self.columns[places], self.values[places])

    def dot(self, weights: Floats) -> Floats:
        """Rows of one length make one stack of small products, with no padding."""
        if len(self.starts) == 2:
            return np.dot(self.values[None], weights.take(self.columns, axis=0))  # type: ignore[no-any-return]
        counts = np.diff(self.starts)
        product = np.empty((len(counts), weights.shape[1]))
        order = counts.argsort(kind="stable")
        for alike in np.split(order, np.diff(counts[order]).nonzero()[0] + 1):
            count = int(counts[alike[:1]].sum())
            step = max(CHUNK_CELLS // (max(count, 1) * weights.shape[1]), 1)
            for start in range(0, len(alike), step):
                rows = alike[start : start + step]
                places = self.starts[rows, None] + np.arange(count)
                gathered = weights.take(self.columns[places], axis=0)
                product[rows] = (self.values[places][:, None] @ gathered)[:, 0]
        return product


@dataclass(slots=True)
class SciPyEntries(Entries):
    """A caller's CSR matrix, whose own product is faster."""

    matrix: Any

    def dot(self, weights: Floats) -> Floats:
        return np.asarray(self.matrix @ weights)
