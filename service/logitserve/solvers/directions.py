"""Which way to step: limited-memory BFGS on top of a preconditioner."""

from collections import deque
from typing import NamedTuple

from scipy.linalg import blas

from logitserve.model.types import Floats
from logitserve.solvers.problem import Preconditioner, dot


class Pair(NamedTuple):
    """A past step, the gradient's change over it, their dot product, and the objective before."""

    step: Floats
    change: Floats
    curvature: float
    value: float


class Direction(NamedTuple):
    """
    slope: the objective's change over the whole step, to first order.
    gain: how much the step would lower the objective if that were quadratic.
    """

    step: Floats
    slope: float
    gain: float


def quasi_newton(
    gradient: Floats, preconditioner: Preconditioner, scale: float, pairs: deque[Pair]
) -> Direction:
    """The two-loop recursion, starting from `scale` times the preconditioner's inverse."""
    step = gradient * -scale
    shares = []
    for pair in reversed(pairs):
        shares.append(dot(pair.step, step) / pair.curvature)
        add_multiple(step, -shares[-1], pair.change)
    step = preconditioner.solve(step)
    for pair, share in zip(pairs, reversed(shares), strict=True):
        add_multiple(step, share / scale - dot(pair.change, step) / pair.curvature, pair.step)
    slope = dot(gradient, step)
    return Direction(step, slope, -slope / 2)


def add_multiple(target: Floats, factor: float, other: Floats) -> Floats:
    """`target += factor * other` with no temporary, for C-ordered arrays of one type."""
    axpy = blas.saxpy if target.itemsize == 4 else blas.daxpy
    axpy(other.reshape(-1), target.reshape(-1, copy=False), a=factor)
    return target
