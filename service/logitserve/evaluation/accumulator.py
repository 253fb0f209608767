"""Sums over scored rows. They add up across batches and machines, and end in a Quality."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logitserve.model.quality import CONFIDENCE_BINS, Quality
from logitserve.types import Floats, Integers

# Enough for the whole confusion matrix of 50 classes.
MOST_MISTAKES = 2500
MOST_UNKNOWN_LABELS = 5


class Mistakes(NamedTuple):
    """Cells of the confusion matrix, as `true * classes + predicted`. A cell may repeat."""

    cells: Integers
    weights: Floats


def _merged(runs: tuple[Mistakes, ...]) -> Mistakes:
    cells, places = np.unique(np.concatenate([run.cells for run in runs]), return_inverse=True)
    weights = np.bincount(places, np.concatenate([run.weights for run in runs]))
    return Mistakes(cells, weights.astype(np.float64))


@dataclass(frozen=True, slots=True)
class MetricsAccumulator:
    """The arrays are Quality's. Mistakes stay sparse, as a full matrix is 8 MB at 1,000 classes.

    `unknown` counts the rows whose label the model lacks, and `unknown_labels` names a few.
    """

    rows: int
    loss: float
    by_class: Floats
    by_confidence: Floats
    mistakes: tuple[Mistakes, ...]
    unknown: int
    unknown_labels: tuple[str, ...] = ()
    unlabelled: int = 0

    @classmethod
    def of(
        cls, log_probabilities: Floats, labels: Integers, weights: Floats | None = None
    ) -> "MetricsAccumulator":
        """A negative label is a class that the model lacks: a wrong answer, with no log-loss."""
        rows, classes = log_probabilities.shape
        weights = np.ones(rows) if weights is None else weights.astype(np.float64)
        each = np.arange(rows)
        predicted = log_probabilities.argmax(axis=1)
        confidence = np.exp(log_probabilities[each, predicted], dtype=np.float64)
        bins = np.minimum(confidence * CONFIDENCE_BINS, CONFIDENCE_BINS - 1).astype(np.intp)
        right, known = weights * (predicted == labels), weights * (labels >= 0)
        unknown, labels, wrong = int(np.sum(labels < 0)), np.maximum(labels, 0), known > right
        by_class = ((labels, known), (predicted, weights), (labels, right))
        by_confidence = (weights, weights * confidence, right)
        cells = labels[wrong].astype(np.int64) * classes + predicted[wrong]
        return cls(
            rows,
            0.0 - float(known @ log_probabilities[each, labels]),
            np.array([np.bincount(index, part, classes) for index, part in by_class], float),
            np.array([np.bincount(bins, part, CONFIDENCE_BINS) for part in by_confidence], float),
            (Mistakes(cells, weights[wrong]),),
            unknown,
        )

    def __add__(self, other: "MetricsAccumulator") -> "MetricsAccumulator":
        first, *pending = runs = self.mistakes + other.mistakes
        # Merging only once the rest outgrow the first keeps a long sum linear in time.
        due = len(pending) > 64 or sum(len(run.cells) for run in pending) > len(first.cells)
        return MetricsAccumulator(
            self.rows + other.rows,
            self.loss + other.loss,
            self.by_class + other.by_class,
            self.by_confidence + other.by_confidence,
            (_merged(runs),) if due else runs,
            self.unknown + other.unknown,
            tuple(dict.fromkeys(self.unknown_labels + other.unknown_labels))[:MOST_UNKNOWN_LABELS],
            self.unlabelled + other.unlabelled,
        )

    def quality(self, *, source: str) -> Quality:
        cells, weights = _merged(self.mistakes)
        commonest = np.argsort(-weights, kind="stable")[:MOST_MISTAKES]
        actual, predicted, right = self.by_class
        return Quality(
            source=source,
            rows=self.rows,
            accuracy=float(right.sum() / predicted.sum()),
            log_loss=float(self.loss / actual.sum()),
            by_class=self.by_class,
            by_confidence=self.by_confidence,
            mistakes=np.column_stack([*np.divmod(cells, len(actual)), weights])[commonest],
        )
