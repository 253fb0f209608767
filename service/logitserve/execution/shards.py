"""Blocks that can be read again and again, wherever they are kept."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeAlias, TypeVar

from logitserve.execution.blocks import Block
from logitserve.execution.threads import on_all_cores, total

T = TypeVar("T")
Shard: TypeAlias = Sequence[Block]


class Shards(Protocol):
    """Functions given to Shards are pure and can be pickled: they may run on another machine."""

    def sum(self, function: Callable[[Shard], T], *, split: bool = True) -> T:
        """Apply `function` to each non-empty run of blocks, and take the results' `total`.

        Each core gets a run. With `split=False`, each machine gets one.
        """

    def map(self, function: Callable[[Shard], list[Block]]) -> "Shards":
        """New Shards, kept the same way, that share each array which `function` passes on."""


class LocalShards:
    """Blocks that this process holds."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        self.blocks = list(blocks)

    def sum(self, function: Callable[[Shard], T], *, split: bool = True) -> T:
        return total(on_all_cores(function, self.blocks)) if split else function(self.blocks)

    def map(self, function: Callable[[Shard], list[Block]]) -> "LocalShards":
        return LocalShards(self.sum(function))
