"""Which fields of new data differ from training by more than chance, and by enough to matter."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from logitserve.model.fields import Number
from logitserve.model.input_checks import Counts
from logitserve.model.input_checks.limits import ColumnSummary
from logitserve.model.model import Model
from logitserve.model.rows import Rows, RowWarning
from logitserve.types import Floats

# The chance that data drawn as training's was shows a shifted mean in any column.
FALSE_ALARM = 0.001
LEAST_SHIFT = 0.2  # In training's standard deviations.
LEAST_VARIANCE_CHANGE = 0.6  # As a share of the larger variance.
LEAST_WARNED = 0.1  # As a share of the rows.


class Drift(NamedTuple):
    field: str
    message: str


class Moments(NamedTuple):
    """Of each encoded column, less its offset."""

    rows: Floats
    mean: Floats
    variance: Floats


class DriftMeter:
    """Takes batches one by one, and keeps only sums and the count of each kind of warning."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.rows = 0
        self.sums = np.zeros((2, model.design.width))
        self.summary = np.zeros((4, model.design.width))
        for columns, fields in zip(
            model.design.measurements, model.schema.measurements, strict=False
        ):
            self.summary[:, columns] = ColumnSummary.of(fields)
        self.warnings: Counts = Counter()
        # The more columns, the more standard errors one of them may move by chance.
        self.errors_allowed = math.sqrt(2 * math.log(2 * model.design.width / FALSE_ALARM))

    def add(self, rows: Rows, warnings: list[RowWarning]) -> None:
        """`warnings` are those made while reading and scoring the rows."""
        design = self.model.design
        self.model.input_checks.check(self.model.schema, rows, warnings, 0, self.warnings)
        self.rows += len(rows)
        (dense, sparse), offsets = design.columns(rows), design.offsets[design.dense_columns]
        dense = dense - offsets if offsets.any() else dense
        self.sums[:, design.dense_columns] += dense.sum(axis=0), np.einsum("ij,ij->j", dense, dense)
        if sparse is not None:
            # Each absent entry stands at minus its offset, and each present one corrects that.
            absent = -design.offsets
            absent[design.dense_columns] = 0
            before = absent[sparse.columns]
            for power, total in enumerate(self.sums, 1):
                changes = (before + sparse.values) ** power - before**power
                total += len(rows) * absent**power + np.bincount(
                    sparse.columns, changes, len(total)
                )

    def drifted(self) -> list[Drift] | None:
        """None if the model was trained elsewhere, and so has nothing to compare with."""
        design = self.model.design
        if not self.model.input_checks.rows:
            return None
        before, now = self._training(), self._moments(self.rows, self.sums)
        shifts, stretched = self._shifts(before, now), self._stretched(before, now)
        by_field: Counter[str | None] = Counter()
        for (name, _), count in self.warnings.items():
            by_field[name] += count
        found = []
        for term, span in zip(design.terms, design.spans, strict=True):
            field = term.fields[0]
            changed = np.count_nonzero((shifts[span] > 0) | stretched[span])
            warned = by_field[field.name] + (by_field[None] if self.model.schema.vector else 0)
            if changed:
                place = int((shifts[span] if shifts[span].any() else stretched[span]).argmax())
                message = self._change(before, now, span.start + place)
                name = term.column_name(place)
                message = message if name == field.name else f"{name}: {message}"
                more = f" (and {changed - 1:,} more)" if changed > 1 else ""
                found.append(Drift(field.name, message + more))
            elif warned > max(2, LEAST_WARNED * self.rows):
                found.append(Drift(field.name, f"{warned / self.rows:.0%} of rows have a warning"))
        return found

    def _training(self) -> Moments:
        checks, design = self.model.input_checks, self.model.design
        sums = np.zeros_like(self.sums) if checks.moments is None else checks.rows * checks.moments
        moments, summary = self._moments(checks.rows, sums), ColumnSummary(*self.summary)
        for columns in design.measurements:
            moments.mean[columns] = (summary.mean - design.offsets)[columns]
            moments.variance[columns] = summary.spread[columns] ** 2
        return moments

    def _moments(self, rows: int, sums: Floats) -> Moments:
        """A number's gaps have a column of their own, so their fill is taken out of its sums."""
        design = self.model.design
        counts, sums = np.full(design.width, float(rows)), sums.copy()
        for term, span in zip(design.terms, design.spans, strict=True):
            field = term.fields[0]
            if isinstance(field, Number) and field.gaps:
                gaps, fill = sums[0, span.start + 1], field.mean - term.offsets[0]
                counts[span.start] = max(rows - gaps, 1)
                sums[:, span.start] -= gaps * fill, gaps * fill**2
        mean, square = sums / counts
        return Moments(counts, mean, np.maximum(square - mean**2, 0))

    def _shifts(self, before: Moments, now: Moments) -> Floats:
        """Each mean's move as a multiple of the least that counts, or 0 if it is less."""
        moves = np.abs(now.mean - before.mean)
        # Taken about training's mean, so that a rare value in a few rows proves nothing.
        variance = np.maximum(before.variance, now.variance + moves**2)
        larger = np.maximum(before.variance, now.variance)
        chance = self.errors_allowed * np.sqrt(variance / now.rows + larger / before.rows)
        # Rounding alone can move a constant column.
        rounding = 1e-9 * np.abs(self.model.design.offsets) + 1e-6 * np.abs(before.mean) + 1e-150
        least = np.maximum(chance, LEAST_SHIFT * np.sqrt(before.variance)) + rounding
        return np.where(moves > least, moves / least, 0)

    def _stretched(self, before: Moments, now: Moments) -> np.ndarray:
        """Measurements whose variance changed. The longer the tail, the less a variance says."""
        mean, spread, low, high = self.summary
        varies = (high > low) & (spread > 0)
        tail = np.maximum(high - mean, mean - low) / np.where(varies, spread, 1)
        chance = self.errors_allowed * tail / np.sqrt(np.minimum(before.rows, now.rows))
        least = np.maximum(chance, LEAST_VARIANCE_CHANGE)
        larger = np.maximum(before.variance, now.variance)
        stretched: np.ndarray = varies & (np.abs(now.variance - before.variance) > least * larger)
        return stretched

    def _change(self, before: Moments, now: Moments, column: int) -> str:
        design = self.model.design
        if any(column in group for group in design.measurements):
            new, old = (
                f"{each.mean[column] + design.offsets[column]:.5g}"
                f" (sd {math.sqrt(each.variance[column]):.3g})"
                for each in (now, before)
            )
            return f"mean {new}, against {old} in training"
        share, was = now.mean[column], before.mean[column]
        if math.isclose(before.variance[column], was * (1 - was), rel_tol=1e-6):  # Zeros and ones.
            return f"{share:.0%} of rows, against {was:.0%} in training"
        return f"{'more' if share > was else 'less'} so than in training"
