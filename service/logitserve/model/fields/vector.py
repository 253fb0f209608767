"""Many numbers under one name: an image, an embedding, or a whole row of a bare matrix."""

import math
from collections.abc import Sequence

import numpy as np

from logitserve.errors import BadValue
from logitserve.model.fields.base import Field
from logitserve.model.fields.number import finite_number
from logitserve.model.types import Floats


class Vector(Field, frozen=True, kw_only=True, tag="vector"):
    """Each array has one entry for each element, flattened in row-major order."""

    shape: tuple[int, ...]
    offset: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray
    sparse: bool = False

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    @property
    def offsets(self) -> Floats:
        return self.offset

    @property
    def spreads(self) -> Floats:
        return self.spread

    def encode(self, value: object) -> Sequence[float]:
        cells = np.array(value, dtype=object)
        if cells.shape not in (self.shape, (self.width,)):
            raise BadValue(f"expected a list of {self.width} numbers")
        return [finite_number(cell) for cell in cells.flat]

    def column_name(self, column: int) -> str:
        return f"{self.name}[{', '.join(map(str, np.unravel_index(column, self.shape)))}]"

    def example(self) -> object:
        return [float(f"{mean:.4g}") for mean in self.mean]
