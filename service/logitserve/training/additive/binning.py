"""Cuts each variable into fine bins, without labels, so that the rows are read only once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from logitserve.model.fields import AnyField, Boolean, Category, Date, Number, Vector
from logitserve.model.rows import Rows
from logitserve.model.terms import Calendar, Elements, Levels, Linear
from logitserve.model.terms.base import Term
from logitserve.model.terms.bins import PART_NAMES, Bins, Variable
from logitserve.model.terms.calendar import DatePart
from logitserve.types import Floats, Integers

MOST_LEVELS = 2**16 - 3
# Two numbers that are this correlated lie along a diagonal, which a grid of both cannot split.
COLLINEAR = 0.9
FEWEST_VALUES_TO_SUBTRACT = 16
MOST_NUMBERS_TO_SUBTRACT = 64


@dataclass(frozen=True, eq=False)
class Quantised:
    """A variable in its finest bins.

    centres: a typical value in each bin, or None if the bins have no order.
    """

    fields: tuple[AnyField, ...]
    bins: Bins
    centres: Floats | None

    @property
    def learns_gaps(self) -> bool:
        return len(self.fields) == 1 and self.fields[0].gaps

    @property
    def fills_in(self) -> bool:
        """Whether a bin with no training rows follows its neighbours, or is no evidence."""
        return self.centres is not None and self.bins.variable.part is None


class BinCodes(Term, frozen=True, kw_only=True):
    """For training alone: each column is the number of a bin."""

    axes: tuple[Bins, ...]

    @property
    def width(self) -> int:
        return len(self.axes)

    def columns(self, rows: Rows) -> Floats:
        return np.array([bins.of(rows) for bins in self.axes], np.float32).T


def can_be_binned(term: Term, *, vectors: bool) -> bool:
    field = term.fields[0]
    if type(term) is Elements:
        return vectors and not term.is_sparse
    few = not isinstance(field, Category) or field.codes <= MOST_LEVELS
    return few and type(term) in (Linear, Levels, Calendar)


def quantise(fields: Sequence[AnyField], sample: Rows, most_bins: int) -> list[Quantised]:
    return [each for field in fields for each in _variables(field, sample, most_bins)]


def differences(fields: Sequence[AnyField], sample: Rows, most_bins: int) -> list[Quantised]:
    """For the numbers that move together most, how far one lies from the other's line."""
    numbers, scaled, ranges = [], [], []
    for field in [f for f in fields if isinstance(f, Number)][:MOST_NUMBERS_TO_SUBTRACT]:
        values, missing = sample[field.name][:, 0], sample.missing(field.name)
        ordered = np.sort(values[~missing])
        if np.count_nonzero(np.diff(ordered)) >= FEWEST_VALUES_TO_SUBTRACT:
            low, middle, high = ordered[np.array([1, 5, 9]) * len(ordered) // 10]
            if high > low:
                numbers.append(field)
                ranges.append(high - low)
                scaled.append(np.clip((values - middle) / (high - low), -1.5, 1.5) * ~missing)
    if len(numbers) < 2:
        return []
    closeness, found = np.corrcoef(scaled), []
    pairs = [p for p in combinations(range(len(numbers)), 2) if abs(closeness[p]) > COLLINEAR]
    for one, other in sorted(pairs, key=lambda pair: -abs(closeness[pair]))[: len(numbers)]:
        slope = float(f"{np.sign(closeness[one, other]) * ranges[one] / ranges[other]:.4g}")
        variable = Variable(numbers[one].name, other=numbers[other].name, slope=slope)
        found.append(_by_quantiles((numbers[one], numbers[other]), variable, sample, most_bins))
    return found


def even_cuts(masses: np.ndarray, most_bins: int) -> Integers:
    """After which items to cut, so that the runs weigh about the same."""
    held = masses.nonzero()[0]
    if len(held) <= most_bins:
        return held[:-1]
    # A value that many rows share needs only one bin, and leaves the others to the rest.
    running = np.minimum(masses, masses.sum() / most_bins).cumsum()
    cuts = np.unique(running.searchsorted(running[-1] * np.arange(1, most_bins) / most_bins))
    inner: Integers = cuts[cuts < held[-1]]
    return inner


def _variables(field: AnyField, sample: Rows, most_bins: int) -> Iterator[Quantised]:
    if isinstance(field, Category):
        yield _by_code(field, Variable(field.name), -1, field.codes - field.gaps)
    elif isinstance(field, Boolean):
        yield _by_code(field, Variable(field.name), 0, 2)
    elif isinstance(field, Vector):
        for element in range(field.size):
            yield _by_quantiles((field,), Variable(field.name, element), sample, most_bins)
    else:
        yield _by_quantiles((field,), Variable(field.name), sample, most_bins)
    if isinstance(field, Date):
        parts: tuple[DatePart, ...] = ("month", "weekday", "hour")
        for part in parts[: 2 + field.timed]:
            yield _by_code(field, Variable(field.name, part=part), 0, len(PART_NAMES[part]))


def _by_code(field: AnyField, variable: Variable, start: int, stop: int) -> Quantised:
    codes = np.arange(start, stop, dtype=np.float64)
    bins = Bins(variable, tuple((codes[1:] - 0.5).tolist()))
    return Quantised((field,), bins, codes if variable.part == "hour" else None)


def _by_quantiles(
    fields: tuple[AnyField, ...], variable: Variable, sample: Rows, most_bins: int
) -> Quantised:
    present: Any = variable.values(sample)[~variable.missing(sample)]
    values, counts = np.unique(present if len(present) else [0.0], return_counts=True)
    cuts = even_cuts(counts, most_bins)
    # Midway between two values, so that no rounding moves a common one over an edge.
    edges = np.maximum((values[cuts] + values[cuts + 1]) / 2, np.nextafter(values[cuts], np.inf))
    firsts = np.append(0, cuts + 1)
    centres = np.add.reduceat(values * counts, firsts) / np.add.reduceat(counts, firsts)
    return Quantised(fields, Bins(variable, tuple(edges.tolist())), centres)
