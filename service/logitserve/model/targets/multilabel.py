"""Any number of labels for each row."""

from collections.abc import Iterator
from itertools import compress
from typing import Any, ClassVar

import msgspec
import numpy as np

from logitserve.model import links
from logitserve.types import Floats, Label, Method


class Multilabel(
    msgspec.Struct,
    frozen=True,
    kw_only=True,
    eq=False,
    tag_field="kind",
    tag="multilabel",
    forbid_unknown_fields=True,
):
    """Each label is a yes or a no of its own. Labels and decisions are (rows, classes) of booleans.

    separator: what stands between the labels in a cell.
    thresholds: the probability from which each label is predicted.
    """

    name: str | None = None
    classes: tuple[Label, ...]
    separator: str
    thresholds: np.ndarray

    link: ClassVar[Method] = "ovr"
    rule: ClassVar[None] = None
    costs: ClassVar[None] = None
    relative_score: ClassVar[str] = "a label's log-odds"

    def probabilities(self, scores: Floats) -> Floats:
        return np.exp(links.log_sigmoid(scores))

    def log_probabilities(self, scores: Floats) -> Floats:
        return links.log_sigmoid(scores)

    def losses(self, scores: Floats, labels: np.ndarray) -> Any:
        """Each row's log-loss, summed over the labels."""
        return -links.log_sigmoid(np.where(labels, scores, -scores)).sum(axis=1)

    def decide(self, probabilities: Floats) -> Any:
        return probabilities >= self.thresholds

    def predictions(self, decisions: np.ndarray) -> list[Any]:
        return [list(compress(self.classes, row)) for row in decisions.tolist()]

    def relative_weights(self, weights: Floats) -> Iterator[Floats]:
        return iter(weights)

    def counted(self, *, predicted: bool) -> str:
        return "the predicted labels are" if predicted else "the true labels are"

    def counts(self, decisions: np.ndarray) -> Any:
        return decisions.sum(axis=0, dtype=np.float64)
