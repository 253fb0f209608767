"""Warnings about rows unlike any that training saw."""

from collections import Counter
from operator import attrgetter
from typing import TypeAlias

import msgspec
import numpy as np

from logitserve.model.encoded import Encoded, RowWarning
from logitserve.model.input_checks.limits import Sizes
from logitserve.model.input_checks.ranges import Cells, Findings, Watch
from logitserve.model.schema import Schema

Counts: TypeAlias = Counter[tuple[str | None, str]]


class InputChecks(msgspec.Struct, frozen=True, kw_only=True, eq=False, dict=True):
    """What training saw, beyond the fields' own summaries. Empty for a model trained elsewhere.

    sizes: one for each group in `Schema.measurements`.
    moments: (2, columns): the mean and mean square of every encoded column, by which `evaluate`
        finds drift. None if the fields' summaries cover all the columns.
    """

    rows: int = 0
    sizes: tuple[Sizes, ...] = ()
    moments: np.ndarray | None = None

    def check(
        self, schema: Schema, rows: Encoded, limit: int | None = None, counts: Counts | None = None
    ) -> list[RowWarning]:
        """At most `limit` warnings in row order, those made while encoding included.

        Every warning, listed or not, is added to `counts` by field and kind.
        """
        notices = rows.notices
        if notices and counts is not None:
            counts.update(map(attrgetter("field", "kind"), notices))
        watches = self.__dict__.get("watches")
        for watch in self._watches(schema) if watches is None else watches:
            if not watch.is_clean(rows):
                found = watch.inspect(rows)
                counts = Counter() if counts is None else counts
                notices = [
                    *notices,
                    *_row_notices(schema, watch, found, limit, counts),
                    *_value_notices(schema, watch, found.strays, limit, counts),
                ]
        return sorted(notices, key=attrgetter("row"))[:limit] if notices else []

    def _watches(self, schema: Schema) -> list[Watch]:
        """Made on first use, so that a fit does not pay for them."""
        groups = zip(schema.measurements, self.sizes, strict=False)
        watches = [Watch(schema, columns, sizes, self.rows) for columns, sizes in groups]
        self.__dict__["watches"] = watches
        return watches


def _row_notices(
    schema: Schema, watch: Watch, found: Findings, limit: int | None, counts: Counts
) -> list[RowWarning]:
    field = watch.vector.name if watch.vector is not None and len(schema.fields) > 1 else None
    counts += {(field, "blank"): len(found.blank), (field, "wrong_scale"): len(found.misscaled)}
    message = "every number is zero, which training hardly ever saw"
    notices = [RowWarning(row, field, "blank", message) for row in found.blank[:limit].tolist()]
    ratios = found.sizes / watch.sizes.typical
    for row, ratio in zip(found.misscaled[:limit].tolist(), ratios.tolist(), strict=False):
        times, side = (ratio, "larger") if ratio > 1 else (1 / max(ratio, 1e-300), "smaller")
        message = f"the numbers are about {times:.3g} times {side} than in a typical training row"
        notices.append(RowWarning(row, field, "wrong_scale", message))
    return notices


def _value_notices(
    schema: Schema, watch: Watch, strays: Cells, limit: int | None, counts: Counts
) -> list[RowWarning]:
    """One for each stray number. A vector gets one for each row, which names the first."""
    others = np.zeros(len(strays.rows), int)
    if watch.vector is not None:
        _, firsts, others = np.unique(strays.rows, return_index=True, return_counts=True)
        strays, others = strays.where(firsts), others - 1
    owners = watch.owners[strays.columns]
    for owner, count in zip(*np.unique(owners, return_counts=True), strict=True):
        counts[schema.fields[owner].name, "out_of_range"] += int(count)
    notices = []
    listed = zip(*(part[:limit].tolist() for part in (*strays, owners, others)), strict=True)
    for row, column, value, owner, more in listed:
        field = schema.fields[owner]
        low, high = watch.summary.low[column], watch.summary.high[column]
        subject = f"{field.column_name(column)} = " if watch.vector is not None else ""
        message = f"{subject}{value:.10g} is far outside what training saw, {low:.6g} to {high:.6g}"
        message += f" (and {more} more)" if more else ""
        notices.append(RowWarning(row, field.name, "out_of_range", message))
    return notices
