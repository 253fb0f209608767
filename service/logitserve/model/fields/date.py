"""A day, or a moment in one."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Any, Literal

import numpy as np

from logitserve.errors import BadValue
from logitserve.model.fields.base import Field, Substitute
from logitserve.model.fields.date_spelling import (
    DAY,
    EPOCH,
    EXPECTED,
    SECOND,
    DateOrder,
    parse_date,
    seconds_of,
    without_zone,
)
from logitserve.model.fields.spelling import as_text

EARLIEST, LATEST = seconds_of(date.min), seconds_of(date.max) + DAY - 1


class Date(Field, frozen=True, kw_only=True, tag="date"):
    """Read as seconds since 1970, as the summaries are.

    timed: whether training saw times of day.
    order: what settled dates such as 01/02/2024 in the training files.
    zones: whether training's times had zones. The hour on the clock counts, except with "utc",
        which is how format 1 read them: a time that has a zone is then taken in UTC.
    """

    mean: float
    spread: float
    low: float
    high: float
    timed: bool = False
    order: DateOrder | None = None
    zones: Literal["absent", "present", "mixed", "utc"] = "utc"

    @property
    def fill(self) -> Sequence[float]:
        return (self.mean,)

    def read(self, value: object) -> Sequence[float]:
        seconds, zoned, keeps_zone = None, False, self.zones == "utc"
        if isinstance(value, str | int | float | np.generic) and value == value:
            text = value if isinstance(value, str) else as_text(value)
            clock = text if keeps_zone else without_zone(text)
            seconds, zoned = parse_date(clock, self.order), clock != text
        elif isinstance(value, datetime):
            zoned = value.tzinfo is not None
            seconds = seconds_of(value if keeps_zone else value.replace(tzinfo=None))
        elif isinstance(value, date):
            seconds = seconds_of(value)
        elif value is not None:
            raise BadValue(EXPECTED)
        if seconds is None:
            raise self.missing()
        if not EARLIEST <= seconds <= LATEST:
            raise BadValue(EXPECTED)
        if warning := self.zone_warning(zoned):
            raise Substitute((seconds,), warning, is_gap=False)
        return (seconds,)

    def zone_warning(self, zoned: bool) -> tuple[str, str] | None:
        if not self.timed or self.zones != ("absent" if zoned else "present"):
            return None
        differs = "a zone and training's had none" if zoned else "no zone and training's had one"
        return "time_zone", f"this time has {differs}; the hour on the clock counts"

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
