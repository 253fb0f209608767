"""Sums over scored rows. They add up across batches and machines, and end in a Quality."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logitserve.evaluation.ranking import Ranking
from logitserve.model.quality import CONFIDENCE_BINS, FEW_CLASSES, THRESHOLDS, Quality
from logitserve.model.targets.multiclass import Multiclass
from logitserve.types import Floats, Integers

# Enough for the whole confusion matrix of 50 classes.
MOST_MISTAKES = 2500
MOST_UNKNOWN_LABELS = 5
STEP_OF_THOUSANDTH = THRESHOLDS.searchsorted(np.arange(1001) / 1000 + 1e-9) - 1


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
    class_losses: Floats
    by_class: Floats
    by_confidence: Floats
    summed_probability: Floats
    by_probability: Floats
    squared_weight: float
    cost: float
    ranking: Ranking
    mistakes: tuple[Mistakes, ...]
    costs: Floats | None
    unknown: int
    unknown_labels: tuple[str, ...] = ()
    unlabelled: int = 0

    @classmethod
    def of(
        cls,
        log_probabilities: Floats,
        labels: Integers,
        weights: Floats | None = None,
        target: Multiclass | None = None,
    ) -> "MetricsAccumulator":
        """A negative label is a class that the model lacks: a wrong answer, with no log-loss."""
        rows, classes = log_probabilities.shape
        weights = np.ones(rows) if weights is None else weights.astype(np.float64)
        each, probabilities = np.arange(rows), np.exp(log_probabilities, dtype=np.float64)
        predicted = probabilities.argmax(axis=1) if target is None else target.decide(probabilities)
        confidence = probabilities[each, predicted]
        right, known = weights * (predicted == labels), weights * (labels >= 0)
        actual, wrong = np.maximum(labels, 0), known > right
        costs = None if target is None else target.costs
        by_class = ((actual, known), (predicted, weights), (actual, right))
        cells = actual[wrong].astype(np.int64) * classes + predicted[wrong]
        losses = 0.0 - log_probabilities[each, actual]
        return cls(
            rows,
            float(known @ losses),
            np.array([np.bincount(actual, known * losses**n, classes) for n in (1, 2)], float),
            np.array([np.bincount(index, part, classes) for index, part in by_class], float),
            by_confidence(confidence, weights, right),
            weights @ probabilities,
            _by_probability(probabilities, labels, weights),
            float(weights @ weights),
            0.0 if costs is None else float(known @ costs[actual, predicted]),
            Ranking.of(log_probabilities, labels, weights),
            (Mistakes(cells, weights[wrong]),),
            costs,
            int(np.sum(labels < 0)),
        )

    def __add__(self, other: "MetricsAccumulator") -> "MetricsAccumulator":
        first, *pending = runs = self.mistakes + other.mistakes
        # Merging only once the rest outgrow the first keeps a long sum linear in time.
        due = len(pending) > 64 or sum(len(run.cells) for run in pending) > len(first.cells)
        return MetricsAccumulator(
            self.rows + other.rows,
            self.loss + other.loss,
            self.class_losses + other.class_losses,
            self.by_class + other.by_class,
            self.by_confidence + other.by_confidence,
            self.summed_probability + other.summed_probability,
            self.by_probability + other.by_probability,
            self.squared_weight + other.squared_weight,
            self.cost + other.cost,
            self.ranking + other.ranking,
            (_merged(runs),) if due else runs,
            self.costs,
            self.unknown + other.unknown,
            tuple(dict.fromkeys(self.unknown_labels + other.unknown_labels))[:MOST_UNKNOWN_LABELS],
            self.unlabelled + other.unlabelled,
        )

    def quality(self, *, source: str) -> Quality:
        cells, weights = _merged(self.mistakes)
        commonest = np.argsort(-weights, kind="stable")[:MOST_MISTAKES]
        (actual, predicted, right), costs = self.by_class, self.costs
        return Quality(
            source=source,
            rows=self.rows,
            accuracy=float(right.sum() / predicted.sum()),
            log_loss=float(self.loss / actual.sum()),
            class_losses=self.class_losses,
            by_class=self.by_class,
            by_confidence=self.by_confidence,
            mistakes=np.column_stack([*np.divmod(cells, len(actual)), weights])[commonest],
            effective_rows=float(predicted.sum() ** 2 / self.squared_weight),
            mean_probability=self.summed_probability / predicted.sum(),
            by_probability=self.by_probability if self.by_probability.size else None,
            ranking=self.ranking.figures(),
            expected_cost=None if costs is None else self.cost / float(actual.sum()),
            baseline_cost=None if costs is None else float((actual @ costs).min() / actual.sum()),
        )


def by_confidence(confidence: Floats, weights: Floats, right: Floats) -> Floats:
    """`right` is each row's weight if its answer was right, and 0 if not."""
    bins = np.minimum(confidence * CONFIDENCE_BINS, CONFIDENCE_BINS - 1).astype(np.intp)
    parts = weights, weights * confidence, right
    return np.array([np.bincount(bins, part, CONFIDENCE_BINS) for part in parts], float)


def _by_probability(probabilities: Floats, labels: Integers, weights: Floats) -> Floats:
    classes, steps = probabilities.shape[1], len(THRESHOLDS)
    if classes > FEW_CLASSES:
        return np.zeros(0)
    sums = np.zeros((3, classes, steps))
    for index, column in enumerate(probabilities.T):
        bins = STEP_OF_THOUSANDTH[(column * 1000).astype(np.intp)]
        parts = weights, weights * column, weights * (labels == index)
        sums[:, index] = [np.bincount(bins, part, steps) for part in parts]
    return sums
