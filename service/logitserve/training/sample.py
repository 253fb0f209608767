"""A few rows that stand for all, where a rough answer will do."""

from functools import partial

import numpy as np

from logitserve.execution.blocks import Block, judged_rows, stack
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
    return shards.map(partial(_every, stats.rows // wanted | 1, 2 * judged_rows(outputs)))


def _every(stride: int, most_rows: int, shard: Shard) -> list[Block]:
    def pick(block: Block) -> Block:
        rows = slice(-block.start % stride, None, stride)
        weights = (np.ones(len(block)) if block.weights is None else block.weights)[rows]
        weights = stride * weights.astype(block.features.dtype)
        return Block(block.features[rows], block.labels[rows], weights, 0)

    picked = [pick(block) for block in shard]
    step = max(most_rows // max(1, *map(len, picked)), 1)
    return [stack(picked[start : start + step]) for start in range(0, len(picked), step)]
