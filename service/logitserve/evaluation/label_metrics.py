"""Sums over rows that have several labels, and the thresholds that they suggest."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from logitserve.evaluation.accumulator import MOST_UNKNOWN_LABELS, STEP_OF_THOUSANDTH, by_confidence
from logitserve.evaluation.ranking import Ranking
from logitserve.execution.threads import add
from logitserve.model.quality import FEW_CLASSES, THRESHOLDS, Quality
from logitserve.model.targets import Multilabel
from logitserve.types import Floats

# The rows that a label's own threshold must gain, for each unit of log-odds that it lies from the
# shared one. Without it, the threshold of a rare label would follow a few rows' luck.
SHRINKAGE = 1.0


class Sums(NamedTuple):
    """Each row counts by its weight. The arrays are Quality's; confidence is the top label's."""

    weight: Any
    squared_weight: Any
    loss: Any
    exact: Any
    blank: Any
    by_class: Floats
    by_confidence: Floats
    by_probability: Floats


@dataclass(frozen=True, slots=True)
class LabelMetrics:
    rows: int
    sums: Sums
    ranking: Ranking
    unknown_labels: tuple[str, ...] = ()
    # A row with no label, or with one that the model lacks, is judged like any other.
    unknown: int = 0
    unlabelled: int = 0

    @classmethod
    def of(
        cls, target: Multilabel, scores: Floats, labels: np.ndarray, weights: Floats | None
    ) -> "LabelMetrics":
        rows, classes = scores.shape
        labels, each = labels.reshape(rows, classes).astype(bool), np.arange(rows)
        weights = np.ones(rows) if weights is None else weights.astype(np.float64)
        probabilities = target.probabilities(scores)
        decided, top = target.decide(probabilities), scores.argmax(axis=1)
        steps = STEP_OF_THOUSANDTH[(probabilities * 1000).astype(np.intp)]
        cells = (steps + len(THRESHOLDS) * np.arange(classes)).ravel()
        by_probability = [
            np.bincount(cells, (weights[:, None] * part).ravel(), len(THRESHOLDS) * classes)
            for part in (np.ones(classes), probabilities, labels)
        ]
        sums = Sums(
            weights.sum(),
            weights @ weights,
            weights @ target.losses(scores, labels),
            weights @ (decided == labels).all(axis=1),
            weights @ ~labels.any(axis=1),
            np.array([weights @ part for part in (labels, decided, labels & decided)]),
            by_confidence(probabilities[each, top], weights, weights * labels[each, top]),
            np.array(by_probability, float).reshape(3, classes, -1),
        )
        return cls(rows, sums, Ranking.of(target.log_probabilities(scores), labels, weights))

    def __add__(self, other: "LabelMetrics") -> "LabelMetrics":
        return LabelMetrics(
            self.rows + other.rows,
            Sums(*add(self.sums, other.sums)),
            self.ranking + other.ranking,
            tuple(dict.fromkeys(self.unknown_labels + other.unknown_labels))[:MOST_UNKNOWN_LABELS],
        )

    def best_thresholds(self) -> Any:
        """One that all share for the best micro-F1, from which each label moves if that pays."""
        in_rows = self.sums.by_probability * (self.sums.weight / self.sums.squared_weight)
        flagged, _, found = in_rows[:, :, :0:-1].cumsum(axis=2)[:, :, ::-1]
        f1 = 2 * found.sum(axis=0) / (flagged.sum(axis=0) + in_rows[2].sum() + 1e-300)
        odds = np.log(THRESHOLDS[1:] / (1 - THRESHOLDS[1:]))
        shared = np.argmax(f1 - 1e-9 * np.abs(odds))  # Of equals, the nearest to a half.
        gains = found - f1[shared] / 2 * flagged - SHRINKAGE * np.abs(odds - odds[shared])
        return THRESHOLDS[1:][gains.argmax(axis=1)]

    def quality(self, *, source: str) -> Quality:
        sums = self.sums
        return Quality(
            source=source,
            rows=self.rows,
            accuracy=float(sums.exact / sums.weight),
            log_loss=float(sums.loss / sums.weight),
            by_class=sums.by_class,
            by_confidence=sums.by_confidence,
            mistakes=np.zeros((0, 3)),
            effective_rows=float(sums.weight**2 / sums.squared_weight),
            mean_probability=sums.by_probability[1].sum(axis=1) / sums.weight,
            by_probability=sums.by_probability if len(sums.by_class.T) <= FEW_CLASSES else None,
            ranking=self.ranking.figures(),
            multi_label=(float(sums.weight), float(sums.blank)),
        )
