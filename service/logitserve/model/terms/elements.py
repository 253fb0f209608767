"""A vector's elements, as they are."""

from typing import Any

import numpy as np

from logitserve.model.fields import Vector
from logitserve.model.rows import Rows
from logitserve.model.terms.base import Term
from logitserve.types import Floats


class Elements(Term, frozen=True, kw_only=True, tag="elements"):
    fields: tuple[Vector]
    offset: np.ndarray

    @property
    def width(self) -> int:
        return len(self.offset)

    @property
    def is_sparse(self) -> bool:
        return self.fields[0].sparse

    @property
    def offsets(self) -> Floats:
        return self.offset

    @property
    def means(self) -> Floats:
        return self.fields[0].mean

    @property
    def spreads(self) -> Floats:
        return self.fields[0].spread

    @property
    def extents(self) -> Any:
        return np.maximum(self.fields[0].high - self.fields[0].low, self.spreads)

    def columns(self, rows: Rows) -> Any:
        return rows[self.name]

    def column_name(self, column: int) -> str:
        return self.fields[0].element_name(column)
