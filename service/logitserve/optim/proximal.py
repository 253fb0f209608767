"""Which way to step under an L1 penalty.

The same quasi-Newton model as for L2 is minimised together with the L1 term, by an active-set
method that needs no pass over the data. Weights that should be zero land on exactly zero.
"""

import numpy as np

from logitserve.optim.history import History
from logitserve.optim.problem import Direction, Iterate, Preconditioner, Problem, dot
from logitserve.optim.reduced_hessian import ReducedHessian
from logitserve.types import Floats

MOST_ITERATIONS = 12
FEWEST_ENTERING = 100


def least_subgradient(point: Floats, gradient: Floats, l1: Floats) -> Floats:
    """The shortest subgradient of the whole objective: zero only at the optimum."""
    result: Floats = gradient - np.clip(gradient, -l1, l1)
    np.copyto(result, gradient + l1 * np.sign(point), where=point != 0)
    return result


def proximal_direction(
    iterate: Iterate, l1: Floats, preconditioner: Preconditioner, history: History
) -> Direction:
    point, gradient = iterate.point, iterate.gradient
    pairs, movable = history.pairs, _movable(point, gradient, l1)
    involved = movable.copy()
    for pair in pairs:
        involved |= pair.step != 0
    outputs, columns = involved.T.nonzero()
    at = columns, outputs

    start, strength = point[at].astype(np.float64), l1[columns, 0]
    signs = np.where(start != 0, np.sign(start), -np.sign(gradient[at])) * (strength > 0)
    slopes = gradient[at] + strength * signs
    model = _Model(
        preconditioner.reduced(*at), [(p.step[at], p.change[at]) for p in pairs], history.scale
    )
    end, gain = _descend_in_orthant(model, start, slopes, signs, movable[at])

    step = np.zeros_like(point)
    step[at] = end - start
    return Direction(step, dot(slopes, end - start), gain)


def recentred(problem: Problem, iterate: Iterate) -> Iterate:
    """Shift each row of the point to where its penalty is least, for a loss that cannot tell.

    The shift is the median of the row's weights and of one knot for each slope of the L1 term.
    """
    assert problem.l1 is not None
    point, value, gradient, _ = iterate
    rows = np.flatnonzero(point[:-1].any(axis=1))
    weights, l1, outputs = point[rows], problem.l1[rows], point.shape[1]
    slopes = np.arange(-outputs, outputs + 1, 2, dtype=point.dtype) / outputs
    if problem.l2 is None:
        l2, knots = 0 * l1, np.ones_like(l1) * slopes * np.finfo(point.dtype).max
    else:
        l2 = problem.l2[rows]
        knots = weights.mean(axis=1, keepdims=True) + l1 / l2 * slopes
    shifts = np.sort(np.hstack([weights, knots]), axis=1)[:, outputs, None]
    shifted = weights - shifts
    change = l1 * (np.abs(shifted) - np.abs(weights)) - l2 * shifts * (shifted + weights) / 2
    point[rows] = shifted
    gradient[rows] -= l2 * shifts
    return Iterate(point, value + float(change.sum(dtype=np.float64)), gradient)


def _movable(point: Floats, gradient: Floats, l1: Floats) -> np.ndarray:
    """The non-zero weights, the intercepts, and the zeros that most want to leave zero."""
    movable: np.ndarray = point != 0
    movable[-1] = True
    candidates = np.flatnonzero((np.abs(gradient) > l1) & ~movable)
    room = max(FEWEST_ENTERING, int(np.count_nonzero(movable)))
    if len(candidates) > room:
        violation = np.abs(gradient.ravel()[candidates]) / l1[candidates // point.shape[1], 0]
        candidates = candidates[np.argpartition(violation, -room)[-room:]]
    movable.ravel()[candidates] = True
    return movable


class _Model:
    """The BFGS matrix in compact form: B = B₀ - N M⁻¹ Nᵀ (Byrd, Nocedal and Schnabel, 1994)."""

    def __init__(
        self, reduced: ReducedHessian, pairs: list[tuple[Floats, Floats]], scale: float
    ) -> None:
        self.reduced, self.scale, self.updated = reduced, scale, bool(pairs)
        if pairs:
            steps, changes = np.array(pairs, np.float64).transpose(1, 2, 0)
            units = np.sqrt(np.abs(np.einsum("ij,ij->j", steps, changes)))
            steps, changes = steps / units, changes / units
            products, earlier = reduced.times(steps) / scale, np.tril(steps.T @ changes, -1)
            self.tall = np.hstack([products, changes])
            self.middle = np.block(
                [[steps.T @ products, earlier], [earlier.T, -np.eye(len(pairs))]]
            )

    def times(self, vector: Floats) -> Floats:
        product = self.reduced.times(vector[:, None])[:, 0] / self.scale
        if self.updated:
            product -= self.tall @ np.linalg.solve(self.middle, vector @ self.tall)
        return product

    def solve(self, vector: Floats, free: np.ndarray) -> Floats:
        if not self.updated:
            return self.scale * self.reduced.solve(vector[:, None], free)[:, 0]
        solved = self.scale * self.reduced.solve(np.column_stack([vector, self.tall]), free)
        plain, tall = solved[:, 0], solved[:, 1:]
        inner = self.middle - self.tall.T @ tall
        result: Floats = plain + tall @ np.linalg.lstsq(inner, plain @ self.tall, rcond=1e-15)[0]
        return result


def _descend_in_orthant(
    model: _Model, start: Floats, slopes: Floats, signs: Floats, free: np.ndarray
) -> tuple[Floats, float]:
    """Lower the model with no weight changing sign. Returns the point reached, and the gain.

    Each iteration takes a Newton step on the free weights, stops any that would cross zero there,
    and shortens the step until that is an improvement.
    """
    point, gain, gradient = start, 0.0, slopes
    for _ in range(MOST_ITERATIONS):
        newton = -model.solve(gradient, free)
        crossing = (point + newton) * signs < 0
        if not crossing.any():
            return point + newton, gain - dot(gradient, newton) / 2
        reaches_zero = np.full(len(point), np.inf)
        reaches_zero[crossing] = -point[crossing] / newton[crossing]
        first, length = reaches_zero.min(), 1.0
        while True:
            trial = np.where(reaches_zero <= length, 0.0, point + length * newton)
            change = model.times(trial - point)
            extra = -dot(trial - point, gradient + change / 2)
            if extra > 0 or length <= first:
                break
            length = max(length / 3, first) if length > 1e-6 else first
        point, gain, gradient = trial, gain + extra, gradient + change
        free = free & (reaches_zero > length)
    # Unfinished: the gain so far must not pass for all that there is to gain.
    return point, np.inf
