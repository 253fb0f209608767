"""The one iteration loop."""

import math
from collections.abc import Sequence

from logitserve.optim.history import History
from logitserve.optim.line_search import search
from logitserve.optim.problem import Outcome, Place, PreconditionerOption, Problem, Solution
from logitserve.optim.proximal import proximal_direction, recentred
from logitserve.optim.schedule import Schedule
from logitserve.optim.stopping import ConvergenceTest
from logitserve.progress import Progress
from logitserve.types import Floats

# A step that gains this share of the objective is too long for the curvature to hold along it.
LONG_STEP = 0.01
# Within this multiple of the tolerance, the next step may be the last.
NEAR = 3.0
# With no penalty, steps that stay large while gaining only this share lead to infinity.
VANISHING_GAIN = 1e-11


def minimise(
    problem: Problem,
    start: Floats,
    ladder: Sequence[PreconditionerOption],
    *,
    tolerance: float,
    steps_kept: int,
    most_passes: int,
    earlier_fits: Sequence[int] = (),
) -> Solution:
    """Step from `start` until the objective is within `tolerance` of its minimum, relatively.

    With no steps kept and a constant preconditioner, this is gradient descent.
    """
    place, passes = Place(start, *problem.evaluate(start)), 1
    trace = [(passes, place.value)]
    schedule, memory = Schedule(ladder, earlier_fits), History(steps_kept)
    gauge = ConvergenceTest(problem, tolerance)
    unpenalised = problem.l1 is None and problem.l2 is None
    stuck_at, progress = math.inf, Progress("Pass {:,}: objective {:.9g}")

    while passes < most_passes:
        point, value, gradient, _ = place
        progress(passes, value)
        if value < problem.separable_below:
            return Solution(point, Outcome.UNBOUNDED, trace)
        newton = schedule.advance(point, value, passes) and schedule.rung.whole
        if newton:
            memory.clear()
        if problem.l1 is None:
            direction = memory.direction(gradient, schedule.preconditioner)
        else:
            direction = proximal_direction(place, problem.l1, schedule.preconditioner, memory)

        gauge.read(place, direction, schedule.doubt / min(memory.scale, 1), schedule.built_point)
        if gauge.converged:
            if newton and schedule.rung.exact and gauge.is_small(direction.step):
                # A last Newton step squares the error, and needs no pass.
                point, trace[-1] = point + direction.step, (passes, value - direction.gain)
            return Solution(point, Outcome.CONVERGED, trace)
        if unpenalised and newton and direction.gain < VANISHING_GAIN * value:
            return Solution(point, Outcome.UNBOUNDED, trace)

        length = 1.0
        if steps_kept and -direction.slope > 2 * LONG_STEP * value:
            # With no probe, make up for the caution, which shortens a step.
            length = problem.probe(point, direction) or 1 + 2.5 * schedule.built_caution
            # An L1 step ends where weights reach zero, and must not carry them past it.
            length = length if problem.l1 is None else min(length, 1.0)
        # Only a place that was measured can end the fit, so the last steps are never interpolated.
        conjugate = steps_kept == 1 and problem.l1 is None and not newton and gauge.gap > NEAR
        tries, move = search(problem, place, direction, length, interpolate=conjugate)
        passes += tries
        misled = tries > 1 or gauge.hoped <= 1 < gauge.gap
        schedule.note(
            passes, min(gauge.gap, gauge.hoped), -direction.slope / 2 / value, misled=misled
        )

        if move is None or gauge.stalls(value, passes):
            # Start afresh. If that brought nothing either, try a truer preconditioner.
            if gauge.streak or (value > stuck_at * (1 - tolerance) and not schedule.climb()):
                outcome = (
                    Outcome.CONVERGED if min(gauge.gap, 1e3 * gauge.hoped) <= 1 else Outcome.STALLED
                )
                return Solution(point, outcome, [*trace, (passes, value)])
            stuck_at = value
            memory.clear()
            schedule.expire()
            continue
        memory.add(direction, move, value, rescale=problem.l1 is None or not schedule.rung.whole)
        place = move.place
        if problem.l1 is not None and problem.coupled:
            place = recentred(problem, place)
        trace.append((passes, place.value))
    return Solution(place.point, Outcome.OUT_OF_PASSES, trace)
