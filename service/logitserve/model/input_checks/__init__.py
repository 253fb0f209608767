"""Warnings about rows unlike any that training saw."""

from collections import Counter
from operator import attrgetter
from typing import TypeAlias

import msgspec
import numpy as np

from logitserve.errors import MOST_FAULTS, BadRows
from logitserve.model.input_checks.limits import Sizes
from logitserve.model.input_checks.ranges import Findings, RangeCheck, Values
from logitserve.model.rows import Rows, RowWarning
from logitserve.model.schema import Schema

Counts: TypeAlias = Counter[tuple[str | None, str]]


class InputChecks(
    msgspec.Struct, frozen=True, kw_only=True, eq=False, dict=True, forbid_unknown_fields=True
):
    """What training saw, beyond the fields' own summaries. Empty for a model trained elsewhere.

    sizes: one for each group in `Schema.measurements`.
    """

    rows: int = 0
    sizes: tuple[Sizes, ...] = ()

    def check(
        self,
        schema: Schema,
        rows: Rows,
        warnings: list[RowWarning],
        limit: int | None = None,
        counts: Counts | None = None,
        strict: frozenset[str] = frozenset(),
    ) -> list[RowWarning]:
        """At most `limit` warnings in row order, the given ones included.

        Every warning, listed or not, is added to `counts` by field and kind. Those of a `strict`
        kind are raised instead.
        """
        if strict:
            every = self.check(schema, rows, warnings, None, counts)
            if refused := [each for each in every if each.kind in strict]:
                raise BadRows([each.as_fault() for each in refused[:MOST_FAULTS]])
            return every[:limit]
        if warnings and counts is not None:
            counts.update(map(attrgetter("field", "kind"), warnings))
        range_checks = self.__dict__.get("range_checks")
        for ranges in self.range_checks_for(schema) if range_checks is None else range_checks:
            if not ranges.is_clean(rows):
                found = ranges.inspect(rows)
                counts = Counter() if counts is None else counts
                warnings = [
                    *warnings,
                    *_row_warnings(schema, ranges, found, limit, counts),
                    *_value_warnings(ranges, found.strays, limit, counts),
                ]
        return sorted(warnings, key=attrgetter("row"))[:limit] if warnings else []

    def range_checks_for(self, schema: Schema) -> list[RangeCheck]:
        """Made on first use, so that a fit does not pay for them."""
        groups = zip(schema.measurements, self.sizes, strict=False)
        range_checks = [RangeCheck(schema, fields, sizes, self.rows) for fields, sizes in groups]
        self.__dict__["range_checks"] = range_checks
        return range_checks


def _row_warnings(
    schema: Schema, ranges: RangeCheck, found: Findings, limit: int | None, counts: Counts
) -> list[RowWarning]:
    field = ranges.vector.name if ranges.vector is not None and len(schema.fields) > 1 else None
    counts += {(field, "blank"): len(found.blank), (field, "wrong_scale"): len(found.misscaled)}
    message = "every number is zero, which training hardly ever saw"
    warnings = [RowWarning(row, field, "blank", message) for row in found.blank[:limit].tolist()]
    ratios = found.sizes / ranges.sizes.typical
    for row, ratio in zip(found.misscaled[:limit].tolist(), ratios.tolist(), strict=False):
        times, side = (ratio, "larger") if ratio > 1 else (1 / max(ratio, 1e-300), "smaller")
        message = f"the numbers are about {times:.3g} times {side} than in a typical training row"
        warnings.append(RowWarning(row, field, "wrong_scale", message))
    return warnings


def _value_warnings(
    ranges: RangeCheck, strays: Values, limit: int | None, counts: Counts
) -> list[RowWarning]:
    """One for each stray number. A vector gets one for each row, which names the first."""
    others = np.zeros(len(strays.rows), int)
    if ranges.vector is not None:
        _, firsts, others = np.unique(strays.rows, return_index=True, return_counts=True)
        strays, others = strays.where(firsts), others - 1
    owners = strays.columns if ranges.vector is None else np.zeros_like(strays.columns)
    for owner, count in zip(*np.unique(owners, return_counts=True), strict=True):
        counts[ranges.fields[owner].name, "out_of_range"] += int(count)
    warnings = []
    listed = zip(*(part[:limit].tolist() for part in (*strays, owners, others)), strict=True)
    for row, column, value, owner, more in listed:
        field = ranges.fields[owner]
        low, high = ranges.summary.low[column], ranges.summary.high[column]
        subject = f"{ranges.vector.element_name(column)} = " if ranges.vector is not None else ""
        message = f"{subject}{value:.10g} is far outside what training saw, {low:.6g} to {high:.6g}"
        message += f" (and {more} more)" if more else ""
        warnings.append(RowWarning(row, field.name, "out_of_range", message))
    return warnings
