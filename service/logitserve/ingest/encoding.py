"""From a batch's cells to Rows."""

from collections.abc import Sequence
from typing import Any

from logitserve.ingest.cells import Cells, Values
from logitserve.ingest.words import tokens_of
from logitserve.model.column_reader import Column
from logitserve.model.fields import AnyField, Text
from logitserve.model.rows import Distinct, Rows
from logitserve.model.schema import Schema


def read_cells(schema: Schema, columns: Sequence[Any]) -> Rows:
    return schema.read_columns(list(map(_column, schema.fields, columns)))


def _column(field: AnyField, cells: Cells) -> Column:
    if not isinstance(cells, Values):
        return cells
    tokens = tokens_of(cells.texts) if isinstance(field, Text) else None
    return Distinct(cells.texts.to_pylist(), cells.codes, tokens)
