"""When to stop, and what may be claimed then."""

import math

import numpy as np

from logitserve.optim.problem import Direction, Place, Problem, reach
from logitserve.optim.proximal import least_subgradient
from logitserve.types import Floats

# Out on a row's exponential tail, steps gain next to nothing, yet move its scores by about 1. The
# row may hide a large gain until that ends, so only a much smaller step counts as settled.
SETTLED = 0.1
# The solver has stalled when this many passes lower the objective by less than this share.
PATIENCE, NEGLIGIBLE = 40, 1e-9


class ConvergenceTest:
    """Measures the gap between the objective and its minimum, by the better of two tests.

    The first takes the gain that the next step expects, and multiplies it by the doubt that its
    preconditioner deserves. That is `hoped`. But a row's curvature can fall by a factor of e for
    each unit that its scores move, so the step must be small, and the doubt grows by that factor
    for the way that the point has come since the preconditioner was built.

    The second needs no preconditioner, but an L2 penalty: the duality gap, Σ gradient² / (2 l2).
    That leaves out the intercept, which the gain covers.
    """

    def __init__(self, problem: Problem, tolerance: float) -> None:
        self.problem, self.tolerance = problem, tolerance
        self.lowest, self.lowered_at = math.inf, 0
        self.streak = 0

    def read(self, place: Place, direction: Direction, doubt: float, built_at: Floats) -> None:
        """Set `gap` and `hoped`, as multiples of what the tolerance allows."""
        allowed = self.tolerance * place.value
        self.gap, self.hoped = math.inf, doubt * direction.gain / allowed
        if self.hoped <= 1 and self.is_small(direction.step):
            moved = 0 if built_at is place.point else reach(self.problem, place.point - built_at)
            self.gap = self.hoped * math.exp(min(moved, 100))
        if self.gap > 1 and self.problem.l2 is not None and direction.gain < 1e3 * allowed:
            self.gap = min(self.gap, (self._duality_gap(place) + direction.gain) / allowed)
        self.streak = self.streak + 1 if self.gap <= 1 and not place.interpolated else 0

    @property
    def converged(self) -> bool:
        """Under L1, a step can free weights that the last reading knew nothing of: ask twice."""
        return self.streak >= (1 if self.problem.l1 is None else 2)

    def is_small(self, step: Floats) -> bool:
        return reach(self.problem, step) <= SETTLED

    def stalls(self, value: float, passes: int) -> bool:
        """True once for every `PATIENCE` passes that bring no progress."""
        lowered = value < self.lowest * (1 - NEGLIGIBLE)
        stalled = not lowered and passes > self.lowered_at + PATIENCE
        if lowered or stalled:
            self.lowest, self.lowered_at = min(value, self.lowest), passes
        return stalled

    def _duality_gap(self, place: Place) -> float:
        gradient, l1, l2 = place.gradient, self.problem.l1, self.problem.l2
        assert l2 is not None
        if l1 is not None:
            gradient = least_subgradient(place.point, gradient, l1)
        return float((np.einsum("jk,jk->j", gradient[:-1], gradient[:-1]) / l2[:-1, 0]).sum()) / 2
