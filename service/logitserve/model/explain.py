"""Why a row's winning class beat the runner-up."""

from functools import lru_cache
from itertools import repeat
from typing import NamedTuple

import msgspec
import numpy as np

from logitserve.model.explain_pictures import Picture, explain_pictures, shows_pictures
from logitserve.model.model import Model
from logitserve.model.rows import Rows, numbered
from logitserve.model.terms.base import Term
from logitserve.types import Floats, Integers, Label

MOST_PARTS = 10


class Part(msgspec.Struct, frozen=True, gc=False):
    """A word, a category or an element of a vector."""

    name: str
    contribution: float


# Shared, and never changed: a new list for each field of each row would double the time.
NO_PARTS: list[Part] = []


class Contribution(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """`parts` are the field's strongest, if it has several columns. A pair has `fields`."""

    field: str
    contribution: float
    parts: list[Part]
    picture: Picture | None = None
    fields: tuple[str, ...] | None = None


class Explanation(msgspec.Struct, frozen=True, gc=False):
    """`baseline` plus the contributions is `difference`: the winner's score less the runner-up's.

    The baseline is the difference for the average training row. Of several labels, the likeliest
    is explained against its own absence, so there is no runner-up.
    """

    winner: Label
    runner_up: Label | None
    difference: float
    baseline: float
    contributions: list[Contribution]


class Effects(NamedTuple):
    """What single weight columns add to single rows' differences."""

    rows: Integers
    columns: Integers
    values: Floats


class Layout:
    """What explaining needs of a model, worked out once."""

    def __init__(self, model: Model) -> None:
        design = model.design
        self.names, of_terms = numbered(term.name for term in design.terms)
        pairs = {t.name: tuple(f.name for f in t.fields) for t in design.terms if len(t.fields) > 1}
        self.fields = list(map(pairs.get, self.names))
        self.owners = np.repeat(of_terms, np.diff(design.edges))
        if model.means is None:
            means = np.concatenate([term.means for term in design.terms])
        else:
            means = model.means + design.offsets
        self.average = means[design.dense_columns]
        self.baseline = model.centred_intercept + model.weights @ (means - design.offsets)
        # Sparse columns cannot be centred, so what they add on average is taken off their sums.
        means[design.dense_columns] = 0
        self.usual = np.array([np.bincount(self.owners, w * means) for w in model.weights])
        self.dense_fields, self.starts, widths = np.unique(
            self.owners[design.dense_columns], return_index=True, return_counts=True
        )
        self.wide = [slice(s, s + w) for s, w in zip(self.starts, widths, strict=True) if w > 1]
        self.pictures = [
            (term, slice(*design.dense_columns.searchsorted([span.start, span.stop])))
            for term, span in zip(design.terms, design.spans, strict=True)
            if shows_pictures(term)
        ]
        self.column_name = lru_cache(4096)(design.column_name)


def explain(model: Model, rows: Rows, scores: Floats) -> list[Explanation]:
    if "layout" not in model.__dict__:
        model.__dict__["layout"] = Layout(model)
    layout, each = model.__dict__["layout"], np.arange(len(rows))
    winners = model.target.decide(model.target.probabilities(scores))
    contested = float(winners.ndim == 1)
    winners = winners if contested else scores.argmax(axis=1)
    others = scores.copy()
    others[each, winners] = -np.inf
    runners_up = others.argmax(axis=1)

    def margins(at: Integers, columns: Integers) -> Floats:
        result: Floats = (
            model.weights[winners[at], columns] - contested * model.weights[runners_up[at], columns]
        )
        return result

    dense, sparse = model.design.columns(rows)
    dense_effects = margins(each[:, None], model.design.dense_columns) * (dense - layout.average)
    totals = contested * layout.usual[runners_up] - layout.usual[winners]
    totals[:, layout.dense_fields] += np.add.reduceat(dense_effects, layout.starts, axis=1)
    effects = [_largest(dense_effects[:, s], model.design.dense_columns[s]) for s in layout.wide]
    if sparse is not None:
        at = np.repeat(each, np.diff(sparse.starts))
        values = margins(at, sparse.columns) * sparse.values
        cells = at * len(layout.names) + layout.owners[sparse.columns]
        totals += np.bincount(cells, values, totals.size).reshape(totals.shape)
        # A field's only part, such as a category's level, is its whole contribution.
        alone = np.bincount(cells)[cells] == 1
        effects.append(Effects(at, sparse.columns, np.where(alone, totals.take(cells), values)))

    contributions = _contributions(layout, totals, effects)
    for term, start in zip(model.design.terms, model.design.edges, strict=False):
        for row, name, (columns, numbers) in term.named_parts(rows):
            amount = margins(np.array(row), np.array(columns, np.intp) + start) @ numbers
            _add_part(contributions[row], term.name, Part(name, float(amount)))
    for term, span in layout.pictures:
        _add_pictures(contributions, term, rows, dense_effects[:, span])
    baselines = layout.baseline[winners] - contested * layout.baseline[runners_up]
    return list(
        map(
            Explanation,
            [model.classes[index] for index in winners.tolist()],
            [model.classes[index] if contested else None for index in runners_up.tolist()],
            (scores[each, winners] - contested * scores[each, runners_up]).tolist(),
            baselines.tolist(),
            contributions,
        )
    )


def _add_part(listed: list[Contribution], field: str, part: Part) -> None:
    for index, each in enumerate(listed):
        if each.field == field and part.contribution:
            parts = sorted([*each.parts, part], key=lambda one: -abs(one.contribution))
            listed[index] = msgspec.structs.replace(each, parts=parts[:MOST_PARTS])


def _add_pictures(
    contributions: list[list[Contribution]], term: Term, rows: Rows, effects: Floats
) -> None:
    pictures, gaps = explain_pictures(term, rows[term.name], effects), rows.missing(term.name)
    for listed, (picture, places), gap in zip(contributions, pictures, gaps, strict=True):
        for index, each in enumerate(listed):
            if each.field == term.name and not gap:
                parts = [Part(*place) for place in places] or each.parts
                listed[index] = msgspec.structs.replace(each, parts=parts, picture=picture)


def _largest(values: Floats, columns: Integers) -> Effects:
    kept = min(MOST_PARTS, len(columns))
    top = np.argpartition(np.abs(values), -kept, axis=1)[:, -kept:].ravel()
    rows = np.repeat(np.arange(len(values)), kept)
    return Effects(rows, columns[top], values[rows, top])


def _contributions(
    layout: Layout, totals: Floats, effects: list[Effects]
) -> list[list[Contribution]]:
    """Each row's fields, and each field's parts, the strongest first."""
    names = layout.names
    orders = np.argsort(-np.abs(totals), axis=1, kind="stable")
    parts = [NO_PARTS] * totals.size
    for rows, columns, values in effects:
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
    ranked = orders.ravel().tolist()
    named, fields = map(names.__getitem__, ranked), map(layout.fields.__getitem__, ranked)
    flat = list(map(Contribution, named, amounts, parts, repeat(None), fields))
    return [flat[start : start + len(names)] for start in range(0, len(flat), len(names))]
