"""How far to step."""

import math
from typing import NamedTuple

import numpy as np

from logitserve.optim.problem import (
    Direction,
    Iterate,
    Problem,
    add_multiple,
    dot,
    largest_move,
)
from logitserve.types import Floats

ENOUGH_DECREASE = 1e-4
MOST_BACKTRACKS = 40
# The objective counts as a parabola along a step if it departs from one by this share of the slope.
PARABOLIC = 0.01
# Curvature holds only while scores move by less than about this.
SMALL_MOVE = 0.5


class Move(NamedTuple):
    """Where a search ended, `length` times the direction away, and the gradient's change."""

    iterate: Iterate
    length: float
    change: Floats


def search(
    problem: Problem, start: Iterate, direction: Direction, length: float, *, interpolate: bool
) -> tuple[int, Move | None]:
    """Backtrack from `length` until the objective falls. Also returns the passes made.

    With `interpolate`, where the objective proves to be a parabola, the search ends at its
    lowest point, and the gradient there follows from the two ends with no further pass. Steps
    are then conjugate, so that one remembered step does the work of many.
    """
    if not direction.slope < 0:
        return 0, None
    rounding = 10 * float(np.finfo(start.point.dtype).eps) * start.value
    passes = 0
    while passes < MOST_BACKTRACKS:
        point = add_multiple(start.point.copy(), length, direction.step)
        trial = Iterate(point, *problem.evaluate(point))
        passes += 1
        expected, rise = length * direction.slope, trial.value - start.value
        end_slope = length * dot(trial.gradient, direction.step)
        if problem.l1 is not None:
            end_slope += length * dot(problem.l1 * np.sign(start.point + point), direction.step)
        parabola = (expected + end_slope) / 2
        if abs(rise) <= rounding:
            if np.array_equal(point, start.point):
                break
            # The values cannot tell whether it fell, but the slopes can.
            rise = parabola

        lowest = expected / (expected - end_slope) if end_slope > expected else math.inf
        fits = 0.2 < lowest < 3 and abs(rise - parabola) <= rounding - PARABOLIC * expected
        beyond = (lowest - 1) * length
        if (
            interpolate
            and fits
            and abs(beyond) * largest_move(problem, direction.step) <= SMALL_MOVE
        ):
            change = np.subtract(trial.gradient, start.gradient, out=trial.gradient)
            change *= lowest
            add_multiple(point, beyond, direction.step)
            value = trial.value + (lowest - 1) * end_slope / 2
            iterate = Iterate(point, value, start.gradient + change, interpolated=True)
            return passes, Move(iterate, lowest * length, change)
        if rise <= ENOUGH_DECREASE * expected:
            return passes, Move(trial, length, trial.gradient - start.gradient)
        if start.interpolated and passes > 1:
            # The fault may lie with the start, whose figures were never measured.
            measured = Iterate(start.point, *problem.evaluate(start.point))
            return passes + 1, Move(measured, 0.0, np.zeros_like(point))
        shrink = -expected / (2 * (rise - expected)) if math.isfinite(rise) else 0.0
        length *= min(max(shrink, 0.1), 0.5)
    return passes, None
