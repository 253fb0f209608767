"""Columns of pandas, Polars and Arrow tables, reached without importing those libraries."""

from contextlib import suppress
from typing import Any

import numpy as np

from logitserve.errors import BadValue, InputError
from logitserve.model.column_reader import Column, distinct
from logitserve.model.fields import AnyField, Date, Number, Vector
from logitserve.model.fields.spelling import DecimalMark, parse_number
from logitserve.model.rows import Distinct


def is_table(X: object) -> bool:
    return hasattr(X, "column_names") or hasattr(X, "columns")


def columns_by_name(table: Any) -> dict[str, Any]:
    labels = list(table.column_names if hasattr(table, "column_names") else table.columns)
    names = [str(label) for label in labels]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"the table has two columns named {twice!r}")
    return {name: table[label] for name, label in zip(names, labels, strict=True)}


def python_values(series: Any) -> list[Any]:
    """With None for every kind of gap."""
    if hasattr(series, "notna"):
        return list(series.astype(object).where(series.notna(), None).tolist())
    cells = series.to_pylist() if hasattr(series, "to_pylist") else series.to_list()
    return [None if cell != cell else cell for cell in cells]


def column_for(field: AnyField, series: Any) -> Column:
    if isinstance(field, Number | Date):
        array = np.asarray(series)
        if array.dtype.kind in "iuf":
            return array.astype(np.float64, copy=False)
        if array.dtype.kind == "M":
            return array
    if isinstance(field, Vector) and (vectors := _stacked(np.asarray(series))) is not None:
        return vectors
    column = _distinct(series)
    if isinstance(field, Number):
        commas = any(isinstance(value, str) and "," in value for value in column.values)
        mark = field.decimal or (None if commas else ".")
        return Distinct([_number(value, mark) for value in column.values], column.codes)
    return column


def _distinct(series: Any) -> Distinct:
    # Not for objects, among which pandas would take 1 and True for one value.
    if hasattr(series, "factorize") and series.dtype != object:
        codes, values = series.factorize(use_na_sentinel=False)
        return Distinct(python_values(values), codes)
    return distinct(python_values(series))


def _stacked(cells: np.ndarray) -> np.ndarray | None:
    """The cells as one float64 array, if they are numeric arrays of one shape."""
    if cells.ndim == 1 and set(map(type, cells)) == {np.ndarray}:
        with suppress(ValueError):
            cells = np.array(cells.tolist())
    return cells.astype(np.float64) if cells.ndim > 1 and cells.dtype.kind in "iuf" else None


def _number(value: object, mark: DecimalMark | None) -> object:
    """A table that was read from a file may hold its numbers as text, or as decimals."""
    if value is None or isinstance(value, int | float):
        return value
    try:
        return parse_number(str(value), mark)
    except BadValue:
        return value
