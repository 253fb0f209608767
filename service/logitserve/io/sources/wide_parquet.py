"""A Parquet row group that is too wide to read at once.

The reader holds a dictionary and a page for every column, however short the batches. So such a
group is copied to disk a slab of columns at a time, in a form that can be read with no state.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from logitserve.execution.scratch import explaining_failure, scratch_file

# Writers cut both dictionaries and pages at 1 MiB.
MOST_HELD_FOR_A_COLUMN = 2**21


def read_row_group(
    file: pq.ParquetFile, group: int, rows: int, memory: int
) -> Iterator[pa.RecordBatch]:
    """In batches of `rows`, with the reader holding no more than about `memory`."""
    layout, names = file.metadata.row_group(group), file.schema_arrow.names
    sizes = (layout.column(index).total_uncompressed_size for index in range(layout.num_columns))
    held = sum(min(2 * size, MOST_HELD_FOR_A_COLUMN) for size in sizes)
    if held <= memory:
        yield from file.iter_batches(rows, [group], use_threads=False)
        return
    width = max(len(names) * memory // held, 1)
    with ExitStack() as stack:
        slabs = []
        for start in range(0, len(names), width):
            batches = file.iter_batches(rows, [group], names[start : start + width], False)
            slabs.append(_copied(batches, stack.enter_context(scratch_file())))
        for parts in zip(*slabs, strict=True):
            columns = [column for part in parts for column in part.columns]
            yield pa.RecordBatch.from_arrays(columns, names)


def _copied(batches: Iterator[pa.RecordBatch], file: BinaryIO) -> Iterable[pa.RecordBatch]:
    first = next(batches)
    with explaining_failure():
        with pa.ipc.new_stream(file, first.schema) as writer:
            for batch in chain([first], batches):
                writer.write(batch)
        file.seek(0)
    copies: Iterable[pa.RecordBatch] = pa.ipc.open_stream(file)
    return copies
