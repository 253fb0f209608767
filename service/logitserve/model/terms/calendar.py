"""A date's trend, month, weekday and hour."""

from typing import Any, Literal, TypeAlias

import numpy as np

from logitserve.model.entries import Entries, SparseRow, starts_of
from logitserve.model.fields import Date
from logitserve.model.fields.date_spelling import DAY, EPOCH, MONTHS, SECOND
from logitserve.model.rows import Rows
from logitserve.model.terms.base import SparseTerm
from logitserve.types import Floats, Integers

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
HOURS = tuple(f"{hour:02}:00" for hour in range(24))
MONTH, WEEKDAY, HOUR = 1, 13, 20  # The first column of each part.

DatePart: TypeAlias = Literal["month", "weekday", "hour"]


def parts_of(seconds: Integers, part: DatePart) -> Any:
    """Each moment's month, weekday or hour, counted from 0."""
    if part == "month":
        return seconds.view("M8[s]").astype("M8[M]").view(np.int64) % 12
    return (seconds // DAY + EPOCH.weekday()) % 7 if part == "weekday" else seconds % DAY // 3600


def part_of(seconds: float, part: DatePart) -> int:
    """The same for one moment, in plain Python."""
    moment = EPOCH + int(seconds) * SECOND
    if part == "month":
        return moment.month - 1
    return moment.weekday() if part == "weekday" else moment.hour


class Calendar(SparseTerm, frozen=True, kw_only=True, tag="calendar"):
    """Columns: a trend; one for each month, weekday and, if the field is timed, hour; one for gaps.

    The trend stays level outside training's range, so a model does not drift further each day
    that it is served.
    """

    fields: tuple[Date]

    @property
    def width(self) -> int:
        return HOUR + 24 * self.fields[0].timed + self.fields[0].gaps

    def row(self, rows: Rows, row: int) -> SparseRow:
        (field,), place = self.fields, rows.places[self.name]
        if rows.gaps is not None and rows.gaps[row, place.number]:
            return ((self.width - 1,), (1.0,)) if field.gaps else ((), ())
        seconds = rows.numbers.item(row, place.span.start)
        trend = (min(max(seconds, field.low), field.high) - field.mean) / (field.spread or 1.0)
        moment = EPOCH + int(seconds) * SECOND
        columns = (0, MONTH + moment.month - 1, WEEKDAY + moment.weekday(), HOUR + moment.hour)
        parts = 3 + field.timed
        return columns[:parts], (trend, 1.0, 1.0, 1.0)[:parts]

    def columns(self, rows: Rows) -> Entries:
        (field,), present = self.fields, ~rows.missing(self.name)
        seconds, parts = rows[self.name][:, 0][present].astype(np.int64), 3 + field.timed
        columns = np.zeros((len(seconds), 4), np.int32)
        columns[:, 1] = MONTH + parts_of(seconds, "month")
        columns[:, 2] = WEEKDAY + parts_of(seconds, "weekday")
        columns[:, 3] = HOUR + parts_of(seconds, "hour")
        numbers = np.ones((len(seconds), parts))
        numbers[:, 0] = self._trend(seconds)
        places = np.cumsum(present)[~present & field.gaps] * parts
        return Entries(
            starts_of(np.where(present, parts, field.gaps)),
            np.insert(columns[:, :parts].ravel(), places, self.width - 1),
            np.insert(numbers.ravel(), places, 1.0),
        )

    def looked_up(self, rows: Rows, weights: Floats) -> Floats | None:
        """The month and the weekday are found once for each day in the rows' span."""
        (field,), seconds = self.fields, rows[self.name][:, 0].astype(np.int64)
        if not len(days := seconds // DAY) or np.ptp(days) > len(days):
            return None
        span = np.arange(first := days.min(), days.max() + 1) * DAY
        by_day = weights[MONTH + parts_of(span, "month")]
        by_day += weights[WEEKDAY + parts_of(span, "weekday")]
        scores: Floats = by_day.take(days - first, axis=0)
        scores += self._trend(seconds)[:, None] @ weights[:1]
        if field.timed:
            scores += weights.take(HOUR + parts_of(seconds, "hour"), axis=0)
        scores[np.flatnonzero(rows.missing(self.name))] = weights[-1] * field.gaps
        return scores

    def _trend(self, seconds: Integers) -> Any:
        (field,) = self.fields
        return (seconds.clip(field.low, field.high) - field.mean) / (field.spread or 1.0)

    def column_name(self, column: int) -> str:
        if self.fields[0].gaps and column == self.width - 1:
            return f"{self.name} is missing"
        months, weekdays = (f"in {m}" for m in MONTHS), (f"on a {day}" for day in WEEKDAYS)
        parts = ["is later", *months, *weekdays, *(f"at {hour}" for hour in HOURS)]
        return f"{self.name} {parts[column]}"
