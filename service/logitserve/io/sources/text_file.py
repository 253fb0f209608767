"""A file of lines, as runs of UTF-8 that each end with a whole record."""

import codecs
import gzip
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from logitserve.errors import InputError
from logitserve.io.sources.base import refusing_damage

RUN_BYTES = 2**22
LONGEST_RECORD = 2**26
GZIP = b"\x1f\x8b"


class Run(NamedTuple):
    """`offset` counts the file's bytes once they are inflated and in UTF-8."""

    offset: int
    size: int


def last_line_end(data: bytes, before: int | None = None) -> int:
    """Just past the last line break, or 0."""
    return data.rfind(b"\n", 0, before) + 1 or data.rfind(b"\r", 0, (before or len(data)) - 1) + 1


def line_breaks(data: bytes) -> int:
    return data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")


@dataclass(frozen=True)
class TextFile:
    name: str
    path: Path
    encoding: str
    gzipped: bool

    @property
    def can_seek(self) -> bool:
        return not self.gzipped and codecs.lookup(self.encoding).name == "utf-8"

    def head(self, lines: int) -> tuple[int, list[bytes]]:
        """The size of any byte-order mark, and the lines after it, with their line breaks."""
        data = b""
        for block in self._blocks(2**16):
            data += block
            lines -= line_breaks(block)
            if lines < 0 or len(data) > LONGEST_RECORD:
                data = data[: last_line_end(data) or None]
                break
        self.check_decodes(data, 0)
        mark = len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8)
        return mark, data[mark:].splitlines(keepends=True)

    def runs(
        self, start: int, size: int, cut: Callable[[bytes, int, bool], int]
    ) -> Iterator[tuple[int, bytes]]:
        """Each run's offset and bytes. `cut(data, offset, final)` finds the last record's end."""
        offset, rest = 0, b""
        for block in self._blocks(size):
            skipped = min(max(start - offset, 0), len(block))
            offset, data = offset + skipped, rest + block[skipped:]
            if end := cut(data, offset, False):
                yield offset, data[:end]
            offset, rest = offset + end, data[end:]
            if len(rest) > LONGEST_RECORD:
                limit = f"{LONGEST_RECORD >> 20} MiB"
                raise InputError(f"{self.place(offset)}: the row is over {limit}; is a quote open?")
        if rest:
            yield offset, rest[: cut(rest, offset, True)]

    def read(self, run: Run) -> bytes:
        with self.path.open("rb") as file:
            file.seek(run.offset)
            return file.read(run.size)

    def place(self, offset: int, lines_on: int = 0) -> str:
        """Lines are counted only when a message needs one."""
        line, last = 1 + lines_on, b""
        for block in self._blocks(RUN_BYTES):
            if offset <= 0:
                break
            line += line_breaks(last + block[:offset]) - line_breaks(last)
            offset, last = offset - len(block), block[-1:]
        return f"{self.name}, line {line}"

    def check_decodes(self, data: bytes, offset: int) -> None:
        try:
            data.isascii() or data.decode()
        except UnicodeDecodeError as error:
            raise self._undecodable(self.place(offset + error.start)) from None

    def _blocks(self, size: int) -> Iterator[bytes]:
        file: IO[bytes] | gzip.GzipFile
        with (
            refusing_damage(self.name),
            gzip.open(self.path) if self.gzipped else self.path.open("rb") as file,
        ):
            try:
                if codecs.lookup(self.encoding).name == "utf-8":
                    yield from iter(partial(file.read, size), b"")
                    return
                with io.TextIOWrapper(file, self.encoding, newline="") as text:
                    yield from map(str.encode, iter(partial(text.read, size), ""))
            except LookupError:
                raise InputError(f"--encoding {self.encoding} names no text encoding") from None
            except UnicodeError:
                raise self._undecodable(self.name) from None

    def _undecodable(self, place: str) -> InputError:
        return InputError(
            f"{place}: this is not {self.encoding} text; name the file's encoding with "
            "--encoding, such as --encoding cp1252 or --encoding utf-16"
        )
