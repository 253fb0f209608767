"""JSON Lines: an object on each line. A key that a line lacks is a missing value."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from logitserve.errors import InputError
from logitserve.execution.threads import ordered_map
from logitserve.io.inputs import Input
from logitserve.io.options import Reading
from logitserve.io.sources.base import Batch
from logitserve.io.sources.memory import as_type, common_type, text_column, typed_column
from logitserve.io.sources.text import CHUNK_BYTES, TextSource
from logitserve.model.fields.spelling import shown
from logitserve.types import Integers

SAMPLE_BYTES = 2**13
DEEPEST = 50
TOO_DEEP = f"lists and objects are nested over {DEEPEST} deep"
# Each key costs a cell in every row, so rows that hardly share their keys cannot be a table.
MOST_NESTED_KEYS, MOST_CELLS_FOR_A_BYTE, FEW_CELLS = 1000, 16, 2**22
# Stands for objects whose keys are data, such as {"order 17": 2}. No field takes it.
OPAQUE = pa.json_()


class JsonLines(TextSource):
    """Any line may add a key or change its type, so opening the file takes a pass over it."""

    expected = "expected one whole JSON object on each line (JSON Lines)"

    def __init__(self, file: Input, reading: Reading, wanted: Collection[str]) -> None:
        self.begin(file, reading.encoding)
        self.chunk_bytes = min(CHUNK_BYTES, reading.batch_memory // 16)
        types: dict[str, pa.DataType] = {}
        rows = size = 0
        for schema, count, length in ordered_map(self._survey, self.chunks()):
            for column in schema:
                types[column.name] = _joint_type(types.get(column.name, column.type), column.type)
            rows, size = rows + count, size + length
            self._check_keys(len(types), rows, size)
        if not types:
            raise InputError(f"{file.name} is empty")
        super().__init__(file.name, pa.schema(types), [file])

    def lines(self, offset: int, data: bytes) -> bytes:
        """The chunk with one object on each line."""
        return data

    def parse(self, offset: int, data: bytes) -> Batch:
        lines = self.lines(offset, data)
        rows = _arrow_table(lines, self.schema)
        if rows is None:
            columns = dict(self._columns(offset, data, lines, self.schema))
            rows = pa.table(columns, schema=self.schema)
        return Batch(self, rows, partial(self.line_place, offset, data))

    def _survey(self, chunk: tuple[int, bytes]) -> tuple[pa.Schema, int, int]:
        """Arrow would infer a chunk's types at any cost, so it is held to those of a few lines."""
        offset, data = chunk
        self.check_decodes(data, offset)
        lines = self.lines(offset, data)
        sample = lines[: lines.find(b"\n", SAMPLE_BYTES) + 1 or None]
        schema = pa.schema((n, c.type) for n, c in self._columns(offset, data, sample))
        table = _arrow_table(lines, schema) if len(sample) < len(lines) else None
        if table is None and len(sample) < len(lines) and _is_tame(lines):
            table = _arrow_table(lines, None)
        if table is None or any(map(_may_be_rounded, table.columns)):
            if len(sample) < len(lines):
                schema = pa.schema((n, c.type) for n, c in self._columns(offset, data, lines))
            return schema, _count(lines), len(data)
        # Arrow takes text that looks like a date for one, and would lose its spelling.
        types = [pa.string() if pa.types.is_timestamp(t) else t for t in table.schema.types]
        return pa.schema(zip(table.column_names, types, strict=True)), len(table), len(data)

    def _columns(
        self, offset: int, data: bytes, lines: bytes, schema: pa.Schema | None = None
    ) -> Iterator[tuple[str, pa.Array]]:
        """For a key with values of several types, or a line that is at fault."""
        rows: list[dict[str, Any]] = []
        for line in filter(bytes.strip, lines.splitlines()):
            if is_too_deep(line):
                raise InputError(f"{self.line_place(offset, data, len(rows))}: {TOO_DEEP}")
            if not isinstance(row := loads(line), dict):
                raise self.unexpected(self.line_place(offset, data, len(rows)), line)
            rows.append(row)
        keys = schema.names if schema else dict.fromkeys(chain.from_iterable(rows))
        self._check_keys(len(keys), len(rows), len(lines))
        for key in keys:
            kind = schema.field(key).type if schema else None
            yield key, json_column([row.get(key) for row in rows], kind)

    def unexpected(self, place: str, text: bytes) -> InputError:
        """Quotes the text from where it stops being JSON."""
        text, fault = text.strip(), 0
        try:
            json.loads(line := text[: 2**20].decode(errors="replace"))
        except json.JSONDecodeError as error:
            fault = error.pos
        except (ValueError, RecursionError):
            pass
        if found := " ".join(line[fault : fault + 100].split()):
            return InputError(f"{place}: {self.expected}, but found {shown(found)}")
        return InputError(f"{place}: {self.expected}; is it cut off?")

    def _check_keys(self, keys: int, rows: int, size: int) -> None:
        if keys * rows > FEW_CELLS + MOST_CELLS_FOR_A_BYTE * size:
            raise InputError(
                f"{self.file.name} has {keys:,} different keys in {rows:,} rows, and each would be "
                "a column; put what varies in the values, or save the rows as LibSVM"
            )


