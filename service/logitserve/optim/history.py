"""What past steps have shown of the curvature: limited-memory BFGS."""

from collections import deque
from typing import NamedTuple

import numpy as np

from logitserve.optim.line_search import Move
from logitserve.optim.problem import Direction, Preconditioner, add_multiple, dot
from logitserve.types import Floats

# A past step misleads once the objective has fallen by this factor since.
FORGOTTEN = 1.5


class SecantPair(NamedTuple):
    """A past step, the gradient's change over it, their dot product, and the objective before."""

    step: Floats
    change: Floats
    curvature: float
    value: float


class History:
    """The last few steps, and the `scale` by which the preconditioner's steps have been off."""

    def __init__(self, size: int) -> None:
        self.pairs: deque[SecantPair] = deque(maxlen=size)
        self.scale = 1.0

    def clear(self) -> None:
        self.pairs.clear()
        self.scale = 1.0

    def add(self, direction: Direction, move: Move, before: float, *, rescale: bool) -> None:
        """Learn from a move along `direction`, whose step it takes over."""
        step = np.multiply(direction.step, move.length, out=direction.step)
        if (curvature := dot(step, move.change)) > 0:
            self.pairs.append(SecantPair(step, move.change, curvature, before))
            if rescale:
                best_length = move.length**2 * -direction.slope / curvature
                self.scale *= min(max(best_length, 0.25), 4) ** 0.5
        while self.pairs and self.pairs[0].value > FORGOTTEN * move.iterate.value:
            self.pairs.popleft()

    def direction(self, gradient: Floats, preconditioner: Preconditioner) -> Direction:
        """The two-loop recursion."""
        step = gradient * -self.scale
        shares = []
        for pair in reversed(self.pairs):
            shares.append(dot(pair.step, step) / pair.curvature)
            add_multiple(step, -shares[-1], pair.change)
        step = preconditioner.solve(step)
        for pair, share in zip(self.pairs, reversed(shares), strict=True):
            correction = share / self.scale - dot(pair.change, step) / pair.curvature
            add_multiple(step, correction, pair.step)
        slope = dot(gradient, step)
        return Direction(step, slope, -slope / 2 if slope <= 0 else float("inf"))
