"""Counters that every worker can read, and that cost one addition to update.

prometheus_client's own multi-process counters would take a quarter of a request's time, and
they need a writable folder.
"""

import json
import mmap
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from logitserve.types import Floats

Key: TypeAlias = tuple[str, ...]

CELLS = 2**18
INDEX_BYTES = 2**24
# The first cells take the counts of any series that the page has no room for.
OVERFLOW_CELLS = 64


class Page:
    """One worker's counters: cells, then an index of them, a line of JSON for each series.

    A shared page outlives its worker, whose replacement counts on from where it stopped.
    Only the parts that are written take up room.
    """

    def __init__(self, *, shared: bool = False) -> None:
        access = mmap.ACCESS_WRITE if shared else mmap.ACCESS_COPY
        self.cells = memoryview(mmap.mmap(-1, 8 * CELLS, access=access)).cast("d")
        self._index = mmap.mmap(-1, INDEX_BYTES, access=access)
        self._places: dict[Key, slice] = {}
        self._index_end = 0
        self._cells_end = OVERFLOW_CELLS

    def place(self, key: Key, size: int = 1) -> int:
        """The first of the series' cells. Only the page's own worker may ask."""
        if key not in self._places:
            self._catch_up()
        if key not in self._places:
            line = json.dumps([key, size]).encode() + b"\n"
            if self._cells_end + size > CELLS or self._index_end + len(line) >= INDEX_BYTES:
                return 0
            # Readers stop at the first zero byte, so the line appears whole or not at all.
            self._index[self._index_end + 1 : self._index_end + len(line) + 1] = line[1:] + b"\0"
            self._index[self._index_end] = line[0]
            self._catch_up()
        return self._places[key].start  # type: ignore[no-any-return]

    def series(self) -> Iterator[tuple[Key, Floats]]:
        self._catch_up()
        cells = np.asarray(self.cells)
        return ((key, cells[place]) for key, place in self._places.items())

    def _catch_up(self) -> None:
        end = self._index.find(b"\0", self._index_end)
        for line in self._index[self._index_end : end].splitlines():
            key, size = json.loads(line)
            self._places[tuple(key)] = slice(self._cells_end, self._cells_end + size)
            self._cells_end += size
        self._index_end = end


def totals(pages: list[Page]) -> dict[Key, Floats]:
    sums: dict[Key, Floats] = {}
    for page in pages:
        for key, values in page.series():
            sums[key] = sums.get(key, 0.0) + values
    return sums
