"""One class for each row."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from logitserve.model import links
from logitserve.model.targets.rules import AnyRule, Costs, Decide, MostProbable
from logitserve.types import Floats, Integers, Label, Method


class Multiclass(
    msgspec.Struct,
    frozen=True,
    kw_only=True,
    dict=True,
    tag_field="kind",
    tag="multiclass",
    forbid_unknown_fields=True,
):
    """What a model predicts, and how scores become a decision. `name` is the column of labels.

    `rule` is None if none was ever asked for, and the most probable class is then predicted.
    """

    name: str | None = None
    classes: tuple[Label, ...]
    link: Method
    rule: AnyRule | None = None

    def __post_init__(self) -> None:
        self._decide  # noqa: B018  A rule that does not fit the classes is refused at once.

    @cached_property
    def costs(self) -> Floats | None:
        """(actual, predicted), if the rule is to keep them low."""
        return self.rule.among(self.classes) if isinstance(self.rule, Costs) else None

    @cached_property
    def _decide(self) -> Decide:
        return (self.rule or MostProbable()).decider(self.classes)

    @cached_property
    def _labels(self) -> np.ndarray:
        return np.array(self.classes, object)

    def probabilities(self, scores: Floats) -> Floats:
        return links.probabilities(scores, self.link)

    def log_probabilities(self, scores: Floats) -> Floats:
        return links.log_probabilities(scores, self.link)

    def losses(self, scores: Floats, labels: Integers) -> Floats:
        """Each row's log-loss."""
        return -self.log_probabilities(scores)[range(len(labels)), labels]

    def decide(self, probabilities: Floats) -> Integers:
        """The index of the class to predict for each row."""
        return self._decide(probabilities)

    def predictions(self, decisions: Integers) -> list[Any]:
        return self._labels.take(decisions).tolist()  # type: ignore[no-any-return]

    def relative_weights(self, weights: Floats) -> Iterator[Floats]:
        """Only differences between classes matter. One at a time, as the whole may be large."""
        if len(self.classes) == 2:
            return iter(weights - weights[::-1])
        average = weights.mean(axis=0)
        return (own - average for own in weights)

    @property
    def relative_score(self) -> str:
        """What those weights add to."""
        two = len(self.classes) == 2
        return "a class's log-odds" if two else "a class's score, beside the average class's,"

    def counted(self, *, predicted: bool) -> str:
        """What a class's count is a share of, to stand between "20% of" and its name."""
        return "rows are predicted as" if predicted else "rows are labelled"

    def counts(self, decisions: Integers) -> Floats:
        """How many rows were given each class."""
        return np.bincount(decisions, minlength=len(self.classes)).astype(np.float64)
