"""Learns curves, and then pairs, from the rows of one fold, or from all."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from logitserve.execution.blocks import Block
from logitserve.execution.shards import Shard, Shards
from logitserve.model.design import Design
from logitserve.model.schema import Schema
from logitserve.model.terms import Curve, Pair
from logitserve.model.terms.base import Term
from logitserve.training.additive.basis import Basis, Smooth
from logitserve.training.additive.binning import Quantised
from logitserve.training.additive.fitter import BinnedFitter, Fit
from logitserve.training.additive.margins import Margin, curve_margin, narrowed, pair_margin
from logitserve.training.additive.objective import drawn_rows, laid_out, residuals_of, weighted_rows
from logitserve.training.additive.rows import BinnedRows, codes_of
from logitserve.training.additive.screening import Screen
from logitserve.training.fitter import scale_weights
from logitserve.training.losses import Loss
from logitserve.types import Floats, Integers

# Pairs are looked for among this many variables, the strongest first, and fewer for few rows.
FEWEST_SCREENED, MOST_SCREENED, ROWS_FOR_EACH_SCREENED = 12, 64, 25
MOST_SCREENED_ROWS = 2**17
FEWEST_PAIR_BINS, MOST_PAIR_BINS = 16, 64
# Up to this many rows times terms, the sparse matrices are kept from one pass to the next.
FEW_CELLS = 2**22


@dataclass(frozen=True)
class Table:
    """What every fold shares.

    variables: the first `curves` each get a curve, and the others are differences of two numbers.
    others: the terms that are not binned. plain: the prior variance of each of their columns.
    ties: among those columns, or None.
    factors: for each class, what its rows' weights are multiplied by.
    most_cells: how many the terms may have in all.
    """

    schema: Schema
    variables: Sequence[Quantised]
    curves: int
    others: Sequence[Term]
    plain: Floats
    ties: Any
    binned: BinnedRows
    loss: Loss
    factors: Floats
    baseline: Floats
    most_cells: int
    memory: int

    @cached_property
    def masses(self) -> list[Floats]:
        return self.binned.masses(self.binned.shards)

    @cached_property
    def _margins(self) -> dict[tuple[int, int | None], Margin]:
        return {}

    def margin(self, source: int, pair_bins: int | None) -> Margin:
        """It looks at no label, so every fit shares it, and can start from another's point."""
        if (key := (source, pair_bins)) not in self._margins:
            about = source, self.variables[source], self.masses[source]
            made = curve_margin(*about) if pair_bins is None else pair_margin(*about, pair_bins)
            self._margins[key] = made
        return self._margins[key]

    def design(self, fitter: BinnedFitter) -> Design:
        terms: list[Term] = []
        shares = np.split(fitter.means.astype(np.float32), fitter.basis.edges[1:])
        for smooth, own in zip(fitter.smooths, shares, strict=False):
            used = {f.name: f for m in smooth.margins for f in self.variables[m.source].fields}
            names = sorted(used, key=lambda name: self.schema.places[name].number)
            axes: Any = tuple(margin.bins for margin in smooth.margins)
            kind = Curve if len(axes) == 1 else Pair
            terms.append(kind(fields=tuple(map(used.__getitem__, names)), axes=axes, shares=own))
        return Design([*terms, *self.others])


