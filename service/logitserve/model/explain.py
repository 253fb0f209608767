"""Why a row's winning class beat the runner-up."""

from functools import lru_cache, partial
from typing import NamedTuple

import msgspec
import numpy as np

from logitserve.model import links
from logitserve.model.encoded import Encoded
from logitserve.model.model import Model
from logitserve.model.schema import Schema
from logitserve.model.summary import column_name, column_owners, column_summary
from logitserve.types import Floats, Integers, Label

MOST_PARTS = 10


class Part(msgspec.Struct, frozen=True, gc=False):
    """A word, a category or an element of a vector."""

    name: str
    contribution: float


# Shared, and never changed: a new list for each field of each row would double the time.
NO_PARTS: list[Part] = []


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


class Terms(NamedTuple):
    """What single weight columns add to single rows' differences."""

    rows: Integers
    columns: Integers
    values: Floats


class Layout:
    """What explaining needs of a schema, worked out once."""

    def __init__(self, schema: Schema) -> None:
        self.names = [field.name for field in schema.fields]
        self.owners = column_owners(schema)
        self.average = column_summary(schema).mean[schema.dense_columns]
        baseline = -schema.offsets
        baseline[schema.dense_columns] += self.average
        self.baseline_columns = np.flatnonzero(baseline)
        self.baseline_values = baseline[self.baseline_columns]
        self.dense_fields, self.starts, widths = np.unique(
            self.owners[schema.dense_columns], return_index=True, return_counts=True
        )
        self.wide = [slice(s, s + w) for s, w in zip(self.starts, widths, strict=True) if w > 1]
        self.column_name = lru_cache(4096)(partial(column_name, schema))


_layout = lru_cache(8)(Layout)


def explain(model: Model, rows: Encoded, scores: Floats) -> list[Explanation]:
    layout, each = _layout(model.schema), np.arange(len(rows))
    winners = links.probabilities(scores, model.link).argmax(axis=1)
    others = scores.copy()
    others[each, winners] = -np.inf
    runners_up = others.argmax(axis=1)

    def gaps(at: Integers, columns: Integers) -> Floats:
        result: Floats = model.coef[winners[at], columns] - model.coef[runners_up[at], columns]
        return result

    dense_terms = gaps(each[:, None], model.schema.dense_columns) * (rows.dense - layout.average)
    totals = np.zeros((len(rows), len(layout.names)))
    totals[:, layout.dense_fields] = np.add.reduceat(dense_terms, layout.starts, axis=1)
    terms = [_largest(dense_terms[:, s], model.schema.dense_columns[s]) for s in layout.wide]
    if (sparse := rows.sparse) is not None:
        at = np.repeat(each, np.diff(sparse.starts))
        terms.append(Terms(at, sparse.columns, gaps(at, sparse.columns) * sparse.values))
        np.add.at(totals, (at, layout.owners[sparse.columns]), terms[-1].values)
    baselines = gaps(each[:, None], layout.baseline_columns) @ layout.baseline_values
    baselines += model.centred_intercept[winners] - model.centred_intercept[runners_up]
    return list(
        map(
            Explanation,
            [model.classes[index] for index in winners.tolist()],
            [model.classes[index] for index in runners_up.tolist()],
            (scores[each, winners] - scores[each, runners_up]).tolist(),
            baselines.tolist(),
            _contributions(layout, totals, terms),
        )
    )


def _largest(values: Floats, columns: Integers) -> Terms:
    kept = min(MOST_PARTS, len(columns))
    top = np.argpartition(np.abs(values), -kept, axis=1)[:, -kept:].ravel()
    rows = np.repeat(np.arange(len(values)), kept)
    return Terms(rows, columns[top], values[rows, top])


def _contributions(layout: Layout, totals: Floats, terms: list[Terms]) -> list[list[Contribution]]:
    """Each row's fields, and each field's parts, the strongest first."""
    names = layout.names
    orders = np.argsort(-np.abs(totals), axis=1, kind="stable")
    parts = [NO_PARTS] * totals.size
    for rows, columns, values in terms:
        owners = layout.owners[columns]
        places = rows * len(names) + orders.argsort(axis=1)[rows, owners]
        order = np.argsort(-np.abs(values), kind="stable")[: np.count_nonzero(values)]
        cells = (part[order].tolist() for part in (places, owners, columns, values))
        for place, owner, column, value in zip(*cells, strict=True):
            if (
                len(parts[place]) < MOST_PARTS
                and (name := layout.column_name(column)) != names[owner]
            ):
                parts[place] = [*parts[place], Part(name, value)]
    amounts = np.take_along_axis(totals, orders, axis=1).ravel().tolist()
    flat = list(map(Contribution, map(names.__getitem__, orders.ravel().tolist()), amounts, parts))
    return [flat[start : start + len(names)] for start in range(0, len(flat), len(names))]