def loads(text: bytes) -> Any:
    """None if it is not JSON. Integers of any size stay exact."""
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(text)
    with suppress(ValueError, RecursionError):
        # Python writes a gap as NaN, which is not JSON and which only its own parser reads.
        if b"NaN" in text or b"Infinity" in text:
            value = json.loads(text, parse_constant=lambda word: None if word == "NaN" else word)
            if b"\\u" in text:
                msgspec.json.encode(value)  # Raises for half of a surrogate pair.
            return value
    return None


def json_column(cells: list[Any], kind: pa.DataType | None = None) -> pa.Array:
    if kind == OPAQUE or (kind is None and _nested_keys(cells) > MOST_NESTED_KEYS):
        texts = [None if cell is None else msgspec.json.encode(cell) for cell in cells]
        return pa.array(texts, pa.string()).cast(OPAQUE)
    if kind == pa.string():
        return text_column(cells)
    return typed_column(cells) if kind is None else as_type(typed_column(cells), kind)


def outside_strings(data: bytes, marks: bytes) -> Integers:
    """Where each of the characters `marks` is, other than within a string."""
    plain = data.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in data else data
    table = bytes(1 if byte in marks else 2 * (byte == ord('"')) for byte in range(256))
    kinds = np.frombuffer(plain.translate(table), np.uint8)
    places = np.flatnonzero(kinds != 0)
    quotes = kinds[places] == 2
    return places.compress(~(quotes | np.logical_xor.accumulate(quotes)))


def is_too_deep(data: bytes) -> bool:
    return data.count(b"[") + data.count(b"{") > DEEPEST and bool(_depths(data).max() > DEEPEST)


def _depths(data: bytes) -> Integers:
    brackets = np.frombuffer(data, np.uint8)[outside_strings(data, b"[]{}")]
    return np.cumsum(np.append(0, np.where(np.isin(brackets, list(b"[{")), 1, -1)))


def _is_tame(lines: bytes) -> bool:
    """Whether it has few keys and no deep nesting."""
    keys = set(re.findall(rb'"([^"]*+)"\s*+:', lines))
    return len(keys) <= MOST_NESTED_KEYS and not is_too_deep(lines)


def _nested_keys(cells: list[Any]) -> int:
    keys: set[tuple[int, str]] = set()
    for depth in range(DEEPEST):
        objects = [cell for cell in cells if isinstance(cell, dict)]
        lists = [cell for cell in cells if isinstance(cell, list) and cell]
        keys.update((depth, key) for key in set().union(*objects))
        nested = (each for each in lists if not isinstance(each[0], int | float | str))
        if not (cells := [*chain(*map(dict.values, objects)), *chain(*nested)]):
            break
    return len(keys)


def _joint_type(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    if OPAQUE in (one, other):
        return OPAQUE
    kind = common_type(one, other)
    return OPAQUE if pa.types.is_nested(kind) and str(kind).count(":") > MOST_NESTED_KEYS else kind


def _may_be_rounded(column: pa.ChunkedArray) -> bool:
    """Arrow reads an integer beyond 64 bits as a float, which would merge ids."""
    return column.type == pa.float64() and (pc.max(pc.abs(column)).as_py() or 0) >= 2**63


def _count(lines: bytes) -> int:
    return sum(map(bool, map(bytes.strip, lines.splitlines())))


def _arrow_table(lines: bytes, schema: pa.Schema | None) -> pa.Table | None:
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        table = pyarrow.json.read_json(
            pa.BufferReader(lines),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines) + 1),
            pyarrow.json.ParseOptions(schema, False, "error" if schema else "infer"),
        )
        table.validate()
        if len(table) == _count(lines):
            return table
    return None
