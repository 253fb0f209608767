"""A table in a text file, which is read in chunks of whole rows."""

import codecs
import io
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

from logitserve.errors import InputError
from logitserve.io.inputs import Input
from logitserve.io.sources.base import Batch, LazyBatch, Source
from logitserve.options import spell

CHUNK_BYTES = 2**22
LONGEST_ROW = 2**26


class Span(NamedTuple):
    """Where a chunk lies. `offset` counts the file's bytes once decompressed and in UTF-8."""

    offset: int
    size: int


def last_line_end(data: bytes, before: int | None = None) -> int:
    """Just past the last line break, or 0."""
    return data.rfind(b"\n", 0, before) + 1 or data.rfind(b"\r", 0, (before or len(data)) - 1) + 1


def line_breaks(data: bytes) -> int:
    return data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")


class TextSource(Source):
    """A subclass calls `begin`, works out its layout, and moves `start` to the first row's byte."""

    file: Input
    encoding: str
    start: int
    chunk_bytes: int

    @abstractmethod
    def parse(self, offset: int, data: bytes) -> Batch: ...

    def rows_end(self, data: bytes, offset: int, final: bool) -> int:
        """Where the last whole row in `data` ends."""
        return len(data) if final else last_line_end(data)

    def partitions(self) -> Iterable[Span | None]:
        if self.file.is_compressed() or not self._is_utf8():
            return [None]
        return (Span(offset, len(data)) for offset, data in self.chunks())

    def batches(self, partition: Span | None = None) -> Iterator[LazyBatch]:
        if partition is None:
            yield from (partial(self.parse, *chunk) for chunk in self.chunks())
        else:
            with self.file.open() as stream:
                yield partial(
                    self.parse, stream.seek(partition.offset), stream.read(partition.size)
                )

    def begin(self, file: Input, encoding: str) -> None:
        self.file, self.encoding = file, encoding
        has_mark = next(self._blocks(3), b"").startswith(codecs.BOM_UTF8)
        self.start = len(codecs.BOM_UTF8) if has_mark else 0

    def head(self, lines: int) -> list[bytes]:
        """At least so many lines after any byte-order mark, with their line breaks."""
        blocks, size = [], 0
        for block in self._blocks(2**16):
            blocks.append(block)
            lines, size = lines - line_breaks(block), size + len(block)
            if lines < 0 or size > LONGEST_ROW:
                break
        data = b"".join(blocks)
        if lines < 0 or size > LONGEST_ROW:
            data = data[: last_line_end(data)]
            if not data:
                raise self._too_long(0)
        self.check_decodes(data, 0)
        return data[self.start :].splitlines(keepends=True)

    def chunks(self) -> Iterator[tuple[int, bytes]]:
        offset, rest = 0, b""
        for block, following in pairwise(chain(self._blocks(self.chunk_bytes), [b""])):
            skipped = min(max(self.start - offset, 0), len(block))
            offset, data = offset + skipped, rest + block[skipped:]
            if end := self.rows_end(data, offset, not following):
                yield offset, data[:end]
            offset, rest = offset + end, data[end:]
            if len(rest) > LONGEST_ROW:
                raise self._too_long(offset)

    def line_place(self, offset: int, data: bytes, row: int) -> str:
        """Where a chunk's row is, if each of its lines that is not blank is a row."""
        lines = [number for number, line in enumerate(data.splitlines()) if line.strip()]
        return self.place(offset, lines[row])

    def place(self, offset: int, lines_on: int = 0) -> str:
        """Lines are counted only when a message needs one."""
        line, last = 1 + lines_on, b""
        for block in self._blocks(CHUNK_BYTES):
            if offset <= 0:
                break
            line += line_breaks(last + block[:offset]) - line_breaks(last)
            offset, last = offset - len(block), block[-1:]
        return f"{self.file.name}, line {line}"

    def check_decodes(self, data: bytes, offset: int) -> None:
        try:
            if not data.isascii():
                data.decode()
        except UnicodeDecodeError as error:
            raise self._undecodable(self.place(offset + error.start)) from None

    def _too_long(self, offset: int) -> InputError:
        limit = f"{LONGEST_ROW >> 20} MiB"
        return InputError(f"{self.place(offset)}: the row is over {limit}; is a quote open?")

    def _is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name == "utf-8"

    def _blocks(self, size: int) -> Iterator[bytes]:
        with self.file.open() as stream:
            if self._is_utf8():
                yield from iter(partial(stream.read, size), b"")
                return
            try:
                with io.TextIOWrapper(stream, self.encoding, newline="") as text:
                    yield from map(str.encode, iter(partial(text.read, size), ""))
            except UnicodeError:
                raise self._undecodable(self.file.name) from None

    def _undecodable(self, place: str) -> InputError:
        return InputError(
            f"{place}: this is not {self.encoding} text; name the file's encoding, such as "
            f"{spell('encoding', 'cp1252')} or {spell('encoding', 'utf-16')}"
        )
