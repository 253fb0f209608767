"""Splits that keep copies or groups together, or that hold out the latest rows."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from logitserve.errors import InputError
from logitserve.execution.blocks import Block
from logitserve.execution.shards import Shards
from logitserve.model.fingerprints import row_fingerprints
from logitserve.options import spell
from logitserve.training.selection import BUCKETS
from logitserve.training.splits import FEWEST_JUDGED, Parts, Splitter
from logitserve.types import Integers

FEW_GROUPS = 100
UNGROUPED = -1
GOLDEN = (5**0.5 - 1) / 2


class ByGroup(Splitter):
    """Deals the sample's groups out in turn, by class and size. Any other goes by its fingerprint.

    `group_of` takes a batch of Rows, and gives 0 for a row of no group, which is dealt singly.
    """

    name, held_out = "groups", "held-out groups"

    def __init__(
        self, class_rows: Sequence[int], sample: Block, group_of: Callable[[Block], Integers]
    ) -> None:
        super().__init__(class_rows)
        self.group_of, groups = group_of, group_of(sample)
        self.known, firsts, codes, sizes = np.unique(groups, True, True, True)
        order = np.lexsort((-sizes, sample.strata[firsts]))
        self.turns = np.argsort(order)
        if self.known[0]:
            if len(sizes) < 2:
                raise InputError(f"{spell('group')} needs at least two groups")
            self.parts = min(self.parts, len(sizes))
            # A class that lies in one part could only be judged by a fit that never saw it.
            seen = np.zeros((len(class_rows), self.parts), bool)
            seen[sample.strata, self.turns[codes] % self.parts] = True
            self.can_be_judged &= seen.sum(axis=1) > 1
        if self.judged > 1 or (self.judged and len(sizes) < FEW_GROUPS and self.known[0]):
            self.judged = self.parts
        if np.array(class_rows)[self.can_be_judged].sum() < FEWEST_JUDGED:
            self.judged = 0

    @property
    def source(self) -> str:
        return super().source + " by group" * (self.judged > 1 and self.name == "groups")

    def keys(self, batch: Block) -> Integers:
        groups = self.group_of(batch)
        places = self.known.searchsorted(groups).clip(max=len(self.known) - 1)
        keys = np.where(self.known[places] == groups, self.turns[places], groups)
        return np.where(groups == 0, UNGROUPED, keys % (self.parts * BUCKETS)).astype(np.int16)

    def deal(self, shards: Shards) -> Parts:
        return partial(_by_key, self.parts, super().deal(shards))


class ByCopies(ByGroup):
    """Rows with the same values count as one. `repeated` are their fingerprints, if all known."""

    name, held_out = Splitter.name, Splitter.held_out

    def __init__(self, class_rows: Sequence[int], sample: Block, repeated: Integers | None) -> None:
        super().__init__(class_rows, sample, partial(_copies, repeated))


class ByTime(Splitter):
    """One fold, which holds out the latest rows. A row with no time is never held out."""

    name, held_out = "time", "the latest rows"

    def __init__(self, class_rows: Sequence[int], sample: Block) -> None:
        super().__init__(class_rows)
        times = np.asarray(sample.keys, np.float64)
        known = np.sort(times[~np.isnan(times)])
        if not len(known) or known[0] == known[-1]:
            raise InputError(f"{spell('time')} needs at least two different times")
        self.first_held_out = max(known[-len(known) // self.parts], known[known > known[0]][0])
        late = times >= self.first_held_out
        # Rows of one period err together, so each bucket is a period. Ties are spread by place.
        self._later = np.sort(times[late])
        self.can_be_judged &= np.bincount(sample.strata[~late], minlength=len(class_rows)) > 0
        self.judged = min(self.judged, int(self.can_be_judged[sample.strata[late]].any()))

    def keys(self, batch: Block) -> Integers:
        times = np.asarray(batch.keys)
        first, last = (self._later.searchsorted(times, side) for side in ("left", "right"))
        places = (batch.start + np.arange(len(batch))) * GOLDEN % 1
        ranks = (first + places * (last - first)) / len(self._later)
        buckets = np.minimum(ranks * BUCKETS, BUCKETS - 1).astype(np.int64)
        # A key leaves its bucket when divided by BUCKETS, and its part when by `parts`.
        keys = buckets * self.parts * pow(self.parts, -1, BUCKETS) % (self.parts * BUCKETS)
        return np.where(times >= self.first_held_out, keys, 1).astype(np.int16)

    def deal(self, shards: Shards) -> Parts:
        return partial(_by_key, self.parts, None)


def _by_key(parts: int, singly: Parts | None, block: Block) -> Integers:
    assert block.keys is not None
    if singly and (alone := block.keys == UNGROUPED).any():
        return np.where(alone, singly(block), block.keys % parts)
    return block.keys % parts


def _copies(repeated: Integers | None, batch: Block) -> Integers:
    prints = row_fingerprints(batch.features)
    return prints if repeated is None else np.where(np.isin(prints, repeated), prints, 0)
