"""The passes that one process makes over its rows: a scan, and then the encoding."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import accumulate, chain, zip_longest

import numpy as np
from numpy.typing import DTypeLike

from logitserve.errors import InputError
from logitserve.execution.blocks import SPARSE_ROWS, Block, stack
from logitserve.execution.machine import usable_cpus
from logitserve.execution.memory import MemoryBudget
from logitserve.execution.spilling import SpillingShards
from logitserve.execution.threads import ordered_map
from logitserve.ingest.blocks import blocks_of
from logitserve.ingest.encoding import read_cells
from logitserve.ingest.learning import Learned
from logitserve.ingest.parsing import Parsed, ParseOptions, parse
from logitserve.ingest.profile import Profile
from logitserve.io.sources.base import LazyBatch
from logitserve.model.design import Design
from logitserve.progress import Progress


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
            return batch, Profile.of(batch)

        self._read, self._budget = batches, budget
        self._held: deque[Parsed] | None = deque()
        self.profile: Profile | None = None
        progress = Progress("Read {:,} rows")
        for (batch, profile), room in budget.monitor(ordered_map(read, batches())):
            self.profile = profile if self.profile is None else self.profile + profile
            progress(self.profile.rows)
            if room and self._held is not None:
                self._held.append(batch)
            else:
                self._held = None
        self._batch_rows = self.profile.batch_rows if self.profile else ()

    def encode(
        self, learned: Learned, design: Design, dtype: DTypeLike, start: int = 0
    ) -> SpillingShards:
        """`start` counts the data set's rows before these."""
        schema, classes, progress = learned.schema, learned.classes, Progress("Encoded {:,} rows")

        def encode(job: tuple[Callable[[], Parsed], int]) -> list[Block]:
            progress(job[1])
            if not len(batch := job[0]()):
                return []
            rows = read_cells(schema, [batch.columns[field.name] for field in schema.fields])
            indices = [classes.indices[spelling] for spelling in batch.labels.texts.to_pylist()]
            labels = np.array(indices, np.intp)[batch.labels.codes]
            whole = Block(rows, labels, batch.weights, job[1])
            return blocks_of(whole, design, len(classes.labels), dtype)

        self.profile = None
        starts = accumulate(self._batch_rows, initial=start)
        batches = ordered_map(encode, zip(self._batches(learned.parsing), starts, strict=False))
        # Enough blocks must be left to share evenly among the cores.
        rows = min(SPARSE_ROWS // 2, sum(self._batch_rows) // (4 * usable_cpus()))
        blocks = _joined(chain.from_iterable(batches), rows, self._budget.working // 16)
        return SpillingShards(blocks, self._budget)

    def _batches(self, parsing: ParseOptions) -> Iterator[Callable[[], Parsed]]:
        """A held batch is let go as it is encoded, so a second encoding reads the files again."""
        held, self._held = self._held, None
        if held is None:
            for load, rows in zip_longest(self._read(), self._batch_rows):
                yield partial(_parse_again, load, parsing, rows)
        while held:
            yield [held.popleft()].pop


def _joined(blocks: Iterable[Block], rows: int, size: int) -> Iterator[Block]:
    """A sparse block costs a whole gradient in each pass however few its rows, so short ones are
    put together until they reach `rows` rows or `size` bytes."""
    run: list[Block] = []
    for block in blocks:
        run.append(block)
        dense, cells = isinstance(block.features, np.ndarray), sum(b.features.size for b in run)
        if dense or sum(map(len, run)) >= rows or 8 * cells >= size:
            yield stack(run) if len(run) > 1 else block
            run = []
    if run:
        yield stack(run)


def _parse_again(load: LazyBatch | None, parsing: ParseOptions, rows: int | None) -> Parsed:
    if load is None or len(batch := parse(load(), parsing)) != rows:
        raise InputError("the data changed while it was being read; train again once it is whole")
    return batch
