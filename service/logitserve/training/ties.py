"""Fitting a design in which some weights are sums of others (see `Term.ties`).

To write each word's n-grams into every row that has the word would make the rows six times as
long. So the rows stay as they are, and each pass applies the ties once, to the weights.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from logitserve.execution.blocks import Block
from logitserve.execution.mixed import Mixed
from logitserve.execution.shards import Shard, Shards
from logitserve.model.design import Design
from logitserve.training.merging import Merger, fingerprints, merger_of
from logitserve.training.products import squared
from logitserve.types import Floats, Integers

FEWEST_ROWS_TO_HALVE = 2_000
FEWEST_DENSE = 32


def ties_of(design: Design) -> sparse.csr_array | None:
    """T, with the intercept last, such that the weights are (I + T) times the penalised ones."""
    placed = [(t.ties, s.start) for t, s in zip(design.terms, design.spans, strict=True) if t.ties]
    if not placed:
        return None
    rows = [s + np.repeat(np.arange(len(t.starts) - 1), np.diff(t.starts)) for t, s in placed]
    cells = np.concatenate(rows), np.concatenate([t.columns + start for t, start in placed])
    values = np.concatenate([ties.values for ties, _ in placed])
    return sparse.csr_array((values, np.array(cells, np.int32)), (design.width + 1,) * 2)


class TiedMerger(Merger):
    """Merges the penalised weights. The rows only lose their empty columns.

    basis: from a merged point to the weights of the columns that the rows keep.
    """

    def __init__(self, shards: Shards, scales: Floats, ties: sparse.csr_array, dtype: Any) -> None:
        squares, prints = shards.sum(fingerprints)
        whole = sparse.eye_array(ties.shape[0], format="csr") + ties
        columns = whole[:-1, :-1].T
        merged = merger_of(squared(columns) @ squares, columns @ prints, scales, dtype)
        super().__init__((whole @ merged.matrix).astype(dtype), scales)
        # No column both has ties and is the end of one, so I - T undoes I + T.
        self._merged, self._ties = merged, ties.astype(dtype)
        self._kept = np.flatnonzero(squares)
        self.basis = self.matrix[np.append(self._kept, [len(scales)])]

    def merge_rows(self, shard: Shard) -> list[Block]:
        """Rows with no weight go too, and a block is halved so that two cores can share it."""
        blocks = []
        for block in shard:
            rows = np.arange(len(block)) if block.weights is None else block.weights.nonzero()[0]
            halves = 1 + (len(rows) >= FEWEST_ROWS_TO_HALVE)
            for some in np.array_split(rows, halves):
                weights = None if block.weights is None else block.weights[some]
                features = _columns(block.features[some], self._kept)
                start = block.start + int(some[:1].sum())
                blocks.append(Block(features, block.labels[some], weights, start))
        return [block for block in blocks if len(block)] or blocks[:1]

    def for_passes(self, shards: Shards, dense_columns: Integers) -> Shards:
        """Many dense columns are kept apart from the sparse ones."""
        places = np.flatnonzero(np.isin(self._kept, dense_columns))
        return shards.map(partial(_mixed, places)) if len(places) >= FEWEST_DENSE else shards

    def merge_point(self, point: Floats) -> Floats:
        return self._merged.merge_point(point - self._ties @ point)

    def merge_sizes(self, sizes: Floats) -> Floats:
        return self._merged.merge_sizes(sizes)


def _mixed(columns: Integers, shard: Shard) -> list[Block]:
    return [
        replace(block, features=Mixed.of(block.features, columns))
        if sparse.issparse(block.features)
        else block
        for block in shard
    ]


def _columns(features: Any, kept: Integers) -> Any:
    return features.take(kept, axis=1) if isinstance(features, np.ndarray) else features[:, kept]
