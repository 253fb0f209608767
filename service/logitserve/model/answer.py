"""All that is said about scored rows, whether over HTTP or in a file."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from logitserve.errors import BadRows, Fault, InputError
from logitserve.model import links
from logitserve.model.explain import explain
from logitserve.model.explanations import Explanations
from logitserve.model.input_checks import Counts
from logitserve.model.model import Model
from logitserve.model.rows import Rows, RowWarning
from logitserve.model.targets import Multiclass
from logitserve.types import Floats, Integers, Label, Method

# Up to this many classes, plain Python turns one row's scores into probabilities faster than NumPy.
FEW_CLASSES = 32
# Within this, exp neither overflows nor loses a class that matters, so no shift is needed.
NEAR_ZERO = 50


class Options(msgspec.Struct, frozen=True, gc=False):
    top_k: int | None = None
    min_confidence: float | None = None
    explain: bool = False
    raw_scores: bool = False
    strict: frozenset[str] = frozenset()
    probabilities: bool = True


class Ranked(msgspec.Struct, frozen=True, gc=False, rename={"label": "class"}):
    label: Label
    probability: float


class Answer(msgspec.Struct, gc=False):
    """One entry for each row, but for `warnings`. What was not asked for is None.

    decisions: the index of the class that the target's rule chooses, or a boolean for each label.
    predictions: None where that class's probability is below `min_confidence`.
    raw_scores: σ(z) of each class's own classifier, before one-vs-rest normalises them.
    """

    probabilities: Floats
    argmax: Integers | list[int]
    decisions: Integers | list[int]
    predictions: list[Any]
    warnings: list[RowWarning]
    top_k: list[list[Ranked]] | None = None
    explanations: Explanations | None = None
    raw_scores: Floats | None = None


NO_OPTIONS = Options()


def answer(
    model: Model,
    rows: Rows,
    options: Options = NO_OPTIONS,
    most_warnings: int | None = None,
    counts: Counts | None = None,
) -> Answer:
    """`counts` gains every warning by field and kind, those past `most_warnings` included."""
    warnings = [*rows.warnings]
    scores = model.scores(rows, warnings)
    classes = (target := model.target).classes
    argmax: Integers | list[int]
    single = type(target) is Multiclass
    if (
        single
        and scores.size == len(classes) <= FEW_CLASSES
        and (row := _one_row(scores, target.link))
    ):
        probabilities = np.array(row, ndmin=2)
        argmax = [row.index(max(row))]
        decisions = argmax if target.rule is None else target.decide(probabilities)
        predictions: list[Any] = [classes[decisions[0]]]
    else:
        _check_finite(scores)
        probabilities = model.target.probabilities(scores)
        argmax = probabilities.argmax(axis=1)
        decisions = chosen = argmax if single and not target.rule else target.decide(probabilities)
        predictions = target.predictions(chosen)
    warnings = model.input_checks.check(
        model.schema, rows, warnings, most_warnings, counts, options.strict
    )
    result = Answer(probabilities, argmax, decisions, predictions, warnings)
    if options is not NO_OPTIONS:
        _add_options(result, model, rows, scores, options)
    return result


def joined(parts: Sequence[Answer]) -> Answer:
    """One Answer from those for successive runs of rows. Warnings keep their row numbers."""

    def join(values: tuple[Any, ...]) -> Any:
        if any(isinstance(value, np.ndarray) for value in values):
            return np.concatenate(values)
        if isinstance(values[0], Explanations):
            return Explanations([text for each in values for text in each.texts])
        return None if values[0] is None else list(chain.from_iterable(values))

    return Answer(*map(join, zip(*map(msgspec.structs.astuple, parts), strict=True)))


def _one_row(scores: Floats, link: Method) -> list[float] | None:
    """`links.probabilities` for a single row; None if a score is not finite."""
    (row,) = scores.tolist()
    if not math.isfinite(sum(row)):
        return None
    if link == "ovr":
        row = [min(score, 0.0) - math.log1p(math.exp(-abs(score))) for score in row]
    if not -NEAR_ZERO < (highest := max(row)) < NEAR_ZERO:
        row = [score - highest for score in row]
    odds = list(map(math.exp, row))
    total = sum(odds)
    return [each / total for each in odds]


def _check_finite(scores: Floats) -> None:
    if not np.isfinite(scores).all():
        rows = np.flatnonzero(~np.isfinite(scores).all(axis=1)).tolist()
        raise BadRows([Fault(row, None, "the values are too large to score") for row in rows])


def _add_options(
    result: Answer, model: Model, rows: Rows, scores: Floats, options: Options
) -> None:
    if options.min_confidence is not None and np.ndim(result.decisions) > 1:
        sure = result.probabilities >= options.min_confidence
        result.predictions = model.target.predictions(sure & result.decisions)
    elif options.min_confidence is not None:
        unsure = (
            result.probabilities[np.arange(len(rows)), result.decisions] < options.min_confidence
        )
        for row in unsure.nonzero()[0].tolist():
            result.predictions[row] = None
    if options.top_k is not None:
        result.top_k = _top_k(result.probabilities, model.classes, options.top_k)
    if options.explain:
        result.explanations = explain(model, rows, scores, result.decisions)
    if options.raw_scores:
        result.raw_scores = _raw_scores(model, scores)


def _top_k(probabilities: Floats, classes: Sequence[Label], k: int) -> list[list[Ranked]]:
    order = (-probabilities).argsort(axis=1, kind="stable")[:, : min(k, len(classes))]
    chosen = probabilities[np.arange(len(order))[:, None], order]
    labels = map(classes.__getitem__, order.ravel().tolist())
    ranked = list(map(Ranked, labels, chosen.ravel().tolist()))
    width = order.shape[1]
    return [ranked[start : start + width] for start in range(0, len(ranked), width)]


def _raw_scores(model: Model, scores: Floats) -> Floats:
    if len(model.classes) == 2:  # Each class's classifier is the model itself.
        return model.target.probabilities(scores)
    if model.target.link != "ovr":
        raise InputError("raw_scores needs a one-vs-rest model, and this one is softmax")
    return np.exp(links.log_sigmoid(scores))
