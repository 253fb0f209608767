"""Which versions have been live."""

from dataclasses import dataclass
from pathlib import Path

from logitserve.store.layout import CURRENT, HISTORY, ROLLBACKS
from logitserve.store.reading import read_numbers


@dataclass(frozen=True)
class History:
    """`rollbacks` holds the line numbers, in `versions`, of those that a rollback made live."""

    versions: tuple[int, ...]
    rollbacks: tuple[int, ...]

    @classmethod
    def read(cls, folder: Path) -> "History":
        logged = cls(tuple(read_numbers(folder / HISTORY)), tuple(read_numbers(folder / ROLLBACKS)))
        # CURRENT is ahead of HISTORY after a crash between the two, or an edit by hand.
        current = read_numbers(folder / CURRENT)
        return logged.then(current[0]) if current else logged

    @property
    def live(self) -> int | None:
        return self.versions[-1] if self.versions else None

    @property
    def previous(self) -> int | None:
        """What was live before. A rollback undoes a promotion, so each one goes further back."""
        standing: list[int] = []
        for line, version in enumerate(self.versions, start=1):
            if line in self.rollbacks:
                del standing[-2:]
            standing.append(version)
        return standing[-2] if len(standing) > 1 else None

    def then(self, version: int, *, rollback: bool = False) -> "History":
        if version == self.live:
            return self
        marks = (len(self.versions) + 1,) if rollback else ()
        return History((*self.versions, version), self.rollbacks + marks)

    def files(self) -> dict[str, bytes]:
        """CURRENT comes first, so that HISTORY never lists a version that did not go live."""
        numbers = {CURRENT: self.versions[-1:], HISTORY: self.versions, ROLLBACKS: self.rollbacks}
        return {
            name: "".join(f"{number}\n" for number in lines).encode()
            for name, lines in numbers.items()
            if lines
        }
