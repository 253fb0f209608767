"""A table that is held whole: a sheet or a DataFrame."""

import base64
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from logitserve.io.sources.base import LazyBatch, Source, batch_rows
from logitserve.io.strings import python_values
from logitserve.model.fields.spelling import as_text

NOT_ONE_TYPE = (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError)


class MemorySource(Source):
    def __init__(self, name: str, rows: pa.Table, first_row: int = 0) -> None:
        super().__init__(name, rows.schema)
        self.rows, self.first_row = rows, first_row

    def batches(self, partition: None = None) -> Iterator[LazyBatch]:
        step = batch_rows(len(self.columns) / 4)  # Slices cost no memory, so they can be long.
        slices = (self.rows.slice(start, step) for start in range(0, len(self.rows), step))
        return self.numbered(slices, self.first_row)


def typed_column(cells: Sequence[Any]) -> pa.Array:
    """A column of the cells' type if they share one, and otherwise of text."""
    types = set(map(type, cells)) - {type(None)}
    if len(types) < 2 or types == {int, float}:
        with suppress(*NOT_ONE_TYPE):
            # Beside a signed integer, an unsigned one could wrap round.
            if (column := pa.array(cells)).type != pa.uint64():
                return column
    return text_column(cells)


def text_column(cells: Sequence[Any]) -> pa.Array:
    return pa.array([cell if cell is None else cell_text(cell) for cell in cells], pa.string())


def cell_text(cell: object) -> str:
    cell = cell.tolist() if isinstance(cell, np.ndarray) else cell
    if isinstance(cell, bytes):
        return base64.b64encode(cell).decode()
    if isinstance(cell, list | dict):
        return msgspec.json.encode(cell, enc_hook=str).decode()
    return cell if isinstance(cell, str) else as_text(cell)


def common_type(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    """The type that both widen to, or else text."""
    try:
        schemas = [pa.schema({"": one}), pa.schema({"": other})]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except NOT_ONE_TYPE:
        return pa.string()


def as_type(column: pa.Array, kind: pa.DataType) -> pa.Array:
    if column.type == kind:
        return column
    return (
        text_column(python_values(column)) if kind == pa.string() else column.cast(kind, safe=False)
    )
