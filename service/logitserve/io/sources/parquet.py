"""Parquet, a row group at a time."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from logitserve.io.sources.base import (
    Batch,
    Piece,
    Table,
    affordable_rows,
    batch_rows,
    refusing_damage,
)
from logitserve.io.sources.wide_parquet import read_row_group


class Parquet(Table):
    def __init__(self, name: str, path: Path, memory: int) -> None:
        with refusing_damage(name, pa.ArrowInvalid, OSError), path.open("rb") as stream:
            file = pq.ParquetFile(stream)
        super().__init__(name, file.schema_arrow.remove_metadata())
        self.path, self.memory = path, memory
        self.group_rows = [file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)]

    def parts(self) -> Iterable[int]:
        return [group for group, rows in enumerate(self.group_rows) if rows]

    def pieces(self, part: int) -> Iterator[Piece]:
        first = 1 + sum(self.group_rows[:part])
        with refusing_damage(self.name, pa.ArrowInvalid, OSError), self.path.open("rb") as stream:
            file = pq.ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
            group = file.metadata.row_group(part)
            cells = sum(group.column(i).num_values for i in range(group.num_columns))
            cells, size = cells / group.num_rows, group.total_byte_size / group.num_rows
            step = min(batch_rows(cells), affordable_rows(self.memory, cells, size))
            for rows in read_row_group(file, part, step, 2 * self.memory):
                yield partial(Batch, self, pa.table(rows), partial(self._place, first))
                first += len(rows)

    def _place(self, first: int, row: int) -> str:
        return f"{self.name}, row {first + row}"
