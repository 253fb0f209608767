"""Which preconditioner to use, and when to build it again.

Nobody knows beforehand how hard a problem is. So the solver starts with a cheap preconditioner,
and buys a dearer one once the passes made, and those still likely to come, would pay for it.
Costs come from the data's shape, never from the clock, so that a fit can be repeated.

Far from the optimum, a confidently wrong row has almost no curvature, and a Newton step would
overshoot wildly. So curvature is taken at probabilities moved towards the labels, by a share,
the damping, that falls to zero as the gains do.
"""

import math
from collections.abc import Sequence

from logitserve.optim.problem import Preconditioner, PreconditionerOption
from logitserve.types import Floats

# A preconditioner this cheap, in passes, is worth having from the start.
CHEAP = 3.0
# One is bought if it costs under SPENT times the passes made, and under SAVED times those to come.
SPENT, SAVED = 2.0, 0.6
# It is kept for at least this share of its cost, and until the objective falls by the share MOVED.
KEPT, MOVED = 0.45, 0.1
# The damping is at its most until a step gains less than FULL_DAMPING_GAIN of the objective.
MOST_DAMPING, LEAST_DAMPING, FULL_DAMPING_GAIN = 0.15, 0.001, 0.3
WARM_DAMPING = 0.02
RATE_WINDOW = 4
# After a Newton step that gains less than this share, the same Hessian will do for the last test.
LAST_GAIN = 1e-4
# Until its own rate shows, a warm fit expects this many times the passes of the fit before it.
EXPECTED = 3.5


class Schedule:
    """`options` run from the roughest preconditioner to the truest.

    `earlier_fits` are the passes made by the fits that led to this one's starting point.
    """

    preconditioner: Preconditioner

    def __init__(
        self, options: Sequence[PreconditionerOption], earlier_fits: Sequence[int]
    ) -> None:
        self.options, self.passes_before = options, sum(earlier_fits)
        self.expected = EXPECTED * earlier_fits[-1] if earlier_fits else math.inf
        self.level, self.misled, self.gain_share = 0, False, math.inf
        self.damping = WARM_DAMPING if earlier_fits else MOST_DAMPING
        self.progress: list[tuple[int, float]] = []
        self.expire()

    @property
    def option(self) -> PreconditionerOption:
        return self.options[self.level]

    def expire(self) -> None:
        self.built_at, self.built_value = -math.inf, math.inf

    def record(self, passes: int, excess: float, gain_share: float, *, misled: bool) -> None:
        """Suboptimality is `excess` times too large, and the next step should gain `gain_share`."""
        self.progress.append((passes, math.log(min(max(excess, 1), 1e30))))
        self.misled, self.gain_share = self.misled or misled, gain_share
        damping = MOST_DAMPING * min(1, gain_share / FULL_DAMPING_GAIN)
        self.damping = damping if damping > LEAST_DAMPING else 0.0

    def advance(self, point: Floats, value: float, passes: int) -> bool:
        """Build a preconditioner at `point` if one is due, and say whether one was."""
        worth = SAVED * self._passes_to_come()
        budget = max(CHEAP, min(SPENT * (passes + self.passes_before), worth))
        affordable = [level for level, option in enumerate(self.options) if option.cost <= budget]
        level = max([self.level, *affordable])
        option, waited = self.options[level], passes - self.built_at
        if level == self.level and option.exact and option.cost <= CHEAP:
            if waited == 1 and self.gain_share < LAST_GAIN and not self.misled:
                return False
        elif level == self.level and waited < math.inf:
            due = self._staleness(value) > MOVED or waited >= max(self.built_at, 10)
            due = due or (option.whole and self.misled)
            kept = KEPT * option.cost + (-0.5 if option.whole else 0.5)
            if not due or waited < kept or option.cost > max(worth, 1):
                return False
        self.level, self.built_at, self.built_value = level, passes, value
        self.built_point, self.built_damping, self.misled = point, self.damping, False
        # The old one may be as large as the new.
        self.__dict__.pop("preconditioner", None)
        self.preconditioner = option.build(point, self.damping)
        return True

    @property
    def safety_factor(self) -> float:
        """How many times too small an estimate of the suboptimality may be, where it was built."""
        return self.option.safety_factor * (1 + 1000 * self.built_damping)

    def upgrade(self) -> bool:
        """Move to the next truer preconditioner whatever its cost, if there is one."""
        possible = self.level + 1 < len(self.options)
        self.level += possible
        return possible

    def _staleness(self, value: float) -> float:
        return self.built_damping + max(self.built_value - value, 0) / value

    def _passes_to_come(self) -> float:
        if len(self.progress) <= RATE_WINDOW // 2:
            return self.expected
        (first, before), *_, (last, now) = self.progress[-RATE_WINDOW - 1 :]
        return now * (last - first) / (before - now) if before > now else math.inf
