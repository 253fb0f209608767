"""Every error that logitserve raises on purpose.

LogitserveError
├── InputError            the caller can mend it; the message says how
│   ├── BadValue          one raw value breaks its field's rule
│   ├── BadRows           faults in rows that were to be scored
│   ├── UnknownModel      no such model or version in the store
│   └── DamagedModel      a stored version fails its checks
└── ResourceError         the machine or cluster failed: a full disk, a lost worker
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

MOST_FAULTS = 10


class LogitserveError(Exception):
    pass


class InputError(LogitserveError, ValueError):
    pass


class BadValue(InputError):
    """Says what is wrong with a value. The caller adds its row and field."""


class Fault(NamedTuple):
    row: int | None
    field: str | None
    message: str

    def __str__(self) -> str:
        row = [] if self.row is None else [f"row {self.row}"]
        field = [] if self.field is None else [f"field {self.field!r}"]
        place = ", ".join(row + field)
        return f"{place}: {self.message}" if place else self.message


class BadRows(InputError):
    def __init__(self, faults: Sequence[Fault]) -> None:
        self.faults = tuple(faults[:MOST_FAULTS])
        super().__init__(self.faults)

    def __str__(self) -> str:
        return "; ".join(map(str, self.faults))

    def from_row(self, first: int) -> "BadRows":
        """The same faults, in rows that are counted from `first`."""
        return BadRows([f if f.row is None else f._replace(row=f.row + first) for f in self.faults])


class UnknownModel(InputError):
    pass


class DamagedModel(InputError):
    pass


class ResourceError(LogitserveError):
    pass


class InputWarning(UserWarning):
    """Some rows that were scored are unlike any in training.

    warnings: the first of them, each with a `row`, `field`, `kind` and `message`.
    counts: all of them, by field and kind.
    """

    def __init__(self, warnings: Sequence[Any], counts: Mapping[tuple[str | None, str], int]):
        super().__init__(warnings, counts)
        self.warnings, self.counts = warnings, counts

    def __str__(self) -> str:
        kinds = ", ".join(sorted({kind for _, kind in self.counts}))
        total = sum(self.counts.values())
        return f"{self.warnings[0].as_fault()}" + f"; {total:,} warnings in all: {kinds}" * (
            total > 1
        )


class ConvergenceWarning(UserWarning):
    """`fit` returned a model that is not known to be at the optimum."""
