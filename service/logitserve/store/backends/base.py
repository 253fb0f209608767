"""All that the store asks of the place where it is kept."""

from collections.abc import Hashable, Mapping
from contextlib import AbstractContextManager
from typing import Protocol


class Backend(Protocol):
    """A key is a path under the store, with slashes. No method needs a lock or a rename."""

    def read(self, key: str) -> bytes:
        """Raises FileNotFoundError if there is no such file."""

    def folders(self, key: str) -> list[str]:
        """The names of the folders in `key`, less any that `create` has not finished."""

    def stamp(self, key: str) -> Hashable:
        """A cheap mark that changes when the file is replaced, as by a swapped mount."""

    def check_writable(self) -> None: ...

    def writing(self) -> AbstractContextManager[None]:
        """Surrounds each series of `create` and `swap`. Writers take turns if they can."""

    def create(self, key: str, files: Mapping[str, bytes]) -> bool:
        """Make a folder of `files`, whole or not at all. False if it is taken."""

    def swap(self, key: str, old: bytes | None, new: bytes) -> bool:
        """Write a file in one step. False unless it held `old`, or was absent for None."""
