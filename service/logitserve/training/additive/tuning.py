"""Chooses, on held-out rows, the strength of the penalty and how far to adapt it to each term."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import attrgetter
from typing import NamedTuple

from logitserve.execution.shards import Shards
from logitserve.model.targets import AnyTarget
from logitserve.training.additive.fitter import BinnedFitter, Fit
from logitserve.training.selection import Trial, judge
from logitserve.types import Floats

# For a fit that only sets the next one's penalty, one that is judged, and the model's own.
ROUGH_TOLERANCE, TOLERANCE, FINAL_TOLERANCE = 5e-3, 1e-3, 2e-4
RATIO, MOST_STEPS = 3.0, 12
MOST_REWEIGHINGS = 4
# A step is followed by another if it gains this share of the log-loss, and more than a trifle.
PROMISING, TRIFLE = 0.006, 1e-4
REWEIGHING_GAIN = 0.02
HOPELESS = 1.01


class Penalty(NamedTuple):
    C: float
    reweighings: int

    def fit(self, fitter: BinnedFitter, start: Fit, tolerance: float) -> Fit:
        first, *later = [ROUGH_TOLERANCE] * self.reweighings + [tolerance]
        return reduce(fitter.reweigh, later, fitter.fit(self.C, start, first))


class Tuned(NamedTuple):
    penalty: Penalty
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
        if not fixed:
            best = self._walk(best, rival)
        for count in range(1, MOST_REWEIGHINGS + 1):
            if best.loss > rival * HOPELESS:
                break
            reweigh = partial(BinnedFitter.reweigh, tolerance=TOLERANCE)
            fits = list(map(reweigh, self.fitters, best.fits))
            before, after = best, self._judged(Penalty(best.penalty.C, count), fits)
            best = min(before, after, key=attrgetter("loss"))
            if not after.gains_on(before, REWEIGHING_GAIN):
                break
        return best

    def loss_of(self, fits: list[Fit]) -> float:
        return self._judged(Penalty(1, 0), fits).loss

    def _walk(self, start: Tuned, rival: float) -> Tuned:
        """In whichever direction helps. A loss above the rival's calls for a stronger penalty."""
        best = start
        for ratio in (1 / RATIO,) if start.loss > rival else (RATIO, 1 / RATIO):
            for _ in range(MOST_STEPS):
                before, after = best, self._at(best.penalty.C * ratio, best.fits)
                best = min(before, after, key=attrgetter("loss"))
                if not after.gains_on(before, PROMISING) or best.loss > rival * HOPELESS:
                    break
            if best is not start:
                break
        return best

    def _at(self, C: float, starts: Sequence[Fit]) -> Tuned:
        C = float(f"{C:.2g}") if self.path else C
        fits = [f.fit(C, start, TOLERANCE) for f, start in zip(self.fitters, starts, strict=True)]
        tuned = self._judged(Penalty(C, 0), fits)
        self.path[C] = tuned.loss
        return tuned

    def _judged(self, penalty: Penalty, fits: list[Fit]) -> Tuned:
        pairs = zip(self.fitters, fits, strict=True)
        points = [fitter.weights(fit).astype(fit.point.dtype) for fitter, fit in pairs]
        factors = [self.factors] * len(fits)
        return Tuned(penalty, judge(penalty.C, points, self.judged, self.target, factors), fits)
