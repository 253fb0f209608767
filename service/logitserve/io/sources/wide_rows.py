"""Delimited text of thousands of columns, read as one column and then dealt out.

Arrow's reader takes some pages of memory for each column of each batch, however few its rows.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.csv

from logitserve.io.sources.quotes import Quotes

FEWEST_COLUMNS = 500
NEWLINE = ord("\n")


def wide_table(data: bytes, names: Sequence[str], quotes: Quotes) -> pa.Table | None:
    """What Arrow would read. None unless each line is a whole row."""
    if len(names) < FEWEST_COLUMNS or (b'"' in data and not quotes.all_close_at_once(data)):
        return None
    raw = np.append(np.frombuffer(data.replace(b"\r\n", b"\n"), np.uint8), np.uint8(NEWLINE))
    raw = raw[: len(raw) - data.endswith(b"\n")]
    marks = np.flatnonzero(raw == ord(quotes.delimiter))
    if b'"' in data:
        marks = marks[np.flatnonzero(raw == ord('"')).searchsorted(marks) % 2 == 0]
    before = marks.searchsorted(np.flatnonzero(raw == NEWLINE))
    if (np.diff(before, prepend=0) != len(names) - 1).any() or (raw == ord("\r")).any():
        return None
    raw[marks], rows = NEWLINE, len(before)
    del marks
    (cells,) = pyarrow.csv.read_csv(
        pa.BufferReader(raw),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(raw) + 2, column_names=["cell"]),
        pyarrow.csv.ParseOptions(delimiter=quotes.delimiter.decode(), ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(column_types={"cell": pa.string()}, check_utf8=False),
    ).columns
    by_column = cells.take(np.arange(len(cells), dtype=np.int32).reshape(rows, -1).T.ravel())
    return pa.table([by_column.slice(at, rows) for at in range(0, len(cells), rows)], list(names))
