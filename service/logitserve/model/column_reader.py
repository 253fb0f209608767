"""Reading a column at a time: a field's rule once for each distinct value, then a gather."""

from collections.abc import Mapping, Sequence
from itertools import islice
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np

from logitserve.errors import MOST_FAULTS, BadRows, BadValue, Fault
from logitserve.model.fields.base import Field, Substitute
from logitserve.model.fields.number import surely_finite
from logitserve.model.rows import Distinct, Place, Rows, RowWarning, numbered, side_by_side

# Raw values. An array holds float64 or datetime64, with NaN or NaT for a gap.
Column: TypeAlias = Distinct | np.ndarray
# A field's typed values, and which are gaps, if any is.
Typed: TypeAlias = tuple[Any, np.ndarray | None]


def distinct(cells: Sequence[Any] | np.ndarray) -> Distinct:
    if not isinstance(cells, np.ndarray):
        # 1, 1.0 and True are one key to a dict, but not one value to a field.
        texts = {str, type(None)}.issuperset(map(type, cells))
        return Distinct(*numbered(cells)) if texts else Distinct(cells, np.arange(len(cells)))
    if cells.ndim > 1:
        return distinct([None if np.isnan(row).all() else row for row in cells])
    cells = cells.astype("datetime64[s]") if cells.dtype.kind == "M" else cells
    values, codes = np.unique(cells, return_inverse=True)
    return Distinct([value if value == value else None for value in values.tolist()], codes)


def read_columns(
    fields: Sequence[Field], places: Mapping[str, Place], columns: Sequence[Column]
) -> Rows:
    count = len(first if isinstance(first := columns[0], np.ndarray) else first.codes)
    numbers, objects, gaps = [], {}, None
    faults: list[Fault] = []
    warnings: list[RowWarning] = []
    for index, (field, column) in enumerate(zip(fields, columns, strict=True)):
        try:
            if isinstance(column, Distinct):
                values, missing = _each(field, column, warnings)
            else:
                values, missing = _whole(field, column, warnings) or _each(
                    field, distinct(column), warnings
                )
        except BadRows as error:
            faults += error.faults
            continue
        if field.size:
            numbers.append(values)
        else:
            objects[field.name] = values
        if missing is not None:
            gaps = np.zeros((count, len(fields)), bool, "F") if gaps is None else gaps
            gaps[:, index] = missing
    if faults:
        raise BadRows(sorted(faults, key=attrgetter("row")))
    warnings.sort(key=attrgetter("row"))
    unseen = {
        (each.row, each.field): columns[places[each.field].number][each.row]
        for each in warnings
        if each.field and each.kind == "unseen_category"
    }
    rows = Rows(places, side_by_side(numbers, count), objects, gaps, warnings, unseen)
    return rows if gaps is None else refuse_empty_rows(fields, rows, gaps)


def refuse_empty_rows(fields: Sequence[Field], rows: Rows, gaps: np.ndarray) -> Rows:
    """Refuses a row with no value at all, unless training saw gaps in every field."""
    if not rows.warnings or not len(empty := np.flatnonzero(gaps.all(axis=1))):
        return rows
    complete = [field for field in fields if not (field.gaps or field.rare_gaps)]
    faults = (
        Fault(row, field.name, "needs a value, since the row has no other")
        for row in empty.tolist()
        for field in complete
        if field.kind != "text" or rows[field.name][row] is None  # An empty text is a value.
    )
    if first := list(islice(faults, MOST_FAULTS)):
        raise BadRows(first)
    return rows


def _whole(field: Field, column: np.ndarray, warnings: list[RowWarning]) -> Typed | None:
    """None if a value needs a closer look."""
    if (values := field.read_array(column)) is None:
        return None
    if surely_finite(values):
        return values, None
    missing = np.isnan(values).all(axis=1)
    values = np.where(missing[:, None], field.fill, values)
    if not surely_finite(values):
        return None
    if warning := field.gap_warning:
        warnings += [
            RowWarning(row, field.name, *warning) for row in np.flatnonzero(missing).tolist()
        ]
    return values, missing


def _each(field: Field, column: Distinct, warnings: list[RowWarning]) -> Typed:
    values, refused, warned, gaps = [], {}, {}, []
    for code, value in enumerate(column.values):
        try:
            values.append(field.read(value))
        except Substitute as substitute:
            values.append(substitute.value)
            gaps += [code] * substitute.is_gap
            if substitute.warning:
                warned[code] = substitute.warning
        except BadValue as error:
            refused[code] = str(error)
            if len(refused) == MOST_FAULTS:
                break

    def holding(said: dict[int, Any], most: int | None = None) -> list[tuple[int, Any]]:
        rows = np.flatnonzero(np.isin(column.codes, list(said)))[:most]
        return list(zip(rows.tolist(), map(said.get, column.codes[rows].tolist()), strict=True))

    if refused:
        raise BadRows([Fault(row, field.name, why) for row, why in holding(refused, MOST_FAULTS)])
    if warned:
        warnings += [RowWarning(row, field.name, *warning) for row, warning in holding(warned)]
    missing = np.isin(column.codes, gaps) if gaps else None
    if field.size:
        return np.array(values, np.float64).reshape(-1, field.size)[column.codes], missing
    return field.column(values, column), missing
