"""A sparse matrix with a band of dense columns, such as words beside an embedding."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from logitserve.types import Floats, Integers


@dataclass(frozen=True, slots=True)
class Mixed:
    """`dense` holds the `columns` that `sparse` leaves empty. BLAS is ten times as fast on them."""

    sparse: Any
    dense: Floats
    columns: Integers

    @classmethod
    def of(cls, matrix: Any, columns: Integers) -> "Mixed":
        dense, sparse = matrix[:, columns].toarray(), matrix.copy()
        sparse.data[np.isin(sparse.indices, columns, kind="table")] = 0
        sparse.eliminate_zeros()
        return cls(sparse.copy(), dense, columns)

    @property
    def size(self) -> int:
        return int(self.sparse.size + self.dense.size)

    def __matmul__(self, weights: Floats) -> Floats:
        product: Floats = self.sparse @ weights
        product += self.dense @ weights[self.columns]
        return product

    def sums(self, by_row: Floats) -> Floats:
        """The product of its transpose with `by_row`."""
        sums: Floats = self.sparse.T @ by_row
        sums[self.columns] = self.dense.T @ by_row
        return sums
