"""Why a row's winning class beat the runner-up."""

from itertools import pairwise

import msgspec
import numpy as np

from logitserve.model import links
from logitserve.model.encoded import Encoded
from logitserve.model.fields import AnyField
from logitserve.model.model import Model
from logitserve.model.summary import column_summary
from logitserve.model.types import Floats, Integers, Label

MOST_PARTS = 10


class Part(msgspec.Struct, frozen=True, gc=False):
    """A word, a category or an element of a vector."""

    name: str
    contribution: float


class Contribution(msgspec.Struct, frozen=True, gc=False):
    """`parts` are the field's strongest, if it has several columns."""

    field: str
    contribution: float
    parts: list[Part]


class Explanation(msgspec.Struct, frozen=True, gc=False):
    """`baseline` plus the contributions is `difference`: the winner's score less the runner-up's.

    The baseline is the difference for a row of average numbers, with no category and no word.
    """

    winner: Label
    runner_up: Label
    difference: float
    baseline: float
    contributions: list[Contribution]


def explain(model: Model, rows: Encoded, scores: Floats) -> list[Explanation]:
    schema = model.schema
    winners, runners_up = _rivals(model, scores)
    dense = schema.dense_columns
    average = column_summary(schema).mean[dense]
    average_scores = model.coef[:, dense] @ (average - schema.offsets[dense])
    average_scores += model.centred_intercept
    edges = [*(span.start for span in schema.spans), schema.width]
    explanations = []
    for row, (winner, runner_up) in enumerate(zip(winners, runners_up, strict=True)):
        columns, values = _cells(rows, row, dense, average)
        terms = (model.coef[winner, columns] - model.coef[runner_up, columns]) * values
        cuts = pairwise(np.searchsorted(columns, edges).tolist())
        contributions = [
            _contribution(field, columns[start:stop] - span.start, terms[start:stop])
            for field, span, (start, stop) in zip(schema.fields, schema.spans, cuts, strict=True)
        ]
        contributions.sort(key=lambda each: -abs(each.contribution))
        explanations.append(
            Explanation(
                winner=model.classes[winner],
                runner_up=model.classes[runner_up],
                difference=float(scores[row, winner] - scores[row, runner_up]),
                baseline=float(average_scores[winner] - average_scores[runner_up]),
                contributions=contributions,
            )
        )
    return explanations


def _rivals(model: Model, scores: Floats) -> tuple[Integers, Integers]:
    winners = links.probabilities(scores, model.link).argmax(axis=1)
    others = scores.copy()
    others[np.arange(len(scores)), winners] = -np.inf
    return winners, others.argmax(axis=1)


def _cells(rows: Encoded, row: int, dense: Integers, average: Floats) -> tuple[Integers, Floats]:
    """One row's weight columns in order, and how far each is from the baseline."""
    values = rows.dense[row] - average
    if rows.sparse is None:
        return dense, values
    entries = slice(*rows.sparse.starts[row : row + 2])
    columns = np.concatenate([dense, rows.sparse.columns[entries]])
    order = columns.argsort()
    return columns[order], np.concatenate([values, rows.sparse.values[entries]])[order]


def _contribution(field: AnyField, columns: Integers, terms: Floats) -> Contribution:
    strongest = np.argsort(-np.abs(terms))[:MOST_PARTS] if field.width > 1 else []
    parts = [
        Part(field.column_name(int(columns[i])), float(terms[i])) for i in strongest if terms[i]
    ]
    return Contribution(field.name, float(terms.sum()), parts)
