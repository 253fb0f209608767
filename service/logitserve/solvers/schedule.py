"""Which preconditioner to use, and when to build it again.

Nobody knows beforehand how hard a problem is. So the solver starts with a cheap preconditioner,
and buys a dearer one once it has spent about as much on passes. Costs come from the data's
shape, never from the clock, so that a fit can be repeated.
"""

import math
from collections.abc import Sequence

from logitserve.model.types import Floats
from logitserve.solvers.problem import Preconditioner, Rung

# A preconditioner this cheap, in passes, is worth having from the start.
ALWAYS_AFFORDABLE = 3.0
SPENDING = 1.0
PATIENCE = 1.0
# The curvature has changed once the objective has fallen by this share.
MOVED = 0.01
STALE_DOUBT = 30.0


class Schedule:
    """`ladder` runs from the roughest preconditioner to the truest."""

    preconditioner: Preconditioner

    def __init__(self, ladder: Sequence[Rung], passes_before: float) -> None:
        self.ladder, self.passes_before = ladder, passes_before
        self.level = 0
        self.built_at, self.built_value = -math.inf, math.inf

    @property
    def rung(self) -> Rung:
        return self.ladder[self.level]

    def advance(self, point: Floats, value: float, passes: int) -> bool:
        """Build a preconditioner at `point` if one is due, and say whether one was."""
        budget = max(ALWAYS_AFFORDABLE, SPENDING * (passes + self.passes_before))
        affordable = (level for level, rung in enumerate(self.ladder) if rung.cost <= budget)
        level = max(affordable, default=0)
        rung, waited = self.ladder[level], passes - self.built_at
        if level == self.level and not (rung.exact and rung.cost <= ALWAYS_AFFORDABLE):
            moved = self.built_value - value > MOVED * value
            if waited < PATIENCE * rung.cost or (not moved and waited < max(self.built_at, 10)):
                return False
        self.level, self.built_at, self.built_value = level, passes, value
        # The old one may be as large as the new.
        self.__dict__.pop("preconditioner", None)
        self.preconditioner = rung.build(point)
        return True

    def expire(self) -> None:
        self.built_at, self.built_value = -math.inf, math.inf

    def doubt(self, value: float) -> float:
        """How many times too small an estimate of the gap may be, as things stand."""
        stale = self.built_value - value > MOVED * value
        return self.rung.doubt * (STALE_DOUBT if stale else 1.0)
