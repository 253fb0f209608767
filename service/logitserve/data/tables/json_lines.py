"""JSON Lines: an object on each line. A key that a line lacks is a missing value."""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import orjson
import pyarrow as pa

from logitserve.data.tables.base import Batch, Piece, Table
from logitserve.data.tables.memory import as_type, common_type, typed_column
from logitserve.data.tables.text_file import RUN_BYTES, Run, TextFile, last_line_end
from logitserve.errors import InputError


class JsonLines(Table):
    """Any line may add a key or change its type, so opening the file takes a pass over it."""

    def __init__(self, file: TextFile) -> None:
        self.file = file
        self.start, _ = file.head(1)
        self.runs = []
        types: dict[str, pa.DataType] = {}
        for offset, data in self._runs():
            self.runs.append(Run(offset, len(data)))
            rows = self._objects(offset, data)
            for key in dict.fromkeys(chain.from_iterable(rows)):
                found = typed_column([row.get(key) for row in rows]).type
                types[key] = common_type(types.get(key, found), found)
        super().__init__(file.name, pa.schema(types))

    def parts(self) -> Iterable[Run | None]:
        return self.runs if self.file.can_seek else [None]

    def pieces(self, part: Run | None) -> Iterator[Piece]:
        if part is None:
            yield from (partial(self._parse, *run) for run in self._runs())
        else:
            yield lambda: self._parse(part.offset, self.file.read(part))

    def _runs(self) -> Iterator[tuple[int, bytes]]:
        def cut(data: bytes, _: int, final: bool) -> int:
            return len(data) if final else last_line_end(data)

        return self.file.runs(self.start, RUN_BYTES, cut)

    def _parse(self, offset: int, data: bytes) -> Batch:
        rows = self._objects(offset, data)
        columns = [
            as_type(typed_column([row.get(f.name) for row in rows]), f.type) for f in self.schema
        ]

        def place(row: int) -> str:
            lines = [number for number, line in enumerate(data.splitlines()) if line.strip()]
            return self.file.place(offset, lines[row])

        return Batch(self, pa.table(columns, schema=self.schema), place)

    def _objects(self, offset: int, data: bytes) -> list[dict[str, Any]]:
        self.file.check_decodes(data, offset)
        rows = []
        for number, line in enumerate(data.splitlines()):
            if line.strip():
                rows.append(row := _loads(line))
                if not isinstance(row, dict):
                    place = self.file.place(offset, number)
                    raise InputError(f"{place}: expected one whole JSON object on each line")
        return rows


def _loads(line: bytes) -> object:
    try:
        # Python writes a gap as NaN, which is not JSON and which only its own parser reads.
        if b"NaN" in line:
            return json.loads(line, parse_constant=lambda word: None if word == "NaN" else word)
        return orjson.loads(line)
    except (ValueError, RecursionError):
        return None
