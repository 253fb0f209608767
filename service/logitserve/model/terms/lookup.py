"""Scores all of a model's curves and pairs at once, in a few NumPy calls."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from logitserve.model.entries import starts_of
from logitserve.model.rows import Place, Rows
from logitserve.model.terms.base import FEW_ROWS
from logitserve.model.terms.bins import Bins, Variable
from logitserve.model.terms.calendar import part_of
from logitserve.types import Floats, Integers

CACHED_CELLS = 2**17


class Lookup:
    """Each variable is searched once, among the edges that any term gives it. Its bin there then
    tells how far each of its axes moves along the weights."""

    def __init__(
        self, grids: Sequence[Sequence[Bins]], tables: Sequence[Floats], places: Mapping[str, Place]
    ) -> None:
        edges: defaultdict[Variable, set[float]] = defaultdict(set)
        for bins in {bins for axes in grids for bins in axes}:
            edges[bins.variable].update(bins.edges)
        variables = list(dict.fromkeys(bins.variable for axes in grids for bins in axes))
        numbers = {variable: index for index, variable in enumerate(variables)}
        self._bins = [Bins(variable, tuple(sorted(edges[variable]))) for variable in variables]
        self._weights = np.ascontiguousarray(np.concatenate(tables))

        sources: list[int] = []
        moves: list[Integers] = []
        for axes, start in zip(grids, starts_of(np.array([len(t) for t in tables])), strict=False):
            sources.append(numbers[axes[0].variable])
            stride = axes[1].size if len(axes) > 1 else 1
            moves.append(start + stride * self._bins[sources[-1]].within(axes[0]))
        pairs = [index for index, axes in enumerate(grids) if len(axes) > 1]
        for index in pairs:
            sources.append(numbers[grids[index][1].variable])
            moves.append(self._bins[sources[-1]].within(grids[index][1]))
        self._sources, self._moves = np.array(sources), np.concatenate(moves)
        self._starts = starts_of(np.array([len(each) for each in moves]))[:-1, None]
        self._terms, self._ones = len(grids), np.ones((1, len(grids)))
        # Pairs come last in a design, so that a slice picks them.
        last = slice(len(grids) - len(pairs), None)
        self._paired: Any = last if all(len(a) > 1 for a in grids[last]) else pairs

        self._edges = [bins.edges for bins in self._bins]
        self._slots = [places[each.field].span.start + (each.element or 0) for each in variables]
        self._derived = [
            (index, variable.part, variable.slope, places[variable.names[-1]].span.start)
            for index, variable in enumerate(variables)
            if variable.part or variable.other is not None
        ]
        self._uses: defaultdict[int, list[int]] = defaultdict(list)
        for index, variable in enumerate(variables):
            for name in variable.names:
                self._uses[places[name].number].append(index)

    def scores(self, rows: Rows) -> Floats:
        count, classes = len(rows), self._weights.shape[1]
        if count == 1:
            found = np.array(self._bins_of_row(rows, 0))[:, None]
            scores: Floats = self._ones.dot(self._weights.take(self._cells(found)[:, 0], axis=0))
            return scores
        if 0 < count <= FEW_ROWS:
            found = np.array([self._bins_of_row(rows, row) for row in range(count)]).T
        else:
            found = np.array([bins.of(rows) for bins in self._bins])
        scores = np.empty((count, classes))
        step = max(CACHED_CELLS // (self._terms * classes), 1)
        for start in range(0, count, step):
            weights = self._weights.take(self._cells(found[:, start : start + step]), axis=0)
            sums = self._ones.dot(weights.reshape(self._terms, -1))
            scores[start : start + step] = sums.reshape(-1, classes)
        return scores

    def _cells(self, found: Integers) -> Integers:
        """From each variable's bins, each term's columns. Both have a column for each row."""
        places = found.take(self._sources, axis=0)
        places += self._starts
        moves = self._moves.take(places)
        cells = moves[: self._terms]
        cells[self._paired] += moves[self._terms :]
        return cells

    def _bins_of_row(self, rows: Rows, row: int) -> list[int]:
        numbers = rows.numbers[row].tolist()
        values = [numbers[slot] for slot in self._slots]
        for index, part, slope, slot in self._derived:
            value = numbers[slot]
            values[index] = part_of(value, part) if part else values[index] - slope * value
        found = list(map(bisect_right, self._edges, values))
        if rows.gaps is not None:
            for field in rows.gaps[row].nonzero()[0].tolist():
                for index in self._uses.get(field, ()):
                    found[index] = len(self._edges[index]) + 1
        return found
