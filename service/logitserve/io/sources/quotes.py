"""Which quotes in delimited text enclose a cell, and which are only text."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice
from typing import NamedTuple

import numpy as np

LINES_COMPARED = 50
LINE = re.compile(rb"[^\r\n]+")
QUOTED_CELL = re.compile(rb'"[^"]*+(?:""[^"]*+)*+"')


def with_doubled_quotes(data: bytes, delimiter: bytes) -> bytes:
    """R's write.table puts a backslash before a quote in a cell, but leaves "C:\\" as it is."""
    edge = re.escape(delimiter) + rb"\r\n"
    rest_of_cell = rb'[%b](?:\\"|[^"\r\n])*+"(?:[%b]|\Z)' % (re.escape(delimiter), edge)
    return re.sub(rb'\\"(?=[^%b]|%b)' % (edge, rest_of_cell), b'""', data)


class Quote(NamedTuple):
    """A quote that starts a cell which runs past the end of its line, or is otherwise in doubt.

    end: just past the quote that would close it, or None if there is none.
    is_stray: whether it is not what it seems, the start of a quoted cell.
    """

    start: int
    end: int | None
    is_stray: bool


class Quotes:
    """A TSV file often has no quoting at all, so there a stray quote is text and the cell goes on.
    With any other delimiter it is a fault.

    width: the cells in a row.
    head: the file's first lines, which show what its cells look like.
    """

    def __init__(self, delimiter: str, width: int, head: Sequence[bytes]) -> None:
        self.delimiter, self.width = delimiter.encode(), width
        self.may_be_text = delimiter == "\t"
        self.breaks = b"\r\n\t" if self.may_be_text else b"\r\n"
        self.head = head
        edge, inside = re.escape(self.delimiter) + rb"\r\n", rb'[^"%b]*+' % self.breaks
        self.after_cell = re.compile(rb" *(?:[%b]|\Z)" % edge)
        ends_cell = rb"(?=%b)" % self.after_cell.pattern if self.may_be_text else b""
        self.cell_end = re.compile(rb"[%b]|\Z" % edge)
        # Passes over quotes in the middle of a cell (5" nail), and cells closed on their own line.
        self.plain = re.compile(
            rb'(?:[^"]*+(?:(?<=[^%b])"|"%b(?:""%b)*+"%b))*+[^"]*+'
            % (edge, inside, inside, ends_cell)
        )

    def doubtful(self, data: bytes) -> Iterator[Quote]:
        if b'"' not in data or self.all_close_at_once(data):
            return
        position = 0
        while (plain := self.plain.match(data, position)) and (start := plain.end()) < len(data):
            cell = QUOTED_CELL.match(data, start)
            end = cell.end() if cell else None
            yield Quote(start, end, is_stray := self._is_stray(data, start, end))
            position = start + 1 if is_stray else end or len(data)

    def with_strays_quoted(self, data: bytes) -> bytes:
        """Each cell that starts with a stray quote, as a writer that quotes would have put it."""
        parts, position = [], 0
        for start, _, is_stray in self.doubtful(data) if self.may_be_text else ():
            if is_stray and (found := self.cell_end.search(data, start)):
                cell = data[start : found.start()].replace(b'"', b'""')
                parts += [data[position:start], b'"', cell, b'"']
                position = found.start()
        return b"".join([*parts, data[position:]])

    def is_ill_closed(self, data: bytes, end: int | None) -> bool:
        """A quote that was left open seems closed by the one that opens some later cell."""
        return end is None or not self.after_cell.match(data, end)

    def all_close_at_once(self, data: bytes) -> bool:
        """Whether the quotes pair up around cells that have no line break, as they mostly do."""
        raw = np.frombuffer(b"\n" + data + b"\n", np.uint8)
        quotes = np.flatnonzero(raw == ord('"'))
        is_edge = np.zeros(256, bool)
        is_edge[list(self.delimiter + b'\r\n"')] = True
        if len(quotes) % 2 or not is_edge[raw[quotes[::2] - 1]].all():
            return False
        breaks = (np.flatnonzero(raw == byte) for byte in self.breaks if byte in data)
        inside = any((quotes.searchsorted(places) & 1).any() for places in breaks)
        return not inside and bool(is_edge[raw[quotes[1::2] + 1]].all())

    def _is_stray(self, data: bytes, start: int, end: int | None) -> bool:
        """Whether the lines that the cell would swallow are whole rows as they stand."""
        line_start = data.rfind(b"\n", 0, start) + 1
        line_start = data.rfind(b"\r", line_start, start) + 1 or line_start
        lines: list[bytes] = []
        for line in islice(LINE.finditer(data, line_start), LINES_COMPARED):
            if lines and self.is_ill_closed(data, end):
                break
            if line[0].count(self.delimiter) + 1 != self.width:
                return False
            lines.append(line[0])
            if end is None or line.end() >= end:
                break
        if len(lines) == 1:
            in_doubt = self.is_ill_closed(data, end) or self.delimiter in data[start:end]
            return self.may_be_text and in_doubt
        if self.may_be_text and len(lines) + self.width > 4 and self.width > 1:
            return True
        # A real cell, such as "Dear Ann, hello\nagain", may split in the same way by chance.
        own = data.count(self.delimiter, line_start, start)
        known = self._usual_shapes | {cell for cell in self._shapes(lines[0]) if cell[0] < own}
        known |= {cell for cell in self._shapes(lines[-1]) if cell[0] > own}
        others = {cell for cell in known if cell[0] != own and cell[1]}
        alike = sum(not others.isdisjoint(self._shapes(line)) for line in lines)
        has_no_quoting = self.may_be_text or len(lines) > 2 or data.count(b'"') == 2
        return 2 * alike > len(lines) and has_no_quoting

    @cached_property
    def _usual_shapes(self) -> set[tuple[int, bytes]]:
        quotes = accumulate(line.count(b'"') for line in self.head)
        plain = (
            line
            for line, count in zip(self.head, quotes, strict=True)
            if count % 2 == 0 and b'"' not in line
        )
        return {cell for line in plain for cell in self._shapes(line.rstrip(b"\r\n"))}

    def _shapes(self, line: bytes) -> list[tuple[int, bytes]]:
        """Each cell's place and its text, with any number as 9."""
        return list(enumerate(re.sub(rb"-?\d[\d.]*", b"9", line).split(self.delimiter)))
