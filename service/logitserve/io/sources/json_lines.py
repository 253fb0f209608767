"""JSON Lines: an object on each line. A key that a line lacks is a missing value."""

import json
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.json

from logitserve.errors import InputError
from logitserve.io.sources.base import Batch
from logitserve.io.sources.memory import as_type, common_type, typed_column
from logitserve.io.sources.text_file import RUN_BYTES, Run, TextFile
from logitserve.io.sources.text_table import TextTable

EXPECTED = "expected one whole JSON object on each line (JSON Lines), with nothing around it"


class JsonLines(TextTable):
    """Any line may add a key or change its type, so opening the file takes a pass over it."""

    def __init__(self, file: TextFile, memory: int) -> None:
        self.file, self.run_bytes = file, min(RUN_BYTES, memory // 16)
        self.start, _ = file.head(1)
        self.runs = []
        types: dict[str, pa.DataType] = {}
        for offset, data in self._runs():
            self.runs.append(Run(offset, len(data)))
            for column in self._read(offset, data, None).schema:
                # Arrow takes text that looks like a date for one, and would lose its spelling.
                found = pa.string() if pa.types.is_timestamp(column.type) else column.type
                types[column.name] = common_type(types.get(column.name, found), found)
        if not types:
            raise InputError(f"{file.name} is empty")
        super().__init__(file.name, pa.schema(types))

    def parts(self) -> Iterable[Run | None]:
        return self.runs if self.file.can_seek else [None]

    def _parse(self, offset: int, data: bytes) -> Batch:
        def place(row: int) -> str:
            lines = [number for number, line in enumerate(data.splitlines()) if line.strip()]
            return self.file.place(offset, lines[row])

        return Batch(self, self._read(offset, data, self.schema), place)

    def _read(self, offset: int, data: bytes, schema: pa.Schema | None) -> pa.Table:
        self.file.check_decodes(data, offset)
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
                    place = self.file.place(offset, number)
                    raise InputError(f"{place}: {EXPECTED}")
        return rows


def _loads(line: bytes) -> Any:
    try:
        # Python writes a gap as NaN, which is not JSON and which only its own parser reads.
        if b"NaN" in line:
            return json.loads(line, parse_constant=lambda word: None if word == "NaN" else word)
        return orjson.loads(line)
    except (ValueError, RecursionError):
        return None
