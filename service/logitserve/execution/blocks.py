"""Encoded training rows, a cache-sized piece at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from logitserve.types import Floats, Integers

DENSE_CELLS = 2**20
SPARSE_ROWS, SPARSE_SCORES = 2**16, 2**23


@dataclass(frozen=True, slots=True)
class Block:
    """
    features: (rows, Schema.width) less Schema.offsets; a C-ordered array or a SciPy CSR array.
        The blocks of one data set are all dense or all sparse.
    labels: each row's index into the classes.
    weights: each row's weight, or None when all are 1.
    start: how many of the data set's rows come before this block.
    """

    features: Any
    labels: Integers
    weights: Floats | None
    start: int

    def __len__(self) -> int:
        return len(self.labels)


def stack(blocks: Sequence[Block]) -> Block:
    """A copy of the rows of `blocks`, in one."""
    if isinstance(blocks[0].features, np.ndarray):
        features = np.vstack([block.features for block in blocks])
    else:
        from scipy import sparse

        features = sparse.vstack([block.features for block in blocks], format="csr")
    weights = [block.weights for block in blocks if block.weights is not None]
    labels = np.concatenate([block.labels for block in blocks])
    return Block(features, labels, np.concatenate(weights) if weights else None, blocks[0].start)


def block_rows(width: int, classes: int, *, sparse: bool) -> int:
    """The most rows that a block should hold. In a pass, each gets a score for each class."""
    if sparse:
        return min(max(SPARSE_SCORES // classes, 4096), SPARSE_ROWS)
    return min(max(DENSE_CELLS // (width + classes), 256), 16384)
