"""The map from the penalised coefficients to the weights of the bins.

The solver's columns are smooth functions of the bins, but they are never made: a pass turns the
coefficients into a small table for each term, looks each row up, and takes the gradient back the
same way. So a row costs the same however fine the grid.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from logitserve.training.additive.margins import Margin
from logitserve.types import Floats, Integers

SMALL = 400


@dataclass(frozen=True, eq=False)
class Smooth:
    """A curve, or the tensor product of a pair's margins. It has one variance a coefficient."""

    margins: tuple[Margin, ...]
    variances: Floats

    @property
    def width(self) -> int:
        return math.prod(margin.bins.size for margin in self.margins)

    @property
    def key(self) -> tuple[int, ...]:
        """Terms with the same key have the same columns, as far as both go."""
        return tuple(n for margin in self.margins for n in (margin.source, margin.bins.size))

    @property
    def ranks(self) -> tuple[int, ...]:
        return tuple(len(margin.variances) for margin in self.margins)

    @property
    def informed(self) -> Any:
        return reduce(np.logical_and.outer, [margin.informed for margin in self.margins]).ravel()


def truncated(margin: Margin, rank: int) -> Margin:
    assert margin.basis is not None
    basis = np.ascontiguousarray(margin.basis[:, :rank])
    return replace(margin, basis=basis, variances=margin.variances[:rank])


def _reduced(bases: Sequence[Any], by_cell: Floats) -> Floats:
    """From sums over the rows in each cell, the sums over each column. Outputs come first."""
    if len(bases) == 1:
        return by_cell @ bases[0]  # type: ignore[no-any-return]
    grids = by_cell.reshape(len(by_cell), len(bases[0]), -1)
    sums: Floats = bases[0].T @ grids @ bases[1]
    return sums.reshape(len(by_cell), -1)


class Basis:
    """A point has each smooth's coefficients, then weights for `plain` other columns, and then
    the intercept. `ties` are those among the last two (see `training.ties`)."""

    def __init__(self, smooths: Sequence[Smooth], plain: int, ties: Any) -> None:
        self._ties = ties
        self.edges = np.cumsum([0, *(smooth.width for smooth in smooths)], dtype=np.int32)
        self.starts = list(accumulate((len(smooth.variances) for smooth in smooths), initial=0))
        self.width, self.size = int(self.edges[-1]) + plain + 1, self.starts[-1] + plain + 1
        self._bases: list[list[Any]] = [
            [margin.basis for margin in smooth.margins] for smooth in smooths
        ]
        self._cells = [slice(*ends) for ends in pairwise(self.edges.tolist())]
        self._columns = [slice(*ends) for ends in pairwise(self.starts)]
        # A call for each term would cost more than its sums, so the small share a sparse matrix.
        self._large: list[tuple[list[Any], slice, slice]] = []
        rows, columns, entries = [np.empty(0, int)], [np.empty(0, int)], [np.empty(0, np.float32)]
        for bases, cells, own in zip(self._bases, self._cells, self._columns, strict=True):
            count, rank = cells.stop - cells.start, own.stop - own.start
            if bases[0] is None:
                places, values = (np.arange(count),) * 2, np.ones(count, np.float32)
            elif count * rank <= SMALL:
                places, values = np.divmod(np.arange(count * rank), rank), reduce(np.kron, bases)
            else:
                self._large.append((bases, cells, own))
                continue
            rows.append(places[0] + cells.start)
            columns.append(places[1] + own.start)
            entries.append(values.ravel())
        self._small_cells, down = np.unique(np.concatenate(rows), return_inverse=True)
        where, shape = (down, np.concatenate(columns)), (len(self._small_cells), self.size)
        self._small = sparse.csr_array((np.concatenate(entries), where), shape)
        self._small_back = self._small.T

    def expand(self, point: Floats) -> Floats:
        """Each output's weights lie together in memory, so that a grid is one matrix."""
        outputs, by_output = point.shape[1], np.ascontiguousarray(point.T)
        weights = np.empty((outputs, self.width), point.dtype)
        weights[:, self._small_cells] = (self._small @ point).T
        for bases, cells, columns in self._large:
            part, first = by_output[:, columns], bases[0]
            if len(bases) == 1:
                np.matmul(part, first.T, out=weights[:, cells])
            else:
                grids = weights[:, cells].reshape(outputs, len(first), -1)
                np.matmul(first, part.reshape(outputs, first.shape[1], -1) @ bases[1].T, out=grids)
        rest = point[self.starts[-1] :]
        weights.T[self.edges[-1] :] = rest if self._ties is None else rest + self._ties @ rest
        return weights.T

    def reduce(self, sums: Floats, *, squared: bool = False) -> Floats:
        """The transpose of `expand`, or of the same with each entry squared."""
        by_output = np.ascontiguousarray(sums.T)
        small = self._small_back.power(2) if squared else self._small_back
        found = np.ascontiguousarray((small @ sums[self._small_cells]).T)
        for bases, cells, columns in self._large:
            used = [b * b for b in bases] if squared else bases
            found[:, columns] = _reduced(used, by_output[:, cells])
        rest = sums[self.edges[-1] :]
        if self._ties is not None:
            rest = rest + (self._ties.power(2) if squared else self._ties).T @ rest
        found.T[self.starts[-1] :] = rest
        return found.T

    def columns(self, rows: Any, chosen: Integers) -> Floats:
        """The `chosen` columns, in order, of some rows of the bins' sparse matrix."""
        cells = rows.indices[rows.indptr[:-1] + np.arange(len(self._bases))[:, None]]
        cells -= self.edges[:-1, None]
        made = np.ones((len(chosen), rows.shape[0]), np.float32)
        cuts = chosen.searchsorted([*self.starts, self.size - 1]).tolist()
        for index, (start, stop) in enumerate(pairwise(cuts[:-1])):
            if stop == start:
                continue
            (first, *others), own = self._bases[index], chosen[start:stop] - self.starts[index]
            if first is None:
                made[start:stop] = own[:, None] == cells[index]
                continue
            table = first.T[own // others[0].shape[1] if others else own]
            if others:
                second = others[0].T[own % others[0].shape[1]]
                table = (table[:, :, None] * second[:, None]).reshape(len(own), -1)
            table.take(cells[index], axis=1, out=made[start:stop], mode="clip")
        if len(plain := chosen[cuts[-2] : cuts[-1]]):
            made[cuts[-2] : cuts[-1]] = rows[:, plain + (self.width - self.size)].toarray().T
        return made.T
