"""A single measurement."""

import math
from collections.abc import Sequence

import numpy as np

from logitserve.errors import BadValue
from logitserve.model.fields.base import Field
from logitserve.model.types import Floats


def finite_number(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise BadValue("expected a number")
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    if not math.isfinite(number):
        raise BadValue("expected a finite number")
    return number


class Number(Field, frozen=True, kw_only=True, tag="number"):
    """Its first column is the value. With a `fill`, a second one marks it as missing."""

    offset: float
    mean: float
    spread: float
    low: float
    high: float
    fill: float | None = None

    @property
    def width(self) -> int:
        return 1 if self.fill is None else 2

    @property
    def offsets(self) -> Floats:
        return np.array([self.offset, 0.0][: self.width])

    @property
    def spreads(self) -> Floats:
        return np.array([self.spread, 1.0][: self.width])

    def encode(self, value: object) -> Sequence[float]:
        if self.fill is None:
            return (finite_number(value),)
        return (self.fill, 1.0) if value is None else (finite_number(value), 0.0)

    def column_name(self, column: int) -> str:
        return f"{self.name} is missing" if column else self.name

    def example(self) -> object:
        return float(f"{self.mean:.4g}") if self.offset == 0 else round(self.mean, 2)
