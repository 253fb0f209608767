"""From a batch's cells to Rows, whether they come from a file or a frame."""

from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from logitserve.errors import BadRows, InputError
from logitserve.ingest.cells import CellReader, ParsedColumn, Values
from logitserve.ingest.pictures import Pictures, turn_to_decode
from logitserve.ingest.vectors import is_list
from logitserve.ingest.wide import plain_columns
from logitserve.ingest.words import tokens_of
from logitserve.io.options import Reading
from logitserve.io.sources.base import Batch
from logitserve.io.sources.pictures import PictureFiles
from logitserve.model.column_reader import Column
from logitserve.model.fields import AnyField, Date, Image, Number, Text, Vector
from logitserve.model.fields.spelling import MISSING_QUANTITY, fold
from logitserve.model.names import find_columns, match_names
from logitserve.model.rows import Distinct, Rows, RowWarning
from logitserve.model.schema import Schema


def field_columns(schema: Schema, columns: list[str], table: str) -> list[str] | None:
    """The column of each field. None if the columns, in order, make up the model's one vector."""
    names = list(schema.places)
    if columns[:1] == ["file"] and len(columns) < 3 and schema.picture_fields == tuple(names):
        return list(match_names(names, columns).values()) or ["file"]  # As a folder has them.
    if schema.vector is None or match_names(names, columns):
        return find_columns(names, columns, table)
    if len(columns) != schema.vector.width:
        raise InputError(
            f"{table} has {len(columns):,} columns, but the model takes "
            f"{schema.vector.width:,} numbers, or a column of lists named {names[0]!r}"
        )
    return None


def read_fields(schema: Schema, batch: Batch, names: Sequence[str], reading: Reading) -> Rows:
    warnings: list[RowWarning] = []
    pairs = list(zip(schema.fields, names, strict=True))
    numbers = [name for field, name in pairs if isinstance(field, Number) and not field.decimal]
    plain = plain_columns(batch, numbers, reading)
    columns = [
        plain[name] if name in plain else _parse(field, batch, name, reading, warnings)
        for field, name in pairs
    ]
    with turn_to_decode(schema):
        rows = read_cells(schema, columns)
    if warnings:
        rows.warnings = sorted([*rows.warnings, *warnings], key=attrgetter("row"))
    return rows


def read_elements(schema: Schema, batch: Batch, names: Sequence[str], reading: Reading) -> Rows:
    columns = plain_columns(batch, names, reading)
    for name in names:
        if name not in columns:
            reader = CellReader(batch, name, reading)
            columns[name] = reader.numbers() if (truths := reader.truths()) is None else truths
    return schema.read_matrix(np.stack([columns[name] for name in names]).T)


def read_cells(schema: Schema, columns: Sequence[Any]) -> Rows:
    return schema.read_columns(list(map(_column, schema.fields, columns)))


def _parse(
    field: AnyField, batch: Batch, name: str, reading: Reading, warnings: list[RowWarning]
) -> ParsedColumn:
    if isinstance(field, Number):
        reader = CellReader(batch, name, reading, field.decimal)
        truths = reader.truths() if field.takes_booleans else None
        return reader.numbers() if truths is None else truths
    if isinstance(field, Date):
        reader = CellReader(batch, name, reading, field.order)
        moments = reader.dates(in_utc=field.zones == "utc")
        for zoned in (False, True):
            if warning := field.zone_warning(zoned):
                odd = np.flatnonzero((reader.zoned == zoned) & ~np.isnat(moments))
                warnings += [RowWarning(row, field.name, *warning) for row in odd.tolist()]
        return moments
    reader = CellReader(batch, name, reading)
    if isinstance(field, Image):
        return reader.read("vector") if is_list(reader.column.type) else reader.pictures()
    if isinstance(field, Vector) and field.pixels and not _holds_lists(reader):
        return reader.pictures()
    if not isinstance(field, Vector):
        return reader.read("values")
    try:
        return reader.read("vector")
    except BadRows:  # As text, rows may differ in form, as they may over HTTP.
        if not pa.types.is_string(reader.column.type):
            raise
        return reader.read("values")


def _holds_lists(reader: CellReader) -> bool:
    return not (isinstance(reader.source, PictureFiles) or reader.pictures().are_pictures())


def _column(field: AnyField, cells: ParsedColumn) -> Column:
    if isinstance(cells, Pictures):
        return Distinct(cells.values(), np.arange(len(cells)))
    if isinstance(cells, np.ndarray) and cells.dtype == object:  # Pictures, already decoded.
        return Distinct(cells.tolist(), np.arange(len(cells)))
    if not isinstance(cells, Values):
        return cells
    if isinstance(field, Vector):
        return Distinct(list(map(_from_json, cells.texts.to_pylist())), cells.codes)
    tokens = tokens_of(cells.texts, field.tokeniser) if isinstance(field, Text) else None
    return Distinct(cells.texts.to_pylist(), cells.codes, tokens)


def _from_json(text: str | None) -> object:
    with suppress(ValueError):
        return orjson.loads(text or "")
    return None if fold(text or "") in MISSING_QUANTITY else text
