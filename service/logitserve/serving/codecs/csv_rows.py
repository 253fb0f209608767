"""Rows as CSV: in training order, or by name if the first line names the fields."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from logitserve.errors import BadValue
from logitserve.model.fields import AnyField, Number, Text, Vector
from logitserve.model.fields.spelling import DecimalMark, parse_number
from logitserve.model.names import match_names
from logitserve.model.schema import Schema
from logitserve.serving.codecs import Rows, json_numbers
from logitserve.serving.codecs.json_text import LONGEST_ROW, loads, row_too_long
from logitserve.serving.refusal import Invalid, invalid

BATCH_BYTES = 2**18
BATCH_CELLS = 2**12

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))


def csv_batches(body: bytes, schema: Schema) -> Iterator[Rows]:
    stream = io.BytesIO(body)
    if schema.matrix_width and not any(_mark(field) == "," for field in schema.fields):
        yield from _numeric_batches(stream, schema.matrix_width)
    is_start = stream.tell() == 0
    text = io.TextIOWrapper(stream, "utf-8-sig", newline="")
    # With one column, a blank line is a row whose value is missing.
    has_one_column = len(schema.fields) == 1 and schema.vector is None
    reader = csv.reader(_lines(text), strict=True)
    records = (record or [""] for record in reader if record or has_one_column)
    try:
        first = next(records, None)
        if first is None:
            yield from [[]] * is_start  # The Schema says what it expected.
            return
        names = [field.name for field in schema.fields]
        is_header = is_start and len(match_names(names, first[:BATCH_CELLS])) == len(names)
        read = _named(schema, first) if is_header else _in_order(schema)
        rows = map(read, records if is_header else chain([first], records))
        size = 1 + BATCH_CELLS // len(first)
        yield list(islice(rows, size))
        yield from iter(lambda: list(islice(rows, size)), [])
    except UnicodeError:
        raise invalid("not CSV: the text must be UTF-8") from None
    except csv.Error as error:
        raise invalid(f"not CSV: {error}") from None


def _numeric_batches(stream: io.BytesIO, width: int) -> Iterator[np.ndarray]:
    """Lines of plain numbers are JSON but for brackets. It stops before any others."""
    while chunk := stream.read(BATCH_BYTES) + stream.readline(LONGEST_ROW):
        is_whole = len(chunk) < LONGEST_ROW and b"[" not in chunk and b"]" not in chunk
        # A return alone ends a line, where JSON would take it for a space.
        is_whole = is_whole and (b"\r" not in chunk or chunk.count(b"\r") == chunk.count(b"\r\n"))
        text = b"[[%s]]" % chunk.rstrip().replace(b"\n", b"],[")
        if not is_whole or (rows := json_numbers.numbers(text, (width,))) is None:
            stream.seek(-len(chunk), io.SEEK_CUR)
            return
        yield rows


def _lines(text: io.TextIOWrapper) -> Iterator[str]:
    while line := text.readline(LONGEST_ROW):
        if len(line) == LONGEST_ROW:
            raise row_too_long()
        yield line


def _in_order(schema: Schema) -> Callable[[list[str]], Any]:
    if schema.vector is not None:
        return lambda record: [_number(".", cell) for cell in record]
    rules = list(map(_rule, schema.fields))
    return lambda record: _typed(rules, record) if len(record) == len(rules) else record


def _named(schema: Schema, header: list[str]) -> Callable[[list[str]], Any]:
    if len(set(header)) < len(header):
        raise invalid("the CSV header names a column twice")
    matches = match_names([field.name for field in schema.fields], header)
    by_column = {matches[field.name]: _rule(field) for field in schema.fields}
    rules = [by_column.get(name, str) for name in header]

    def read(record: list[str]) -> dict[str, Any]:
        if len(record) != len(header):
            raise invalid(f"a line has {len(record)} values, and the CSV header {len(header)}")
        return dict(zip(header, _typed(rules, record), strict=True))

    return read


def _typed(rules: Sequence[Callable[[str], Any]], record: list[str]) -> list[Any]:
    return [rule(cell) for rule, cell in zip(rules, record, strict=True)]


def _rule(field: AnyField) -> Callable[[str], Any]:
    """From a cell to the value that JSON would hold. What does not read is left to the field."""
    if isinstance(field, Number):
        return partial(_number, field.decimal)
    if isinstance(field, Vector):
        return _vector
    return str if isinstance(field, Text) else lambda cell: cell or None


def _mark(field: AnyField) -> DecimalMark | None:
    return field.decimal if isinstance(field, Number) else None


def _number(mark: DecimalMark | None, cell: str) -> Any:
    with suppress(BadValue):
        return parse_number(cell, mark or ("." if "," not in cell else None))
    return cell


def _vector(cell: str) -> Any:
    with suppress(Invalid):
        return loads(cell.encode())
    return cell or None
