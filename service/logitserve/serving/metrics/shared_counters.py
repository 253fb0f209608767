"""Counters that every worker can read, and that cost one addition to update.

prometheus_client's own multi-process counters would take a quarter of a request's time, and
they need a writable folder.
"""

import json
import mmap
from threading import Lock
from typing import TypeAlias

import numpy as np

from logitserve.types import Floats

Series: TypeAlias = tuple[str, ...]  # A metric's name, then the values of its labels.

CAPACITY = 2**23
INDEX_BYTES = 2**24
# The first values take the counts of any series that there is no room for.
OVERFLOW = 64


class SharedCounters:
    """One worker's counters in memory: values, and an index with a line of JSON for each series.

    Those that are `shared` outlive their worker, whose replacement counts on from where it
    stopped. Only the parts that are written take up room.
    """

    def __init__(self, *, shared: bool = False) -> None:
        access = mmap.ACCESS_WRITE if shared else mmap.ACCESS_COPY
        self.values = memoryview(mmap.mmap(-1, 8 * CAPACITY, access=access)).cast("d")
        self._index = mmap.mmap(-1, INDEX_BYTES, access=access)
        self._spans: dict[Series, range] = {}
        self._index_end = 0
        self._values_end = OVERFLOW
        self._lock = Lock()  # The thread that reloads models adds series too.

    def offset(self, *series: str, size: int = 1) -> int:
        """Of the series' first value. Only the counters' own worker may ask."""
        if series in self._spans:
            return self._spans[series].start
        line = json.dumps([series, size]).encode() + b"\n"
        with self._lock:
            self._read_index()
            fits = self._values_end + size <= CAPACITY and self._index_end + len(line) < INDEX_BYTES
            if fits and series not in self._spans:
                # Readers stop at the first zero byte, so the line appears whole or not at all.
                end = self._index_end
                self._index[end + 1 : end + len(line) + 1] = line[1:] + b"\0"
                self._index[end] = line[0]
                self._read_index()
        return self._spans[series].start if series in self._spans else 0

    def add(self, amount: float, *series: str) -> None:
        self.values[self.offset(*series)] += amount

    def read(self) -> dict[Series, Floats]:
        """Views of the values, which their worker goes on changing."""
        with self._lock:
            self._read_index()
            values = np.asarray(self.values)
            return {key: values[span.start : span.stop] for key, span in self._spans.items()}

    def _read_index(self) -> None:
        end = self._index.find(b"\0", self._index_end)
        for line in self._index[self._index_end : end].splitlines():
            series, size = json.loads(line)
            self._spans[tuple(series)] = range(self._values_end, self._values_end + size)
            self._values_end += size
        self._index_end = end
