"""A single measurement."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from logitserve.errors import BadValue
from logitserve.model.fields.base import Field, Substitute
from logitserve.model.fields.spelling import DecimalMark
from logitserve.types import Floats

# Far beyond any measurement, and small enough that no score or sum of squares overflows.
LARGEST = 1e100
NUMBER_TYPES = frozenset({int, float})
# A column whose mean is this many spreads from zero is centred before any arithmetic.
FAR_FROM_ZERO = 4.0


def offsets_for(mean: Any, spread: Any) -> Floats:
    return np.where(np.abs(mean) > FAR_FROM_ZERO * spread, mean, 0.0)


def finite_number(value: Any) -> float:
    if type(value) not in NUMBER_TYPES:
        if type(value) is bool or not isinstance(value, Real):
            raise BadValue("expected a number")
        value = float(value) if isinstance(value, np.floating) else value
    if not -LARGEST <= value <= LARGEST:
        raise BadValue(f"expected a finite number, no larger than {LARGEST:g}")
    return float(value)


def surely_finite(values: Floats) -> bool:
    """Whether `finite_number` would take every value. It may doubt some that are near the limit."""
    return float(np.vdot(values, values)) < LARGEST * LARGEST


class Number(Field, frozen=True, kw_only=True, tag="number"):
    """
    decimal: the mark that settled values such as 1,234 in the training files.
    missing_values: those that stood far from all others in training, and are read as gaps.
    takes_booleans: whether true and false are 1 and 0, as they are to scikit-learn.
    """

    mean: float
    spread: float
    low: float
    high: float
    decimal: DecimalMark | None = None
    missing_values: tuple[float, ...] = ()
    takes_booleans: bool = False

    @property
    def fill(self) -> Sequence[float]:
        return (self.mean,)

    def read(self, value: object) -> Sequence[float]:
        if type(value) is not float or not -LARGEST <= value <= LARGEST:
            if value is None:
                raise self.missing()
            is_truth = self.takes_booleans and isinstance(value, bool | np.bool_)
            value = float(bool(value)) if is_truth else finite_number(value)
        if value in self.missing_values:
            message = f"{value:.10g} is far from all other values, so it counts as no evidence"
            warning = None if self.gaps else ("out_of_range", message)
            raise Substitute(self.fill, warning, is_gap=True)
        return (value,)

    def read_array(self, values: np.ndarray) -> np.ndarray | None:
        if values.dtype != np.float64 or values.ndim != 1:
            return None
        if self.missing_values and (marked := np.isin(values, self.missing_values)).any():
            return np.where(marked, np.nan, values)[:, None] if self.gaps else None
        return values[:, None]

    def example(self) -> object:
        """The mean, with just enough digits to stay well within the spread."""
        if not self.spread:
            return self.mean
        counted = self.low % 1 == self.high % 1 == 0 and self.high - self.low >= 2
        digits = 1 - math.floor(math.log10(self.spread))
        whole = digits <= 0 or (counted and digits <= 2)
        return round(self.mean, None if whole else digits)

    def _value_schema(self) -> dict[str, Any]:
        return {"type": "number"}
