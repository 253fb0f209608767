"""Indicator columns, held in a quarter of the memory of a sparse matrix."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from logitserve.types import Floats, Integers


@dataclass(frozen=True, slots=True)
class OneHot:
    """Each row has a 1 in each group of columns: in `edges[group] + codes[row, group]`."""

    codes: Integers
    edges: Integers
    dtype: ClassVar[Any] = np.dtype(np.float32)

    @property
    def size(self) -> int:
        return self.codes.size

    def __getitem__(self, rows: Integers) -> "OneHot":
        return OneHot(self.codes.take(rows, axis=0), self.edges)

    def __matmul__(self, weights: Floats) -> Any:
        return self.tocsr() @ weights

    def tocsr(self) -> Any:
        from scipy import sparse

        rows, groups = self.codes.shape
        columns = np.add(self.codes, self.edges[:-1], dtype=np.int32).ravel()
        starts = np.arange(0, columns.size + 1, groups, dtype=np.int32)
        ones = _ones(columns.size.bit_length())[: columns.size]
        return sparse.csr_array((ones, columns, starts), (rows, int(self.edges[-1])))


@lru_cache(3)
def _ones(power: int) -> Floats:
    return np.ones(2**power, np.float32)
