"""How well each class's probability ranks that class's rows above the others."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logitserve.types import Floats, Integers

# Up to this many probabilities are kept, for exact figures. More are counted in narrow bins.
MOST_KEPT = 2**19
MOST_BINS, FEWEST_BINS = 2**15, 2**7
# Bins are even in asinh(log-odds / 4), up to the log-odds at which a probability underflows.
WIDEST = float(np.arcsinh(750 / 4))


class Scored(NamedTuple):
    log_probabilities: Floats
    labels: Integers
    weights: Floats


@dataclass(frozen=True)
class Ranking:
    """`binned` is (classes, bins, 2): the weight of other rows and of the class's own; or 0."""

    kept: tuple[Scored, ...]
    cells: int
    binned: Floats | float = 0.0

    @classmethod
    def of(cls, log_probabilities: Floats, labels: Integers, weights: Floats) -> "Ranking":
        return cls((Scored(log_probabilities, labels, weights),), log_probabilities.size)

    def __add__(self, other: "Ranking") -> "Ranking":
        both = Ranking(
            self.kept + other.kept, self.cells + other.cells, _sum(self.binned, other.binned)
        )
        return both if both.cells <= MOST_KEPT else Ranking((), 0, both._all_binned())

    def figures(self) -> Floats:
        """(2, classes): the area under the ROC curve, and the average precision."""
        return np.array([_figures(others, own) for others, own in self._steps()]).T

    def _steps(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each class, the weight of other rows and of its own at each score, highest first."""
        if np.ndim(self.binned) or self.cells > MOST_KEPT:
            yield from ((bins[::-1, 0], bins[::-1, 1]) for bins in self._all_binned())
            return
        logs, labels, weights = map(np.concatenate, zip(*self.kept, strict=True))
        for index, scores in enumerate(logs.T):
            places, own = np.unique(-scores, return_inverse=True)[1], weights * _has(labels, index)
            yield np.bincount(places, weights - own), np.bincount(places, own)

    def _all_binned(self) -> Floats:
        if not self.kept:
            return np.asarray(self.binned)
        classes = self.kept[0].log_probabilities.shape[1]
        bins = min(max(MOST_KEPT // classes, FEWEST_BINS), MOST_BINS)
        binned = np.zeros((classes, bins, 2))
        binned += self.binned
        for logs, labels, weights in self.kept:
            odds = logs - np.log(np.maximum(-np.expm1(logs), 1e-300))
            places = (np.arcsinh(odds / 4) / WIDEST + 1) * (bins / 2)
            cells = 2 * (places.clip(0, bins - 1).astype(np.intp) + bins * np.arange(classes))
            cells += labels if labels.ndim > 1 else labels[:, None] == np.arange(classes)
            np.add.at(binned.ravel(), cells.ravel(), np.repeat(weights, classes))
        return binned


def _has(labels: Integers, index: int) -> np.ndarray:
    return labels[:, index] if labels.ndim > 1 else labels == index


def _sum(left: Floats | float, right: Floats | float) -> Floats | float:
    """With no copy of a large array when the other is 0."""
    return left + right if np.ndim(left) and np.ndim(right) else left if np.ndim(left) else right


def _figures(others: Floats, own: Floats) -> tuple[float, float]:
    """Undefined for a class with no rows, and the area also for one with every row."""
    if not (positives := own.sum()):
        return np.nan, np.nan
    found, negatives = own.cumsum(), others.sum()
    area = others @ (found - own / 2) / (positives * negatives) if negatives else np.nan
    return area, own @ (found / np.maximum(found + others.cumsum(), 1e-300)) / positives
