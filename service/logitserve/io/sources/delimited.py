"""CSV and its kin, with every cell read as text."""

import csv
import io
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from logitserve.errors import InputError
from logitserve.io.inputs import Input, plain_name
from logitserve.io.options import Reading
from logitserve.io.sources.base import Batch, affordable_rows
from logitserve.io.sources.header import HEAD_ROWS
from logitserve.io.sources.layout import find_layout, records, single_spaced
from logitserve.io.sources.quotes import Quotes, with_doubled_quotes
from logitserve.io.sources.text import CHUNK_BYTES, TextSource, last_line_end
from logitserve.io.sources.wide_rows import wide_table

# Work on a column has a fixed cost in each batch, so a wide table gets longer chunks.
ROWS_IN_A_WIDE_CHUNK, FEWEST_ROWS = 8192, 1024
LONGEST_CHUNK = 2**28


class Delimited(TextSource):
    """
    spaced: whether each delimiter has a space after it.
    escaped: whether it looks like R's, which puts a backslash before a quote in a cell.
    """

    delimiter: str
    is_sheet = True

    def __init__(self, file: Input, reading: Reading, wanted: Collection[str]) -> None:
        self.begin(file, reading.encoding)
        lines, suffix = self.head(HEAD_ROWS), plain_name(file.name).suffix.lower()
        self.layout = layout = find_layout(lines, wanted, reading.header, suffix)
        if not layout.names:
            raise InputError(f"{file.name} is empty")
        super().__init__(file.name, pa.schema([(n, pa.string()) for n in layout.names]), [file])
        self.delimiter, mark = layout.delimiter, layout.delimiter.encode()
        self.quotes = Quotes(self.delimiter, layout.width, lines[layout.lines_above :][:HEAD_ROWS])
        self.start += sum(map(len, lines[: layout.lines_above]))
        top = lines[max(layout.lines_above - 1, 0)]
        self.spaced = mark != b" " and top.count(mark + b" ") == top.count(mark) > 0
        self.escaped = top.startswith(b'"') and (
            mark == b" " or top.count(mark) + 2 == layout.width
        )
        self.chunk_bytes = _chunk_bytes(lines, layout.width, reading.batch_memory)

    def rows_end(self, data: bytes, offset: int, final: bool) -> int:
        end = super().rows_end(data, offset, final)
        lines, cells = self._standard(data[:end]) if b'"' in data else b"", []
        for start, close, is_stray in self.quotes.doubtful(lines):
            if is_stray and self.quotes.may_be_text:
                continue
            ill_closed = self.quotes.is_ill_closed(lines, close) and (final or close is not None)
            if is_stray or (ill_closed and (close is None or last_line_end(lines[start:close]))):
                fault = "would swallow the rows below it" if is_stray else "is never closed"
                raise InputError(
                    f'{self.place(offset + start)}: a quote (") opens here and {fault}'
                )
            cells.append((start, close or end + 1))
        for start, close in reversed(cells):
            if close <= end:
                break
            end = last_line_end(data, start) if start else 0
        return end

    def parse(self, offset: int, data: bytes) -> Batch:
        self.check_decodes(data, offset)
        data = self.quotes.with_strays_quoted(self._standard(data))
        rows = self._table(data)
        if rows is None and self.delimiter == " ":
            rows = self._table(data := single_spaced(data))
        if rows is None:
            rows = self._table(self._evened(offset, data))
        if rows is None:
            raise InputError(f"{self.place(offset)}: the rows from here on cannot be parsed")
        return Batch(self, rows, partial(self._place, offset, data))

    def _standard(self, data: bytes) -> bytes:
        """With quotes as CSV has them, and each byte where it was."""
        mark = self.delimiter.encode()
        if self.escaped and b'\\"' in data:
            data = with_doubled_quotes(data, mark)
        # Where each delimiter has a space after it, a quote after the space opens a cell.
        return data.replace(mark + b' "', b" " + mark + b'"') if self.spaced else data

    def _table(self, data: bytes) -> pa.Table | None:
        """None if a row has too few cells or too many."""
        blanks, named = self.delimiter + ' \t"`\x1a', len(self.columns)
        names = [*self.columns, *(f"\0{place}" for place in range(named, self.layout.width))]
        with suppress(pa.ArrowInvalid):
            rows = wide_table(data, names, self.quotes) or pyarrow.csv.read_csv(
                pa.BufferReader(data or b"\n"),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 2, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter,
                    newlines_in_values=b'"' in data,
                    invalid_row_handler=lambda row: "error" if row.text.strip(blanks) else "skip",
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            )
            extras = (pc.ascii_trim_whitespace(column) for column in rows.columns[named:])
            if not any(pc.any(pc.not_equal(column, "")).as_py() for column in extras):
                return rows.select(range(named))
        return None

    def _rows(self, data: bytes) -> Iterator[tuple[int, list[str]]]:
        """The rows that Arrow keeps or refuses, each with the number of lines before it."""
        for line, _, row in records(data.splitlines(keepends=True), self.delimiter):
            if len(row) == self.layout.width or "".join(row).strip(" \t`\x1a"):
                yield line, row

    def _place(self, offset: int, data: bytes, row: int) -> str:
        return self.place(offset, next(islice(self._rows(data), row, None))[0])

    def _evened(self, offset: int, data: bytes) -> bytes:
        """Where some lines end in the delimiter, others may not. Any other row is at fault."""
        text, width = io.StringIO(), self.layout.width
        writer = csv.writer(text, delimiter=self.delimiter)
        named = len(self.columns) - self.columns[-1].startswith("Unnamed: ")
        for line, row in self._rows(data):
            whole = len(row) > named or (len(row) == named and row[-1].strip())
            fits = len(row) == width or (self.layout.trailing and whole)
            if not fits or "".join(row[len(self.columns) :]).strip():
                cause = f"is a {self.delimiter!r} in a cell not quoted?"
                raise InputError(
                    f"{self.place(offset, line)}: the header has {len(self.columns)} cells, but "
                    f"this row has {len(row)}; "
                    + (cause if len(row) > len(self.columns) else "is it cut off, or not data?")
                )
            writer.writerow([*row, *[""] * width][:width])
        return text.getvalue().encode()


def _chunk_bytes(lines: list[bytes], width: int, memory: int) -> int:
    size = sum(map(len, lines)) // len(lines)
    wide_chunk = ROWS_IN_A_WIDE_CHUNK * min(len(lines[-1]), 4 * width)
    most = min(max(4 * CHUNK_BYTES, FEWEST_ROWS * min(size, 16 * width)), LONGEST_CHUNK)
    return min(max(CHUNK_BYTES, wide_chunk), most, size * affordable_rows(memory, width, size))
