"""How far to step."""

import math
from typing import NamedTuple

import numpy as np

from logitserve.model.types import Floats
from logitserve.solvers.directions import Direction, add_multiple
from logitserve.solvers.problem import Problem, dot

ENOUGH_DECREASE = 1e-4
MOST_BACKTRACKS = 40
# The objective counts as a parabola along a step if it departs from one by this share of the slope.
PARABOLIC = 0.01


class Place(NamedTuple):
    point: Floats
    value: float
    gradient: Floats


class Move(NamedTuple):
    """Where a search ended, `length` times the direction away, and the gradient's change."""

    place: Place
    length: float
    change: Floats


def search(
    problem: Problem, start: Place, direction: Direction, length: float, *, interpolate: bool
) -> tuple[int, Move | None]:
    """Backtrack from `length` until the objective falls. Also returns the passes made.

    With `interpolate`, where the objective proves to be a parabola, the search ends at its
    lowest point, and the gradient there follows from the two ends with no further pass.
    """
    if not direction.slope < 0:
        return 0, None
    rounding = 10 * float(np.finfo(start.point.dtype).eps) * start.value
    for tries in range(1, MOST_BACKTRACKS + 1):
        trial = add_multiple(start.point.copy(), length, direction.step)
        value, gradient = problem.evaluate(trial)
        expected, rise = length * direction.slope, value - start.value
        end_slope = length * dot(gradient, direction.step)
        if problem.l1 is not None:
            end_slope += length * dot(problem.l1 * np.sign(start.point + trial), direction.step)
        parabola = (expected + end_slope) / 2
        if abs(rise) <= rounding:
            if np.array_equal(trial, start.point):
                break
            # The values cannot tell whether it fell, but the slopes can.
            rise = parabola
        lowest = expected / (expected - end_slope) if end_slope > expected else math.inf
        if (
            interpolate
            and 0.2 < lowest < 3
            and abs(rise - parabola) <= rounding - PARABOLIC * expected
        ):
            gradient -= start.gradient
            gradient *= lowest
            add_multiple(trial, (lowest - 1) * length, direction.step)
            value += (lowest - 1) * end_slope / 2
            return tries, Move(
                Place(trial, value, start.gradient + gradient), lowest * length, gradient
            )
        if rise <= ENOUGH_DECREASE * expected:
            return tries, Move(Place(trial, value, gradient), length, gradient - start.gradient)
        shrink = -expected / (2 * (rise - expected)) if math.isfinite(rise) else 0.0
        length *= min(max(shrink, 0.1), 0.5)
    return tries, None
