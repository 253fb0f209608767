"""A folder's many small files, read as a few tables, since each batch has a fixed cost."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, groupby
from os import PathLike
from pathlib import Path

import pyarrow as pa

from logitserve.execution.threads import even_slices
from logitserve.io.sources.base import (
    Batch,
    LazyBatch,
    Source,
    affordable_rows,
    batch_rows,
    batches_of,
)
from logitserve.model.pictures.files import is_path

SMALL_BYTES = 2**17
FEWEST_FILES, MOST_FILES, FILES_IN_A_BATCH = 32, 1024, 128


def joined_if_small(sources: Sequence[Source], memory: int) -> list[Source]:
    result: list[Source] = []
    for layout, alike in groupby(sources, _layout):
        run = list(alike)
        if layout is None or len(run) < FEWEST_FILES or _names_pictures(run[0]):
            result += run
        else:
            count = -(-len(run) // MOST_FILES)
            result += [_Joined(run[span], memory) for span in even_slices(len(run), count)]
    return result


class _Joined(Source):
    """Files of one layout. As in one file, a cell of any can settle how dates are written."""

    def __init__(self, parts: Sequence[Source], memory: int) -> None:
        first = parts[0]
        super().__init__(first.name, first.schema, [part.files[0] for part in parts])
        self.parts, self.memory = parts, memory
        self.delimiter, self.is_sheet = first.delimiter, first.is_sheet
        self.target, self.kinds, self.takes_query = first.target, first.kinds, first.takes_query
        self.folders = {file.path.parent for file in self.files}

    def batches(self, partition: None = None) -> Iterator[LazyBatch]:
        held: list[Batch] = []
        rows = size = 0
        for load in batches_of(self.parts):
            held.append(batch := load())
            rows, size = rows + len(batch), size + batch.rows.get_total_buffer_size()
            cells = len(self.columns)
            most = min(batch_rows(cells), affordable_rows(self.memory, cells, size / (rows or 1)))
            if 2 * rows >= most or len(held) == FILES_IN_A_BATCH:
                yield partial(self._batch, held)
                held, rows, size = [], 0, 0
        if held:
            yield partial(self._batch, held)

    def find_file(self, name: str) -> PathLike[str]:
        """It is not known beside which of the folders to look."""
        return super().find_file(name) if len(self.folders) == 1 else Path(name)

    def _batch(self, parts: list[Batch]) -> Batch:
        starts = list(accumulate(map(len, parts), initial=0))

        def place(row: int) -> str:
            part = bisect_right(starts, row) - 1
            return parts[part].place(row - starts[part])

        return Batch(self, pa.concat_tables(part.rows for part in parts).combine_chunks(), place)


def _layout(source: Source) -> object:
    """None for a source that is read alone."""
    if not source.columns or source.notes or len(source.files) != 1:
        return None
    if source.files[0].is_folder() or (source.files[0].size() or 0) > SMALL_BYTES:
        return None
    return type(source), source.schema, source.delimiter, source.target, source.kinds


def _names_pictures(source: Source) -> bool:
    """A path in a cell starts from its own file's folder."""
    rows = (load().rows.slice(0, 16) for load in source.batches())
    columns = (
        column for column in next(rows, pa.table({})) if not pa.types.is_temporal(column.type)
    )
    return any(isinstance(cell, str) and is_path(cell) for c in columns for cell in c.to_pylist())
