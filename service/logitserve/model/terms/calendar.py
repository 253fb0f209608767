"""A date's trend, month, weekday and hour."""

import numpy as np

from logitserve.model.entries import Entries, SparseRow, starts_of
from logitserve.model.fields import Date
from logitserve.model.fields.date_spelling import DAY, EPOCH, MONTHS, SECOND
from logitserve.model.rows import Rows
from logitserve.model.terms.base import SparseTerm
from logitserve.types import Floats

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTH, WEEKDAY, HOUR = 1, 13, 20  # The first column of each part.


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
        columns[:, 1] = MONTH + seconds.view("M8[s]").astype("M8[M]").view(np.int64) % 12
        columns[:, 2] = WEEKDAY + (seconds // DAY + EPOCH.weekday()) % 7
        columns[:, 3] = HOUR + seconds % DAY // 3600
        numbers = np.ones((len(seconds), parts))
        numbers[:, 0] = (seconds.clip(field.low, field.high) - field.mean) / (field.spread or 1.0)
        places = np.cumsum(present)[~present & field.gaps] * parts
        return Entries(
            starts_of(np.where(present, parts, field.gaps)),
            np.insert(columns[:, :parts].ravel(), places, self.width - 1),
            np.insert(numbers.ravel(), places, 1.0),
        )

    def looked_up(self, rows: Rows, weights: Floats) -> Floats | None:
        """The month and the weekday are found once for each day in the rows' span."""
        (field,), seconds = self.fields, rows[self.name][:, 0]
        days, clock = np.divmod(seconds.astype(np.int64), DAY)
        if not len(days) or np.ptp(days) > len(days):
            return None
        span = np.arange(days.min(), days.max() + 1)
        by_day = weights[MONTH + span.view("M8[D]").astype("M8[M]").view(np.int64) % 12]
        by_day += weights[WEEKDAY + (span + EPOCH.weekday()) % 7]
        scores: Floats = by_day.take(days - span[0], axis=0)
        trend = (seconds.clip(field.low, field.high) - field.mean) / (field.spread or 1.0)
        scores += trend[:, None] @ weights[:1]
        if field.timed:
            scores += weights.take(HOUR + clock // 3600, axis=0)
        scores[np.flatnonzero(rows.missing(self.name))] = weights[-1] * field.gaps
        return scores

    def column_name(self, column: int) -> str:
        if self.fields[0].gaps and column == self.width - 1:
            return f"{self.name} is missing"
        months, weekdays = (f"in {m}" for m in MONTHS), (f"on a {day}" for day in WEEKDAYS)
        parts = ["is later", *months, *weekdays, *(f"at {hour:02}:00" for hour in range(24))]
        return f"{self.name} {parts[column]}"
