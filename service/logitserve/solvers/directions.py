"""Which way to step: limited-memory BFGS on top of a preconditioner."""

from collections import deque
from typing import NamedTuple

from logitserve.model.types import Floats
from logitserve.solvers.problem import Preconditioner, dot


class Pair(NamedTuple):
    """A past step, the change in gradient over it, and their dot product."""

    step: Floats
    change: Floats
    curvature: float


class Direction(NamedTuple):
    """
    slope: the objective's change over the whole step, to first order.
    gain: how much the step would lower the objective if that were quadratic.
    """

    step: Floats
    slope: float
    gain: float


def quasi_newton(gradient: Floats, preconditioner: Preconditioner, pairs: deque[Pair]) -> Direction:
    """The two-loop recursion, with the preconditioner scaled to fit the latest pair."""
    step = -gradient
    shares = []
    for pair in reversed(pairs):
        shares.append(dot(pair.step, step) / pair.curvature)
        step -= shares[-1] * pair.change
    step = preconditioner.solve(step)
    if pairs:
        latest = pairs[-1]
        step *= latest.curvature / dot(latest.change, preconditioner.solve(latest.change))
    for pair, share in zip(pairs, reversed(shares), strict=True):
        step += (share - dot(pair.change, step) / pair.curvature) * pair.step
    slope = dot(gradient, step)
    return Direction(step, slope, -slope / 2)
