"""Encoding a column at a time: a field's rule once for each distinct value, then a gather."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np

from logitserve.errors import MOST_FAULTS, BadRows, BadValue, Fault
from logitserve.model.encoded import Encoded, Entries, RowWarning, starts_of
from logitserve.model.fields import AnyField
from logitserve.types import Floats, Integers


@dataclass(frozen=True, slots=True)
class Distinct:
    """Row i holds `values[codes[i]]`. `entries` are those of the values, if already known."""

    values: Sequence[Any]
    codes: Integers
    entries: Entries | None = None

    @classmethod
    def of(cls, cells: Sequence[Any]) -> "Distinct":
        # 1, 1.0 and True are one key to a dict, but not one value to a field.
        if not {str, type(None)}.issuperset(map(type, cells)):
            return cls(cells, np.arange(len(cells)))
        codes = {value: code for code, value in enumerate(dict.fromkeys(cells))}
        return cls(list(codes), np.fromiter(map(codes.__getitem__, cells), np.intp, len(cells)))

    @classmethod
    def of_array(cls, cells: np.ndarray) -> "Distinct":
        if cells.ndim > 1:
            return cls(
                [None if np.isnan(row).all() else row for row in cells], np.arange(len(cells))
            )
        if cells.dtype.kind == "M":
            cells = cells.astype("datetime64[s]")
        values, codes = np.unique(cells, return_inverse=True)
        return cls([value if value == value else None for value in values.tolist()], codes)


# An array holds float64 or datetime64, with NaN or NaT for a gap.
Column: TypeAlias = Distinct | np.ndarray


def encode_columns(
    fields: Sequence[AnyField], spans: Sequence[slice], columns: Sequence[Column]
) -> Encoded:
    dense, sparse, shifts = [], [], []
    faults: list[Fault] = []
    notices: list[RowWarning] = []
    for field, span, column in zip(fields, spans, columns, strict=True):
        part = field.encode_array(column) if isinstance(column, np.ndarray) else None
        if part is None:
            distinct = Distinct.of_array(column) if isinstance(column, np.ndarray) else column
            try:
                part = _gather(field, distinct, notices)
            except BadRows as error:
                faults += error.faults
                continue
        if isinstance(part, Entries):
            sparse.append(part)
            shifts.append(span.start)
        else:
            dense.append(part)
    if faults:
        raise BadRows(sorted(faults, key=attrgetter("row")))
    notices.sort(key=attrgetter("row"))
    entries = Entries.side_by_side(sparse, shifts) if sparse else None
    return Encoded(
        _side_by_side(dense, len(sparse[0].starts) - 1 if sparse else 0), entries, notices
    )


def _side_by_side(parts: list[Floats], rows: int) -> Floats:
    if len(parts) < 2:
        return parts[0] if parts else np.empty((rows, 0))
    return np.concatenate([part.T for part in parts]).T  # Column-major, so that no copy is strided.


def _gather(field: AnyField, column: Distinct, notices: list[RowWarning]) -> Floats | Entries:
    if not field.is_sparse:
        cells = _apply(field.encode, field.name, column)
        return np.array(cells, np.float64).reshape(-1, field.width)[column.codes]
    entries = column.entries
    if entries is None:
        cells = _apply(field.entries, field.name, column)
        entries = Entries(
            starts_of(np.array([len(columns) for columns, _ in cells], np.intp)),
            np.fromiter(chain.from_iterable(columns for columns, _ in cells), np.int32),
            np.fromiter(chain.from_iterable(values for _, values in cells), np.float64),
        )
    blank = np.diff(entries.starts) == 0
    if blank.any():
        said = {code: field.notice(column.values[code]) for code in np.flatnonzero(blank).tolist()}
        rows = np.flatnonzero(blank[column.codes])
        for row, code in zip(rows.tolist(), column.codes[rows].tolist(), strict=True):
            if warning := said[code]:
                notices.append(RowWarning(row, field.name, *warning))
    return entries.take(column.codes)


def _apply(rule: Callable[[Any], Any], name: str, column: Distinct) -> list[Any]:
    cells, refused = [], {}
    for code, value in enumerate(column.values):
        try:
            cells.append(rule(value))
        except BadValue as error:
            refused[code] = str(error)
            if len(refused) == MOST_FAULTS:
                break
    if refused:
        rows = np.flatnonzero(np.isin(column.codes, list(refused)))[:MOST_FAULTS].tolist()
        raise BadRows([Fault(row, name, refused[int(column.codes[row])]) for row in rows])
    return cells
