"""Chooses, on held-out rows, the strength of the penalty and how far to adapt it to each term."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from logitserve.execution.shards import Shards
from logitserve.model.targets import AnyTarget
from logitserve.training.additive.fitter import BinnedFitter, Fit
from logitserve.training.selection import Trial, judge
from logitserve.types import Floats

# For a fit that is judged or leads to another, and for the model's own.
TOLERANCE, FINAL_TOLERANCE = 8e-3, 5e-4
RATIO, MOST_STEPS = 3.0, 12
MOST_REWEIGHINGS = 4
# A step is followed by another if it gains this share of the log-loss, and more than a trifle.
PROMISING, TRIFLE = 0.006, 2e-4
REWEIGHING_GAIN = 0.01
# Over the rival's log-loss: past the first no second step follows, and past the other no step.
HOPELESS, FAR_BEHIND = 1.01, 1.15
WEAK = 2.0


def from_afar(fitter: BinnedFitter, C: float, start: Fit, tolerance: float) -> Fit:
    """Under a weak penalty, steps from far away overshoot, so stronger ones lead up to it."""
    if C > WEAK:
        start = from_afar(fitter, C / RATIO**2, start, TOLERANCE)
    return fitter.fit(C, start, tolerance)


class Tuned(NamedTuple):
    trial: Trial
    fits: list[Fit]

    @property
    def loss(self) -> float:
        return self.trial.log_loss

    def gains_on(self, other: "Tuned", share: float) -> bool:
        return self.loss < other.loss * (1 - share) - TRIFLE


@dataclass
class Tuner:
    """Each fold's fitter, with the rows that it has not seen."""

    fitters: Sequence[BinnedFitter]
    judged: Sequence[Shards]
    target: AnyTarget
    factors: Floats

    def __post_init__(self) -> None:
        self.path: dict[float, float] = {}

    def tune(self, first: float, starts: Sequence[Fit], rival: float, *, fixed: bool) -> Tuned:
        """It gives up early if it cannot come near the log-loss of the `rival`."""
        best = self._at(first, starts)
        if not fixed and best.loss < rival * FAR_BEHIND:
            # A loss above the rival's calls for a stronger penalty.
            best = self._walk(best, rival, [1 / RATIO] if best.loss > rival else [RATIO, 1 / RATIO])
        even = best
        for _ in range(MOST_REWEIGHINGS):
            if best.loss > rival * HOPELESS:
                break
            reweigh = partial(BinnedFitter.reweigh, tolerance=TOLERANCE)
            fits = list(map(reweigh, self.fitters, best.fits))
            before, after = best, self._judged(fits)
            best = min(before, after, key=attrgetter("loss"))
            if not after.gains_on(before, REWEIGHING_GAIN):
                break
        if not fixed and best.gains_on(even, 2 * REWEIGHING_GAIN):
            # The few terms that matter now have their own variance, so the rest may need less.
            best = self._walk(best, rival, [1 / RATIO])
        return best

    def loss_of(self, fits: list[Fit]) -> float:
        return self._judged(fits).loss

    def without(self, tuned: Tuned, term: int) -> Trial:
        """The same fits, with one term counted as no evidence."""
        points = [point.copy() for point in tuned.trial.points]
        for fitter, point in zip(self.fitters, points, strict=True):
            point[slice(*fitter.basis.edges[term : term + 2])] = 0
        return judge(tuned.trial.C, points, self.judged, self.target, [self.factors] * len(points))

    def _walk(self, start: Tuned, rival: float, ratios: Sequence[float]) -> Tuned:
        """Multiplies C by the first of the `ratios` that helps, for as long as it does."""
        best = start
        for ratio in ratios:
            for _ in range(MOST_STEPS):
                before, after = best, self._at(best.trial.C * ratio, best.fits)
                best = min(before, after, key=attrgetter("loss"))
                if not after.gains_on(before, PROMISING) or best.loss > rival * HOPELESS:
                    break
            if best is not start:
                break
        return best

    def _at(self, C: float, starts: Sequence[Fit]) -> Tuned:
        C, fit = (float(f"{C:.2g}"), BinnedFitter.fit) if self.path else (C, from_afar)
        fits = [fit(f, C, start, TOLERANCE) for f, start in zip(self.fitters, starts, strict=True)]
        tuned = self._judged(fits)
        self.path[C] = tuned.trial.logged().log_loss
        return tuned

    def _judged(self, fits: list[Fit]) -> Tuned:
        pairs = zip(self.fitters, fits, strict=True)
        points = [fitter.weights(fit).astype(fit.point.dtype) for fitter, fit in pairs]
        factors = [self.factors] * len(fits)
        return Tuned(judge(fits[0].C, points, self.judged, self.target, factors), fits)
