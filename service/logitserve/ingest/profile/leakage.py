"""Whether one column alone tells the class, which usually means that it leaks the target."""

from dataclasses import dataclass

import numpy as np

from logitserve.ingest.cells import Values
from logitserve.types import Integers

SAMPLED_ROWS = 512
FEWEST_CHANCES = 10
NEARLY_ALL = 0.98


@dataclass(frozen=True, slots=True)
class Leakage:
    """Of rows that are neighbours in a column's order: how many pairs differ in class, and how
    many would if the column had nothing to do with the class."""

    differ: float = 0.0
    by_chance: float = 0.0

    def __add__(self, other: "Leakage") -> "Leakage":
        return Leakage(self.differ + other.differ, self.by_chance + other.by_chance)

    @property
    def gives_away(self) -> bool:
        return self.by_chance >= FEWEST_CHANCES and self.differ <= (1 - NEARLY_ALL) * self.by_chance


class Sample:
    """Some of a batch's rows, shuffled, since a file may be sorted by class."""

    def __init__(self, labels: Integers) -> None:
        size = min(len(labels), SAMPLED_ROWS)
        self.rows = np.random.default_rng(0).choice(len(labels), size, replace=False)
        self.labels = labels[self.rows]
        shares = np.unique(self.labels, return_counts=True)[1] / max(size, 1)
        self.classes, self.chance = len(shares), float(1 - shares @ shares)

    def leakage(self, cells: Values | np.ndarray) -> Leakage:
        values = (cells.codes if isinstance(cells, Values) else cells)[self.rows]
        if values.ndim > 1 or self.classes < 2:
            return Leakage()
        order = values.argsort()
        labels, values = self.labels[order], values[order]
        differ, tied = labels[1:] != labels[:-1], values[1:] == values[:-1]
        if isinstance(cells, Values):  # Names have no order, so only equal ones are neighbours.
            # A column of texts that seldom repeat tells nothing about most rows.
            if 2 * (ties := int(tied.sum())) < len(tied):
                return Leakage()
            return Leakage(int((differ & tied).sum()), ties * self.chance)
        # Classes that lie apart along a number still meet at their borders.
        borders = min(int((differ & ~tied).sum()), self.classes - 1)
        return Leakage(int(differ.sum()) - borders, len(differ) * self.chance - borders)
