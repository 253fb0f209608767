"""The map from the penalised coefficients to the weights of the bins.

The solver's columns are smooth functions of the bins, but they are never made: a pass turns the
coefficients into a small table for each term, looks each row up, and takes the gradient back the
same way. So a row costs the same however fine the grid.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from logitserve.training.additive.margins import Margin
from logitserve.types import Floats, Integers


@dataclass(frozen=True, eq=False)
class Smooth:
    """A curve, or the tensor product of a pair's margins. It has one variance a coefficient."""

    margins: tuple[Margin, ...]
    variances: Floats

    @property
    def width(self) -> int:
        return math.prod(margin.bins.size for margin in self.margins)

    @property
    def informed(self) -> Any:
        return reduce(np.logical_and.outer, [margin.informed for margin in self.margins]).ravel()


def truncated(margin: Margin, rank: int) -> Margin:
    assert margin.basis is not None
    basis = np.ascontiguousarray(margin.basis[:, :rank])
    return replace(margin, basis=basis, variances=margin.variances[:rank])


def reduced(bases: Sequence[Any], by_cell: Floats) -> Floats:
    """From sums over the rows in each cell, the sums over each column."""
    if bases[0] is None:
        return by_cell
    sums: Floats = bases[0].T @ by_cell.reshape(len(bases[0]), -1)
    if len(bases) > 1:
        single = by_cell.shape[1] == 1
        sums = (
            sums @ bases[1] if single else bases[1].T @ sums.reshape(len(sums), len(bases[1]), -1)
        )
    return sums.reshape(-1, by_cell.shape[1])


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

    def expand(self, point: Floats) -> Floats:
        outputs = point.shape[1]
        weights = np.empty((self.width, outputs), point.dtype)
        for bases, cells, columns in self._each():
            part, first = point[columns], bases[0]
            if first is None:
                weights[cells] = part
                continue
            rank = first.shape[1]
            if len(bases) > 1 and outputs == 1:
                part = part.reshape(rank, -1) @ bases[1].T
            elif len(bases) > 1:
                part = (bases[1] @ part.reshape(rank, -1, outputs)).reshape(rank, -1)
            np.dot(first, part, out=weights[cells].reshape(len(first), -1))
        rest = point[self.starts[-1] :]
        weights[self.edges[-1] :] = rest if self._ties is None else rest + self._ties @ rest
        return weights

    def reduce(self, sums: Floats, *, squared: bool = False) -> Floats:
        """The transpose of `expand`, or of the same with each entry squared."""
        parts = []
        for bases, cells, _ in self._each():
            used = [b * b for b in bases] if squared and bases[0] is not None else bases
            parts.append(reduced(used, sums[cells]))
        rest = sums[self.edges[-1] :]
        if self._ties is not None:
            rest = rest + (self._ties.power(2) if squared else self._ties).T @ rest
        return np.concatenate([*parts, rest])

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

    def _each(self) -> Iterator[tuple[list[Any], slice, slice]]:
        return zip(self._bases, self._cells, self._columns, strict=True)
