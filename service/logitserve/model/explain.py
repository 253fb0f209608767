"""Why a row's winning class beat the runner-up."""

from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from logitserve.model.explain_pictures import explain_pictures, shows_pictures
from logitserve.model.explanations import Detail, Explanations, Part, Writer
from logitserve.model.model import Model
from logitserve.model.rows import Rows, numbered
from logitserve.types import Floats, Integers

MOST_PARTS = 10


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
        self.writer = Writer(model.classes, self.names, self.fields)
        self.owners = np.repeat(of_terms, np.diff(design.edges))
        if model.means is None:
            means = np.concatenate([term.means for term in design.terms])
        else:
            means = model.means + design.offsets
        self.average = means[design.dense_columns]
        is_dense = len(self.average) == design.width
        self.dense_weights = model.weights if is_dense else model.weights[:, design.dense_columns]
        self.baseline = model.centred_intercept + model.weights @ (means - design.offsets)
        # Sparse columns cannot be centred, so what they add on average is taken off their sums.
        means[design.dense_columns] = 0
        self.usual = np.array([np.bincount(self.owners, w * means) for w in model.weights])
        # Runs of dense columns that belong to one field. A field may have several.
        owners = self.owners[design.dense_columns]
        self.starts = np.flatnonzero(np.diff(owners, prepend=-1))
        self.dense_fields = owners[self.starts]
        self.has_one_run_each = self.dense_fields.tolist() == list(range(len(self.names)))
        runs = pairwise([*self.starts.tolist(), len(owners)])
        self.wide = [slice(start, stop) for start, stop in runs if stop - start > 1]
        self.pictures = [
            (term, slice(*design.dense_columns.searchsorted([span.start, span.stop])))
            for term, span in zip(design.terms, design.spans, strict=True)
            if shows_pictures(term)
        ]
        self.column_name = lru_cache(4096)(design.column_name)


def explain(model: Model, rows: Rows, scores: Floats, decisions: Any) -> Explanations:
    if "layout" not in model.__dict__:
        model.__dict__["layout"] = Layout(model)
    layout: Layout = model.__dict__["layout"]
    each = np.arange(len(rows))
    winners = np.asarray(decisions)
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
    dense_effects = layout.dense_weights[winners]
    totals = -layout.usual.take(winners, axis=0)
    if contested:
        dense_effects -= layout.dense_weights[runners_up]
        totals += layout.usual.take(runners_up, axis=0)
    dense_effects *= dense - layout.average
    sums = np.add.reduceat(dense_effects, layout.starts, axis=1) if layout.wide else dense_effects
    if layout.has_one_run_each:
        totals += sums
    else:
        np.add.at(totals.T, layout.dense_fields, sums.T)
    effects = [_largest(dense_effects[:, s], model.design.dense_columns[s]) for s in layout.wide]
    if sparse is not None:
        at = np.repeat(each, np.diff(sparse.starts))
        values = margins(at, sparse.columns) * sparse.values
        cells = at * len(layout.names) + layout.owners[sparse.columns]
        totals += np.bincount(cells, values, totals.size).reshape(totals.shape)
        # A field's only part, such as a category's level, is its whole contribution.
        alone = np.bincount(cells)[cells] == 1
        effects.append(Effects(at, sparse.columns, np.where(alone, totals.take(cells), values)))

    details = _details(layout, effects)

    def detail(row: int, name: str) -> Detail:
        owner = layout.names.index(name)
        return details.setdefault((row, owner), Detail([], None, layout.fields[owner]))

    for term, start in zip(model.design.terms, model.design.edges, strict=False):
        for row, name, (columns, sizes) in term.named_parts(rows):
            if amount := float(margins(np.array(row), np.array(columns, np.intp) + start) @ sizes):
                parts = [*(found := detail(row, term.name)).parts, Part(name, amount)]
                found.parts = sorted(parts, key=lambda one: -abs(one.contribution))[:MOST_PARTS]
    for term, span in layout.pictures:
        gaps = rows.missing(term.name)
        pictures = explain_pictures(term, rows[term.name], dense_effects[:, span])
        for row, (picture, places) in enumerate(pictures):
            if not gaps[row]:
                (found := detail(row, term.name)).picture = picture
                found.parts = [Part(*place) for place in places] or found.parts
    numbers = np.empty((len(rows), 2 + len(layout.names)))
    numbers[:, 0] = scores[each, winners] - contested * scores[each, runners_up]
    numbers[:, 1] = layout.baseline[winners] - contested * layout.baseline[runners_up]
    numbers[:, 2:] = totals
    runners_up = runners_up if contested else np.full(len(rows), -1)
    return layout.writer.write(winners, runners_up, numbers, details)


def _largest(values: Floats, columns: Integers) -> Effects:
    kept = min(MOST_PARTS, len(columns))
    top = np.argpartition(np.abs(values), -kept, axis=1)[:, -kept:].ravel()
    rows = np.repeat(np.arange(len(values)), kept)
    return Effects(rows, columns[top], values[rows, top])


def _details(layout: Layout, effects: list[Effects]) -> dict[tuple[int, int], Detail]:
    """By row and field, the parts, the strongest first."""
    details: dict[tuple[int, int], Detail] = {}
    for rows, columns, values in effects:
        order = np.argsort(-np.abs(values), kind="stable")[: np.count_nonzero(values)]
        cells = (part[order].tolist() for part in (rows, layout.owners[columns], columns, values))
        for row, owner, column, value in zip(*cells, strict=True):
            if (found := details.get((row, owner))) and len(found.parts) == MOST_PARTS:
                continue
            if (name := layout.column_name(column)) != layout.names[owner]:
                if found is None:
                    found = details[row, owner] = Detail([], None, layout.fields[owner])
                found.parts.append(Part(name, value))
    return details
