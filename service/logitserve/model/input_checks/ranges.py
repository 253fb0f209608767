"""Checks one group of measurements: a vector, or all of a model's numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from logitserve.model.entries import Entries
from logitserve.model.fields import Number, Vector
from logitserve.model.input_checks.limits import ColumnSummary, Sizes, size_scale, value_limits
from logitserve.model.rows import Rows
from logitserve.model.schema import Schema
from logitserve.types import Floats, Integers

# Up to this many values, a Python loop beats NumPy's cost for each call.
FEW_VALUES = 40
# NumPy finds the extremes of longer rows than this sooner than it compares each value.
WIDE = 128
ALL = slice(None)


class Values(NamedTuple):
    """Values in row order. `columns` count within the group."""

    rows: Integers
    columns: Integers
    values: Floats

    def where(self, chosen: np.ndarray) -> "Values":
        return Values(self.rows[chosen], self.columns[chosen], self.values[chosen])


@dataclass(frozen=True)
class Findings:
    """Blank rows, rows on the wrong scale with their `sizes`, and other rows' stray values."""

    blank: Integers
    misscaled: Integers
    sizes: Floats
    strays: Values


class RangeCheck:
    """`is_clean` is the quick screen on every request. Only what fails it meets `inspect`."""

    def __init__(
        self, schema: Schema, fields: Sequence[Number | Vector], sizes: Sizes, rows: int
    ) -> None:
        self.schema, self.fields, self.sizes = schema, fields, sizes
        self.floor, self.ceiling = sizes.floor, sizes.ceiling or math.inf
        self.summary = ColumnSummary.of(fields)
        self.vector = fields[0] if isinstance(fields[0], Vector) else None
        self.low, self.high = value_limits(self.summary, rows, pooled=self.vector is not None)
        self.scale = size_scale(self.summary)
        self.factors = np.ones(len(self.low)) if self.scale is None else self.scale
        self.is_sparse = not fields[0].size
        spans = [schema.places[field.name].span for field in fields]
        places = np.concatenate([np.arange(span.start, span.stop) for span in spans])
        whole = slice(spans[0].start, spans[-1].stop)
        self.places = whole if whole.stop - whole.start == len(places) else places
        self.plain_limits: list[tuple[int, float, float, float]] = []
        if sum(field.size for field in schema.fields) <= FEW_VALUES and not self.is_sparse:
            parts = places, self.low, self.high, self.factors**2
            self.plain_limits = list(zip(*(part.tolist() for part in parts), strict=True))

    def is_clean(self, rows: Rows) -> bool:
        """True only if `inspect` would find nothing."""
        dense = rows.numbers
        if len(dense) != 1:
            if self.is_sparse:
                return self._is_clean_sparse(rows[self.fields[0].name])
            values = dense[:, self.places]
            return not len(values) or (
                self._is_within(values) and not self._odd_sizes(values).any()
            )
        if self.plain_limits:
            row, square = dense.tolist()[0], 0.0
            for place, low, high, factor in self.plain_limits:
                value = row[place]
                if not low <= value <= high:
                    return False
                square += factor * value * value
        else:
            columns, values = self._only_row(rows)
            if np.count_nonzero(self._outside(values, columns)):
                return False
            scaled = values if self.scale is None else values * self.scale[columns]
            square = float(scaled.dot(scaled))
        return self.floor <= math.sqrt(square) <= self.ceiling

    def doubtful_rows(self, values: Floats) -> Integers:
        """Of a vector's rows in float32, all that are not finite or that `inspect` may name."""
        if not self._is_within(values):
            return np.arange(len(values))
        scaled = values if self.scale is None else values * self.scale
        sizes = np.sqrt(np.vecdot(scaled, scaled), dtype=np.float64)
        blur = 1 + 1e-7 * (len(self.low) + 10)  # The factor by which a size may be off.
        return np.flatnonzero(~((self.floor * blur <= sizes) & (sizes < self.ceiling / blur)))

    def _is_within(self, values: Floats) -> bool:
        """NaN would hide a column's extremes, so the test is for what lies inside."""
        low, high = self._shared_limits
        if low < high and low <= float(values.min()) and float(values.max()) <= high:
            return True
        if values.shape[1] <= WIDE:
            return bool(((values >= self.low) & (values <= self.high)).all())
        return bool(((values.min(0) >= self.low) & (values.max(0) <= self.high)).all())

    @cached_property
    def _shared_limits(self) -> tuple[float, float]:
        """Those that hold for every column."""
        return float(self.low.max()), float(self.high.min())

    def _is_clean_sparse(self, entries: Entries) -> bool:
        columns, values, (low, high) = entries.columns, entries.values, self._shared_limits
        if not np.diff(entries.starts).all():
            return False
        within = low <= values.min(initial=low) and values.max(initial=high) <= high
        if not within and self._outside(values, columns.astype(np.intp)).any():
            return False
        scaled = values if self.scale is None else values * self.scale.take(columns)
        sizes = np.sqrt(np.add.reduceat(scaled * scaled, entries.starts[:-1]))
        return not ((sizes < self.floor) | (sizes > self.ceiling)).any()

    def inspect(self, rows: Rows) -> Findings:
        suspects, cells = self._suspects(rows)

        def by_row(values: np.ndarray) -> np.ndarray:
            return np.bincount(cells.rows, values, len(rows))[suspects]

        outside = self._outside(cells.values, cells.columns)
        scaled = cells.values * self.factors[cells.columns]
        strays, lit, squares = by_row(outside), by_row(scaled != 0), by_row(scaled**2)
        sizes = np.sqrt(squares)
        # The model's example is an average, which can be fainter than any real row.
        example, example_square = self._example
        distances = squares - 2 * by_row(scaled * example[cells.columns]) + example_square
        small = (sizes < self.floor) & (distances >= example_square / 16)
        # One huge value in a heavy tail does not put a row on another scale.
        spread_out = by_row(np.abs(scaled)) > 3 * sizes
        large = sizes > self.ceiling
        # With a few numbers out of range, their fields are to blame; with most, the row is.
        most = (strays >= 2) & (2 * strays >= lit)
        blank = (lit == 0) & (not self.sizes.may_be_blank)
        fields_to_blame = (strays > 0) & ~most & (self.vector is None)
        misscaled = (lit > 0) & ~fields_to_blame & (small | (large & (most | spread_out)))
        blamed = np.zeros(len(rows), bool)
        blamed[suspects[blank | misscaled]] = True
        return Findings(
            suspects[blank],
            suspects[misscaled],
            sizes[misscaled],
            cells.where(outside & ~blamed[cells.rows]),
        )

    @cached_property
    def _example(self) -> tuple[Floats, float]:
        """The example's scaled values and their squared size; zeros if it raises no suspicion."""
        _, cells = self._suspects(self.schema.read_rows([self.schema.example()]))
        example = np.bincount(cells.columns, cells.values, len(self.low)) * self.factors
        return example, float(example @ example)

    def _suspects(self, rows: Rows) -> tuple[Integers, Values]:
        """The rows that may be odd, and their values but for harmless zeros."""
        if self.is_sparse:
            return np.arange(len(rows)), _stored(rows[self.fields[0].name])
        return self._dense_suspects(rows.numbers[:, self.places])

    def _only_row(self, rows: Rows) -> tuple[Integers | slice, Floats]:
        if self.is_sparse:
            return _stored(rows[self.fields[0].name])[1:]
        return ALL, rows.numbers[0][self.places]

    def _odd_sizes(self, values: Floats) -> np.ndarray:
        scaled = values if self.scale is None else values * self.scale
        sizes: Floats = np.sqrt(np.vecdot(scaled, scaled))
        return (sizes < self.floor) | (sizes > self.ceiling)

    def _outside(self, values: Floats, columns: Integers | slice) -> np.ndarray:
        return (values < self.low[columns]) | (values > self.high[columns])

    def _dense_suspects(self, values: Floats) -> tuple[Integers, Values]:
        outside = self._outside(values, ALL)
        suspects = np.flatnonzero(outside.any(axis=1) | self._odd_sizes(values))
        values = values[suspects]
        kept = outside[suspects] | (values != 0)
        rows, columns = np.nonzero(kept)
        return suspects, Values(suspects[rows], columns, values[kept])


def _stored(entries: Entries) -> Values:
    rows = np.repeat(np.arange(len(entries.starts) - 1), np.diff(entries.starts))
    return Values(rows, entries.columns, entries.values)
