"""How much each row adds to the Hessian, and samples of the rows that add most.

A row adds h · x xᵀ to an output's block of the Hessian, with curvature h = weight · p (1 - p).
Most rows add next to nothing. So each is drawn with a chance in proportion to what it adds, and
counted in inverse proportion to that chance.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from logitserve.execution.blocks import Block
from logitserve.execution.shards import Shard
from logitserve.execution.threads import on_all_cores, total
from logitserve.training.losses import own_cells
from logitserve.training.products import squared, weighted_sums, with_ones
from logitserve.types import Floats, Integers

FEWEST_DRAWN = 8


def curvatures_of(residuals: Floats, block: Block) -> Floats:
    """With r = p - y, p (1 - p) is |r| (1 - |r|), which stays accurate as p nears the label."""
    curvatures = np.abs(residuals)
    rest = np.subtract(1, curvatures)
    curvatures *= np.abs(rest, out=rest)
    if block.weights is not None:
        curvatures *= block.weights
    return curvatures


class HessianSampler:
    """
    curvatures: (outputs, rows).
    factors: (outputs, rows), the probabilities times the root of the row's weight.
    sizes: each row's squared length, its columns weighted by `rarity`; 1 where none is drawn.
    """

    curvatures: Floats
    factors: Floats
    sizes: Floats

    def __init__(
        self, blocks: Shard, residuals: Callable[[Block], Floats], rarity: Floats | None
    ) -> None:
        def of(block: Block) -> tuple[Floats, Floats, Floats]:
            factors = residuals(block)
            curvatures = curvatures_of(factors, block)
            cells, own = own_cells(factors, block.labels)
            cells[own] += 1
            if block.weights is not None:
                factors *= np.sqrt(block.weights)
            if rarity is None:
                return curvatures, factors, np.ones(len(block), curvatures.dtype)
            return curvatures, factors, 1 + squared(block.features) @ rarity

        self.blocks, self.width = blocks, blocks[0].features.shape[1] + 1
        parts = self._each(of)
        self.curvatures, self.factors, self.sizes = (
            parts[0] if len(parts) == 1 else map(np.hstack, zip(*parts, strict=True))
        )

    def _each(self, function: Callable[[Block], Any]) -> list[Any]:
        return total(on_all_cores(lambda run: [function(block) for block in run], self.blocks))

    def first_moments(self) -> Any:
        """Σh·x for each output."""

        def of(block: Block) -> Any:
            start = block.start - self.blocks[0].start
            return weighted_sums(block.features, self.curvatures[:, start : start + len(block)])

        return total(self._each(of))

    def curvatures_along(self, contrast: Floats) -> Floats:
        """Under softmax, each row's weight times the contrast's variance over its classes."""
        root_weights = self.factors.sum(axis=0)
        curvatures: Floats = (
            root_weights * (contrast**2 @ self.factors) - (contrast @ self.factors) ** 2
        )
        return np.abs(curvatures)

    def fair_curvatures(self) -> Floats:
        """Each row's curvature over all outputs, a rare class counting as much as a common one."""
        fair: Floats = (1 / (self.curvatures @ self.sizes + 1e-30)) @ self.curvatures
        return fair

    def draw(self, curvatures: Floats, share: float) -> tuple[Integers, Floats]:
        """About `share` of the rows, by systematic sampling, and how many each stands for."""
        if share >= 1:
            return np.arange(len(curvatures)), np.ones(len(curvatures), curvatures.dtype)
        wanted = max(share * len(curvatures), FEWEST_DRAWN)
        chances = np.multiply(curvatures, self.sizes, dtype=np.float64)
        chances *= wanted / max(chances.sum(), 1e-290)
        np.minimum(chances, 1, out=chances)
        # The chances that certain rows cannot use go to the others.
        certain = np.count_nonzero(chances == 1)
        if certain:
            chances *= max((wanted - certain) / max(chances.sum() - certain, 1e-9), 1)
            np.minimum(chances, 1, out=chances)
        passed = (chances.cumsum() + 0.5).astype(np.intp)
        passed[1:] -= passed[:-1].copy()
        chosen = (passed > 0).nonzero()[0]
        return chosen, (1 / chances[chosen]).astype(curvatures.dtype)

    def gather(self, chosen: Integers, dtype: Any) -> Floats:
        """The chosen rows, dense, each with a 1 at its end for the intercept."""
        rows = np.empty((len(chosen), self.width), dtype)
        rows[:, -1] = 1
        begin = 0
        for picked in self._pick(chosen):
            dense = picked if type(picked) is np.ndarray else picked.toarray()
            rows[begin : begin + len(dense), :-1] = dense
            begin += len(dense)
        return rows

    def gather_sparse(self, chosen: Integers, dtype: Any) -> Any:
        parts = [self.blocks[0].features[:0], *self._pick(chosen)]
        return with_ones(sparse.vstack(parts, format="csr"), dtype)

    def _pick(self, chosen: Integers) -> Iterator[Any]:
        begin = before = 0
        for block in self.blocks:
            end = int(chosen.searchsorted(before + len(block)))
            if end > begin:
                everything = end - begin == len(block)
                yield block.features if everything else block.features[chosen[begin:end] - before]
            begin, before = end, before + len(block)
