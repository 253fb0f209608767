"""The sums that suit each kind of target."""

from typing import Any

from logitserve.evaluation.accumulator import MetricsAccumulator
from logitserve.evaluation.label_metrics import LabelMetrics
from logitserve.model.targets import AnyTarget, Multilabel
from logitserve.types import Floats, Integers


def metrics_of(
    target: AnyTarget, scores: Floats, labels: Integers, weights: Floats | None = None
) -> Any:
    """The results add up with `+`, and end in a `quality`."""
    if isinstance(target, Multilabel):
        return LabelMetrics.of(target, scores, labels, weights)
    return MetricsAccumulator.of(target.log_probabilities(scores), labels, weights, target)
