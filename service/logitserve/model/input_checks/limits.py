"""How far a value, or a whole row, may stray from training before it earns a warning."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from logitserve.model.fields import Number, Vector
from logitserve.types import Floats

# The share of clean rows that the value limits aim to flag, at worst.
FALSE_ALARMS = 0.003
# Fewer rows than this say too little about skew.
ENOUGH_ROWS = 50
# Between this and its inverse, a size's square fits in a float32.
SMALLEST = 1e-15


class ColumnSummary(NamedTuple):
    mean: Floats
    spread: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, fields: Sequence[Number | Vector]) -> "ColumnSummary":
        if isinstance(only := fields[0], Vector):
            return cls(only.mean, only.spread, only.low, only.high)
        return cls(*(np.hstack([getattr(f, part) for f in fields]) for part in cls._fields))


class Sizes(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The sizes that a group of measurements may have: see `size_scale`."""

    floor: float = 0.0
    typical: float = 1.0
    ceiling: float | None = None
    may_be_blank: bool = True


def size_scale(summary: ColumnSummary) -> Floats | None:
    """A row's size is the length of its values times this; None where the columns are alike.

    It keeps a column of grams from drowning the others, and never magnifies a rarely lit pixel.
    """
    reach = np.maximum(summary.high, -summary.low)
    lit = np.sort(reach[reach > SMALLEST])
    middle = lit[(len(lit) - 1) // 2] if len(lit) else 1.0
    if reach.max() <= 4 * middle < 1 / SMALLEST:
        return None
    scale: Floats = 1 / np.maximum(reach, middle)
    return scale


def value_limits(summary: ColumnSummary, rows: int, *, pooled: bool) -> tuple[Floats, Floats]:
    """Each column's limits. A constant column has none, since it has no say in the answer.

    `pooled` columns are also held to the range of them all, as the pixels of an image are.
    """
    mean, spread, low, high = summary
    varies = (high > low) & (spread > 0)
    tails = np.maximum([mean - low, high - mean], spread)
    # A tail's length in spreads grows as rows**(1 / a) where it thins out as a power a.
    heaviness = 2 * np.log(np.where(varies, tails, 1) / np.where(varies, spread, 1))
    stretches = _stretch(heaviness / math.log(rows), rows, len(mean))
    below, above = tails * stretches.max(axis=0)
    floor = np.where(varies, mean - below, -np.inf)
    ceiling = np.where(varies, mean + above, np.inf)
    if rows >= ENOUGH_ROWS:
        # Prices and incomes have room below them only on a log scale. A count may yet be zero.
        count = (low < 10) & (low % 1 == 0)
        skewed = varies & (low > 0) & ~count & (high - mean > 2 * (mean - low))
        floor[skewed] = mean[skewed] * (low[skewed] / mean[skewed]) ** stretches[0, skewed]
    if pooled and varies.sum() > 1:
        margin = (_stretch(np.ones(1), rows, 1) - 1) * (high.max() - low.min())
        return np.maximum(floor, low.min() - margin), np.minimum(ceiling, high.max() + margin)
    return floor, ceiling


def _stretch(heaviness: Floats, rows: int, columns: int) -> Floats:
    """How many times as far from the mean as training's extreme a limit lies.

    Whatever the distribution, at most 2 * columns / rows of new rows pass some extreme. Going m
    times as far cuts that by m**(1 / heaviness), and we go until FALSE_ALARMS is left.
    """
    excess = max(2 * columns / rows / FALSE_ALARMS, 1)
    stretch: Floats = np.maximum(excess ** np.clip(heaviness + 2 / rows, 0, 1), 2)
    return stretch
