"""Changing a store: each change is whole or absent."""

from collections.abc import Callable, Mapping
from itertools import count

from logitserve.errors import InputError
from logitserve.store.backends import backend
from logitserve.store.history import History
from logitserve.store.layout import DEFAULT_STORE, LATEST, StorePath, key, numbers
from logitserve.store.reading import known_versions, load, read_if_there, versions


def add_version(name: str, store: StorePath, files: Callable[[int], Mapping[str, bytes]]) -> int:
    """Store the next version, within the back end's `writing`. `files` is given its number.

    A file whose name has a slash is one that versions share.
    """
    place = backend(store)
    # A number is never used again, even if its folder was deleted.
    used = numbers(read_if_there(name, store, LATEST))
    for version in count(
        max([0, *used, *versions(name, store), *History(name, store).versions]) + 1
    ):
        own = dict(files(version))
        for path in [path for path in own if "/" in path]:
            _share(path, store, own.pop(path))
        if place.create(key(name, version), own):
            break
    while max(numbers(old := read_if_there(name, store, LATEST)), default=0) < version:
        place.swap(key(name, LATEST), old, b"%d\n" % version)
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
    """Go back to the version that was live before, passing over any that were deleted."""
    known_versions(name, store)
    with backend(store).writing():
        while True:
            history, stored = History(name, store), set(versions(name, store))
            version = next((each for each in history.earlier() if each in stored), None)
            if version is None:
                raise InputError(f"model {name!r} has no earlier live version to roll back to")
            load(name, store, version)
            if history.make_live(version, rollback=True):
                return version
