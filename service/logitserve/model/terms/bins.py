"""Ranges of one quantity: a field's value, a part of a date, or a difference of two numbers."""

from functools import cached_property

import msgspec
import numpy as np

from logitserve.model.fields import AnyField, Boolean, Category, Date
from logitserve.model.fields.date_spelling import EPOCH, MONTHS, SECOND
from logitserve.model.rows import Rows
from logitserve.model.terms.calendar import HOURS, WEEKDAYS, DatePart, parts_of
from logitserve.types import Floats, Integers

PART_NAMES = {"month": MONTHS, "weekday": WEEKDAYS, "hour": HOURS}


class Variable(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A field's value; an `element` of that vector; a `part` of that date; or that number less
    `slope` times the `other`."""

    field: str
    element: int | None = None
    part: DatePart | None = None
    other: str | None = None
    slope: float = 0.0

    @property
    def names(self) -> tuple[str, ...]:
        return (self.field,) if self.other is None else (self.field, self.other)

    @property
    def title(self) -> str:
        if self.other is not None:
            sign = "−" if self.slope > 0 else "+"
            return f"{self.field} {sign} {abs(self.slope):.4g} · {self.other}"
        if self.element is not None:
            return f"{self.field}[{self.element}]"
        return f"{self.part} of {self.field}" if self.part else self.field

    def values(self, rows: Rows) -> Floats:
        values: Floats = rows[self.field][:, self.element or 0]
        if self.other is not None:
            values = values - self.slope * rows[self.other][:, 0]
        return parts_of(values.astype(np.int64), self.part) if self.part else values

    def missing(self, rows: Rows) -> np.ndarray:
        gaps = rows.missing(self.field)
        return gaps if self.other is None else gaps | rows.missing(self.other)


class Bins(msgspec.Struct, frozen=True, dict=True, forbid_unknown_fields=True):
    """Bin i runs from edge i - 1 up to edge i. The two ends are open, and a last bin is for gaps.

    A category is binned by its code, so its first bin is for names that training never saw.
    """

    variable: Variable
    edges: tuple[float, ...]

    @property
    def size(self) -> int:
        return len(self.edges) + 2

    @cached_property
    def edge_array(self) -> Floats:
        return np.array(self.edges, np.float64)

    def of(self, rows: Rows) -> Integers:
        found = self.edge_array.searchsorted(self.variable.values(rows), "right")
        if rows.gaps is not None:
            found[self.variable.missing(rows)] = self.size - 1
        return found

    def within(self, coarse: "Bins") -> Integers:
        """The bin of `coarse`, whose edges are among these, that holds each bin."""
        inner = coarse.edge_array.searchsorted(self.edge_array, "right")
        return np.concatenate([[0], inner, [coarse.size - 1]])

    def label(self, index: int, field: AnyField) -> str:
        """What the bin holds, in the user's words."""
        if index == self.size - 1:
            return "missing"
        low, high = (-np.inf, *self.edges, np.inf)[index : index + 2]
        if isinstance(field, Boolean):
            return "true" if low > 0 else "false"
        if isinstance(field, Category):
            if index == 0:
                return "an unseen value"
            alone = high < np.inf or index == len(field.levels) + bool(field.rare)
            named = alone and index <= len(field.levels)
            return field.levels[index - 1] if named else "a rare value"
        if self.variable.part:
            names = PART_NAMES[self.variable.part]
            first, *others = (name for code, name in enumerate(names) if low <= code < high)
            return f"{first} to {others[-1]}" if others else first
        if not self.edges:
            return "present"
        if low == -np.inf:
            return f"under {self._shown(high, field)}"
        start = self._shown(low, field)
        return f"{start} or more" if high == np.inf else f"{start} to {self._shown(high, field)}"

    @cached_property
    def _digits(self) -> int:
        """Enough to tell the edges apart."""
        apart = (
            n for n in range(4, 17) if len({f"{e:.{n}g}" for e in self.edges}) == self.size - 2
        )
        return next(apart, 17)

    def _shown(self, edge: float, field: AnyField) -> str:
        if isinstance(field, Date):
            moment = EPOCH + int(edge) * SECOND
            return moment.isoformat(" ", "minutes") if field.timed else moment.date().isoformat()
        return f"{float(f'{edge:.{self._digits}g}'):.15g}"
