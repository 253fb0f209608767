"""How far a point may be from the optimum."""

import numpy as np

from logitserve.model.types import Floats
from logitserve.solvers.directions import Direction
from logitserve.solvers.line_search import Place
from logitserve.solvers.problem import Problem
from logitserve.solvers.proximal import least_subgradient

# Curvature holds only while scores move by less than about this.
SMALL_MOVE = 0.5


def is_small(problem: Problem, step: Floats) -> bool:
    return bool((np.abs(step) * problem.extents).max() <= SMALL_MOVE)


def gap(
    problem: Problem, place: Place, direction: Direction, doubt: float, allowed: float
) -> float:
    """How far the objective may be above its minimum, by the better of two tests.

    The gain that the next step expects is an estimate. It is believed `doubt` times over, and
    passes as `allowed` only if the step is too small to change the curvature.

    An L2 penalty also gives a bound that needs no preconditioner: the duality gap,
    sum(gradient**2 / l2) / 2. That leaves out the intercept, which the gain covers.
    """
    estimate = doubt * direction.gain
    if estimate <= allowed:
        if is_small(problem, direction.step):
            return estimate
        estimate = 2 * allowed
    if problem.l2 is None:
        return estimate
    gradient = place.gradient
    if problem.l1 is not None:
        gradient = least_subgradient(place.point, gradient, problem.l1)
    by_column = np.einsum("jk,jk->j", gradient[:-1], gradient[:-1])
    return min(estimate, float((by_column / problem.l2[:-1, 0]).sum()) / 2 + direction.gain)
