"""A store in a folder. Writers take turns, and each change appears by one rename."""

import fcntl
import os
import shutil
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from logitserve.errors import InputError, ResourceError


class Folder:
    def __init__(self, address: str) -> None:
        self.root = Path(address)

    def read(self, key: str) -> bytes:
        return (self.root / key).read_bytes()

    def folders(self, key: str) -> list[str]:
        return next(os.walk(self.root / key), ("", [], []))[1]

    def stamp(self, key: str) -> Hashable:
        with suppress(OSError):
            status = (self.root / key).stat()
            return status.st_ino, status.st_size, status.st_ctime_ns
        return None

    def check_writable(self) -> None:
        path = self.root.absolute()
        nearest = next(folder for folder in (path, *path.parents) if os.path.lexists(folder))
        if not nearest.is_dir():
            raise InputError(f"cannot keep models in {self.root}: {nearest} is not a folder")
        if not os.access(nearest, os.W_OK):
            raise InputError(f"cannot keep models in {self.root}: {nearest} is read-only")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """The system frees the lock of a process that dies."""
        self.check_writable()
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            with _descriptor(self.root) as descriptor:
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                yield
        except OSError as error:
            message = f"cannot write to the store {self.root}: {error.strerror}"
            raise ResourceError(message) from error

    def create(self, key: str, files: Mapping[str, bytes]) -> bool:
        if free := not os.path.lexists(self.root / key):
            with _staged(self.root / key) as folder:
                folder.mkdir()
                for name, content in files.items():
                    (folder / name).write_bytes(content)
        return free

    def swap(self, key: str, old: bytes | None, new: bytes) -> bool:
        if unchanged := old == (self.read(key) if (self.root / key).exists() else None):
            with _staged(self.root / key) as file:
                file.write_bytes(new)
        return unchanged


@contextmanager
def _staged(path: Path) -> Iterator[Path]:
    """A place to write aside. What is written there is flushed, and then renamed to `path`."""
    staging = path.with_name(".staging")
    shutil.rmtree(staging, ignore_errors=True)
    try:
        staging.mkdir(parents=True)
        yield staging / path.name
        _flush(*staging.rglob("*"))
        (staging / path.name).replace(path)
        _flush(path.parent, path.parent.parent)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        with suppress(OSError):
            path.parent.rmdir()  # Succeeds only when a model's first version has failed.


def _flush(*paths: Path) -> None:
    for path in paths:
        with _descriptor(path) as descriptor:
            os.fsync(descriptor)


@contextmanager
def _descriptor(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
