"""CSV and its kin, with every cell read as text."""

import csv
from collections.abc import Collection, Iterator
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from logitserve.errors import InputError
from logitserve.io.inputs import Input
from logitserve.io.options import Reading
from logitserve.io.sources.base import Batch, affordable_rows
from logitserve.io.sources.header import HEAD_ROWS, Header, find_header
from logitserve.io.sources.text import CHUNK_BYTES, LONGEST_ROW, TextSource, last_line_end
from logitserve.types import Integers

DELIMITERS = ",\t;|"
# Work on a column has a fixed cost in each batch, so a wide table gets longer chunks.
ROWS_IN_A_WIDE_CHUNK = 8192

csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_ROW))


class Delimited(TextSource):
    delimiter: str
    is_sheet = True

    def __init__(self, file: Input, reading: Reading, wanted: Collection[str]) -> None:
        lines = self.head(file, reading.encoding, HEAD_ROWS)
        layouts = (_layout(lines, each, wanted, reading.header) for each in DELIMITERS)
        _, delimiter, found, lines_above = max(layouts, key=lambda x: x[0])
        if not found.names:
            raise InputError(f"{file.name} is empty")
        super().__init__(file.name, pa.schema([(n, pa.string()) for n in found.names]), [file])
        self.delimiter = delimiter
        self.start += sum(map(len, lines[:lines_above]))
        top = lines[max(lines_above - 1, 0)]
        self.spaced = top.count(f"{delimiter} ".encode()) == top.count(delimiter.encode()) > 0
        wide_chunk = ROWS_IN_A_WIDE_CHUNK * min(len(lines[-1]), 4 * len(found.names))
        size = sum(map(len, lines)) // len(lines)
        affordable = size * affordable_rows(reading.batch_memory, len(found.names), size)
        self.chunk_bytes = min(max(CHUNK_BYTES, wide_chunk), 4 * CHUNK_BYTES, affordable)

    def rows_end(self, data: bytes, offset: int, final: bool) -> int:
        end = super().rows_end(data, offset, final)
        if b'"' in data:
            opens, closes = self._quoted_spans(self._unspaced(data), offset)
            if final and len(opens) > len(closes):
                raise self._unclosed(offset + int(opens[-1]))
            while (span := np.searchsorted(opens, end) - 1) >= 0:
                if span < len(closes) and closes[span] < end:
                    break
                end = last_line_end(data, int(opens[span])) if opens[span] else 0
        return end

    def _quoted_spans(self, data: bytes, offset: int) -> tuple[Integers, Integers]:
        """Where each quoted cell opens and closes. The last may be left open.

        An even run of quotes changes nothing. An odd run closes an open cell; otherwise it opens
        one if it starts the cell, and is plain text (5" nail) if not.
        """
        raw = np.frombuffer(data, np.uint8)
        is_edge = np.zeros(256, bool)
        is_edge[list(f"{self.delimiter}\r\n".encode())] = True
        quotes = np.flatnonzero(raw == ord('"'))
        apart = np.diff(quotes, prepend=-2, append=len(raw) + 2) > 1
        firsts, lasts = quotes[apart[:-1]], quotes[apart[1:]]
        odd = (lasts - firsts) & 1 == 0
        firsts, lasts = firsts[odd], lasts[odd]
        starts_cell = is_edge[raw[firsts - 1]] | (firsts == 0)
        flips = np.cumsum(starts_cell)
        inside = (flips - np.maximum.accumulate(np.where(starts_cell, 0, flips))) & 1 == 1
        opens, closes = firsts[inside], lasts[1:][inside[:-1]]
        # A quote that was left open swallows lines until the next cell's opening quote "closes" it.
        after = np.append(raw, np.uint8(ord("\n")))[closes + 1]
        for span in np.flatnonzero(~is_edge[after] & (after != ord(" "))):
            if len(data[opens[span] : closes[span]].splitlines()) > 1:
                raise self._unclosed(offset + int(opens[span]))
        return opens, closes

    def _unspaced(self, data: bytes) -> bytes:
        """Where each delimiter has a space after it, a quote after the space opens a cell."""
        mark = self.delimiter.encode()
        return data.replace(mark + b' "', b" " + mark + b'"') if self.spaced else data

    def _unclosed(self, offset: int) -> InputError:
        return InputError(f'{self.place(offset)}: a quote (") opens here and is never closed')

    def parse(self, offset: int, data: bytes) -> Batch:
        self.check_decodes(data, offset)
        data = self._unspaced(data)
        blanks = self.delimiter + ' \t"\x1a'
        try:
            rows = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=self.columns
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter,
                    newlines_in_values=b'"' in data,
                    invalid_row_handler=lambda row: "error" if row.text.strip(blanks) else "skip",
                ),
                pyarrow.csv.ConvertOptions(column_types=self.schema, check_utf8=False),
            )
        except pa.ArrowInvalid as error:
            raise self._misshapen(offset, data) or InputError(f"{self.name}: {error}") from None
        return Batch(self, rows, partial(self._place, offset, data))

    def _rows(self, data: bytes) -> Iterator[tuple[int, list[str]]]:
        """The rows that Arrow keeps or refuses, each with the number of lines before it."""
        for line, _, row in _records(data.splitlines(keepends=True), self.delimiter):
            if len(row) == len(self.columns) or "".join(row).strip():
                yield line, row

    def _place(self, offset: int, data: bytes, row: int) -> str:
        return self.place(offset, next(islice(self._rows(data), row, None))[0])

    def _misshapen(self, offset: int, data: bytes) -> InputError | None:
        for line, row in self._rows(data):
            if len(row) != len(self.columns):
                cause = f"is a {self.delimiter!r} in a cell not quoted?"
                return InputError(
                    f"{self.place(offset, line)}: the header has {len(self.columns)} cells, "
                    f"but this row has {len(row)}; "
                    + (cause if len(row) > len(self.columns) else "is it cut off, or not data?")
                )
        return None


def _records(
    lines: list[bytes], delimiter: str, spaced: bool = False
) -> Iterator[tuple[int, int, list[str]]]:
    """Each record's cells, after the numbers of lines before it and up to its end."""
    reader = csv.reader(map(bytes.decode, lines), delimiter=delimiter, skipinitialspace=spaced)
    before = 0
    for row in reader:
        yield before, reader.line_num, row
        before = reader.line_num


def _layout(
    lines: list[bytes], delimiter: str, wanted: Collection[str], present: bool
) -> tuple[tuple[int, float, bool], str, Header, int]:
    """How well the delimiter fits; it; the header that it gives; the lines above the data."""
    records = list(islice(_records(lines, delimiter, spaced=True), HEAD_ROWS))
    header = find_header([row for _, _, row in records], wanted, present)
    widths = [len(row) for _, _, row in records[header.rows :] if row] or [len(header.names)]
    regular = widths.count(len(header.names)) / len(widths) * (len(header.names) > 1)
    lines_above = records[header.rows - 1][1] if header.rows else 0
    # With nothing else to go by, 1,5;2,5 is two numbers and not three.
    fit = header.matches, regular, (delimiter == ",") != bool(regular)
    return fit, delimiter, header, lines_above
