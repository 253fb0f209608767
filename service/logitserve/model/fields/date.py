"""A day, or a moment in one."""

from datetime import date
from typing import Any

import numpy as np

from logitserve.errors import BadValue
from logitserve.model.encoded import Entries
from logitserve.model.fields.base import Cells, SparseField
from logitserve.model.fields.date_spelling import (
    DAY,
    EPOCH,
    EXPECTED,
    MONTHS,
    SECOND,
    DateOrder,
    parse_date,
    seconds_of,
)

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTH, WEEKDAY, HOUR = 1, 13, 20  # The first column of each part.
EARLIEST, LATEST = seconds_of(date.min), seconds_of(date.max) + DAY - 1


class Date(SparseField, frozen=True, kw_only=True, tag="date"):
    """Columns: a trend; one for each month, weekday and, if `timed`, hour; one for gaps.

    The summaries are in seconds since 1970. The trend stays level outside `low` to `high`, so a
    model does not drift further each day that it is served. `order` is what settled dates such
    as 01/02/2024 in the training files.
    """

    mean: float
    spread: float
    low: float
    high: float
    timed: bool = False
    order: DateOrder | None = None

    @property
    def width(self) -> int:
        return HOUR + 24 * self.timed + self.gaps

    def entries(self, value: object) -> Cells:
        seconds = self._seconds(value)
        if seconds is None:
            self._allow_gap()
            return (self.width - 1,), (1.0,)
        trend = (min(max(seconds, self.low), self.high) - self.mean) / (self.spread or 1.0)
        moment = EPOCH + seconds * SECOND
        columns = (0, MONTH + moment.month - 1, WEEKDAY + moment.weekday(), HOUR + moment.hour)
        parts = 3 + self.timed
        return columns[:parts], (trend, 1.0, 1.0, 1.0)[:parts]

    def encode_array(self, values: np.ndarray) -> Entries | None:
        if values.dtype.kind != "M" or values.ndim != 1:
            return None
        present = ~np.isnat(values)
        moments = values[present].astype("datetime64[s]")
        seconds = moments.view(np.int64)
        if not (self.gaps or present.all()) or ((seconds < EARLIEST) | (seconds > LATEST)).any():
            return None
        parts = 3 + self.timed
        columns = np.zeros((len(seconds), 4), np.int32)
        columns[:, 1] = MONTH + moments.astype("datetime64[M]").view(np.int64) % 12
        columns[:, 2] = WEEKDAY + (seconds // DAY + EPOCH.weekday()) % 7
        columns[:, 3] = HOUR + seconds % DAY // 3600
        numbers = np.ones((len(seconds), parts))
        numbers[:, 0] = (seconds.clip(self.low, self.high) - self.mean) / (self.spread or 1.0)
        places = np.cumsum(present)[~present] * parts
        return Entries(
            np.concatenate([[0], np.cumsum(np.where(present, parts, 1))]),
            np.insert(columns[:, :parts].ravel(), places, self.width - 1),
            np.insert(numbers.ravel(), places, 1.0),
        )

    def column_name(self, column: int) -> str:
        if self.gaps and column == self.width - 1:
            return f"{self.name} is missing"
        months, weekdays = (f"in {m}" for m in MONTHS), (f"on a {day}" for day in WEEKDAYS)
        parts = ["is later", *months, *weekdays, *(f"at {hour:02}:00" for hour in range(24))]
        return f"{self.name} {parts[column]}"

    def example(self) -> object:
        middle = EPOCH + round(self.mean) * SECOND
        return middle.isoformat() if self.timed else middle.date().isoformat()

    def _value_schema(self) -> dict[str, Any]:
        return {"type": "string", "description": "A date, or a date and time, as in ISO 8601"}

    def _seconds(self, value: object) -> int | None:
        if isinstance(value, str) or (isinstance(value, int | float) and 0 < value < 1e5):
            seconds = parse_date(str(value), self.order)
        elif isinstance(value, date):
            seconds = seconds_of(value)
        elif value is None:
            return None
        else:
            raise BadValue(EXPECTED)
        if seconds is not None and not EARLIEST <= seconds <= LATEST:
            raise BadValue(EXPECTED)
        return seconds
