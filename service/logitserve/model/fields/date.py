"""A day, or a moment in one."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np

from logitserve.errors import BadValue
from logitserve.model.fields.base import Field
from logitserve.model.fields.date_spelling import (
    DAY,
    EPOCH,
    EXPECTED,
    SECOND,
    DateOrder,
    parse_date,
    seconds_of,
)

EARLIEST, LATEST = seconds_of(date.min), seconds_of(date.max) + DAY - 1


class Date(Field, frozen=True, kw_only=True, tag="date"):
    """Read as seconds since 1970, as the summaries are.

    timed: whether training saw times of day.
    order: what settled dates such as 01/02/2024 in the training files.
    """

    mean: float
    spread: float
    low: float
    high: float
    timed: bool = False
    order: DateOrder | None = None

    @property
    def fill(self) -> Sequence[float]:
        return (self.mean,)

    def read(self, value: object) -> Sequence[float]:
        seconds = None
        if isinstance(value, str) or (isinstance(value, int | float) and 0 < value < 1e5):
            seconds = parse_date(str(value), self.order)
        elif isinstance(value, date):
            seconds = seconds_of(value)
        elif value is not None:
            raise BadValue(EXPECTED)
        if seconds is None:
            raise self.missing()
        if not EARLIEST <= seconds <= LATEST:
            raise BadValue(EXPECTED)
        return (seconds,)

    def read_array(self, values: np.ndarray) -> np.ndarray | None:
        if values.dtype.kind != "M" or values.ndim != 1:
            return None
        seconds = np.where(np.isnat(values), np.nan, values.astype("datetime64[s]").view(np.int64))
        return None if ((seconds < EARLIEST) | (seconds > LATEST)).any() else seconds[:, None]

    def example(self) -> object:
        middle = EPOCH + round(self.mean) * SECOND
        return middle.isoformat() if self.timed else middle.date().isoformat()

    def _value_schema(self) -> dict[str, Any]:
        return {"type": "string", "description": "A date, or a date and time, as in ISO 8601"}
