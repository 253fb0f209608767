"""What every source has, whatever its format."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logitserve.errors import BadRows, InputError
from logitserve.io.inputs import Input
from logitserve.io.options import Kind
from logitserve.io.strings import python_values, text_edges
from logitserve.model.fields.spelling import shown
from logitserve.types import Integers

BATCH_CELLS = 2**22
BATCH_ROWS = 2**16


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a source. `place` says where one is: "a.csv, line 8"."""

    source: "Source"
    rows: pa.Table
    place: Callable[[int], str]

    def __len__(self) -> int:
        return int(self.rows.num_rows)

    def column(self, name: str) -> pa.Array:
        column = self.rows[name]
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()

    def take(self, kept: Integers) -> "Batch":
        return Batch(self.source, self.rows.take(kept), lambda row: self.place(int(kept[row])))

    def without_filler(self) -> "Batch":
        """Spreadsheets save empty rows, and files that were joined repeat their header."""
        if not self.source.is_sheet or len(self.source.columns) == 1:
            return self
        empty, header = np.ones((2, len(self)), bool)
        for name in self.source.columns:
            column = self.column(name)
            if pa.types.is_string(column.type):
                text = pc.ascii_trim_whitespace(column).fill_null("")
                empty &= np.diff(text_edges(text)) == 0
                header &= pc.equal(text, name).to_numpy(zero_copy_only=False)
            else:
                empty &= column.is_null().to_numpy(zero_copy_only=False)
                header[:] = False
            if not (empty.any() or header.any()):
                return self
        return self.take(np.flatnonzero(~(empty | header)))

    @contextmanager
    def naming_lines(self) -> Iterator[None]:
        """Report a fault in these rows by its line, column and value."""
        try:
            yield
        except BadRows as error:
            row, name, message = error.faults[0]
            place = self.source.name if row is None else self.place(row)
            if row is not None and name is not None:
                place += f", column {shown(name)}"
                if name in self.rows.column_names:
                    value = python_values(self.rows[name].slice(row, 1))[0]
                    place += " is empty" if value in ("", None) else f" holds {shown(str(value))}"
            raise InputError(f"{place}: {message}") from None


# A batch that is yet to be parsed, so that any thread can take that work.
LazyBatch: TypeAlias = Callable[[], Batch]


class Source(ABC):
    """Rows with named columns, whose layout has been worked out. It can be pickled.

    files: those that it reads, which a cluster's workers must see and no output may replace.
    is_sheet: whether it is a grid that people edit, and not a list of records.
    target: the column of labels, if the source itself says which that is.
    kinds: those that the format declares for its columns. The user's own come first.
    notes: what the user should hear of how it was read.
    conventions: what its cells show of how it writes numbers and dates, as that becomes known.
    """

    delimiter: str | None = None
    is_sheet = False
    takes_query = False
    target: str | None = None
    kinds: Mapping[str, Kind] = {}
    notes: tuple[str, ...] = ()

    def __init__(self, name: str, schema: pa.Schema, files: Sequence[Input] = ()) -> None:
        self.name, self.schema, self.files = name, schema, files
        self.columns: list[str] = schema.names
        self.conventions: dict[Any, Any] = {}
        if len(set(self.columns)) < len(self.columns):
            twice = next(name for name in self.columns if self.columns.count(name) > 1)
            raise InputError(f"{name} has two columns named {shown(twice)}; rename one")

    @abstractmethod
    def batches(self, partition: Any = None) -> Iterator[LazyBatch]:
        """All the rows in order, or only one partition's. They may be asked for many times."""

    def partitions(self) -> Iterable[Any]:
        """Keys to consecutive rows that different workers can read."""
        return [None]

    def numbered(self, parts: Iterable[Any], first: int = 1) -> Iterator[LazyBatch]:
        """Arrow tables or record batches as batches, whose rows are counted from `first`."""
        for rows in parts:
            table = rows if isinstance(rows, pa.Table) else pa.Table.from_batches([rows])
            yield partial(Batch, self, table, partial(self.row_place, first))
            first += len(rows)

    def find_file(self, name: str) -> os.PathLike[str]:
        """A file that a cell names: beside the source's own, or else in the working directory."""
        path = Path(os.path.expanduser(name))  # noqa: PTH111, which raises for an unknown user.
        beside = self.files[0].path.parent / path if self.files else path
        return path if os.path.lexists(path) and not os.path.lexists(beside) else beside

    def row_place(self, first: int, row: int) -> str:
        return f"{self.name}, row {first + row}"


def batches_of(sources: Iterable[Source]) -> Iterator[LazyBatch]:
    return (batch for source in sources for batch in source.batches())


def batch_rows(cells_in_a_row: float) -> int:
    return min(max(int(BATCH_CELLS / max(cells_in_a_row, 1)), 256), BATCH_ROWS)


def affordable_rows(memory: int, cells: float, size: float) -> int:
    """How many rows, each of `cells` cells and `size` bytes, can be encoded within `memory`."""
    # Bytes beyond what short cells take are probably words, which cost the most.
    row_cost = 256 + 16 * cells + 2 * size + 24 * max(size - 8 * cells, 0)
    # Each column has a fixed cost in a batch, which a wide table must spread over some rows.
    return max(int(memory / row_cost), min(max(int(cells), 8), 64))
