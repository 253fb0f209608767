"""Opening a file that may be compressed."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from logitserve.errors import InputError

OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


def unpacked(path: Path) -> Path:
    """`path` without the suffix of its compression."""
    return path.with_suffix("") if path.suffix.lower() in (".gz", ".bz2", ".xz") else path


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """The file's content. Its first bytes tell the compression, since downloads get renamed."""
    try:
        with path.open("rb") as file:
            start = file.peek()
            opener = next((OPENERS[magic] for magic in OPENERS if start.startswith(magic)), None)
            yield opener(file) if opener else file
    except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut off ({error})"
        raise InputError(f"cannot read {path}: {reason}") from None
