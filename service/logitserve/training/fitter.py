"""Fits to one set of rows, at any C, each starting from the one before."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from logitserve.data.blocks import Block
from logitserve.data.dataset import Dataset
from logitserve.data.shards import Shard, Shards
from logitserve.errors import InputError
from logitserve.model.summary import column_summary
from logitserve.model.types import Floats
from logitserve.solvers.minimise import minimise
from logitserve.solvers.preconditioners import Diagonal
from logitserve.solvers.problem import Rung, Solution
from logitserve.training.census import Census, take_census
from logitserve.training.ladder import Ladder
from logitserve.training.losses import loss_for
from logitserve.training.objective import Objective
from logitserve.training.sample import thinned
from logitserve.training.scaling import learn_scales
from logitserve.training.settings import Settings

TOLERANCE = 1e-6
MOST_PASSES = 2_000
MOST_DESCENT_PASSES = 100_000
DEFAULT_MEMORY = 2**30


def penalties(scales: Floats, C: float, l1_ratio: float, dtype: Any) -> list[Floats | None]:
    """The L2 and L1 strengths on raw weights. The intercept has none."""
    column = np.zeros((len(scales) + 1, 1))
    column[:-1, 0] = scales
    shares = ((1 - l1_ratio) / C, 2), (l1_ratio / C, 1)
    return [(share * column**power).astype(dtype) if share else None for share, power in shares]


class Fitter:
    def __init__(self, dataset: Dataset, shards: Shards, settings: Settings, dtype: Any) -> None:
        self.schema, self.settings, self.dtype = dataset.schema, settings, dtype
        self.memory = dataset.memory or DEFAULT_MEMORY
        self.loss = loss_for(settings.method, len(dataset.classes))
        self.shards, self.census = shards, take_census(shards, len(dataset.classes))
        self.class_factors = _class_factors(dataset, self.census, settings)
        if settings.class_weight is not None:
            self.shards = shards.map(partial(_scale_weights, self.class_factors))
            self.census = take_census(self.shards, len(dataset.classes))
        self.scales = np.ones(self.schema.width)
        if settings.scale == "auto":
            self.scales = learn_scales(self.schema, shards)
        summary = column_summary(self.schema)
        self.extents = np.ones((self.schema.width + 1, 1), dtype)
        self.extents[:-1, 0] = np.maximum(summary.high - summary.low, self.schema.spreads)
        self.point: Floats = np.zeros((self.schema.width + 1, self.loss.outputs), dtype)
        shares = np.maximum(self.census.class_weights / self.census.weight, 1e-12)
        self.point[-1] = self.loss.baseline(shares / shares.sum())
        self.passes = 0
        self.sample = thinned(self.shards, self.census, self.loss.outputs)

    def fit(self, C: float, tolerance: float = TOLERANCE) -> Solution:
        l2, l1 = penalties(self.scales, C, self.settings.l1_ratio, self.dtype)
        # With no penalty, a loss this low means that every row is on its right side.
        separable_below = 1e-3 * min(self.census.least_weights) if math.inf == C else -math.inf
        objective = Objective(
            self.shards, self.sample, self.loss, l2, l1, self.extents, separable_below
        )
        solve = partial(minimise, objective, self.point, tolerance=tolerance)
        if self.settings.solver == "gd":
            solution = solve([self._plain_steps()], steps_kept=0, most_passes=MOST_DESCENT_PASSES)
        else:
            ladder = Ladder(objective, self.census, self.schema.spreads, self.dtype, self.memory)
            kept = 1 if l1 is None and self.point.size * 10 > self.census.cells + 1e6 else 10
            solution = solve(
                ladder.rungs(), steps_kept=kept, most_passes=MOST_PASSES, passes_before=self.passes
            )
        self.point = solution.point
        self.passes += solution.passes
        return solution

    def _plain_steps(self) -> Rung:
        """Gradient descent on the scaled columns: a fixed multiple of the gradient."""
        totals = np.full(self.loss.outputs, self.census.weight, self.dtype)
        curvatures = np.outer(self.scales**2, totals).astype(self.dtype)
        steps = Diagonal(totals, np.zeros_like(curvatures), curvatures)
        return Rung(0, 1e6, lambda point, caution: steps)


def _class_factors(dataset: Dataset, census: Census, settings: Settings) -> Floats:
    classes, chosen = dataset.classes, settings.class_weight
    if chosen is None:
        return np.ones(len(classes))
    if chosen == "balanced":
        present = np.where(census.class_weights > 0, census.class_weights, np.inf)
        return census.weight / (len(classes) * present)
    if unknown := [label for label in chosen if label not in classes]:
        raise InputError(f"class_weight names {unknown[0]!r}, which is not one of the classes")
    factors = np.array([chosen.get(label, 1.0) for label in classes], np.float64)
    if not (np.isfinite(factors) & (factors > 0)).all():
        raise InputError("each class_weight must be a finite number above 0")
    return factors


def _scale_weights(factors: Floats, shard: Shard) -> list[Block]:
    def of(block: Block) -> Block:
        weights = factors.astype(block.features.dtype)[block.labels]
        return replace(block, weights=weights if block.weights is None else weights * block.weights)

    return [of(block) for block in shard]
