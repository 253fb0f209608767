"""The few numbers that are far larger than all the rest, as 99999999 is when it marks a gap."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from logitserve.types import Floats

MOST_PEAKS = 4
SMALLEST_PEAK = 999
# An outlier is this many times as large as any ordinary value.
RATIO = 100
MOST_SHARE = 0.25
FEWEST_ORDINARY = 10


@dataclass(frozen=True, slots=True)
class Peaks:
    """`rows` counts each value whose magnitude is above `rest`."""

    rest: float = 0.0
    rows: Mapping[float, int] = field(default_factory=dict)

    @classmethod
    def of(cls, values: Floats, largest: float) -> "Peaks":
        head = values[:32]
        if largest < SMALLEST_PEAK or len(set(head[abs(head) > largest / RATIO])) > MOST_PEAKS:
            return cls(largest)
        sizes = np.abs(values)
        large = sizes > largest / RATIO
        found, rows = np.unique(values[large], return_counts=True)
        if len(found) > MOST_PEAKS:
            return cls(largest)
        peaks = cls(0.0, dict(zip(found.tolist(), rows.tolist(), strict=True)))
        return peaks + cls.of(values[~large], float(sizes.max(where=~large, initial=0)))

    def __add__(self, other: "Peaks") -> "Peaks":
        if not (self.rows or other.rows):
            return self if self.rest > other.rest else other
        rows = Counter(self.rows) + Counter(other.rows)
        rest = max(self.rest, other.rest, *sorted(map(abs, rows))[:-MOST_PEAKS])
        return Peaks(rest, {value: n for value, n in rows.items() if abs(value) > rest})

    def outliers(self, count: int) -> tuple[float, ...]:
        """Those that stand apart from the others, of `count` values in all."""
        peaks = sorted(self.rows, key=abs)
        for first, below in enumerate([self.rest, *map(abs, peaks)][: len(peaks)]):
            rows = sum(map(self.rows.__getitem__, peaks[first:]))
            few = rows <= min(MOST_SHARE * count, count - FEWEST_ORDINARY)
            if few and abs(peaks[first]) >= RATIO * below > 0:
                return tuple(peaks[first:])
        return ()
