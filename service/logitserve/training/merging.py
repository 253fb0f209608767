"""Fewer columns with the same optimum, for sparse data.

A column that is empty gets no weight. And in text, many words and pairs occur in just the same
rows, in the same proportions. An L2 penalty shares the weight among such columns in a way that is
known beforehand, so one column can stand for them all.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from logitserve.execution.blocks import Block
from logitserve.execution.shards import Shard, Shards
from logitserve.execution.threads import total
from logitserve.training.products import squared
from logitserve.types import Floats

# Two columns count as one if their fingerprints agree to this, which is above rounding error.
GRAIN = 2.0**-20
FINGERPRINTS = 3
WORTHWHILE = 0.9


class Merger:
    """`matrix` is (columns + 1, merged columns + 1), and passes the intercept through."""

    def __init__(self, matrix: sparse.csr_array, scales: Floats) -> None:
        self.matrix, self.scales = matrix, scales

    def merge_rows(self, shard: Shard) -> list[Block]:
        columns = self.matrix[:-1, :-1]
        return [replace(block, features=block.features @ columns) for block in shard]

    def merge_point(self, point: Floats) -> Floats:
        squares = np.append(self.scales**2, [1]).astype(point.dtype)[:, None]
        return np.ascontiguousarray(self.matrix.T @ (squares * point))

    def split_point(self, point: Floats) -> Floats:
        return np.ascontiguousarray(self.matrix @ point)

    def merge_sizes(self, sizes: Floats) -> Floats:
        """Spreads or extents, which add up over columns that move together."""
        return np.asarray(abs(self.matrix[:-1, :-1]).T @ sizes)


def find_merger(shards: Shards, scales: Floats, *, join: bool) -> Merger | None:
    """The merged columns have the scale 1. Without `join`, only empty columns go.

    None if too few columns would go.
    """
    squares, prints = shards.sum(fingerprints)
    merger = merger_of(squares, prints, scales, np.float32, join=join)
    return merger if 1 < merger.matrix.shape[1] <= WORTHWHILE * len(scales) + 1 else None


def merger_of(
    squares: Floats, prints: Floats, scales: Floats, dtype: Any, *, join: bool = True
) -> Merger:
    used = squares.nonzero()[0]
    lengths = np.sqrt(squares[used])
    keys = np.rint(prints[used] / (GRAIN * lengths[:, None])).astype(np.int64)
    hashed = keys @ np.array([1, 2**21 + 9, 2**42 + 15])
    groups = np.unique(hashed, return_inverse=True)[1] if join else np.arange(len(used))
    count = int(groups.max(initial=-1)) + 1
    # Commonest first, so that the weights which most rows need lie together in the cache.
    groups = np.argsort(np.argsort(-np.bincount(groups, lengths), kind="stable"))[groups]
    scaled = lengths / scales[used]
    shares = scaled / np.sqrt(np.bincount(groups, scaled**2))[groups] / scales[used]
    cells = np.r_[used, len(scales)].astype(np.int32), np.r_[groups, count].astype(np.int32)
    matrix = sparse.csr_array((np.append(shares, [1]).astype(dtype), cells))
    return Merger(matrix, scales)


def fingerprints(shard: Shard) -> tuple[Floats, Floats]:
    """Each column's squared length, and its products with random columns, over weighted rows."""

    def of(block: Block) -> tuple[Floats, Floats]:
        counted = np.ones(len(block)) if block.weights is None else (block.weights > 0) * 1.0
        noise = np.random.default_rng(block.start).standard_normal((len(block), FINGERPRINTS))
        values = block.features.astype(np.float64)
        return counted @ squared(values), values.T @ (noise * counted[:, None])

    return total(map(of, shard))
