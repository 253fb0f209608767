"""A single measurement."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from logitserve.errors import BadValue
from logitserve.model.fields.base import Field
from logitserve.model.fields.spelling import DecimalMark
from logitserve.types import Floats

# Far beyond any measurement, and small enough that no score or sum of squares overflows.
LARGEST = 1e100
NUMBER_TYPES = frozenset({int, float})


def finite_number(value: Any) -> float:
    if type(value) not in NUMBER_TYPES and (type(value) is bool or not isinstance(value, Real)):
        raise BadValue("expected a number")
    if not -LARGEST <= value <= LARGEST:
        raise BadValue(f"expected a finite number, no larger than {LARGEST:g}")
    return float(value)


def surely_finite(values: Floats) -> bool:
    """Whether `finite_number` would take every value. It may doubt some that are near the limit."""
    return float(np.vdot(values, values)) < LARGEST * LARGEST


class Number(Field, frozen=True, kw_only=True, tag="number"):
    """Its first column is the value. With a `fill`, a second one marks it as missing.

    `decimal` is the mark that settled values such as 1,234 in the training files.
    """

    offset: float
    mean: float
    spread: float
    low: float
    high: float
    fill: float | None = None
    decimal: DecimalMark | None = None

    @property
    def width(self) -> int:
        return 1 + self.takes_gaps

    @property
    def takes_gaps(self) -> bool:
        return self.fill is not None

    @property
    def offsets(self) -> Floats:
        return np.array([self.offset, 0.0][: self.width])

    @property
    def spreads(self) -> Floats:
        return np.array([self.spread, 1.0][: self.width])

    def encode(self, value: object) -> Sequence[float]:
        if type(value) is not float or not -LARGEST <= value <= LARGEST:
            if value is None:
                self._allow_gap()
                return (self.fill or 0.0, 1.0)
            value = finite_number(value)
        return (value,) if self.fill is None else (value, 0.0)

    def encode_array(self, values: np.ndarray) -> Floats | None:
        if values.dtype != np.float64 or values.ndim != 1:
            return None
        if self.fill is None:
            return values[:, None] if surely_finite(values) else None
        gaps = np.isnan(values)
        filled = np.where(gaps, self.fill, values)
        return np.stack([filled, gaps]).T if surely_finite(filled) else None

    def column_name(self, column: int) -> str:
        return f"{self.name} is missing" if column else self.name

    def example(self) -> object:
        """The mean, with just enough digits to stay well within the spread."""
        if not self.spread:
            return self.mean
        counted = self.low % 1 == self.high % 1 == 0 and self.high - self.low >= 2
        digits = 1 - math.floor(math.log10(self.spread))
        return (
            round(self.mean)
            if digits <= 0 or (counted and digits <= 2)
            else round(self.mean, digits)
        )

    def _value_schema(self) -> dict[str, Any]:
        return {"type": "number"}
