"""Rows after encoding: what a Schema makes and a Model scores."""

from dataclasses import dataclass, field

import msgspec

from logitserve.model.types import Floats, Integers


class Notice(msgspec.Struct, frozen=True, gc=False):
    """A warning about one row, as callers get it. `field` is None when the whole row is odd."""

    row: int
    field: str | None
    kind: str
    message: str


@dataclass(slots=True)
class Entries:
    """Sparse values in CSR form, without SciPy. `columns` index the model's weight columns."""

    starts: Integers
    columns: Integers
    values: Floats


@dataclass(slots=True)
class Encoded:
    """`dense` is float64 in the user's units, one column for each of `Schema.dense_columns`."""

    dense: Floats
    sparse: Entries | None = None
    notices: list[Notice] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.dense)
