"""Rows that a Python caller holds: a pandas, Polars or Arrow table, or a matrix."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from logitserve.errors import InputError
from logitserve.io.options import Reading
from logitserve.io.sources.arrays import Arrays, ArraySource
from logitserve.io.sources.base import Source
from logitserve.io.sources.memory import NOT_ONE_TYPE, text_column, typed_column
from logitserve.model.containers import is_sparse, library_of
from logitserve.model.pictures.files import is_in_memory

PLAIN_TYPE = re.compile(r"(?i)(u?int|float)(8|16|32|64)?|double")


class Frame:
    """A column becomes Arrow's only when it is asked for."""

    def __init__(self, table: Any) -> None:
        library = library_of(table)
        self.table = table = table.collect() if type(table).__name__ == "LazyFrame" else table
        self._convert = {"pandas": _from_pandas, "polars": _from_polars}.get(str(library))
        labels = list(table.columns) if self._convert else table.column_names
        self._labels = {str(label): label for label in labels}
        self.names = list(self._labels)
        if len(self.names) < len(labels):
            names = list(map(str, labels))
            twice = next(name for name in names if names.count(name) > 1)
            raise InputError(f"the table has two columns named {twice!r}")

    def matrix(self) -> np.ndarray | None:
        """All the columns, if they are plain numbers."""
        types = self.table.dtypes if self._convert else self.table.schema.types
        if not all(PLAIN_TYPE.fullmatch(str(each)) for each in set(types)):
            return None
        matrix = np.asarray(self.table)
        return matrix if matrix.dtype.kind in "iuf" else None

    def columns(self, names: Iterable[str]) -> dict[str, Any]:
        given = ((name, self.table[self._labels[name]]) for name in names)
        try:
            return {name: self._convert(each) if self._convert else each for name, each in given}
        except UnicodeEncodeError as error:
            raise InputError(
                f"the table holds {error.object[:80]!a}, which is no Unicode"
            ) from None


class MatrixSource(ArraySource):
    where_labels_go = "pass them too, as test=(X, y)"

    def __init__(self, name: str, X: Any, y: Any) -> None:
        Source.__init__(self, name, pa.schema([]))
        self.reading = Reading()
        self.arrays = X.tocsr() if is_sparse(X) else np.asarray(X), y if y is None else np.array(y)

    def read(self) -> Arrays:
        return self.arrays


def picture_column(cells: Sequence[Any]) -> pa.Array:
    """Pillow images become lossless files, and paths text."""
    if any(map(is_in_memory, cells)):
        from logitserve.model.pictures.decoding import as_file

        return pa.array([cell if cell is None else as_file(cell) for cell in cells], pa.binary())
    return pa.array([os.fspath(cell) if isinstance(cell, os.PathLike) else cell for cell in cells])


def _from_pandas(series: Any) -> Any:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        with suppress(pa.ArrowNotImplementedError):  # As for the other byte order.
            return pa.array(series.to_numpy())  # With no copy. A NaN is a gap to every reader.
    if str(series.dtype).startswith("period"):
        series = series.dt.start_time
    if series.dtype == object and (vectors := _from_arrays(series.to_numpy())) is not None:
        return vectors
    with suppress(*NOT_ONE_TYPE, pa.ArrowNotImplementedError):
        column = pa.array(series.array if series.dtype != object else series, from_pandas=True)
        kind = getattr(column.type, "value_type", column.type)
        # Arrow would give all times one zone. Its extensions are such as `pandas.cut`'s intervals.
        times = series.dtype == object and pa.types.is_timestamp(kind)
        if not (times or isinstance(kind, pa.BaseExtensionType)):
            return column
    cells = series.astype(object).where(series.notna(), None).tolist()
    return picture_column(cells) if any(map(is_in_memory, cells[:16])) else text_column(cells)


def _from_arrays(cells: np.ndarray) -> Any:
    """None unless all are flat float arrays of one type. Arrow takes three times as long."""
    first = cells[0] if len(cells) else None
    if type(first) is not np.ndarray or first.ndim != 1 or first.dtype.char not in "fd":
        return None
    with suppress(TypeError, ValueError):
        values = np.concatenate(cells.tolist(), dtype=first.dtype, casting="no")
        ends = np.fromiter(map(len, cells), np.int64, len(cells)).cumsum()
        return pa.LargeListArray.from_arrays(np.r_[0, ends], values)
    return None


def _from_polars(series: Any) -> Any:
    kind = str(series.dtype)  # Arrow has no type for these.
    if kind == "Object":
        return typed_column(series.to_list())
    return (series.cast(str) if kind.endswith("Int128") else series).to_arrow()
