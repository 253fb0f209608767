"""Rows that a cluster's workers read, scan, encode and keep."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from operator import attrgetter, methodcaller
from typing import TYPE_CHECKING, Any, TypeVar

from numpy.typing import DTypeLike

from logitserve.execution.blocks import Block
from logitserve.execution.shards import Shard, Shards
from logitserve.execution.threads import total
from logitserve.ingest.dataset import KeyRule
from logitserve.ingest.learning import Learned
from logitserve.ingest.parsing import Parsed, ParseOptions
from logitserve.ingest.profile import Profile
from logitserve.ingest.scan import TableScan
from logitserve.ingest.shares import Share
from logitserve.model.design import Design
from logitserve.types import Integers

if TYPE_CHECKING:
    from logitserve.execution.cluster import Cluster, RemoteValues

T = TypeVar("T")


class ClusterScan:
    """A `TableScan` on each worker."""

    def __init__(self, cluster: "Cluster", shares: Sequence[Share], parsing: ParseOptions) -> None:
        makers = [partial(TableScan, share.batches, parsing, cluster.budget) for share in shares]
        self._scans = cluster.submit(makers)
        self._rows: list[int] = []
        self.profile: Profile | None = None
        for profile in self._scans.gather(attrgetter("profile")):
            self._rows.append(profile.rows if profile else 0)
            if profile:
                self.profile = profile if self.profile is None else self.profile + profile

    def take(self, learned: Learned, chosen: Integers) -> list[Parsed]:
        return total(self._each("take", learned, chosen).gather(list))

    def encode(
        self, learned: Learned, design: Design, dtype: DTypeLike, keys: KeyRule | None = None
    ) -> "ClusterShards":
        self.profile = None
        return ClusterShards(self._each("encode", learned, design, dtype, keys))

    def _each(self, method: str, *arguments: Any) -> "RemoteValues[Any]":
        """Calls a method of each scan that has rows, with the number of rows before it."""
        calls = [
            methodcaller(method, *arguments, start) if rows else None
            for rows, start in zip(self._rows, accumulate(self._rows, initial=0), strict=False)
        ]
        return self._scans.map(calls)


class ClusterShards:
    """Each worker has Shards of its own, and none of them is empty."""

    def __init__(self, remote: "RemoteValues[Shards]") -> None:
        self.remote = remote

    def sum(self, function: Callable[[Shard], T], *, split: bool = True) -> T:
        sums: T = total(self.remote.gather(methodcaller("sum", function, split=split)))
        return sums

    def map(self, function: Callable[[Shard], list[Block]]) -> "ClusterShards":
        mappers = [methodcaller("map", function)] * len(self.remote.futures)
        return ClusterShards(self.remote.map(mappers))
