"""Which preconditioner to use, and when to build it again.

Nobody knows beforehand how hard a problem is. So the solver starts with a cheap preconditioner,
and buys a dearer one once the passes made, and those still likely to come, would pay for it.
Costs come from the data's shape, never from the clock, so that a fit can be repeated.

Far from the optimum, a confidently wrong row has almost no curvature, and a Newton step would
overshoot wildly. So curvature is taken at probabilities moved towards the labels, by a share,
the caution, that falls to zero as the gains do.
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
# The caution is at its most until a step gains less than FULL_CAUTION_GAIN of the objective.
MOST_CAUTION, LEAST_CAUTION, FULL_CAUTION_GAIN = 0.15, 0.001, 0.3
WARM_CAUTION = 0.02
RATE_WINDOW = 4
# Until its own rate shows, a warm fit expects this many times the passes of the fit before it.
EXPECTED = 3.5


class Schedule:
    """`ladder` runs from the roughest preconditioner to the truest.

    `earlier_fits` are the passes made by the fits that led to this one's starting point.
    """

    preconditioner: Preconditioner

    def __init__(self, ladder: Sequence[PreconditionerOption], earlier_fits: Sequence[int]) -> None:
        self.ladder, self.passes_before = ladder, sum(earlier_fits)
        self.expected = EXPECTED * earlier_fits[-1] if earlier_fits else math.inf
        self.level, self.caution, self.misled = (
            0,
            WARM_CAUTION if earlier_fits else MOST_CAUTION,
            False,
        )
        self.progress: list[tuple[int, float]] = []
        self.expire()

    @property
    def rung(self) -> PreconditionerOption:
        return self.ladder[self.level]

    def expire(self) -> None:
        self.built_at, self.built_value = -math.inf, math.inf

    def note(self, passes: int, excess: float, gain_share: float, *, misled: bool) -> None:
        """The gap is `excess` times too large, and the next step should gain `gain_share`."""
        self.progress.append((passes, math.log(min(max(excess, 1), 1e30))))
        self.misled |= misled
        caution = MOST_CAUTION * min(1, gain_share / FULL_CAUTION_GAIN)
        self.caution = caution if caution > LEAST_CAUTION else 0.0

    def advance(self, point: Floats, value: float, passes: int) -> bool:
        """Build a preconditioner at `point` if one is due, and say whether one was."""
        worth = SAVED * self._passes_to_come()
        budget = max(CHEAP, min(SPENT * (passes + self.passes_before), worth))
        affordable = [level for level, rung in enumerate(self.ladder) if rung.cost <= budget]
        level = max([self.level, *affordable])
        rung, waited = self.ladder[level], passes - self.built_at
        if level == self.level and waited < math.inf and not (rung.exact and rung.cost <= CHEAP):
            due = self._staleness(value) > MOVED or waited >= max(self.built_at, 10)
            due = due or (rung.whole and self.misled)
            kept = KEPT * rung.cost + (-0.5 if rung.whole else 0.5)
            if not due or waited < kept or rung.cost > max(worth, 1):
                return False
        self.level, self.built_at, self.built_value = level, passes, value
        self.built_point, self.built_caution, self.misled = point, self.caution, False
        # The old one may be as large as the new.
        self.__dict__.pop("preconditioner", None)
        self.preconditioner = rung.build(point, self.caution)
        return True

    @property
    def doubt(self) -> float:
        """How many times too small an estimate of the gap may be, where it was built."""
        return self.rung.doubt * (1 + 1000 * self.built_caution)

    def climb(self) -> bool:
        """Move to the next truer preconditioner whatever its cost, if there is one."""
        possible = self.level + 1 < len(self.ladder)
        self.level += possible
        return possible

    def _staleness(self, value: float) -> float:
        return self.built_caution + max(self.built_value - value, 0) / value

    def _passes_to_come(self) -> float:
        if len(self.progress) <= RATE_WINDOW // 2:
            return self.expected
        (first, before), *_, (last, now) = self.progress[-RATE_WINDOW - 1 :]
        return now * (last - first) / (before - now) if before > now else math.inf
