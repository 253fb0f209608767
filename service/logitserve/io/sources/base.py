"""What every table has, whatever its format."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from gzip import BadGzipFile
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logitserve.errors import BadRows, InputError
from logitserve.io.strings import text_edges
from logitserve.model.fields.spelling import shown
from logitserve.types import Integers

BATCH_CELLS = 2**22
BATCH_ROWS = 2**16


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a table. `place` says where one is: "a.csv, line 8"."""

    table: "Table"
    rows: pa.Table
    place: Callable[[int], str]

    def __len__(self) -> int:
        return int(self.rows.num_rows)

    def column(self, name: str) -> pa.Array:
        column = self.rows[name]
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()

    def take(self, kept: Integers) -> "Batch":
        return Batch(self.table, self.rows.take(kept), lambda row: self.place(int(kept[row])))

    def without_filler(self) -> "Batch":
        """Spreadsheets save empty rows, and files that were joined repeat their header."""
        if not self.table.is_sheet or len(self.table.columns) == 1:
            return self
        empty, header = np.ones((2, len(self)), bool)
        for name in self.table.columns:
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
            place = self.table.name if row is None else self.place(row)
            if row is not None and name is not None:
                place += f", column {shown(name)}"
                if name in self.rows.column_names:
                    value = self.rows[name][row].as_py()
                    place += " is empty" if value in ("", None) else f" holds {shown(str(value))}"
            raise InputError(f"{place}: {message}") from None


# A batch that is yet to be parsed, so that any thread can take that work.
Piece: TypeAlias = Callable[[], Batch]


class Table(ABC):
    """A file, a sheet or a DataFrame whose layout has been worked out. It can be pickled.

    is_sheet: whether it is a grid that people edit, and not a list of records.
    findings: what its cells show of how it writes numbers and dates, as that becomes known.
    """

    delimiter: str | None = None
    is_sheet = False

    def __init__(self, name: str, schema: pa.Schema) -> None:
        self.name, self.schema = name, schema
        self.columns: list[str] = schema.names
        self.findings: dict[Any, Any] = {}
        if len(set(self.columns)) < len(self.columns):
            twice = next(name for name in self.columns if self.columns.count(name) > 1)
            raise InputError(f"{name} has two columns named {shown(twice)}; rename one")

    @abstractmethod
    def parts(self) -> Iterable[Any]:
        """Keys to runs of rows, in order, that can be read apart from each other."""

    @abstractmethod
    def pieces(self, part: Any) -> Iterator[Piece]: ...


@dataclass(frozen=True)
class Partition:
    """A run of a table's rows that any process which sees the file can read."""

    table: Table
    part: Any

    def pieces(self) -> Iterator[Piece]:
        return self.table.pieces(self.part)


def partitions_of(tables: Iterable[Table]) -> Iterator[Partition]:
    return (Partition(table, part) for table in tables for part in table.parts())


def pieces_of(tables: Iterable[Table]) -> Iterator[Piece]:
    return (piece for partition in partitions_of(tables) for piece in partition.pieces())


def batch_rows(cells_in_a_row: float) -> int:
    return min(max(int(BATCH_CELLS / max(cells_in_a_row, 1)), 256), BATCH_ROWS)


def affordable_rows(memory: int, cells: float, size: float) -> int:
    """How many rows, each of `cells` cells and `size` bytes, can be encoded within `memory`."""
    # Bytes beyond what short cells take are probably words, which cost the most.
    row_cost = 256 + 16 * cells + 2 * size + 24 * max(size - 8 * cells, 0)
    return max(int(memory / row_cost), 64)


@contextmanager
def refusing_damage(name: str, *errors: type[Exception]) -> Iterator[None]:
    signs: tuple[type[Exception], ...] = (EOFError, BadGzipFile, zlib.error, *errors)
    try:
        yield
    except signs as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise InputError(f"{name} is damaged or cut off: {error}") from None
