"""Rows of typed values: what fields read, and terms turn into columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np

from logitserve.errors import Fault
from logitserve.model.entries import Entries
from logitserve.types import Floats, Integers


class RowWarning(msgspec.Struct, frozen=True, gc=False):
    """A warning about one row, as callers get it. `field` is None when the whole row is odd."""

    row: int
    field: str | None
    kind: str
    message: str

    def as_fault(self) -> Fault:
        return Fault(self.row, self.field, f"{self.message} ({self.kind})")


class Tokens(NamedTuple):
    """Token i is `distinct[codes[i]]`, in the text `owners[i]`."""

    distinct: list[str]
    codes: Integers
    owners: Integers


def numbered(values: Iterable[Any]) -> tuple[list[Any], Integers]:
    """The distinct values in order of appearance, and each value's place among them."""
    places: dict[Any, int] = {}
    codes = np.array([places.setdefault(value, len(places)) for value in values], np.intp)
    return list(places), codes


def side_by_side(parts: Sequence[Floats], rows: int) -> Floats:
    if len(parts) < 2:
        return parts[0] if parts else np.empty((rows, 0))
    return np.concatenate([part.T for part in parts]).T  # Column-major, so that no copy is strided.


@dataclass(slots=True)
class Distinct:
    """Row i holds `values[codes[i]]`. `tokens` are the values split at spaces, if already known."""

    values: Sequence[Any]
    codes: Integers
    tokens: Tokens | None = None

    def __getitem__(self, row: int) -> Any:
        return self.values[self.codes[row]]


class Place(NamedTuple):
    """Where a field lies: its column of `Rows.gaps`, and its columns of `Rows.numbers`."""

    number: int
    span: slice


@dataclass(slots=True)
class Rows:
    """
    numbers: finite float64, with `Field.size` columns for each field. A gap holds `Field.fill`.
    objects: by name, the column of each field of size 0.
    gaps: (rows, fields), or None if no value is missing.
    warnings: those made while reading, in row order.
    unseen: by row and field, each category's value that training never saw.
    """

    places: Mapping[str, Place]
    numbers: Floats
    objects: Mapping[str, Any]
    gaps: np.ndarray | None = None
    warnings: Sequence[RowWarning] = ()
    unseen: Mapping[tuple[int, str], object] | None = None

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, name: str) -> Any:
        """One field's values."""
        if name in self.objects:
            return self.objects[name]
        return self.numbers[:, self.places[name].span]

    def take(self, chosen: Integers) -> "Rows":
        """Some of the rows, without what was said of them while reading."""

        def take(column: Any) -> Any:
            if isinstance(column, Distinct):
                used, codes = np.unique(column.codes[chosen], return_inverse=True)
                return Distinct([column.values[code] for code in used.tolist()], codes)
            return column.take(chosen) if isinstance(column, Entries) else column[chosen]

        objects = {name: take(column) for name, column in self.objects.items()}
        gaps = None if self.gaps is None else self.gaps[chosen]
        return Rows(self.places, self.numbers[chosen], objects, gaps)

    def missing(self, name: str) -> np.ndarray:
        if self.gaps is None:
            return np.zeros(len(self), bool)
        return self.gaps[:, self.places[name].number]
