"""Held-out quality, and the choice of C by held-out log-loss."""

import logging
import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from logitserve.data.blocks import Block
from logitserve.data.shards import Shard, Shards, total
from logitserve.evaluation.tally import Tally
from logitserve.model import links
from logitserve.model.types import Floats, Method
from logitserve.training.fitter import Fitter
from logitserve.training.products import scores_of

log = logging.getLogger("logitserve")

# Fits that only judge a C need not be as close to their optimum as the final one.
TOLERANCE = 1e-3
RATIO = math.sqrt(10)
MOST_STEPS = 14
# A step in C that lowers the log-loss by less than this, absolutely or as a share, is a tie.
WORTHWHILE = 3e-4


@dataclass(frozen=True)
class Trial:
    """One C's held-out results, and each fold's fitted point."""

    C: float
    log_loss: float
    tally: Tally
    points: list[Floats]


class Judge:
    """Pairs each fold's fitter with the rows that it has not seen."""

    def __init__(self, folds: list[tuple[Fitter, Shards]], link: Method) -> None:
        self.folds, self.link = folds, link
        self.path: dict[float, float] = {}

    def trial(self, C: float, start: Trial | None = None) -> Trial:
        tallies, weighted = [], np.zeros(2)
        for index, (fitter, judged) in enumerate(self.folds):
            if start:
                fitter.point = start.points[index]
            point = fitter.fit(C, TOLERANCE).point
            tally, sums = judged.sum(partial(_judge, point, self.link, fitter.class_factors))
            tallies.append(tally)
            weighted += sums
        self.path[C] = log_loss = float(weighted[0] / weighted[1])
        log.info("C = %g: held-out log-loss %.4f", C, log_loss)
        return Trial(C, log_loss, total(tallies), [fitter.point for fitter, _ in self.folds])

    def choose(self) -> Trial:
        """Walk from a strong penalty in whichever direction helps, then refine by a parabola."""
        first = self._first_c()
        best = self.trial(first)
        for sign in (1, -1):
            for step in range(1, MOST_STEPS + 1):
                trial = self.trial(_rounded(first * RATIO ** (sign * step)), best)
                gain = best.log_loss - trial.log_loss
                # Under L1, every weight stays at zero until C is large enough.
                asleep = sign > 0 and not any(point[:-1].any() for point in trial.points)
                best = trial if gain > 0 or asleep else best
                if gain < WORTHWHILE * max(1, best.log_loss) and not asleep:
                    break
            if first != best.C:
                break
        if (vertex := self._vertex(best.C)) not in self.path:
            best = min(best, self.trial(vertex, best), key=lambda trial: trial.log_loss)
        return best

    def _first_c(self) -> float:
        """Where the penalty matches the curvature of a few hundred rows along a typical column."""
        fitter = self.folds[0][0]
        spreads = fitter.schema.spreads / fitter.scales
        typical = float(np.median(spreads[spreads > 0] ** 2)) if spreads.any() else 1.0
        mean_weight = fitter.census.weight / fitter.census.rows
        rows_held = min(100 / fitter.census.rows, 0.1) / typical
        return float(
            10.0
            ** round(
                math.log10(
                    min(rows_held, 0.1 if fitter.settings.scale == "auto" else math.inf)
                    / mean_weight
                )
            )
        )

    def _vertex(self, best: float) -> float:
        tried = sorted(self.path)
        place = tried.index(best)
        if not 0 < place < len(tried) - 1:
            return best
        below, middle, above = (self.path[C] for C in tried[place - 1 : place + 2])
        bend = below - 2 * middle + above
        if bend <= 0 or (below - above) ** 2 / (8 * bend) < WORTHWHILE / 3:
            return best
        return _rounded(best * RATIO ** ((below - above) / (2 * bend)))


def _rounded(C: float) -> float:
    return float(f"{C:.2g}")


def _judge(point: Floats, link: Method, factors: Floats, shard: Shard) -> tuple[Tally, Floats]:
    """The tally, and the summed loss and weight with the classes weighted as in training."""

    def of(block: Block) -> tuple[Tally, Floats]:
        weights = np.ones(len(block)) if block.weights is None else block.weights
        rows = weights.nonzero()[0]
        scores = scores_of(block.features[rows], point).T.astype(np.float64)
        if scores.shape[1] == 1:
            scores = np.column_stack([np.zeros(len(rows)), scores])
        logs, labels = links.log_probabilities(scores, link), block.labels[rows]
        counted = weights[rows] * factors[labels]
        sums = np.array([-counted @ logs[np.arange(len(rows)), labels], counted.sum()])
        return Tally.of(logs, labels, weights[rows]), sums

    return total(map(of, shard))
