"""What a solver is given, and what it returns.

A point is an array of shape (columns + 1, outputs), whose last row is the intercept.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.linalg import blas

from logitserve.execution.threads import on_all_cores, total
from logitserve.optim.reduced_hessian import ReducedHessian
from logitserve.types import Floats, Integers

# Work on more weights than this is shared among the cores, in pieces that stay in the cache.
PIECE_CELLS = 2**17


class Iterate(NamedTuple):
    point: Floats
    value: float
    gradient: Floats
    interpolated: bool = False


class Direction(NamedTuple):
    """
    slope: the objective's change over the whole step, to first order.
    gain: how much the step would lower the objective if that were quadratic.
    """

    step: Floats
    slope: float
    gain: float


class Preconditioner(Protocol):
    """A stand-in for the Hessian that is cheap to invert."""

    def solve(self, gradient: Floats) -> Floats: ...

    def reduced(self, columns: Integers, outputs: Integers) -> ReducedHessian:
        """The entries come sorted by output, then by column, and include every intercept."""


class PreconditionerOption(NamedTuple):
    """One way to build a preconditioner at a point.

    cost: the work to build it, in passes over the data.
    safety_factor: how many times too small its estimate of the suboptimality may be.
    build: takes the point and a damping (see `schedule`).
    whole: whether it has the Hessian's form; exact: whether it is also summed over every row.
    """

    cost: float
    safety_factor: float
    build: Callable[[Floats, float], Preconditioner]
    whole: bool = False
    exact: bool = False


class Problem(Protocol):
    """A smooth convex loss, plus `l2 / 2 * point**2 + l1 * abs(point)` summed.

    l2, l1: one strength for each row of a point, as a column; None if all are zero.
    extents: for each row of a point, the most that a score moves when its weight moves by one.
    separable_below: a value that only a loss with no minimum can fall under.
    """

    l2: Floats | None
    l1: Floats | None
    extents: Floats
    separable_below: float

    @property
    def coupled(self) -> bool:
        """Whether the loss stays the same when one number is added to a whole row of a point."""

    def evaluate(self, point: Floats) -> tuple[float, Floats]:
        """The whole objective, and the gradient of all but its L1 term."""

    def probe(self, point: Floats, direction: Direction) -> float | None:
        """A guess at the best length for a step, if one can be had for much less than a pass."""


class Termination(Enum):
    CONVERGED = "converged"
    UNBOUNDED = (
        "no finite optimum exists: with no penalty, some classes can be separated perfectly, "
        "and the weights would grow for ever; give a finite C"
    )
    OUT_OF_PASSES = (
        "stopped at the limit of passes, short of the optimum; "
        "a smaller C or automatic scaling makes the problem easier"
    )
    STALLED = (
        "rounding stopped progress before the optimum could be confirmed; "
        "a smaller C or automatic scaling makes the problem easier"
    )


@dataclass(frozen=True)
class Solution:
    """`trace` holds (passes so far, objective) after each step."""

    point: Floats
    termination: Termination
    trace: Sequence[tuple[int, float]]

    @property
    def passes(self) -> int:
        return self.trace[-1][0]

    @property
    def value(self) -> float:
        return self.trace[-1][1]


def by_pieces(function: Callable[..., Any], *arrays: Floats) -> Any:
    """The total of `function` over matching runs of the arrays' rows. It may write to them."""
    if (first := arrays[0]).size <= 2 * PIECE_CELLS:
        return function(*arrays)
    step = max(PIECE_CELLS // first.shape[1], 1)

    def of(starts: Sequence[int]) -> Any:
        return total(function(*(each[at : at + step] for each in arrays)) for at in starts)

    return total(on_all_cores(of, range(0, len(first), step)))


def largest_move(problem: Problem, step: Floats) -> float:
    """The most that any one weight's step moves a score."""
    return float(max(by_pieces(_largest_product, step, problem.extents)))


def _largest_product(left: Floats, right: Floats) -> list[float]:
    product = left * right
    return [np.maximum.reduce(np.abs(product, out=product), axis=None)]


def dot(left: Any, right: Any) -> float:
    return float(np.vdot(left, right))


def add_multiple(target: Floats, factor: float, other: Floats) -> Floats:
    """`target += factor * other` with no temporary, for C-ordered arrays of one type."""
    axpy = blas.saxpy if target.itemsize == 4 else blas.daxpy
    axpy(other.ravel(), target.ravel(), a=factor)
    return target
