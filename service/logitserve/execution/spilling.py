"""Shards that stay in memory if there is room for them all, and otherwise go to disk."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import accumulate, groupby
from typing import Any

import numpy as np

from logitserve.execution.blocks import Block
from logitserve.execution.memory import MemoryBudget
from logitserve.execution.mixed import Mixed
from logitserve.execution.one_hot import OneHot
from logitserve.execution.scratch import Pages, Scratch
from logitserve.execution.shards import LocalShards, Shard
from logitserve.execution.threads import on_all_cores, total


class SpillingShards(LocalShards):
    """`shared` holds the ids of features, labels and weights that other Shards already keep."""

    def __init__(
        self, blocks: Iterable[Block], budget: MemoryBudget, shared: Container[int] = ()
    ) -> None:
        self.budget = budget
        held: list[Block] = []
        spilled = 0
        with Scratch() as scratch:
            for block, room in budget.monitor(blocks):
                held.append(block)
                while not room and spilled < len(held):
                    held[spilled] = _spill(held[spilled], scratch, shared)
                    spilled += 1
        pages = [list(filter(None, map(Pages.of, _arrays(block)))) for block in held]
        self.blocks: Any = _Paged(held, pages) if any(pages) else held

    def map(self, function: Callable[[Shard], list[Block]]) -> "SpillingShards":
        shared = {id(part) for block in self.blocks for part in _parts(block)}
        made = (block for run in self._runs() for block in total(on_all_cores(function, run)))
        return SpillingShards(made, self.budget, shared)

    def _runs(self) -> Iterator[Shard]:
        """Runs so short that a changed copy of one fits in memory."""
        ends = list(accumulate(sum(array.nbytes for array in _arrays(b)) for b in self.blocks))
        for _, run in groupby(range(len(ends)), lambda i: ends[i] // (self.budget.passing // 2)):
            places = list(run)
            yield (blocks := self.blocks[places[0] : places[-1] + 1])
            list(blocks)  # Lets go of any pages that were touched after their block's turn.


class _Paged(Sequence[Block]):
    """Lets go of each block's pages after its turn. Were they left mapped, the process would
    seem as large as its data to `top`, and to Dask, which ends a worker that looks too large."""

    def __init__(self, blocks: list[Block], pages: list[list[Pages]]) -> None:
        self._blocks, self._pages = blocks, pages

    def __len__(self) -> int:
        return len(self._blocks)

    def __getitem__(self, index: Any) -> Any:
        blocks = self._blocks[index]
        return _Paged(blocks, self._pages[index]) if isinstance(index, slice) else blocks

    def __iter__(self) -> Iterator[Block]:
        for block, pages in zip(self._blocks, self._pages, strict=True):
            yield block
            for each in pages:
                each.release()


def _spill(block: Block, scratch: Scratch, shared: Container[int]) -> Block:
    features, labels, weights, keys = (_spilled(part, scratch, shared) for part in _parts(block))
    return Block(features, labels, weights, block.start, keys)


def _spilled(part: Any, scratch: Scratch, shared: Container[int]) -> Any:
    if part is None or id(part) in shared:
        return part
    if isinstance(part, np.ndarray):
        return scratch.put(part)
    if isinstance(part, Mixed):
        sparse, dense = (_spilled(each, scratch, shared) for each in (part.sparse, part.dense))
        return Mixed(sparse, dense, part.columns)
    if isinstance(part, OneHot):
        return replace(part, codes=scratch.put(part.codes))
    part.sum_duplicates()  # SciPy would do this in place later, when it is read-only.
    matrix = copy(part)
    matrix.data, matrix.indices, matrix.indptr = map(scratch.put, _sparse_arrays(part))
    return matrix


def _parts(block: Block) -> tuple[Any, ...]:
    return block.features, block.labels, block.weights, block.keys


def _arrays(block: Block) -> Iterator[np.ndarray]:
    for part in _parts(block):
        if isinstance(part, OneHot):
            yield part.codes
        elif part is not None:
            yield from [part] if isinstance(part, np.ndarray) else _sparse_arrays(part)


def _sparse_arrays(matrix: Any) -> tuple[np.ndarray, ...]:
    if isinstance(matrix, Mixed):
        return matrix.dense, *_sparse_arrays(matrix.sparse)
    return matrix.data, matrix.indices, matrix.indptr
