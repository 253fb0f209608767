"""Held-out quality, and the choice of C by held-out log-loss."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from logitserve.evaluation.metrics import metrics_of
from logitserve.execution.blocks import judged_rows
from logitserve.execution.shards import Shard, Shards
from logitserve.execution.threads import total
from logitserve.model.targets import AnyTarget
from logitserve.progress import Progress
from logitserve.training.fitter import Fitter
from logitserve.training.products import scores_of
from logitserve.types import Floats, Integers

progress = Progress("C = {:g}: held-out log-loss {:.4f}")

# Fits that only judge a C need not be as close to their optimum as the final one.
TOLERANCE = 1e-3
RATIO = math.sqrt(10)
MOST_STEPS = 40
# A step in C is a tie if it gains less than this share of the log-loss of an even guess at two
# classes, or of a guess from the classes' shares where that is lower.
TIE = 4e-4
CLEARLY_WORSE = 0.005
# Held-out losses are summed in this many buckets of rows, whose spread tells the noise.
BUCKETS = 61


@dataclass(frozen=True)
class Trial:
    """One C's held-out results, and each fold's fitted point. `losses` add up to `log_loss`."""

    C: float
    log_loss: float
    losses: Floats
    points: list[Floats]

    @property
    def error(self) -> float:
        """The standard error of `log_loss`."""
        return float(np.std(self.losses, ddof=1) * math.sqrt(BUCKETS))

    def logged(self) -> "Trial":
        progress(self.C, self.log_loss)
        return self

    def beats(self, other: "Trial", runs: int = BUCKETS) -> bool:
        """By more than the standard error of the difference, over `runs` runs of buckets."""
        gains = np.bincount(np.arange(BUCKETS) * runs // BUCKETS, self.losses - other.losses)
        noise = np.std(gains, ddof=1) * math.sqrt(runs)
        return bool(other.log_loss - self.log_loss > noise + TIE * other.log_loss)


class Validator:
    """Pairs each fold's fitter with the rows that it has not seen."""

    def __init__(self, folds: list[tuple[Fitter, Shards]], target: AnyTarget) -> None:
        self.tolerance, self.ratio = TOLERANCE, RATIO
        self.folds, self.target = folds, target
        self.path: dict[float, float] = {}
        stats = folds[0][0].stats
        shares = stats.class_weights[stats.class_weights > 0] / stats.weight
        self.tie = TIE * min(-float(shares @ np.log(shares)) or 1, math.log(2))

    def trial(self, C: float, before: Trial | None = None) -> Trial:
        starts = before.points if before else [None] * len(self.folds)
        fitters, judged = zip(*self.folds, strict=True)
        points = [
            f.fit(C, start, self.tolerance).point for f, start in zip(fitters, starts, strict=True)
        ]
        trial = judge(C, points, judged, self.target, [each.class_factors for each in fitters])
        self.path[C] = trial.logged().log_loss
        return trial

    def choose(self, near: Trial | None = None, first: float | None = None) -> Trial:
        """Walk from a strong penalty, or from `near` or `first`, in whichever direction helps,
        then refine by a parabola."""
        first, weak = (near.C, 0) if near else (first, 0) if first else self._range()
        best = start = self.trial(first, near)
        for sign in (1, -1):
            trial = start
            for step in range(1, MOST_STEPS + 1):
                last, trial = (
                    trial,
                    self.trial(_rounded(first * self.ratio ** (sign * step)), trial),
                )
                if trial.log_loss < best.log_loss - self.tie / 3:
                    best = trial
                # A level stretch may only mean that some columns' weights are still held down.
                may_stop = sign < 0 or weak <= trial.C
                level = may_stop and last.log_loss - trial.log_loss < self.tie
                if level or trial.log_loss > best.log_loss * (1 + CLEARLY_WORSE) + self.tie:
                    break
            if best is not start:
                break
        if (vertex := self._vertex(best.C)) not in self.path:
            best = min(best, self.trial(vertex, best), key=lambda trial: trial.log_loss)
        return best

    def _range(self) -> tuple[float, float]:
        """A C at which the penalty is strong for most columns, and one at which it is weak."""
        fitter = self.folds[0][0]
        strong, weak = min(100 / fitter.stats.rows, 0.1), 10.0
        if fitter.settings.scale == "none" and (sizes := fitter.extents[:-1]).any():
            squares = (sizes[sizes > 0].astype(np.float64) / 4) ** 2
            strong, weak = strong / np.median(squares), weak / np.sort(squares)[len(squares) // 10]
        mean_weight = fitter.stats.weight / fitter.stats.rows
        return 10.0 ** round(math.log10(strong / mean_weight)), float(weak / mean_weight)

    def _vertex(self, best: float) -> float:
        tried = sorted(self.path)
        place = tried.index(best)
        if not 0 < place < len(tried) - 1:
            return best
        below, middle, above = (self.path[C] for C in tried[place - 1 : place + 2])
        curvature = below - 2 * middle + above
        if curvature <= 0 or (below - above) ** 2 / (8 * curvature) < self.tie / 3:
            return best
        return _rounded(best * self.ratio ** ((below - above) / (2 * curvature)))


def judge(
    C: float,
    points: list[Floats],
    judged: Sequence[Shards],
    target: AnyTarget,
    class_factors: Sequence[Floats],
) -> Trial:
    """Each fold's point, on the rows that it has not seen."""
    losses, weight = total(
        shards.sum(partial(_losses, point, target, factors))
        for point, shards, factors in zip(points, judged, class_factors, strict=True)
    )
    return Trial(C, float(losses.sum() / weight), losses / weight, points)


def _rounded(C: float) -> float:
    return float(f"{C:.2g}")


def held_out(
    point: Floats, target: AnyTarget, shard: Shard
) -> Iterator[tuple[Floats, Integers, Floats, Integers]]:
    """The weighted rows, a few at a time: scores, labels, weights and buckets."""
    step = judged_rows(len(target.classes))
    for block in shard:
        weights = np.ones(len(block)) if block.weights is None else block.weights
        counted = weights.nonzero()[0]
        for rows in np.split(counted, range(step, len(counted), step)):
            scores = scores_of(block.features[rows], point).T.astype(np.float64)
            if scores.shape[1] < len(target.classes):
                scores = np.column_stack([np.zeros(len(rows)), scores])
            buckets = block.start + rows
            if block.keys is not None:
                buckets = np.where(block.keys[rows] < 0, buckets, block.keys[rows])
            yield scores, block.labels[rows], weights[rows], buckets % BUCKETS


def held_out_metrics(point: Floats, target: AnyTarget, shard: Shard) -> Any:
    return total(metrics_of(target, *rows[:3]) for rows in held_out(point, target, shard))


def _losses(
    point: Floats, target: AnyTarget, factors: Floats, shard: Shard
) -> tuple[Floats, float]:
    """The loss in each bucket, and the total weight, with the classes weighted as in training."""
    losses, weight = np.zeros(BUCKETS), 0.0
    for scores, labels, weights, buckets in held_out(point, target, shard):
        counted = weights * (factors[labels] if labels.ndim == 1 else 1)
        losses += np.bincount(buckets, counted * target.losses(scores, labels), BUCKETS)
        weight += counted.sum()
    return losses, weight