class Learner:
    """`keep` takes the weight off the rows that it must not learn from."""

    def __init__(self, table: Table, keep: Callable[[Shards], Shards] | None = None) -> None:
        self.table, self.keep = table, keep or (lambda shards: shards)
        self._kept = self.keep(table.binned.shards)
        self._masses = table.binned.masses(self._kept) if keep else None

    @cached_property
    def curves(self) -> BinnedFitter:
        margins = map(self._margin, range(self.table.curves))
        return self._fitter([Smooth((margin,), margin.variances) for margin in margins])

    def pairs(self, fit: Fit) -> BinnedFitter:
        """The curves, and the pairs that the residuals of their `fit` call for."""
        table, curves, rows = self.table, self.curves, self.table.binned.rows
        weights = curves.weights(fit)
        strengths = np.add.reduceat(_sizes(curves, weights), curves.basis.edges[:-1])
        count = min(max(rows // ROWS_FOR_EACH_SCREENED, FEWEST_SCREENED), MOST_SCREENED)
        sources = np.sort(np.argsort(-strengths, kind="stable")[:count]).tolist()
        spare = table.most_cells - int(curves.basis.edges[-1])
        most_bins = min(max(math.isqrt(rows) // 2, FEWEST_PAIR_BINS), MOST_PAIR_BINS)
        most_bins = max(min(most_bins, math.isqrt(max(spare, 0) // count)), 4)
        margins = [self._margin(source, most_bins) for source in sources]
        singles = list(map(self._margin, range(table.curves, len(table.variables))))

        row_bytes = 16 * (len(table.variables) + table.loss.outputs) + 32 * count
        share = min(MOST_SCREENED_ROWS / rows, table.memory / 2 / row_bytes / rows, 1)
        point = laid_out(curves.basis, fit.point)
        residuals = np.vstack(curves.fitted.sum(partial(_residuals, table.loss, point, share)))
        codes = self._kept.sum(partial(_codes, len(table.variables), share))
        screen = Screen(np.vstack(codes), residuals, share, coupled=table.loss.coupled)
        found = screen.best(_varying(margins), _varying(singles), spare, self._coarser)
        return self._fitter([*curves.smooths, *found]) if found else curves

    def _margin(self, source: int, pair_bins: int | None = None) -> Margin:
        margin, masses = self.table.margin(source, pair_bins), self._masses
        return narrowed(margin, self.table.variables[source], masses[source]) if masses else margin

    def _coarser(self, margin: Margin) -> Margin:
        """Each class has a grid of its own, so with several the grids cost as much as the rows."""
        table = self.table
        bins = max(math.isqrt(table.binned.rows) // 4, FEWEST_PAIR_BINS)
        ordered = table.variables[margin.source].fills_in
        if table.loss.outputs == 1 or not ordered or margin.bins.size <= bins + 2:
            return margin
        return [*_varying([self._margin(margin.source, bins)]), margin][0]

    def _fitter(self, smooths: Sequence[Smooth]) -> BinnedFitter:
        table, basis = self.table, Basis(smooths, len(self.table.plain), self.table.ties)
        cells = table.binned.cells(smooths, basis.edges, table.memory)
        fitted = self.keep(cells)
        if (table.factors != 1).any():
            fitted = fitted.map(partial(scale_weights, table.factors))
        rows = table.binned.rows
        small = rows * len(smooths) <= min(FEW_CELLS, table.memory // 128)
        passed = fitted.map(weighted_rows) if small else fitted
        return BinnedFitter(smooths, basis, table.plain, cells, (fitted, passed), rows, table.loss)


def _varying(margins: Sequence[Margin]) -> list[Margin]:
    return [margin for margin in margins if margin.basis is not None and margin.basis.any()]


def _sizes(fitter: BinnedFitter, weights: Floats) -> Any:
    cells = fitter.basis.edges[-1]
    return fitter.means[:cells] * np.square(weights[:cells]).sum(axis=1)


def _residuals(loss: Loss, weights: Floats, share: float, shard: Shard) -> list[Floats]:
    def of(block: Block) -> Floats:
        rows = drawn_rows(block, share)
        drawn = replace(block, features=block.features[rows], labels=block.labels[rows])
        residuals = residuals_of(loss, weights, drawn)
        return (residuals if block.weights is None else residuals * block.weights[rows]).T

    return list(map(of, shard))


def _codes(variables: int, share: float, shard: Shard) -> list[Integers]:
    return [codes_of(block.features[drawn_rows(block, share)], variables) for block in shard]
