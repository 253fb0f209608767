"""Rows after encoding: what a Schema makes and a Model scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np

from logitserve.types import Floats, Integers


class RowWarning(msgspec.Struct, frozen=True, gc=False):
    """A warning about one row, as callers get it. `field` is None when the whole row is odd."""

    row: int
    field: str | None
    kind: str
    message: str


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
    """Sparse values in CSR form, without SciPy. A row has no column twice, in no set order.

    In an Encoded, `columns` index the model's weight columns.
    """

    starts: Integers
    columns: Integers
    values: Floats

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


@dataclass(slots=True)
class Encoded:
    """`dense` is float64 in the user's units, one column for each of `Schema.dense_columns`.

    `notices` are in row order.
    """

    dense: Floats
    sparse: Entries | None = None
    notices: list[RowWarning] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.dense)
