"""Which versions have been live, and the one step that changes it."""

from contextlib import suppress

from logitserve.errors import ResourceError
from logitserve.store.backends import backend
from logitserve.store.layout import CURRENT, HISTORY, ROLLBACKS, StorePath, key, numbers
from logitserve.store.reading import read_if_there


class History:
    """As it stood when it was read. ROLLBACKS holds the lines of HISTORY that were rollbacks."""

    def __init__(self, name: str, store: StorePath) -> None:
        self._name, self._store = name, store
        self._files = {f: read_if_there(name, store, f) for f in (HISTORY, ROLLBACKS, CURRENT)}
        self.versions, marks, current = map(numbers, self._files.values())
        self.live = current[0] if len(current) == 1 else None
        # CURRENT is ahead of HISTORY after a crash between the two, or an edit by hand.
        if current[:1] != self.versions[-1:]:
            self.versions += current[:1]
        self._rollbacks = [line for line in marks if line <= len(self.versions)]

    def earlier(self) -> list[int]:
        """What was live before, latest first, less the promotions that rollbacks undid."""
        standing: list[int] = []
        for line, version in enumerate(self.versions, start=1):
            if line in self._rollbacks and version in standing:
                del standing[-1 - standing[::-1].index(version) :]
            standing.append(version)
        return [version for version in reversed(standing) if version != standing[-1]]

    def make_live(self, version: int, *, rollback: bool = False) -> bool:
        """False if another writer came first. Only the write to CURRENT decides: a mark made
        before it counts once its line exists, and HISTORY is caught up by any later writer."""
        marks = self._rollbacks + [len(self.versions) + 1] * rollback
        steps = {HISTORY: self.versions, ROLLBACKS: marks, CURRENT: [version]}
        done = all(self._write(file, lines) for file, lines in steps.items())
        if done and self.versions[-1:] != [version]:
            with suppress(OSError, ResourceError):
                self._write(HISTORY, [*self.versions, version])
        return done

    def _write(self, file: str, lines: list[int]) -> bool:
        old, new = self._files[file], "".join(f"{number}\n" for number in lines).encode()
        if new == (old or b""):
            return True
        self._files[file] = new
        return backend(self._store).swap(key(self._name, file), old, new)
