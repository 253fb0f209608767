"""The loss's curvature at a point, as sums over rows, from the roughest form to the whole."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, starmap
from typing import Any

import numpy as np

from logitserve.execution.blocks import Block
from logitserve.execution.shards import Shard
from logitserve.execution.threads import on_all_cores, total
from logitserve.training.hessian_sampler import HessianSampler, curvatures_of
from logitserve.training.losses import Loss
from logitserve.training.products import gram, scores_of, squared, weighted_sums, with_ones
from logitserve.types import Floats, Integers

# Sampled rows are multiplied out in pieces of about this many cells.
PIECE_CELLS = 2**19
FEWEST_PIECE_ROWS = 768
MOST_SCORES = 2**22
# In multiplications for one block.
WORTH_A_THREAD, SPARSE_ROW_WORK = 10**7, 2000


def hessian_of(pairs: Floats, size: int, outputs: int) -> Floats:
    """The softmax Hessian, in the place of Σ weight · p pᵀ ⊗ x xᵀ."""
    # Each row of blocks sums to zero. Filling the diagonal so avoids p - p², which cancels.
    grid = np.negative(pairs, out=pairs).reshape(outputs, size, outputs, size)
    own = np.einsum("kikj->kij", grid)
    own[:] = 0
    own -= np.add.reduce(grid).transpose(1, 0, 2)
    return pairs


@dataclass(frozen=True)
class Curvature:
    """With h a row's curvature for an output (see `hessian_sampler`), and x the row.

    share: the share of rows to sample.
    rarity: for each column, how much a large value makes a row matter.
    dtype: the type in which matrices are summed.
    keep_sparse: whether sampled rows are so sparse that sparse products are the quicker.
    most_scores: how many scores may be held at once.
    """

    loss: Loss
    rarity: Floats
    dtype: Any
    keep_sparse: bool
    most_scores: int
    share: float
    point: Floats
    damping: float

    def moments(self, shard: Shard) -> tuple[Floats, Floats, Floats]:
        """Σh, Σh·x and Σh·x² for each output, over every row."""
        # In place and one at a time, as each may be as large as the weights.
        sums: list[Any] = [0, 0, 0]
        for block in shard:
            curvatures = curvatures_of(self._residuals(block), block)
            sums[0] += curvatures.sum(axis=1)
            sums[1] += weighted_sums(block.features, curvatures)
            sums[2] += weighted_sums(squared(block.features), curvatures)
            del curvatures
        return sums[0], sums[1], sums[2]

    def among(self, columns: list[Integers], shard: Shard) -> tuple[Floats, ...]:
        """Σh·x xᵀ for each output, among its own `columns` and a last one of ones."""

        def of(block: Block) -> tuple[Floats, ...]:
            roots = np.sqrt(curvatures_of(self._residuals(block), block), dtype=float)
            values = (
                block.features if type(block.features) is np.ndarray else block.features.tocsc()
            )
            pairs = zip(columns, roots, strict=True)
            return tuple(gram(with_ones(values[:, own], float), root) for own, root in pairs)

        return total(map(of, shard))

    def pooled(self, probes: Floats | None, shard: Shard) -> tuple[Floats, Floats, Floats, Floats]:
        """Σh and Σh·x for each output, then the scatter about those means, summed over outputs.

        The scatter comes as its diagonal, and as the matrix itself or its product with `probes`.
        """

        def of(sampler: HessianSampler) -> tuple[Floats, Floats, Floats, Floats]:
            totals, first = sampler.curvatures.sum(axis=1), sampler.first_moments()
            means = first / np.maximum(totals, 1e-30)
            pooled = sampler.curvatures.sum(axis=0)

            def scatter(chosen: Integers, counts: Floats) -> tuple[Floats, Floats]:
                rows = sampler.gather(chosen, self.dtype)[:, :-1]
                shares = sampler.curvatures[:, chosen] / np.maximum(pooled[chosen], 1e-30)
                rows -= shares.T @ means.T
                rows *= np.sqrt(pooled[chosen] * counts)[:, None]
                matrix = rows.T @ (rows if probes is None else rows @ probes)
                return np.einsum("ij,ij->j", rows, rows), matrix

            return totals, first, *self._over_sample(sampler, pooled, len(first), scatter)

        return total(map(of, self._samplers(shard, sized=False)))

    def confusion(self, shard: Shard) -> Floats:
        """Σ weight · p pᵀ."""
        samplers = self._samplers(shard, sized=False)
        return total((each.factors @ each.factors.T).astype(np.float64) for each in samplers)

    def blocks(self, contrasts: Floats, shard: Shard) -> Floats:
        """Σh·x xᵀ, intercept last: the Hessian's block for each output, then for each contrast."""
        size, outputs = len(self.point), sum(contrasts.shape)
        sums = np.zeros((outputs, size, size), self.dtype)

        def square(
            sampler: HessianSampler, curvatures: Floats, chosen: Integers, counts: Floats
        ) -> Any:
            return gram(self._gather(sampler, chosen), np.sqrt(curvatures[chosen] * counts))

        def add(sampler: HessianSampler, some: Sequence[int]) -> None:
            for output in some:
                if (contrast := output - len(contrasts)) < 0:
                    curvatures = sampler.curvatures[output]
                else:
                    curvatures = sampler.curvatures_along(contrasts[:, contrast])
                each = partial(square, sampler, curvatures)
                sums[output] += self._over_sample(sampler, curvatures, size, each)

        for sampler in self._samplers(shard, sized=self.share < 1):
            row_work = SPARSE_ROW_WORK if self.keep_sparse else size * size
            if row_work * len(sampler.sizes) * self.share > WORTH_A_THREAD:
                on_all_cores(partial(add, sampler), range(outputs))
            else:
                add(sampler, range(outputs))
        return sums

    def outer_products(self, contrasts: Floats, shard: Shard) -> Floats:
        """`blocks` from every row, by one product for all outputs: quicker with few columns."""
        size = len(self.point)
        down, across = np.triu_indices(size)
        step = max(PIECE_CELLS // len(down), 16)

        def pieces() -> Iterator[Floats]:
            for block in shard:
                sampler = HessianSampler([block], self._residuals, None)
                curvatures = sampler.curvatures
                if contrasts.size:
                    curvatures = np.vstack([curvatures, sampler.curvatures_along(contrasts.T)])
                columns = sampler.gather(np.arange(len(block)), self.dtype).T.copy()
                for rows in (slice(at, at + step) for at in range(0, len(block) or 1, step)):
                    yield curvatures[:, rows] @ (columns[down, rows] * columns[across, rows]).T

        sums = np.empty((sum(contrasts.shape), size, size), self.dtype)
        sums[:, down, across] = sums[:, across, down] = total(pieces())
        return sums

    def whole(self, shard: Shard) -> Floats:
        """The whole softmax Hessian, Σ weight · (diag p - p pᵀ) ⊗ x xᵀ, output by output."""
        size, outputs = self.point.shape

        def square(sampler: HessianSampler, chosen: Integers, counts: Floats) -> Floats:
            rows, factors = self._gather(sampler, chosen), sampler.factors.take(chosen, axis=1)
            factors *= np.sqrt(counts)
            if not self.keep_sparse:
                spread: Floats = (factors[:, None] * rows.T.copy()).reshape(outputs * size, -1)
                return spread @ spread.T
            pairs = np.zeros((outputs, size, outputs, size), self.dtype)
            for one, other in combinations(range(outputs), 2):
                root = np.sqrt(factors[one] * factors[other])
                pairs[one, :, other] = pairs[other, :, one] = gram(rows, root)
            return pairs.reshape(outputs * size, -1)

        def of(sampler: HessianSampler) -> Any:
            curvatures = sampler.fair_curvatures() if self.share < 1 else sampler.sizes
            return self._over_sample(sampler, curvatures, outputs * size, partial(square, sampler))

        pairs = total(map(of, self._samplers(shard, sized=self.share < 1)))
        return hessian_of(pairs, size, outputs)

    def _residuals(self, block: Block) -> Floats:
        scores = scores_of(block.features, self.point)
        self.loss.to_residuals(scores, block.labels)
        if self.damping:
            scores *= 1 - self.damping
        return scores

    def _samplers(self, shard: Shard, *, sized: bool) -> Iterator[HessianSampler]:
        """One for each run of blocks whose scores may be held at once."""
        block_scores = max(1, *map(len, shard)) * (self.point.shape[1] + 2)
        count, rarity = max(self.most_scores // block_scores, 1), self.rarity if sized else None
        for start in range(0, len(shard), count):
            yield HessianSampler(shard[start : start + count], self._residuals, rarity)

    def _gather(self, sampler: HessianSampler, chosen: Integers) -> Any:
        return (sampler.gather_sparse if self.keep_sparse else sampler.gather)(chosen, self.dtype)

    def _over_sample(
        self, sampler: HessianSampler, curvatures: Floats, width: int, function: Any
    ) -> Any:
        """The sum of `function(chosen, counts)` over a sample, a piece at a time."""
        chosen, counts = sampler.draw(curvatures, self.share)
        piece_rows = max(PIECE_CELLS // width, FEWEST_PIECE_ROWS)
        piece_rows = min(piece_rows, max(self.most_scores // width, 64))
        count = len(chosen) // (2 * piece_rows) * 2
        if self.keep_sparse:
            count = 2 * (SPARSE_ROW_WORK * len(chosen) > WORTH_A_THREAD)
        if not count:
            return function(chosen, counts)
        pieces = [*zip(np.array_split(chosen, count), np.array_split(counts, count), strict=True)]
        return total(on_all_cores(lambda run: total(starmap(function, run)), pieces))
