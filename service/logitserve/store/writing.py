"""Changing a store: each change is whole or absent."""

from collections.abc import Mapping

from logitserve.errors import InputError
from logitserve.store.backends import backend
from logitserve.store.history import History
from logitserve.store.layout import DEFAULT_STORE, StorePath, key
from logitserve.store.reading import known_versions, load, versions


def add_version(name: str, store: StorePath, files: Mapping[str, bytes]) -> int:
    """Store `files` as the next version. The caller is within the back end's `writing`."""
    for path in files.keys() - (own := {file: files[file] for file in files if "/" not in file}):
        _share(path, store, files[path])
    # A number that has been live is not used again, even if its folder was deleted.
    version = max([0, *versions(name, store), *History(name, store).versions]) + 1
    while not backend(store).create(key(name, version), own):
        version += 1
    return version


def _share(path: str, store: StorePath, content: bytes) -> None:
    """Write a file that versions share, unless a sound copy is there."""
    try:
        kept = backend(store).read(path)
    except FileNotFoundError:
        kept = None
    if kept != content:
        backend(store).swap(path, kept, content)


def promote(name: str, version: int, store: StorePath = DEFAULT_STORE) -> None:
    """Make a stored version live, once it has passed its checks."""
    load(name, store, version)
    with backend(store).writing():
        while not History(name, store).make_live(version):
            pass


def rollback(name: str, store: StorePath = DEFAULT_STORE) -> int:
    """Make the version that was live before live again, and return its number."""
    known_versions(name, store)
    with backend(store).writing():
        while version := (history := History(name, store)).previous:
            load(name, store, version)
            if history.make_live(version, rollback=True):
                return version
    raise InputError(f"model {name!r} has no earlier live version to roll back to")
