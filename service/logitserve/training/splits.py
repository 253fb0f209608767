"""Which rows are held out. A fold is only a change of weights, so no features are copied."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from logitserve.execution.blocks import Block
from logitserve.execution.shards import Shard, Shards
from logitserve.types import Integers

FEWEST_JUDGED = 10
CROSS_VALIDATE_BELOW = 3_000
LARGE = 30_000

Parts = Callable[[Block], Integers]


class Splitter:
    """Deals single rows into `parts`, of which the first `judged` each judge a fold.

    There are five folds for few rows, one for many, and none for too few to judge by.
    """

    name, held_out = "rows", "held-out rows"
    # Gives each row of a batch of Rows the key that its block will carry.
    keys: Any = None

    def __init__(self, class_rows: Sequence[int], *, wanted: bool = True) -> None:
        counts = np.array(class_rows)
        self.can_be_judged, self.parts = counts > 1, 5 if counts.sum() < LARGE else 10
        self.judged = self.parts if counts.sum() < CROSS_VALIDATE_BELOW else 1
        if not wanted or counts[counts > 1].sum() < FEWEST_JUDGED:
            self.judged = 0

    @property
    def source(self) -> str:
        """Which rows judged the model, as a phrase."""
        return self.held_out if self.judged == 1 else f"{self.judged}-fold cross-validation"

    def folds(self) -> list["Fold"]:
        return [Fold(self, part) for part in range(self.judged)]

    def deal(self, shards: Shards) -> Parts:
        """The function that gives the part of each row in a block of `shards`."""
        seen, earlier = np.zeros(len(self.can_be_judged), np.int64), {}
        for start, present, counts in shards.sum(_class_counts, split=False):
            earlier[start] = seen[present]
            seen[present] += counts
        return partial(_dealt_by_class, earlier, len(seen), self.parts)


@dataclass(frozen=True)
class Fold:
    """It holds out the same rows of any Shards of the data set, whatever their columns."""

    splitter: Splitter
    part: int

    def fitted(self, shards: Shards) -> Shards:
        return shards.map(partial(self._keep, self.splitter.deal(shards), False))

    def judged(self, shards: Shards) -> Shards:
        return shards.map(partial(self._keep, self.splitter.deal(shards), True))

    def _keep(self, parts: Parts, held_out: bool, shard: Shard) -> list[Block]:
        """The blocks, with no weight on the rows that lie on the other side of the fold."""

        def of(block: Block) -> Block:
            judged = (parts(block) == self.part) & self.splitter.can_be_judged[block.strata]
            kept = (judged == held_out).astype(block.features.dtype)
            return replace(block, weights=kept if block.weights is None else kept * block.weights)

        return [of(block) if len(block) else block for block in shard]


def _class_counts(shard: Shard) -> list[tuple[int, Integers, Integers]]:
    return [(block.start, *_present(block)) for block in shard if len(block)]


def _present(block: Block) -> tuple[Integers, Integers]:
    """The classes that a block has, and how many rows of each."""
    counts = np.bincount(block.strata)
    return (present := counts.nonzero()[0]), counts[present]


def _dealt_by_class(
    by_start: Mapping[int, Integers], classes: int, parts: int, block: Block
) -> Integers:
    """Deal each class's rows out in turn, so that the parts do not depend on the blocks' edges."""
    labels, earlier, counts = block.strata, by_start[block.start], _present(block)[1]
    order = np.argsort(labels.astype(np.min_scalar_type(classes)), kind="stable")
    ranks = np.empty(len(labels), np.int64)
    ranks[order] = np.arange(len(labels)) + np.repeat(earlier - (counts.cumsum() - counts), counts)
    # Each round of the deal starts at a hashed place, lest the parts follow a pattern in the rows.
    rounds = (ranks // parts * classes + labels).astype(np.uint64)
    mixed = rounds * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(40)
    dealt: Integers = (ranks + mixed.astype(np.int64)) % parts
    return dealt
