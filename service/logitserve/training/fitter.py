"""Fits to one set of rows, at any C, from any starting point."""

import math
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from logitserve.errors import InputError
from logitserve.execution.blocks import Block
from logitserve.execution.shards import LocalShards, Shard, Shards
from logitserve.ingest.dataset import Dataset
from logitserve.optim.minimise import minimise
from logitserve.optim.preconditioners import Diagonal
from logitserve.optim.problem import PreconditionerOption, Solution
from logitserve.training.correlations import Correlations
from logitserve.training.data_stats import DataStats, data_stats_of
from logitserve.training.losses import baseline_of, loss_of
from logitserve.training.merging import Merger, find_merger
from logitserve.training.objective import Objective
from logitserve.training.preconditioner_builder import PreconditionerBuilder
from logitserve.training.preconditioner_costs import PreconditionerCosts
from logitserve.training.row_span import RowSpan, suits_span
from logitserve.training.sample import thinned
from logitserve.training.scaling import learn_scales
from logitserve.training.settings import Settings
from logitserve.training.small_objective import SmallObjective, SmallTable
from logitserve.training.ties import TiedMerger, ties_of
from logitserve.types import Floats

TOLERANCE = 1e-6
MOST_PASSES = 2_000
MOST_DESCENT_PASSES = 100_000
DESCENT_SAFETY_FACTOR = 1e6
HISTORY_SIZE = 10
MANY_COLUMNS = 2_000


def penalties(scales: Floats, C: float, l1_ratio: float, dtype: Any) -> list[Floats | None]:
    """The L2 and L1 strengths on raw weights. The intercept has none."""
    column = np.zeros((len(scales) + 1, 1))
    column[:-1, 0] = scales
    shares = ((1 - l1_ratio) / C, 2), (l1_ratio / C, 1)
    return [(share * column**power).astype(dtype) if share else None for share, power in shares]


