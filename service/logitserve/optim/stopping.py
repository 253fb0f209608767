"""When to stop, and what may be claimed then."""

import math

import numpy as np

from logitserve.optim.problem import Direction, Iterate, Problem, largest_move
from logitserve.optim.proximal import least_subgradient
from logitserve.types import Floats

# Out on a row's exponential tail, steps gain next to nothing, yet move its scores by about 1. The
# row may hide a large gain until that ends, so only a much smaller step counts as settled.
SETTLED = 0.1
# The solver has stalled when this many passes lower the objective by less than this share.
PATIENCE, NEGLIGIBLE = 40, 1e-9


class ConvergenceTest:
    """Bounds the suboptimality, the objective less its minimum, by the better of two tests.

    The first takes the gain that the next step expects, times its preconditioner's safety factor.
    That is the estimate. But a row's curvature can fall by a factor of e for each unit that its
    scores move, so the step must be small, and the estimate grows by that factor for the way
    that the point has come since the preconditioner was built.

    The second needs no preconditioner, but an L2 penalty: the duality gap, Σ gradient² / (2 l2).
    That leaves out the intercept, which the gain covers.
    """

    def __init__(self, problem: Problem, tolerance: float) -> None:
        self.problem, self.tolerance = problem, tolerance
        self.lowest, self.lowered_at = math.inf, 0
        self.streak = 0

    def update(
        self, iterate: Iterate, direction: Direction, safety_factor: float, built_at: Floats
    ) -> tuple[float, float]:
        """The bound and the estimate, as multiples of what the tolerance allows."""
        allowed, point = self.tolerance * iterate.value, iterate.point
        bound, estimate = math.inf, safety_factor * direction.gain / allowed
        if estimate <= 1 and self.is_small(direction.step):
            moved = 0 if built_at is point else largest_move(self.problem, point - built_at)
            bound = estimate * math.exp(min(moved, 100))
        if bound > 1 and self.problem.l2 is not None and direction.gain < 1e3 * allowed:
            bound = min(bound, (self._duality_gap(iterate) + direction.gain) / allowed)
        self.streak = self.streak + 1 if bound <= 1 and not iterate.interpolated else 0
        return bound, estimate

    @property
    def converged(self) -> bool:
        """Under L1, a step can free weights that the last test knew nothing of: ask twice."""
        return self.streak >= (1 if self.problem.l1 is None else 2)

    def is_small(self, step: Floats) -> bool:
        return largest_move(self.problem, step) <= SETTLED

    def stalls(self, value: float, passes: int) -> bool:
        """True once for every `PATIENCE` passes that bring no progress."""
        lowered = value < self.lowest * (1 - NEGLIGIBLE)
        stalled = not lowered and passes > self.lowered_at + PATIENCE
        if lowered or stalled:
            self.lowest, self.lowered_at = min(value, self.lowest), passes
        return stalled

    def _duality_gap(self, iterate: Iterate) -> float:
        gradient, l1, l2 = iterate.gradient, self.problem.l1, self.problem.l2
        assert l2 is not None
        if l1 is not None:
            gradient = least_subgradient(iterate.point, gradient, l1)
        return float((np.einsum("jk,jk->j", gradient[:-1], gradient[:-1]) / l2[:-1, 0]).sum()) / 2
