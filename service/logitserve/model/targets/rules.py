"""Decision rules: which class to answer, given the probabilities.

A rule names its classes, so that it still holds when a retrain puts them in another order.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import msgspec
import numpy as np

from logitserve.errors import InputError
from logitserve.types import Floats, Integers, Label

Decide: TypeAlias = Callable[[Floats], Integers]


class Rule(msgspec.Struct, frozen=True, tag_field="kind", forbid_unknown_fields=True):
    def decider(self, classes: Sequence[Label]) -> Decide:
        """From probabilities to class indices. Raises InputError if these classes do not fit."""
        return _most_probable


class MostProbable(Rule, frozen=True, tag="most_probable"):
    """As with no rule, but asked for, so that none is inherited. A tie goes to the first class."""

    def __str__(self) -> str:
        return "the most probable class"


class Threshold(Rule, frozen=True, tag="threshold"):
    label: Label
    probability: float

    def decider(self, classes: Sequence[Label]) -> Decide:
        if len(classes) != 2:
            raise InputError(
                f"a threshold decides between two classes, and there are {len(classes):,}; "
                "give costs instead"
            )
        chosen, least = class_index(self.label, classes, "the threshold"), self.probability
        answers = np.array([1 - chosen, chosen])
        return partial(_reaching, chosen, least, answers)

    def __str__(self) -> str:
        return f"{self.label!r} when its probability is at least {self.probability:g}"


class Costs(Rule, frozen=True, tag="costs"):
    """`matrix[actual][predicted]`, both in the order of `labels`."""

    labels: tuple[Label, ...]
    matrix: tuple[tuple[float, ...], ...]

    def decider(self, classes: Sequence[Label]) -> Decide:
        costs = self.among(classes)
        return partial(_cheapest, costs)

    def among(self, classes: Sequence[Label]) -> Floats:
        """The matrix, in the order of `classes`."""
        places = [class_index(label, classes, "the table of costs") for label in self.labels]
        if lacking := sorted(set(range(len(classes))) - set(places)):
            raise InputError(f"the table of costs lacks the class {classes[lacking[0]]!r}")
        if len(places) > len(classes):
            raise InputError("the table of costs names a class twice")
        costs = np.empty((len(classes), len(classes)))
        costs[np.ix_(places, places)] = self.matrix
        return costs

    def __str__(self) -> str:
        return "the class of least expected cost"


AnyRule: TypeAlias = MostProbable | Threshold | Costs


def class_index(label: Label, classes: Sequence[Label], subject: str) -> int:
    """As a person would type it: 1 or 1.0, and in any letter case that leaves no doubt."""
    for key in (str, _loosely):
        if len(found := [i for i, each in enumerate(classes) if key(each) == key(label)]) == 1:
            return found[0]
    some = ", ".join(map(repr, classes[:10])) + (" and more" if len(classes) > 10 else "")
    raise InputError(f"{subject} names {label!r}, which is not one of the classes: {some}")


def _loosely(label: Label) -> str:
    text = str(label).strip().casefold().removesuffix(".0")
    return {"true": "1", "false": "0"}.get(text, text)


def _most_probable(probabilities: Floats) -> Integers:
    winners: Integers = probabilities.argmax(axis=1)
    return winners


def _reaching(chosen: int, least: float, answers: Integers, probabilities: Floats) -> Integers:
    return answers.take(probabilities[:, chosen] >= least)


def _cheapest(costs: Floats, probabilities: Floats) -> Integers:
    cheapest: Integers = probabilities.dot(costs).argmin(axis=1)
    return cheapest
