"""The one iteration loop."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from logitserve.model.types import Floats
from logitserve.solvers import stopping
from logitserve.solvers.directions import Direction, Pair, quasi_newton
from logitserve.solvers.problem import Outcome, Problem, Rung, Solution, dot
from logitserve.solvers.proximal import proximal_quasi_newton
from logitserve.solvers.schedule import Schedule

ENOUGH_DECREASE = 1e-4
MOST_BACKTRACKS = 40
# With no penalty, steps that stay large while gaining only this share lead to infinity.
NEGLIGIBLE_GAIN = 1e-10


def minimise(
    problem: Problem,
    start: Floats,
    ladder: Sequence[Rung],
    *,
    tolerance: float,
    memory: int,
    most_passes: int,
    passes_before: float = 0,
) -> Solution:
    """Step from `start` until the objective is within `tolerance` of its minimum, relatively.

    `memory` is the number of past steps that correct the preconditioner.
    """
    point, passes = start, 1
    value, gradient = problem.evaluate(point)
    trace = [(passes, value)]
    pairs: deque[Pair] = deque(maxlen=memory)
    schedule = Schedule(ladder, passes_before)
    unpenalised = problem.l1 is None and problem.l2 is None
    # Under L1, a step can free weights that the last estimate knew nothing of: ask twice.
    confirmations = needed = 1 if problem.l1 is None else 2
    length = 1.0

    while passes < most_passes:
        if value < problem.separable_below:
            return Solution(point, Outcome.UNBOUNDED, trace)
        fresh = schedule.advance(point, value, passes)
        newton = fresh and schedule.rung.exact
        if newton:
            pairs.clear()
        if problem.l1 is None:
            direction = quasi_newton(gradient, schedule.preconditioner, pairs)
        else:
            direction = proximal_quasi_newton(
                point, gradient, problem.l1, schedule.preconditioner, pairs
            )

        doubt = schedule.doubt(value)
        close = stopping.is_within(tolerance * value, problem, point, gradient, direction, doubt)
        confirmations = confirmations - 1 if close else needed
        if confirmations == 0:
            if newton and stopping.is_small(problem, direction.step):
                # A last Newton step squares the error, and needs no pass.
                point = point + direction.step
                trace[-1] = passes, value - direction.gain
            return Solution(point, Outcome.CONVERGED, trace)
        if unpenalised and not close and doubt * direction.gain < NEGLIGIBLE_GAIN * value:
            return Solution(point, Outcome.UNBOUNDED, trace)

        tries, found = _search(problem, point, value, direction, length)
        passes += tries
        if found is None:
            if close:
                return Solution(point, Outcome.CONVERGED, [*trace, (passes, value)])
            if fresh and not pairs:
                return Solution(point, Outcome.STALLED, [*trace, (passes, value)])
            pairs.clear()
            schedule.expire()
            continue
        step, value, new_gradient, taken = found
        point = point + step
        change = np.subtract(new_gradient, gradient, out=gradient)
        gradient = new_gradient
        if (curvature := dot(step, change)) > 0:
            pairs.append(Pair(step, change, curvature))
        # With no memory to scale the next direction, the last length is the best guess.
        length = 1.0 if memory or schedule.rung.exact else 1.5 * taken
        trace.append((passes, value))
    return Solution(point, Outcome.OUT_OF_PASSES, trace)


def _search(
    problem: Problem, point: Floats, value: float, direction: Direction, length: float
) -> tuple[int, tuple[Floats, float, Floats, float] | None]:
    """Backtrack until the objective falls.

    Returns the passes made, and the step with the value, gradient and length that it led to.
    """
    if not direction.slope < 0:
        return 0, None
    rounding = 10 * float(np.finfo(point.dtype).eps) * value
    for tries in range(1, MOST_BACKTRACKS + 1):
        step = direction.step if length == 1 else length * direction.step
        trial = point + step
        new_value, gradient = problem.evaluate(trial)
        expected, rise = length * direction.slope, new_value - value
        if abs(rise) <= rounding:
            # The values cannot tell, but the slopes at both ends of the step can.
            if np.array_equal(trial, point):
                break
            end_slope = dot(gradient, step)
            if problem.l1 is not None:
                end_slope += dot(problem.l1 * np.sign(point + trial), step)
            rise = (expected + end_slope) / 2
        if rise <= ENOUGH_DECREASE * expected:
            return tries, (step, new_value, gradient, length)
        parabola = -expected / (2 * (rise - expected)) if math.isfinite(rise) else 0.0
        length *= min(max(parabola, 0.1), 0.5)
    return tries, None
