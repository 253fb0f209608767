"""Changing a store: one writer at a time, and each change whole or not at all."""

import fcntl
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from logitserve.errors import InputError, ResourceError
from logitserve.store.history import History
from logitserve.store.layout import DEFAULT_STORE, StorePath, model_folder
from logitserve.store.reading import known_versions, load, versions

STAGING = ".staging"


def check_writable(store: StorePath) -> None:
    path = Path(store).absolute()
    nearest = next(folder for folder in (path, *path.parents) if os.path.lexists(folder))
    if not nearest.is_dir():
        raise InputError(f"cannot keep models in {store}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"cannot keep models in {store}: {nearest} is read-only")


@contextmanager
def locked(store: StorePath) -> Iterator[None]:
    """Wait for other writers. The system frees the lock of a process that dies."""
    check_writable(store)
    try:
        Path(store).mkdir(parents=True, exist_ok=True)
        with _descriptor(Path(store)) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
    except OSError as error:
        raise ResourceError(f"cannot write to the store {store}: {error.strerror}") from error


def add_version(name: str, store: StorePath, files: Mapping[str, bytes], *, live: bool) -> int:
    """Store `files` as the next version. The caller holds the lock."""
    folder = model_folder(name, store)
    history = History.read(folder)
    # A number that has been live is not used again, even if its folder was deleted.
    version = max([0, *versions(name, store), *history.versions]) + 1
    changes = {f"{version}/{file}": content for file, content in files.items()}
    _commit(folder, changes | (history.then(version).files() if live else {}))
    return version


def promote(name: str, version: int, store: StorePath = DEFAULT_STORE) -> None:
    """Make a stored version live, once it has passed its checks."""
    load(name, store, version)
    folder = model_folder(name, store)
    with locked(store):
        _commit(folder, History.read(folder).then(version).files())


def rollback(name: str, store: StorePath = DEFAULT_STORE) -> int:
    """Make the version that was live before live again, and return its number."""
    known_versions(name, store)
    folder = model_folder(name, store)
    with locked(store):
        history = History.read(folder)
        if (version := history.previous) is None:
            raise InputError(f"model {name!r} has no earlier live version to roll back to")
        load(name, store, version)
        _commit(folder, history.then(version, rollback=True).files())
    return version


def _commit(folder: Path, changes: Mapping[str, bytes]) -> None:
    """Write everything aside and flush it, then rename each file or folder in, in order."""
    staging = folder / STAGING
    shutil.rmtree(staging, ignore_errors=True)
    try:
        for relative, content in changes.items():
            path = staging / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            _flush(path)
        for entry in dict.fromkeys(Path(relative).parts[0] for relative in changes):
            _flush(staging / entry)
            (staging / entry).replace(folder / entry)
            _flush(folder)
        _flush(folder.parent)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        with suppress(OSError):
            folder.rmdir()  # Succeeds only when a model's first version has failed.


def _flush(path: Path) -> None:
    with _descriptor(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def _descriptor(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
