"""The files and folders that a user names, and their bytes."""

import bz2
import gzip
import lzma
import re
import shutil
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import IO, Any, TypeAlias

from logitserve.errors import InputError

# What a user wrote for DATA. A URL must stay a str, since a Path would drop one of its slashes.
Address: TypeAlias = str | Path

DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}


@dataclass(frozen=True)
class Input:
    """`name` is for messages. `path` is absolute, and can be read any number of times."""

    name: str
    path: Path

    def is_folder(self) -> bool:
        return self.path.is_dir()

    def files(self) -> list["Input"]:
        """All below a folder, but for hidden files, Spark's bookkeeping and Excel's lock files."""
        found = (path.relative_to(self.path) for path in sorted(self.path.rglob("*")))
        return [
            Input(str(self.name / path), self.path / path)
            for path in found
            if (self.path / path).is_file()
            and not any(part.startswith((".", "_", "~$")) for part in path.parts)
        ]

    def size(self) -> int | None:
        return self.path.stat().st_size if self.path.is_file() else None

    def decompressor(self) -> Callable[..., Any] | None:
        """The first bytes tell the compression, since downloads get renamed."""
        with self.path.open("rb") as file:
            start = file.read(16)
        return next((each for magic, each in DECOMPRESSORS.items() if re.match(magic, start)), None)

    @contextmanager
    def open(self, *damage: type[Exception]) -> Iterator[IO[bytes]]:
        """The content, decompressed. `damage` is what its reader raises for a broken file."""
        decompressor = self.decompressor()
        damage = (EOFError, OSError, zlib.error, lzma.LZMAError, *damage)
        try:
            with self.path.open("rb") as file:
                yield decompressor(file) if decompressor else file
        except damage as error:
            if isinstance(error, OSError) and error.errno:
                raise
            raise InputError(f"{self.name} is damaged or cut off: {error}") from None


def locate(address: Address, stack: ExitStack) -> Input:
    """Standard input ("-") and pipes are copied to a file, which lasts as long as `stack`."""
    path, piped = Path(address), str(address) == "-"
    if not piped and (path.is_file() or path.is_dir()):
        return Input(str(path), path.absolute())
    stream = sys.stdin.buffer if piped else stack.enter_context(path.open("rb"))
    copy = Path(stack.enter_context(TemporaryDirectory(prefix="logitserve-"))) / "input"
    with copy.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return Input("standard input" if piped else str(path), copy)


def plain_name(name: Address) -> PurePath:
    """`name` without the suffix of its compression."""
    return PurePath(re.sub(r"(?i)\.(gz|bz2|xz)$", "", str(name)))
