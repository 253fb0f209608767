"""JSON Lines: an object on each line. A key that a line lacks is a missing value."""

import json
from collections.abc import Collection
from contextlib import suppress
from itertools import chain
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.json

from logitserve.errors import InputError
from logitserve.io.inputs import Input
from logitserve.io.options import Reading
from logitserve.io.sources.base import Batch
from logitserve.io.sources.memory import as_type, common_type, typed_column
from logitserve.io.sources.text import CHUNK_BYTES, TextSource

EXPECTED = "expected one whole JSON object on each line (JSON Lines), with nothing around it"


class JsonLines(TextSource):
    """Any line may add a key or change its type, so opening the file takes a pass over it."""

    def __init__(self, file: Input, reading: Reading, wanted: Collection[str]) -> None:
        self.head(file, reading.encoding, 1)
        self.chunk_bytes = min(CHUNK_BYTES, reading.batch_memory // 16)
        types: dict[str, pa.DataType] = {}
        for offset, data in self.chunks():
            for column in self._read(offset, data, None).schema:
                # Arrow takes text that looks like a date for one, and would lose its spelling.
                found = pa.string() if pa.types.is_timestamp(column.type) else column.type
                types[column.name] = common_type(types.get(column.name, found), found)
        if not types:
            raise InputError(f"{file.name} is empty")
        super().__init__(file.name, pa.schema(types), [file])

    def parse(self, offset: int, data: bytes) -> Batch:
        def place(row: int) -> str:
            lines = [number for number, line in enumerate(data.splitlines()) if line.strip()]
            return self.place(offset, lines[row])

        return Batch(self, self._read(offset, data, self.schema), place)

    def _read(self, offset: int, data: bytes, schema: pa.Schema | None) -> pa.Table:
        self.check_decodes(data, offset)
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            table = pyarrow.json.read_json(
                pa.BufferReader(data),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
                pyarrow.json.ParseOptions(explicit_schema=schema),
            )
            table.validate()
            if len(table) == sum(map(bool, map(bytes.strip, data.splitlines()))):
                return table
        # A key with values of several types, or a line that is at fault.
        rows = self._objects(offset, data)
        keys = schema.names if schema else dict.fromkeys(chain.from_iterable(rows))
        columns = {key: typed_column([row.get(key) for row in rows]) for key in keys}
        if schema:
            columns = {each.name: as_type(columns[each.name], each.type) for each in schema}
        return pa.table(columns)

    def _objects(self, offset: int, data: bytes) -> list[dict[str, Any]]:
        rows = []
        for number, line in enumerate(data.splitlines()):
            if line.strip():
                rows.append(row := _loads(line))
                if not isinstance(row, dict):
                    raise InputError(f"{self.place(offset, number)}: {EXPECTED}")
        return rows


def _loads(line: bytes) -> Any:
    try:
        # Python writes a gap as NaN, which is not JSON and which only its own parser reads.
        if b"NaN" in line:
            return json.loads(line, parse_constant=lambda word: None if word == "NaN" else word)
        return orjson.loads(line)
    except (ValueError, RecursionError):
        return None
