"""The passes that one process makes over its rows: a scan, and then the encoding."""

import gc
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain, zip_longest
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from logitserve.errors import InputError
from logitserve.execution.blocks import SPARSE_ROWS, Block, stack
from logitserve.execution.machine import usable_cpus
from logitserve.execution.memory import MemoryBudget
from logitserve.execution.spilling import SpillingShards
from logitserve.execution.threads import ordered_map
from logitserve.ingest.blocks import blocks_of
from logitserve.ingest.dataset import KeyRule
from logitserve.ingest.encoding import read_cells
from logitserve.ingest.learning import Learned
from logitserve.ingest.parsing import Parsed, ParseOptions, parse
from logitserve.ingest.pictures import Pictures, picture_rows
from logitserve.ingest.profile import Profile
from logitserve.ingest.sampling import within
from logitserve.io.sources.base import LazyBatch
from logitserve.model.design import Design
from logitserve.model.fields import Image
from logitserve.model.schema import Schema
from logitserve.progress import Progress
from logitserve.types import Integers

# So few parsed cells are worth holding after an encoding, in case another design follows.
MOST_CELLS_KEPT = 2**21
# Merging a column's distinct values takes six times their size, and the batches need the rest.
VALUES_SHARE = 10
# What each column takes while a thread works on a batch, however few its rows.
BYTES_FOR_A_COLUMN = 2**14
# A batch that is yet to be loaded, and the number of rows before it.
Job: TypeAlias = tuple[Callable[[], Parsed], int]


class TableScan:
    """Holds what the scan parsed if all of it fits, so that the files are parsed only once.

    profile: None if there was no batch. It can be large, so it is let go at the encoding.
    """

    def __init__(
        self,
        batches: Callable[[], Iterator[LazyBatch]],
        parsing: ParseOptions,
        budget: MemoryBudget,
    ) -> None:
        def read(load: LazyBatch) -> tuple[Parsed, Profile]:
            batch = parse(load(), parsing)
            return batch, Profile.of(batch, budget.working // VALUES_SHARE)

        self._read, self._budget = batches, budget
        self._threads = budget.working // (BYTES_FOR_A_COLUMN * max(len(parsing.features), 1))
        if not self._threads:  # Python's lists of spare objects pin what the header's cells took.
            gc.collect()
        self._held: deque[Parsed] | None = deque()
        self.profile: Profile | None = None
        progress = Progress("Read {:,} rows")
        for (batch, profile), room in budget.monitor(ordered_map(read, batches(), self._threads)):
            self.profile = profile if self.profile is None else self.profile + profile
            progress(self.profile.rows)
            if room and self._held is not None:
                self._held.append(batch)
            else:
                self._held = None
        self._batch_rows = self.profile.batch_rows if self.profile else ()

    def take(self, learned: Learned, chosen: Integers, start: int = 0) -> list[Parsed]:
        """The rows with the numbers `chosen`, of which this scan's first is `start`."""

        def take(job: Job) -> Parsed:
            batch = job[0]()
            kept = {name: batch.columns[name] for name in learned.parsing.features}
            taken = replace(batch, columns=kept).take(within(chosen, job[1], len(batch)))
            return _decoded(taken, learned.schema)

        starts = accumulate(self._batch_rows, initial=start)
        batches = zip(self._batches(learned.parsing, keep=True), starts, strict=False)
        parts = self._budget.monitor(ordered_map(take, batches, self._threads))
        return [part for part, _ in parts if len(part)]

    def encode(
        self,
        learned: Learned,
        design: Design,
        dtype: DTypeLike,
        keys: KeyRule | None = None,
        start: int = 0,
    ) -> SpillingShards:
        """`start` counts the data set's rows before these."""
        classes, progress = len(learned.classes.labels), Progress("Encoded {:,} rows")

        def encode(job: Job) -> list[Block]:
            progress(job[1])
            if not len(batch := job[0]()):
                return []
            rows = labelled_rows(_decoded(batch, learned.schema), learned, job[1])
            return blocks_of(rows, design, classes, dtype, keys)

        self.profile = None
        few = sum(self._batch_rows) * len(learned.parsing.features) <= MOST_CELLS_KEPT
        starts = accumulate(self._batch_rows, initial=start)
        jobs: Iterable[Job] = zip(self._batches(learned.parsing, keep=few), starts, strict=False)
        if (most := self._most_rows(learned)) < max(self._batch_rows):
            jobs = _cut(jobs, most)
        batches = ordered_map(encode, jobs, self._threads)
        # Enough blocks must be left to share evenly among the cores.
        rows = min(SPARSE_ROWS // 2, sum(self._batch_rows) // (4 * usable_cpus()))
        blocks = _joined(chain.from_iterable(batches), rows, self._budget.passing // 16)
        return SpillingShards(blocks, self._budget)

    def _most_rows(self, learned: Learned) -> int:
        """To encode at once. Batches were sized before the fields and the weights were known."""
        budget, classes = self._budget, learned.classes
        most = max(-(-max(self._batch_rows) * budget.passing // budget.working), 1)
        if classes.sets:  # A row has a byte for each label.
            most = min(most, max(budget.passing // (16 * len(classes.labels)), 256))
        return min(most, picture_rows(learned.schema) or most)

    def _batches(self, parsing: ParseOptions, *, keep: bool) -> Iterator[Callable[[], Parsed]]:
        """Without `keep`, each held batch is let go, so a later pass reads the files again."""
        if not self._budget.has_room_for_rows():  # What was learned since may have taken it.
            self._held = None
        held, self._held = self._held, copy(self._held) if keep else None
        if held is None:
            for load, rows in zip_longest(self._read(), self._batch_rows):
                yield partial(_parse_again, load, parsing, rows)
        while held:
            yield [held.popleft()].pop


def _cut(jobs: Iterable[Job], most: int) -> Iterator[Job]:
    for load, start in jobs:
        batch = load()
        for first in range(0, len(batch), most):
            yield (
                partial(batch.take, np.arange(first, min(first + most, len(batch)))),
                start + first,
            )


def _decoded(batch: Parsed, schema: Schema) -> Parsed:
    decoded = {
        field.name: cells.decoded(field.pixels)
        for field in schema.fields
        if isinstance(field, Image) and isinstance(cells := batch.columns[field.name], Pictures)
    }
    return replace(batch, columns=batch.columns | decoded) if decoded else batch


def labelled_rows(batch: Parsed, learned: Learned, start: int = 0) -> Block:
    rows = read_cells(learned.schema, [batch.columns[f.name] for f in learned.schema.fields])
    labels = learned.classes.of(batch.labels.texts.to_pylist())[batch.labels.codes]
    return Block(rows, labels, batch.weights, start, batch.keys)


def _joined(blocks: Iterable[Block], rows: int, size: int) -> Iterator[Block]:
    """A sparse block costs a whole gradient in each pass however few its rows, so short ones are
    put together until they reach `rows` rows or `size` bytes."""
    run: list[Block] = []
    for block in blocks:
        run.append(block)
        held = sum(8 * each.features.size + each.labels.nbytes for each in run)
        if isinstance(block.features, np.ndarray) or sum(map(len, run)) >= rows or held >= size:
            yield stack(run) if len(run) > 1 else block
            run = []
    if run:
        yield stack(run)


def _parse_again(load: LazyBatch | None, parsing: ParseOptions, rows: int | None) -> Parsed:
    if load is None or len(batch := parse(load(), parsing)) != rows:
        raise InputError("the data changed while it was being read; train again once it is whole")
    return batch
