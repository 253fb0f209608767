"""The one iteration loop."""

import math
from collections.abc import Sequence

from logitserve.optim.history import History
from logitserve.optim.line_search import search
from logitserve.optim.problem import Iterate, PreconditionerOption, Problem, Solution, Termination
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
    options: Sequence[PreconditionerOption],
    *,
    tolerance: float,
    history_size: int,
    most_passes: int,
    earlier_fits: Sequence[int] = (),
) -> Solution:
    """Step from `start` until the objective is within `tolerance` of its minimum, relatively.

    With no history and a constant preconditioner, this is gradient descent.
    """
    iterate, passes = Iterate(start, *problem.evaluate(start)), 1
    trace = [(passes, iterate.value)]
    schedule, history = Schedule(options, earlier_fits), History(history_size)
    test = ConvergenceTest(problem, tolerance)
    unpenalised = problem.l1 is None and problem.l2 is None
    stuck_at, progress = math.inf, Progress("Pass {:,}: objective {:.9g}")

    while passes < most_passes:
        point, value, gradient, _ = iterate
        progress(passes, value)
        if value < problem.separable_below:
            return Solution(point, Termination.UNBOUNDED, trace)
        newton = schedule.advance(point, value, passes) and schedule.option.whole
        if newton:
            history.clear()
        if problem.l1 is None:
            direction = history.direction(gradient, schedule.preconditioner)
        else:
            direction = proximal_direction(iterate, problem.l1, schedule.preconditioner, history)

        safety_factor = schedule.safety_factor / min(history.scale, 1)
        bound, estimate = test.update(iterate, direction, safety_factor, schedule.built_point)
        if test.converged:
            if (
                schedule.option.exact
                and passes - schedule.built_at <= 1
                and test.is_small(direction.step)
            ):
                # A last Newton step squares the error, and needs no pass.
                point, trace[-1] = point + direction.step, (passes, value - direction.gain)
            return Solution(point, Termination.CONVERGED, trace)
        if unpenalised and newton and direction.gain < VANISHING_GAIN * value:
            return Solution(point, Termination.UNBOUNDED, trace)

        length = 1.0
        if history_size and -direction.slope > 2 * LONG_STEP * value:
            # With no probe, make up for the damping, which shortens a step.
            length = problem.probe(point, direction) or 1 + 2.5 * schedule.built_damping
            # An L1 step ends where weights reach zero, and must not carry them past it.
            length = length if problem.l1 is None else min(length, 1.0)
        # Only a measured iterate can end the fit, so the last steps are never interpolated.
        conjugate = history_size == 1 and problem.l1 is None and not newton and bound > NEAR
        tries, move = search(problem, iterate, direction, length, interpolate=conjugate)
        passes += tries
        misled = tries > 1 or estimate <= 1 < bound
        schedule.record(passes, min(bound, estimate), -direction.slope / 2 / value, misled=misled)

        if move is None or test.stalls(value, passes):
            # Start afresh. If that brought nothing either, try a truer preconditioner.
            if test.streak or (value > stuck_at * (1 - tolerance) and not schedule.upgrade()):
                close = min(bound, 1e3 * estimate) <= 1
                termination = Termination.CONVERGED if close else Termination.STALLED
                return Solution(point, termination, [*trace, (passes, value)])
            stuck_at = value
            history.clear()
            schedule.expire()
            continue
        history.add(direction, move, value, rescale=problem.l1 is None or not schedule.option.whole)
        iterate = move.iterate
        if problem.l1 is not None and problem.coupled:
            iterate = recentred(problem, iterate)
        trace.append((passes, iterate.value))
    return Solution(iterate.point, Termination.OUT_OF_PASSES, trace)
