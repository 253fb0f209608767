"""Blocks that can be read again and again, wherever they are kept."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, reduce
from itertools import pairwise
from typing import Any, Protocol, TypeAlias, TypeVar

from logitserve.data.blocks import Block
from logitserve.machine import usable_cpus

T = TypeVar("T")
U = TypeVar("U")
Shard: TypeAlias = Sequence[Block]


class Shards(Protocol):
    """Functions given to Shards are pure and can be pickled: they may run on another machine."""

    def sum(self, function: Callable[[Shard], T]) -> T:
        """Apply `function` to each non-empty run of blocks, and `add` the results in order."""

    def map(self, function: Callable[[Block], Block]) -> "Shards":
        """New Shards, kept the same way, that share each array which `function` passes on."""


def add(left: Any, right: Any) -> Any:
    """`+`, but element by element for tuples. So arrays are summed and lists are joined."""
    if isinstance(left, tuple):
        return tuple(map(add, left, right))
    return left + right


def total(parts: Iterable[T]) -> T:
    return reduce(add, parts)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(usable_cpus(), thread_name_prefix="logitserve")


def on_all_cores(function: Callable[[Sequence[T]], U], items: Sequence[T]) -> list[U]:
    """Cut `items` into one run for each core, and apply `function` to the runs side by side."""
    count = min(usable_cpus(), len(items))
    if count <= 1:
        return [function(items)]
    edges = [len(items) * part // count for part in range(count + 1)]
    first, *others = (items[start:stop] for start, stop in pairwise(edges))
    pending = [_pool().submit(function, run) for run in others]
    return [function(first), *(job.result() for job in pending)]


class LocalShards:
    """Blocks that this process holds."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        self.blocks = list(blocks)

    def sum(self, function: Callable[[Shard], T]) -> T:
        return total(on_all_cores(function, self.blocks))

    def map(self, function: Callable[[Block], Block]) -> "LocalShards":
        return LocalShards(self.sum(lambda shard: [function(block) for block in shard]))
