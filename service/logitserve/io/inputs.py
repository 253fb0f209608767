"""The files and folders that a user names, and their bytes."""

import bz2
import errno
import gzip
import io
import lzma
import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any, TypeAlias
from uuid import uuid4

from logitserve.errors import InputError

# What a user wrote for DATA. A URL must stay a str, since a Path would drop one of its slashes.
Address: TypeAlias = str | Path


def _arrow_stream(codec: str, file: IO[bytes]) -> IO[bytes]:
    import pyarrow as pa

    return io.BufferedReader(pa.CompressedInputStream(file, codec))


DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18": partial(_arrow_stream, "zstd"),
    rb"\x04\x22\x4d\x18": partial(_arrow_stream, "lz4"),
}


@dataclass(frozen=True)
class Input:
    """
    name: for messages.
    path: absolute, and can be read any number of times.
    scratch: a folder, made on first use, that is removed when the sources are closed.
    """

    name: str
    path: Path
    scratch: Path

    @property
    def address(self) -> str:
        """Where any process finds it."""
        return str(self.path)

    def is_folder(self) -> bool:
        return self.path.is_dir()

    def parent(self) -> "Input":
        return replace(self, path=self.path.parent)

    def has(self, name: str) -> bool:
        """Whether this is a folder with a subfolder of that name."""
        return (self.path / name).is_dir()

    def files(self) -> list["Input"]:
        """All below a folder, in order, but for those that are hidden."""
        return [
            file for file in self.all_files() if not is_hidden(file.path.relative_to(self.path))
        ]

    def all_files(self) -> list["Input"]:
        return [
            Input(str(PurePath(self.name, name)), self.path / name, self.scratch)
            for name in self.names_below()
        ]

    def names_below(self) -> list[str]:
        """The path from this folder to each of `all_files`."""
        return list(_walk(str(self.path), frozenset()))

    def size(self) -> int | None:
        return self.path.stat().st_size if self.path.is_file() else None

    def raw(self) -> io.BufferedReader:
        """The bytes as they are stored."""
        return self.path.open("rb")

    def is_compressed(self) -> bool:
        with self.raw() as file:
            return _decompressor(file) is not None

    @contextmanager
    def open(self, *damage: type[Exception]) -> Iterator[IO[bytes]]:
        """The content, decompressed. `damage` is what its reader raises for a broken file."""
        with self.refusing_damage(*damage), self.raw() as file:
            decompressor = _decompressor(file)
            yield decompressor(file) if decompressor else file

    @contextmanager
    def refusing_damage(self, *damage: type[Exception]) -> Iterator[None]:
        damage = (EOFError, OSError, zlib.error, lzma.LZMAError, *damage)
        try:
            yield
        except damage as error:
            # A damaged file can also send its reader to a place before the file's start.
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise
            raise InputError(f"{self.name} is damaged or cut off: {error}") from None

    def seekable(self) -> "Input":
        """For a format that is not read from start to end."""
        return self.copy() if self.is_compressed() else self

    def on_disk(self) -> "Input":
        """For a library that takes only a path."""
        return self.seekable()

    def copy(self) -> "Input":
        copy = self.temporary()
        with self.open() as stream, copy.path.open("wb") as file:
            shutil.copyfileobj(stream, file, 2**20)
        return copy

    def temporary(self) -> "Input":
        """An unused path in `scratch`, which messages call by this input's name."""
        self.scratch.mkdir(0o700, exist_ok=True)
        return Input(self.name, self.scratch / uuid4().hex, self.scratch)


def plain_name(name: Address) -> PurePath:
    """`name` without the suffixes of its compression or archive."""
    return PurePath(re.sub(r"(?i)(\.(gz|gzip|bz2|xz|zstd?|lz4|zip|tar|tgz))+$", "", str(name)))


def is_hidden(relative: PurePath) -> bool:
    """Also Spark's bookkeeping, a Mac's in a zip, and Excel's lock files."""
    return any(re.match(r"\.|~\$|_[^=]*$", part) for part in relative.parts)


def _decompressor(file: io.BufferedReader) -> Callable[[IO[bytes]], Any] | None:
    """The first bytes tell the compression, since downloads get renamed."""
    start = file.peek(16)
    return next((each for magic, each in DECOMPRESSORS.items() if re.match(magic, start)), None)


def _walk(folder: str, above: frozenset[str]) -> Iterator[str]:
    """Follows links, but not one that leads back up."""
    if (real := os.path.realpath(folder)) in above:
        return
    with os.scandir(folder) as found:
        entries = sorted((entry.name, entry.is_dir()) for entry in found)
    for name, is_folder in entries:
        if not is_folder:
            yield name
        elif name != "lost+found" and not name.startswith("."):
            yield from (f"{name}/{below}" for below in _walk(f"{folder}/{name}", above | {real}))
