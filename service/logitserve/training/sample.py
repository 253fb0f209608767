"""A few rows that stand for all, where a rough answer will do."""

from functools import partial

import numpy as np
from scipy import sparse

from logitserve.execution.blocks import Block
from logitserve.execution.shards import Shard, Shards
from logitserve.training.data_stats import DataStats

THINNING = 16
FEWEST_ROWS, MOST_ROWS = 700, 4096
MOST_SCORES = 2**18
# With less work in a pass than this, a sample saves less than calling for it costs.
LEAST_WORK = 300_000


def thinned(shards: Shards, stats: DataStats, outputs: int) -> Shards | None:
    if stats.cells * outputs < LEAST_WORK:
        return None
    wanted = max(min(stats.rows // THINNING, MOST_ROWS, MOST_SCORES // outputs), FEWEST_ROWS)
    # An odd stride is less likely to fall in step with a pattern in the rows.
    return shards.map(partial(_every, stats.rows // wanted | 1))


def _every(stride: int, shard: Shard) -> list[Block]:
    picks = [(block, slice(-block.start % stride, None, stride)) for block in shard]
    features = [block.features[rows] for block, rows in picks]
    weights = [np.ones(len(b))[rows] if b.weights is None else b.weights[rows] for b, rows in picks]
    dense = isinstance(features[0], np.ndarray)
    joined = np.vstack(features) if dense else sparse.vstack(features, format="csr")
    labels = np.concatenate([block.labels[rows] for block, rows in picks])
    return [Block(joined, labels, stride * np.concatenate(weights, dtype=joined.dtype), 0)]
