"""The size of a training set, from which the cost of each kind of work is reckoned."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from logitserve.execution.shards import Shard, Shards
from logitserve.types import Floats


class DataStats(NamedTuple):
    """`cells` counts stored values; `sparse_blocks` is 0 for dense data."""

    rows: int
    cells: int
    blocks: int
    sparse_blocks: int
    class_weights: Floats
    least_weights: list[float]

    @property
    def weight(self) -> float:
        return float(self.class_weights.sum())


def data_stats_of(shards: Shards, classes: int) -> DataStats:
    return DataStats(*shards.sum(partial(_count, classes), split=False))


def _count(classes: int, shard: Shard) -> tuple[int, int, int, int, Floats, list[float]]:
    class_weights, least = np.zeros(classes), math.inf
    for block in shard:
        weights = block.weights
        class_weights += np.bincount(block.strata, weights, classes)
        least = min(least, 1.0) if weights is None else weights[weights > 0].min(initial=least)
    cells = sum(block.features.size for block in shard)
    sparse = sum(not isinstance(block.features, np.ndarray) for block in shard)
    return sum(map(len, shard)), cells, len(shard), sparse, class_weights, [least]
