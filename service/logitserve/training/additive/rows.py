"""The training rows as bins: the fine bins of each variable, and the cells of a model's terms."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from logitserve.execution.blocks import Block
from logitserve.execution.machine import usable_cpus
from logitserve.execution.one_hot import OneHot
from logitserve.execution.shards import Shard, Shards
from logitserve.execution.threads import total
from logitserve.training.additive.basis import Smooth
from logitserve.types import Floats, Integers

BLOCK_CELLS = 2**19
# With less work in a pass than this, a second thread costs more than it saves.
WORTH_A_THREAD = 1_000_000


class BinnedRows:
    """`shards` has a column of bin numbers for each variable, then any plain columns."""

    def __init__(self, shards: Shards, sizes: Sequence[int], rows: int, outputs: int) -> None:
        self.shards, self.rows, self.outputs = shards, rows, outputs
        self.edges = np.cumsum([0, *sizes])

    def masses(self, shards: Shards) -> list[Floats]:
        """The weight in each bin of each variable, over `shards` with any weights."""
        return np.split(shards.sum(partial(_masses, self.edges)), self.edges[1:-1])

    def cells(self, smooths: Sequence[Smooth], edges: Integers, memory: int) -> Shards:
        """A column for each cell of each smooth, then the plain ones."""
        work = self.rows * len(smooths) * (self.outputs + 3)
        pieces = min(usable_cpus(), work // WORTH_A_THREAD + 1)
        cells = min(BLOCK_CELLS, memory // (64 * usable_cpus()))
        most = min(-(-self.rows // pieces), max(cells // (len(smooths) + self.outputs), 256))
        axes = [[(m.source, m.codes, m.bins.size) for m in smooth.margins] for smooth in smooths]
        return self.shards.map(partial(_cells, axes, edges, len(self.edges) - 1, most))


def codes_of(features: Any, variables: int) -> Integers:
    codes = features[:, :variables]
    return np.asarray(codes if isinstance(codes, np.ndarray) else codes.toarray(), np.uint16)


def column_sums(shard: Shard) -> Any:
    return total(
        block.features.tocsr().T @ np.ones(len(block), np.float32) * np.float64(1)
        for block in shard
    )


def _masses(edges: Integers, shard: Shard) -> Any:
    def of(block: Block) -> Any:
        cells = codes_of(block.features, len(edges) - 1) + edges[:-1]
        weights = None if block.weights is None else block.weights.repeat(cells.shape[1])
        return np.bincount(cells.ravel(), weights, edges[-1]).astype(np.float64)

    return total(map(of, shard))


def _cells(
    axes: list[list[tuple[int, Integers, int]]],
    edges: Integers,
    variables: int,
    most_rows: int,
    shard: Shard,
) -> list[Block]:
    def of(block: Block, rows: slice) -> Block:
        features = block.features[rows]
        codes = np.ascontiguousarray(codes_of(features, variables).T)
        cells = np.zeros((len(axes), codes.shape[1]), np.uint16)
        for own, margins in zip(cells, axes, strict=True):
            for source, coarse, size in margins:
                own *= size
                own += coarse.take(codes[source])
        made: Any = OneHot(np.ascontiguousarray(cells.T), edges)
        if features.shape[1] > variables:
            plain = sparse.csr_array(features[:, variables:])
            made = sparse.hstack([made.tocsr(), plain], format="csr")
        weights = None if block.weights is None else block.weights[rows]
        keys = None if block.keys is None else block.keys[rows]
        start = block.start + rows.start
        return replace(
            block, features=made, labels=block.labels[rows], weights=weights, start=start, keys=keys
        )

    made = []
    for block in shard:
        ends = np.linspace(0, len(block), -(-len(block) // most_rows) + 1).astype(int).tolist()
        made += [of(block, rows) for rows in map(slice, ends, ends[1:])]
    return made
