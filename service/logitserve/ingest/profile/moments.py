"""The mean, spread and range of numbers, dates or vectors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from logitserve.errors import InputError
from logitserve.ingest.casts import compact_moments
from logitserve.ingest.profile.peaks import Peaks
from logitserve.model.fields.date_spelling import DAY
from logitserve.options import spell

NO_PEAKS = Peaks()


@dataclass(frozen=True, slots=True)
class Moments:
    """Over the `count` values that are present; for vectors, one figure for each element.

    squares: the sum of squared distances from the mean.
    whole: whether every number is an integer, or every date a midnight.
    compact: whether every number spells a date, as 20240131 does.
    """

    name: str
    count: int = 0
    mean: Any = 0.0
    squares: Any = 0.0
    low: Any = 0.0
    high: Any = 0.0
    whole: bool = True
    compact: bool = False
    peaks: Peaks = NO_PEAKS

    @classmethod
    def of(cls, name: str, cells: np.ndarray) -> "Moments":
        if not cells.size:
            return cls(name)
        gaps = np.isnan(cells.reshape(len(cells), -1)[:, 0])
        values = cells[~gaps] if gaps.any() else cells
        if not len(values):
            return cls(name)
        if values.dtype.kind == "M":
            whole = not (values.view(np.int64) % DAY).any()
            values = values.astype(np.float64)
        else:
            whole = values.ndim == 1 and bool((np.rint(values) == values).all())
        mean = values.sum(axis=0) / len(values)
        centred = values - mean
        squares = np.einsum("i...,i...->...", centred, centred)
        low, high, compact, peaks = values.min(axis=0), values.max(axis=0), False, NO_PEAKS
        if cells.ndim == 1 and cells.dtype.kind == "f":
            peaks = Peaks.of(values, float(max(high, -low)))
            if whole and low >= 190001:
                compact = all(compact_moments(some) is not None for some in (values[:8], values))
        return cls(name, len(values), mean, squares, low, high, whole, compact, peaks)

    def __add__(self, other: "Moments") -> "Moments":
        if not (self.count and other.count):
            return self if self.count else other
        if self.mean.shape != other.mean.shape:
            sizes = f"{self.mean.size} and {other.mean.size}"
            advice = f"mend it, or pass {spell('drop', [self.name])}"
            raise InputError(f"column {self.name!r} holds lists of {sizes} numbers; {advice}")
        count, step = self.count + other.count, other.mean - self.mean
        return Moments(
            self.name,
            count,
            self.mean + step * (other.count / count),
            self.squares + other.squares + step * step * (self.count * other.count / count),
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.whole and other.whole,
            self.compact and other.compact,
            self.peaks + other.peaks,
        )

    def summary(self) -> dict[str, Any]:
        """A constant gets its exact value for a mean, so that centring leaves exact zeros."""
        constant = self.low == self.high
        return {
            "mean": np.where(constant, self.low, self.mean),
            "spread": np.where(constant, 0.0, np.sqrt(self.squares / self.count)),
            "low": self.low,
            "high": self.high,
        }
