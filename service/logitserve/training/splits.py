"""Which rows are held out. A fold is only a change of weights, so no features are copied."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from logitserve.execution.blocks import Block
from logitserve.execution.shards import Shard, Shards
from logitserve.ingest.dataset import Dataset
from logitserve.types import Integers

FEWEST_JUDGED = 10
CROSS_VALIDATE_BELOW = 3_000
LARGE = 30_000


@dataclass(frozen=True)
class Fold:
    fitted: Shards
    judged: Shards


class Splitter(Protocol):
    def folds(self, dataset: Dataset, shards: Shards) -> list[Fold]:
        """Which rows judge which fit."""


class ByRow(Splitter):
    def folds(self, dataset: Dataset, shards: Shards) -> list[Fold]:
        """Five folds for few rows, one for many, and none for too few to judge by."""
        class_rows = np.array(dataset.class_rows)
        if class_rows[class_rows > 1].sum() < FEWEST_JUDGED:
            return []
        parts = 5 if dataset.rows < LARGE else 10
        starts, counts = zip(*shards.sum(partial(_class_counts, len(class_rows))), strict=True)
        earlier = dict(zip(starts, np.cumsum(counts, axis=0) - counts, strict=True))
        deal = partial(_keep, earlier, class_rows > 1, parts)
        return [
            Fold(shards.map(partial(deal, part, False)), shards.map(partial(deal, part, True)))
            for part in range(parts if dataset.rows < CROSS_VALIDATE_BELOW else 1)
        ]


def _class_counts(classes: int, shard: Shard) -> list[tuple[int, Integers]]:
    return [(b.start, np.bincount(b.labels, minlength=classes)) for b in shard if len(b)]


def _keep(
    earlier: dict[int, Integers],
    can_be_judged: np.ndarray,
    parts: int,
    part: int,
    held_out: bool,
    shard: Shard,
) -> list[Block]:
    """The blocks, with no weight on the rows that lie on the other side of the fold."""

    def of(block: Block) -> Block:
        in_part = _parts_of(block.labels, earlier[block.start], parts) == part
        kept = (in_part & can_be_judged[block.labels]) == held_out
        weights = (
            kept.astype(block.features.dtype) if block.weights is None else kept * block.weights
        )
        return replace(block, weights=weights)

    return [of(block) if len(block) else block for block in shard]


def _parts_of(labels: Integers, earlier: Integers, parts: int) -> Integers:
    """Deal each class's rows out in turn, so that the parts do not depend on the blocks' edges."""
    counts = np.bincount(labels, minlength=len(earlier))
    order = np.argsort(labels.astype(np.min_scalar_type(len(earlier))), kind="stable")
    ranks = np.empty(len(labels), np.int64)
    ranks[order] = np.arange(len(labels)) + np.repeat(earlier - (counts.cumsum() - counts), counts)
    # Each round of the deal starts at a hashed place, lest the parts follow a pattern in the rows.
    rounds = (ranks // parts * len(earlier) + labels).astype(np.uint64)
    mixed = rounds * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(40)
    dealt: Integers = (ranks + mixed.astype(np.int64)) % parts
    return dealt
