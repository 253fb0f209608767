"""JSON whose objects need not keep to a line: an array of records, or one object for the table."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa

from logitserve.errors import InputError
from logitserve.io.inputs import Input
from logitserve.io.options import Reading
from logitserve.io.sources.base import Source
from logitserve.io.sources.json_lines import (
    TOO_DEEP,
    JsonLines,
    is_too_deep,
    json_column,
    loads,
    outside_strings,
)
from logitserve.io.sources.memory import MemorySource
from logitserve.types import Integers

# An object that ends its line, and then another.
LINES = re.compile(rb"\s*+\{[^\r\n]*\}[ \t]*+[\r\n]\s*+\{")
SPACE = b" \t\r\n"


def open_json(file: Input, reading: Reading, wanted: Collection[str]) -> Source:
    with file.open() as stream:
        start = stream.read(2**20).decode(reading.encoding, "replace")
    head = start.lstrip("\ufeff \t\r\n").encode()
    if LINES.match(head) or not head.startswith((b"{", b"[")):
        return JsonLines(file, reading, wanted)
    if re.match(rb"\[\s*\[", head):
        raise InputError(f"{file.name} is a JSON array of lists; each row must be an object")
    if head.startswith(b"{") and len(_spans(head)[0]) < 2:
        document = _document(file, reading.encoding)
        if isinstance(document, dict) and (columns := _columns(document, wanted)):
            table = pa.table([json_column(cells) for _, cells in columns], [n for n, _ in columns])
            source = MemorySource(file.name, table, first_row=1)
            source.files = [file]
            return source
    return JsonRecords(file, reading, wanted, head.startswith(b"["))


class JsonRecords(JsonLines):
    """The objects of an array, or objects one after another as jq prints them."""

    expected = "expected whole JSON objects, in an array or one after another"

    def __init__(
        self, file: Input, reading: Reading, wanted: Collection[str], is_array: bool
    ) -> None:
        self.is_array = is_array
        super().__init__(file, reading, wanted)

    def rows_end(self, data: bytes, offset: int, final: bool) -> int:
        """The last object is kept for the last chunk, where the array's end is checked."""
        ends = _spans(data)[1]
        if not final:
            return int(ends[-2]) if len(ends) > 1 else 0
        end = int(ends[-1]) if len(ends) else 0
        closing = (b"]" if end else b"[]") if self.is_array else b""
        if data[end:].translate(None, SPACE).removeprefix(b"," if end else b"") != closing:
            start = len(data) - len(data[end:].lstrip(SPACE + b","))
            raise self.unexpected(self.place(offset + start), data[start:])
        return end

    def lines(self, offset: int, data: bytes) -> bytes:
        starts, ends = (edges.tolist() for edges in _spans(data))
        flat = data.translate(bytes.maketrans(b"\r\n", b"  "))
        between = list(map(flat.__getitem__, map(slice, [0, *ends], starts)))
        for gap in set(between):
            if gap.strip() not in (b"", b",", b"[" if self.is_array else b""):
                place = self.line_place(offset, data, between.index(gap))
                raise self.unexpected(place, gap.lstrip(SPACE + b",["))
        return b"\n".join(map(flat.__getitem__, map(slice, starts, ends)))

    def line_place(self, offset: int, data: bytes, row: int) -> str:
        return self.place(offset + int(_spans(data)[0][row]))


def _document(file: Input, encoding: str) -> Any:
    """None if it is at fault, which reading it as records then names by line."""
    try:
        with file.open() as stream:
            text = stream.read().decode(encoding).lstrip("\ufeff").encode()
    except UnicodeError:
        return None
    if is_too_deep(text):
        raise InputError(f"{file.name}: {TOO_DEEP}")
    return loads(text)


def _spans(data: bytes) -> tuple[Integers, Integers]:
    """Where each outermost object starts and ends. The last may have no end."""
    braces = outside_strings(data, b"{}")
    opens = np.frombuffer(data, np.uint8)[braces] == ord("{")
    depths = np.cumsum(np.where(opens, 1, -1))
    return braces[opens & (depths == 1)], braces[~opens & (depths == 0)] + 1


def _shared_keys(objects: list[dict[str, Any]]) -> list[str] | None:
    """All their keys, or None if they share too few to make a table."""
    keys = list(dict.fromkeys(key for each in objects for key in each))
    return keys if len(keys) * len(objects) <= 16 * sum(map(len, objects)) else None


def _columns(document: dict[str, Any], wanted: Collection[str]) -> list[tuple[str, Any]] | None:
    """The table in one object, as pandas and web services lay it out. None if that is one row."""
    values = list(document.values())
    if values and all(isinstance(value, dict) for value in values):
        if (keys := _shared_keys(values)) is None:
            return None
        if set(wanted).intersection(keys):
            return [(key, [value.get(key) for value in values]) for key in keys]
        return [(name, list(map(value.get, keys))) for name, value in document.items()]
    names, rows = document.get("columns"), document.get("data")
    if (
        isinstance(names, list)
        and isinstance(rows, list)
        and all(isinstance(row, list) and len(row) == len(names) for row in rows)
    ):
        return [(str(name), [row[place] for row in rows]) for place, name in enumerate(names)]
    lists = [value for value in values if isinstance(value, list) and value]
    records = [value for value in lists if all(isinstance(row, dict) for row in value)]
    is_wrapper = len(records) == 1 and not set(wanted).intersection(document)
    if is_wrapper and (keys := _shared_keys(records[0])) is not None:
        return [(key, [row.get(key) for row in records[0]]) for key in keys]
    if len(lists) == len(values) > 1 and len(set(map(len, lists))) == 1:
        return list(document.items())
    return None
