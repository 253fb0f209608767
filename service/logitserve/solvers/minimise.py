"""The one iteration loop."""

from collections import deque
from collections.abc import Sequence

from logitserve.model.types import Floats
from logitserve.solvers import stopping
from logitserve.solvers.directions import Pair, quasi_newton
from logitserve.solvers.line_search import Place, search
from logitserve.solvers.problem import Outcome, Problem, Rung, Solution, dot
from logitserve.solvers.proximal import proximal_quasi_newton
from logitserve.solvers.schedule import Schedule

# A step that gains this share of the objective is too long for the curvature to hold along it.
LONG_STEP = 0.01
# A past step misleads once the objective has fallen by this factor since.
FORGOTTEN = 1.5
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

    `memory` is the number of past steps that correct the preconditioner. With none, and a
    constant preconditioner, this is gradient descent.
    """
    place, passes = Place(start, *problem.evaluate(start)), 1
    trace = [(passes, place.value)]
    pairs: deque[Pair] = deque(maxlen=memory)
    schedule = Schedule(ladder, passes_before)
    smooth, unpenalised = problem.l1 is None, problem.l1 is None and problem.l2 is None
    # Under L1, a step can free weights that the last estimate knew nothing of: ask twice.
    confirmations = needed = 1 if smooth else 2
    scale = 1.0

    while passes < most_passes:
        point, value, gradient = place
        if value < problem.separable_below:
            return Solution(point, Outcome.UNBOUNDED, trace)
        fresh = schedule.advance(point, value, passes)
        newton = fresh and schedule.rung.whole
        if newton:
            pairs.clear()
            scale = 1.0
        while pairs and pairs[0].value > FORGOTTEN * value:
            pairs.popleft()
        if problem.l1 is None:
            direction = quasi_newton(gradient, schedule.preconditioner, scale, pairs)
        else:
            direction = proximal_quasi_newton(
                point, gradient, problem.l1, schedule.preconditioner, pairs
            )

        allowed, doubt = tolerance * value, schedule.doubt(value) / min(scale, 1)
        gap = stopping.gap(problem, place, direction, doubt, allowed)
        confirmations = confirmations - 1 if gap <= allowed else needed
        if confirmations == 0:
            if newton and schedule.rung.exact and stopping.is_small(problem, direction.step):
                # A last Newton step squares the error, and needs no pass.
                point, trace[-1] = point + direction.step, (passes, value - direction.gain)
            return Solution(point, Outcome.CONVERGED, trace)
        if unpenalised and doubt * direction.gain < NEGLIGIBLE_GAIN * value:
            return Solution(point, Outcome.UNBOUNDED, trace)

        length = 1.0
        if smooth and memory and direction.gain > LONG_STEP * value:
            length = (
                problem.probe(point, direction.step, direction.slope) or 1 + 2 * schedule.caution
            )
        schedule.note(passes, gap / allowed, direction.gain / value)
        tries, move = search(
            problem, place, direction, length, interpolate=smooth and memory > 0 and not newton
        )
        passes += tries
        schedule.backtracked |= tries > 1
        if move is None:
            if gap <= allowed or (fresh and not pairs):
                outcome = Outcome.CONVERGED if gap <= allowed else Outcome.STALLED
                return Solution(point, outcome, [*trace, (passes, value)])
            pairs.clear()
            schedule.expire()
            continue
        place, step = move.place, direction.step
        step *= move.length
        if (curvature := dot(step, move.change)) > 0:
            pairs.append(Pair(step, move.change, curvature, value))
        if smooth:
            # Aim the next step at the lowest point, had this one been along a parabola.
            ideal = move.length**2 * -direction.slope / curvature if curvature > 0 else 1.0
            scale *= min(max(ideal, 0.25), 4) ** 0.5
        trace.append((passes, place.value))
    return Solution(place.point, Outcome.OUT_OF_PASSES, trace)
