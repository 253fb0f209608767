"""Which of a cluster's workers reads which rows."""

import socket
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from logitserve.errors import InputError
from logitserve.execution.threads import total
from logitserve.io.sources.base import LazyBatch, Source

if TYPE_CHECKING:
    from logitserve.execution.cluster import Cluster

T = TypeVar("T")


class Share(NamedTuple):
    """Consecutive partitions, each with its source and its files' sizes as the driver saw them."""

    partitions: list[tuple[Source, list[int], Any]]

    def batches(self) -> Iterator[LazyBatch]:
        for source, sizes, partition in self.partitions:
            yield from _checked(source, sizes).batches(partition)


def share_out(sources: Sequence[Source], cluster: "Cluster") -> list[Share]:
    """At most one share for each worker, of about as many bytes for each thread. None is empty."""
    seen = [(source, [file.size() or 0 for file in source.files]) for source in sources]
    # Finding where a CSV file can be cut takes a read of it, so the workers do that too.
    groups = _cut(seen, [sum(sizes) for _, sizes in seen], cluster)
    keys = total(cluster.run([partial(_partitions_of, group) for group in groups]))
    found = [(*each, some) for each, some in zip(seen, keys, strict=True)]
    partitions = [(source, sizes, key) for source, sizes, some in found for key in some]
    weights = [sum(sizes) / len(some) for _, sizes, some in found for _ in some]
    return list(map(Share, _cut(partitions, weights, cluster)))


def _checked(source: Source, sizes: list[int]) -> Source:
    for file, expected in zip(source.files, sizes, strict=True):
        if (size := file.size()) != expected and not file.is_folder():
            raise InputError(
                f"a worker on {socket.gethostname()} finds {'no' if size is None else 'another'} "
                f"file at {file.path}; every worker must see {file.name} at that path, unchanged"
            )
    return source


def _partitions_of(seen: list[tuple[Source, list[int]]]) -> list[list[Any]]:
    return [list(_checked(*each).partitions()) for each in seen]


def _cut(items: list[T], sizes: Sequence[float], cluster: "Cluster") -> list[list[T]]:
    sizes = sizes if any(sizes) else [1] * len(sizes)  # A folder of pictures has no size.
    threads = np.array(list(cluster.threads.values()))
    middles = np.cumsum(sizes) - np.divide(sizes, 2)
    edges = middles.searchsorted(sum(sizes) * threads.cumsum() / threads.sum()).tolist()
    return [items[start:stop] for start, stop in pairwise([0, *edges]) if start < stop]
