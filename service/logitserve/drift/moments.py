"""Means and variances against a field's own summary, for what has no histogram."""

from collections.abc import Iterator

import numpy as np

from logitserve.drift.significance import critical_z
from logitserve.model.entries import Entries
from logitserve.model.fields import Number, Vector
from logitserve.model.rows import Rows
from logitserve.types import Floats

LEAST_SHIFT = 0.2  # In training's standard deviations.
LEAST_VARIANCE_CHANGE = 0.6  # As a share of the larger variance.
# Means of skewed values stray further than a normal curve says.
SKEW_ALLOWANCE = 100


class MomentTest:
    """Its counts are the rows with a value, then each element's summed deviation and its square."""

    def __init__(self, field: Number | Vector, rows_before: int, columns_tested: int) -> None:
        self.field, self.rows_before = field, rows_before
        summary = field.mean, field.spread, field.low, field.high
        self.mean, self.spread, self.low, self.high = map(np.atleast_1d, summary)
        self.size = 1 + 2 * len(self.mean)
        self.z = critical_z(SKEW_ALLOWANCE * columns_tested)

    def count(self, rows: Rows) -> Floats:
        values, present = rows[self.field.name], len(rows) - rows.missing(self.field.name).sum()
        if isinstance(values, Entries):
            # Each absent entry lies at minus the mean, and each present one corrects that.
            absent, width = -self.mean[values.columns], len(self.mean)
            sums = [
                len(rows) * (-self.mean) ** power
                + np.bincount(
                    values.columns, (absent + values.values) ** power - absent**power, width
                )
                for power in (1, 2)
            ]
        else:
            deviations = values - self.mean  # A gap holds the mean, so it adds nothing.
            sums = [deviations.sum(axis=0), np.einsum("ij,ij->j", deviations, deviations)]
        return np.concatenate([[present], *sums])

    def findings(self, counts: Floats, rows: int) -> Iterator[tuple[str, str]]:
        if not (present := counts[0]):
            return
        moves, squares = counts[1:].reshape(2, -1) / present
        variance = np.maximum(squares - moves**2, 0)
        shifts = self._shifts(np.abs(moves), variance, present)
        changed = (shifts > 0) | self._stretched(variance, present)
        if count := np.count_nonzero(changed):
            worst = int((shifts if shifts.any() else changed).argmax())
            now = f"{self.mean[worst] + moves[worst]:.5g} (sd {variance[worst] ** 0.5:.3g})"
            was = f"{self.mean[worst]:.5g} (sd {self.spread[worst]:.3g})"
            message = f"mean {now}, against {was} in training"
            if isinstance(self.field, Vector):
                more = f" (and {count - 1:,} more)" if count > 1 else ""
                message = f"{self.field.element_name(worst)}: {message}{more}"
            yield self.field.name, message

    def _shifts(self, moves: Floats, variance: Floats, rows: float) -> Floats:
        """Each mean's move as a multiple of the least that counts, or 0 if it is less."""
        # Taken about training's mean, so that a rare value in a few rows proves nothing.
        wider = np.maximum(self.spread**2, variance + moves**2)
        larger = np.maximum(self.spread**2, variance)
        chance = self.z * np.sqrt(wider / rows + larger / self.rows_before)
        # Rounding alone can move a constant column.
        rounding = 1e-6 * np.where(self.spread > 0, 0, np.abs(self.mean)) + 1e-150
        least = np.maximum(chance, LEAST_SHIFT * self.spread) + rounding
        return np.where(moves > least, moves / least, 0)

    def _stretched(self, variance: Floats, rows: float) -> np.ndarray:
        """The longer the tail, the less a variance says."""
        varies = (self.high > self.low) & (self.spread > 0)
        tail = np.maximum(self.high - self.mean, self.mean - self.low)
        chance = (
            self.z * tail / np.where(varies, self.spread, 1) / min(self.rows_before, rows) ** 0.5
        )
        least = np.maximum(chance, LEAST_VARIANCE_CHANGE) * np.maximum(self.spread**2, variance)
        stretched: np.ndarray = varies & (np.abs(variance - self.spread**2) > least)
        return stretched