class Fitter:
    """`history` holds the passes made by each fit so far, which later fits take into account."""

    def __init__(self, dataset: Dataset, shards: Shards, settings: Settings, dtype: Any) -> None:
        design, classes = dataset.design, len(dataset.class_rows)
        self.settings, self.dtype = settings, dtype
        self.history: list[int] = []
        self.memory = dataset.memory
        self.loss = loss_of(dataset, settings.method)
        self.dataset = dataset
        self.stats = data_stats_of(shards, classes)
        self.class_factors = class_factors(dataset, self.stats, settings)

        auto = settings.scale == "auto"
        self.scales = learn_scales(design, shards) if auto else np.ones(design.width)
        self.spreads, extents = design.spreads, design.extents
        self.merger: Merger | None = None
        self.basis = None
        if (ties := ties_of(design)) is not None:
            self.merger = tied = TiedMerger(shards, self.scales, ties, dtype)
            self.basis = tied.basis
        elif self.stats.sparse_blocks and dtype == np.float32 and design.width > MANY_COLUMNS:
            self.merger = find_merger(shards, self.scales, join=settings.l1_ratio == 0)
        if self.merger:
            shards = shards.map(self.merger.merge_rows)
            self.spreads, extents = map(self.merger.merge_sizes, (self.spreads, extents))
            self.scales = np.ones(len(extents))
        if settings.class_weight is not None:
            shards = shards.map(partial(scale_weights, self.class_factors))
        if self.merger or settings.class_weight is not None:
            self.stats = data_stats_of(shards, classes)
        self.shards, self.sample = shards, None
        plain = not settings.l1_ratio and settings.solver == "auto"
        plain &= bool(self.stats.sparse_blocks) or not self.merger
        self.has_span = plain and suits_span(shards, self.stats, len(extents), self.memory)
        if not self.has_span:
            self.sample = thinned(shards, self.stats, self.loss.outputs)
            if isinstance(self.merger, TiedMerger):
                self.shards = self.merger.for_passes(shards, design.dense_columns)
        self.extents = np.append(extents, [1]).astype(dtype)[:, None]
        self.table = None if self.merger else SmallTable.of(shards, self.stats, self.loss.outputs)
        self.correlations: Correlations | None = Correlations()

    def fit(self, C: float, start: Floats | None = None, tolerance: float = TOLERANCE) -> Solution:
        """Without `start`, begin from a model that knows only how common each class is."""
        if start is None:
            start = np.zeros((len(self.extents), self.loss.outputs), self.dtype)
            start[-1] = baseline_of(self.loss, self.dataset, self.stats.class_weights)
        elif self.merger:
            start = self.merger.merge_point(start)
        start = start.astype(self.dtype, copy=False)
        solve = self._solve_in_span if math.isfinite(C) and self._span else self._solve
        solution = solve(C, start, tolerance)
        self.history.append(solution.passes)
        if self.merger:
            return replace(solution, point=self.merger.split_point(solution.point))
        return solution

    @cached_property
    def _span(self) -> "tuple[RowSpan, Fitter] | None":
        """With far more columns than rows: their span, and a fitter within it."""
        span = RowSpan(self.shards, self.scales, self.basis) if self.has_span else None
        if not (span and span.is_whole):
            return None
        inner = copy(self)
        inner.shards, inner.correlations, inner.basis = LocalShards(span.table), None, None
        inner.stats = data_stats_of(inner.shards, len(self.stats.class_weights))
        inner.table = SmallTable.of(inner.shards, inner.stats, self.loss.outputs)
        inner.scales, inner.spreads = np.ones(len(span.spreads)), span.spreads
        inner.extents = np.append(span.extents, [1]).astype(self.dtype)[:, None]
        return span, inner

    def _solve_in_span(self, C: float, start: Floats, tolerance: float) -> Solution:
        assert self._span
        span, inner = self._span
        narrow = inner._solve(C, span.narrow(start), tolerance)
        solution, sound = span.widen(narrow, self.loss, C, tolerance)
        return solution if sound else self._solve(C, solution.point, tolerance)

    def _solve(self, C: float, start: Floats, tolerance: float) -> Solution:
        l2, l1 = penalties(self.scales, C, self.settings.l1_ratio, self.dtype)
        # With no penalty, a loss this low means that every row is on its right side.
        separable = 1e-3 * min(self.stats.least_weights) if math.isinf(C) else -math.inf
        kind: Any = partial(SmallObjective, table=self.table) if self.table else Objective
        objective = kind(
            self.shards, self.sample, self.loss, l2, l1, self.extents, separable, self.basis
        )
        solve = partial(minimise, objective, start, tolerance=tolerance)
        if self.settings.solver == "gd":
            return solve([self._plain_steps()], history_size=0, most_passes=MOST_DESCENT_PASSES)
        builder = PreconditionerBuilder(
            objective, self.stats, self.spreads, self.dtype, self.memory
        )
        options = PreconditionerCosts(builder, self.stats, self.correlations).options()
        # Where the weights outweigh the data, each step kept costs as much as a pass.
        heavy = l1 is None and 10 * start.size > self.stats.cells + 1_000_000
        kept = 1 if heavy else max(1, min(HISTORY_SIZE, self.memory // (8 * start.nbytes)))
        return solve(options, history_size=kept, most_passes=MOST_PASSES, earlier_fits=self.history)

    def _plain_steps(self) -> PreconditionerOption:
        """Gradient descent on the scaled columns: a multiple of the gradient."""
        totals = np.full(self.loss.outputs, self.stats.weight)
        curvatures = np.outer(self.scales**2, totals)
        steps = Diagonal(totals, np.zeros_like(curvatures), curvatures)
        return PreconditionerOption(0, DESCENT_SAFETY_FACTOR, lambda point, damping: steps)


def check_weights(dataset: Dataset, stats: DataStats) -> None:
    if not stats.class_weights.all():
        label = dataset.classes[stats.class_weights.argmin()]
        raise InputError(f"every row of the class {label!r} has weight 0; remove those rows")


def class_factors(dataset: Dataset, stats: DataStats, settings: Settings) -> Floats:
    classes, chosen = dataset.classes, settings.class_weight
    if chosen is None:
        return np.ones(len(dataset.class_rows))
    if chosen == "balanced":
        present = np.where(stats.class_weights > 0, stats.class_weights, np.inf)
        return np.asarray(stats.weight / (len(classes) * present))
    if unknown := [label for label in chosen if label not in classes]:
        raise InputError(f"class_weight names {unknown[0]!r}, which is not one of the classes")
    factors = np.array([chosen.get(label, 1.0) for label in classes], np.float64)
    if not (np.isfinite(factors) & (factors > 0)).all():
        raise InputError("each class_weight must be a finite number above 0")
    return factors


def scale_weights(factors: Floats, shard: Shard) -> list[Block]:
    def of(block: Block) -> Block:
        weights = factors.astype(block.features.dtype)[block.strata]
        return replace(block, weights=weights if block.weights is None else weights * block.weights)

    return [of(block) for block in shard]
