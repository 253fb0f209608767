"""Arrays on local disk, in files that have no name.

The system frees such a file when its last array is dropped, or when the process ends in any way.
Files are filled with `write` and mapped read-only: so a full disk is an error, never a signal.
"""

import errno
import logging
import mmap
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from logitserve.errors import ResourceError
from logitserve.options import spell

log = logging.getLogger("logitserve")

MOUNTS = Path("/proc/self/mounts")
FIRST_FILE_BYTES = 2**22
ALIGNMENT = 64
# Touching one byte may map this many around it.
LARGEST_PAGE = 2**21


class Scratch(ExitStack):
    """Takes arrays while it is open. Each file doubles the space, so there are few of them."""

    _free = _size = 0

    def put(self, array: np.ndarray) -> np.ndarray:
        """A read-only copy of `array`."""
        if not array.size:
            return array
        with explaining_failure():
            if array.nbytes > self._free:
                self._add_file(max(2 * self._size, array.nbytes, FIRST_FILE_BYTES))
            offset = self._size - self._free
            self._file.seek(offset)
            self._file.write(np.ascontiguousarray(array).data)
            self._file.flush()
        self._free -= array.nbytes + -array.nbytes % ALIGNMENT
        return np.ndarray(array.shape, array.dtype, self._map, offset)

    def _add_file(self, size: int) -> None:
        self._file = self.enter_context(scratch_file())
        self._file.truncate(size)  # What is never written takes no space.
        self._map = mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ)
        self._map.madvise(mmap.MADV_SEQUENTIAL)
        self._free = self._size = size


class Pages(NamedTuple):
    """Where an array from `Scratch.put` lies."""

    file: mmap.mmap
    start: int
    size: int

    @classmethod
    def of(cls, array: np.ndarray) -> "Pages | None":
        if not isinstance(file := array.base, mmap.mmap):
            return None
        offset = array.ctypes.data - np.frombuffer(file, np.uint8).ctypes.data
        before = offset % LARGEST_PAGE
        return cls(file, offset - before, before + array.nbytes + LARGEST_PAGE)

    def release(self) -> None:
        """The pages stay in the system's cache, but no longer count as this process's."""
        self.file.madvise(mmap.MADV_DONTNEED, self.start, self.size)


@contextmanager
def scratch_file() -> Iterator[BinaryIO]:
    with explaining_failure():
        file = tempfile.TemporaryFile(dir=scratch_folder())  # noqa: SIM115
    try:
        yield file
    finally:
        with suppress(OSError):  # Closing tries a failed write again.
            file.close()


def folder_on_disk() -> Path:
    """TMPDIR if it is set. Otherwise /tmp, unless that is kept in memory."""
    usual = "/var/tmp" if _is_in_memory(Path("/tmp")) else "/tmp"
    return Path(os.environ.get("TMPDIR") or usual)


@cache
def scratch_folder() -> Path:
    folder = folder_on_disk()
    log.info("Memory is short, so scratch files in %s will hold rows.", folder)
    if _is_in_memory(folder):
        log.warning("%s is itself kept in memory; set TMPDIR to a folder on a disk.", folder)
    return folder


def _is_in_memory(folder: Path) -> bool:
    lines = MOUNTS.read_text(errors="replace").splitlines() if MOUNTS.exists() else []
    kinds = {Path(place): kind for _, place, kind, *_ in map(str.split, lines)}
    folder = folder.resolve()
    nearest = next((kinds[place] for place in (folder, *folder.parents) if place in kinds), None)
    return nearest in ("tmpfs", "ramfs")


@contextmanager
def explaining_failure() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not error.errno:  # Arrow's word for a damaged file.
            raise
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        raise ResourceError(
            f"cannot write scratch files in {scratch_folder()}: "
            f"{'the disk is full' if full else 'it is not usable'} ({error.strerror}); "
            f"set TMPDIR to a folder with room for the rows, or raise {spell('memory')}"
        ) from None
