"""Encoded training rows, a cache-sized piece at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from logitserve.types import Floats, Integers

DENSE_CELLS = 2**20
SPARSE_ROWS, SPARSE_SCORES = 2**16, 2**20
# Scores that are judged are in float64, and are copied several times.
JUDGED_SCORES = 2**18


@dataclass(frozen=True, slots=True)
class Block:
    """
    features: (rows, Design.width) less Design.offsets; a C-ordered array or a SciPy CSR array.
        The blocks of one data set are all dense or all sparse.
    labels: each row's index into the classes; for a multi-label target, a row of booleans.
    weights: each row's weight, or None when all are 1.
    start: how many of the data set's rows come before this block.
    keys: what decides each row's fold, where that is not the row itself.
    """

    features: Any
    labels: Integers
    weights: Floats | None
    start: int
    keys: Integers | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def strata(self) -> Integers:
        """Each row's class. Rows of several labels all count as one."""
        return self.labels if self.labels.ndim == 1 else np.zeros(len(self), np.intp)


def stack(blocks: Sequence[Block]) -> Block:
    """A copy of the rows of `blocks`, in one."""
    if isinstance(blocks[0].features, np.ndarray):
        features = np.vstack([block.features for block in blocks])
    else:
        from scipy import sparse

        features = sparse.vstack([block.features for block in blocks], format="csr")

    def joined(name: str) -> Any:
        parts = [getattr(block, name) for block in blocks]
        return None if parts[0] is None else np.concatenate(parts)

    return Block(features, joined("labels"), joined("weights"), blocks[0].start, joined("keys"))


def block_rows(width: int, classes: int, *, sparse: bool) -> int:
    """The most rows that a block should hold. In a pass, each gets a score for each class.

    A block also costs a sum as large as the weights, so it may have as many scores as that.
    """
    if sparse:
        return min(max(SPARSE_SCORES // classes, width, 16), SPARSE_ROWS)
    return min(max(DENSE_CELLS // (width + classes), min(width, 256), 16), 16384)


def judged_rows(classes: int) -> int:
    """The most rows whose scores should be judged at once."""
    return max(JUDGED_SCORES // classes, 16)
