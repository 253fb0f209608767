"""Parquet, a row group at a time."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from typing import IO, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from logitserve.execution.scratch import explaining_failure, scratch_file
from logitserve.io.inputs import Input
from logitserve.io.options import Reading
from logitserve.io.sources.arrow import DAMAGE, as_schema, plain_schema
from logitserve.io.sources.base import LazyBatch, Source, affordable_rows, batch_rows

# Writers cut both dictionaries and pages at 1 MiB.
MOST_HELD_FOR_A_COLUMN = 2**21


class Parquet(Source):
    def __init__(self, file: Input, reading: Reading, wanted: Collection[str]) -> None:
        with (file := file.seekable()).open(*DAMAGE) as stream:
            reader = _reader(stream)
        super().__init__(file.name, plain_schema(reader.schema_arrow), [file])
        self.memory, metadata = reading.batch_memory, reader.metadata
        self.group_rows = [metadata.row_group(i).num_rows for i in range(reader.num_row_groups)]

    def partitions(self) -> Iterable[int]:
        return [group for group, rows in enumerate(self.group_rows) if rows]

    def batches(self, partition: int | None = None) -> Iterator[LazyBatch]:
        with self.files[0].open(*DAMAGE) as stream:
            reader = _reader(stream)
            for index in self.partitions() if partition is None else [partition]:
                group = reader.metadata.row_group(index)
                cells = sum(group.column(i).num_values for i in range(group.num_columns))
                cells, size = cells / group.num_rows, group.total_byte_size / group.num_rows
                step = min(batch_rows(cells), affordable_rows(self.memory, cells, size))
                rows = read_row_group(reader, index, step, 2 * self.memory)
                yield from self.numbered(
                    as_schema(rows, self.schema), 1 + sum(self.group_rows[:index])
                )


def _reader(stream: IO[bytes]) -> pq.ParquetFile:
    # In nanoseconds, Spark's and Hive's 9999-12-31 would wrap round to 1816.
    return pq.ParquetFile(
        stream, buffer_size=2**16, pre_buffer=False, coerce_int96_timestamp_unit="us"
    )


def read_row_group(
    file: pq.ParquetFile, group: int, rows: int, memory: int
) -> Iterator[pa.RecordBatch]:
    """In batches of `rows`, with the reader holding no more than about `memory`.

    The reader holds a dictionary and a page for every column, however short the batches. So a wide
    group is copied to disk a few columns at a time, in a form that can be read with no state.
    """
    layout, names = file.metadata.row_group(group), file.schema_arrow.names
    sizes = (layout.column(index).total_uncompressed_size for index in range(layout.num_columns))
    held = sum(min(2 * size, MOST_HELD_FOR_A_COLUMN) for size in sizes)
    if held <= memory:
        yield from file.iter_batches(rows, [group], use_threads=False)
        return
    width = max(len(names) * memory // held, 1)
    with ExitStack() as stack:
        copies = []
        for start in range(0, len(names), width):
            batches = file.iter_batches(rows, [group], names[start : start + width], False)
            copies.append(_copied(batches, stack.enter_context(scratch_file())))
        for parts in zip(*copies, strict=True):
            columns = [column for part in parts for column in part.columns]
            yield pa.RecordBatch.from_arrays(columns, names)


def _copied(batches: Iterator[pa.RecordBatch], file: BinaryIO) -> pa.RecordBatchReader:
    first = next(batches)
    with explaining_failure():
        with pa.ipc.new_stream(file, first.schema) as writer:
            for batch in chain([first], batches):
                writer.write(batch)
        file.seek(0)
    return pa.ipc.open_stream(file)
