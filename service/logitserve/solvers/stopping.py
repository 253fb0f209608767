"""When a point is close enough to the optimum."""

import numpy as np

from logitserve.model.types import Floats
from logitserve.solvers.directions import Direction
from logitserve.solvers.problem import Problem
from logitserve.solvers.proximal import least_subgradient

# Curvature holds only while scores move by less than about this.
SMALL_MOVE = 0.5


def is_small(problem: Problem, step: Floats) -> bool:
    return bool((np.abs(step) * problem.extents).max() <= SMALL_MOVE)


def is_within(
    allowed: float,
    problem: Problem,
    point: Floats,
    gradient: Floats,
    direction: Direction,
    doubt: float,
) -> bool:
    """Whether the objective is at most `allowed` above its minimum, by either of two tests.

    The gain that the next step expects is an estimate of the gap. It is believed when it is
    `doubt` times smaller than needed, and the step is too small to change the curvature.

    An L2 penalty also gives a bound that needs no preconditioner: the duality gap,
    sum(gradient**2 / l2) / 2. That leaves out the intercept, which the estimate covers.
    """
    if 2 * direction.gain > allowed:
        return False
    if doubt * direction.gain <= allowed and is_small(problem, direction.step):
        return True
    if problem.l2 is None:
        return False
    if problem.l1 is not None:
        gradient = least_subgradient(point, gradient, problem.l1)
    by_column = np.einsum("jk,jk->j", gradient[:-1], gradient[:-1])
    return bool((by_column / problem.l2[:-1, 0]).sum() / 2 + direction.gain <= allowed)
