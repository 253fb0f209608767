"""Which worker reads which rows."""

import socket
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from logitserve.errors import InputError
from logitserve.execution.threads import total
from logitserve.io.sources.base import Partition, Piece, Table
from logitserve.io.sources.opening import Input
from logitserve.types import Integers

if TYPE_CHECKING:
    from logitserve.execution.cluster import Cluster

T = TypeVar("T")


class File(NamedTuple):
    """A table's file, as the driver saw it."""

    source: Input
    size: int
    table: Table

    def check(self) -> None:
        path = self.source.path
        size = path.stat().st_size if path.is_file() else None
        if size != self.size:
            raise InputError(
                f"a worker on {socket.gethostname()} finds {'no' if size is None else 'another'} "
                f"file at {path}; every worker must see {self.source.name} at that path, unchanged"
            )


@dataclass(frozen=True)
class Share:
    """Consecutive parts of the files."""

    parts: list[tuple[File, Any]]

    def pieces(self) -> Iterator[Piece]:
        for file, part in self.parts:
            file.check()
            yield from Partition(file.table, part).pieces()


def deal(inputs: Sequence[Input], tables: Sequence[Table], cluster: "Cluster") -> list[Share]:
    """At most one share for each worker, of about as many bytes for each thread. None is empty."""
    files = list(map(File, inputs, (source.path.stat().st_size for source in inputs), tables))
    threads = np.array(list(cluster.threads.values()))
    # Finding where a CSV file can be cut takes a read of it, so the workers do that too.
    runs = _cut(files, [file.size for file in files], threads)
    keys = total(cluster.run([partial(_parts_of, run) for run in runs]))
    parts = [(file, part) for file, some in zip(files, keys, strict=True) for part in some]
    sizes = [file.size / len(some) for file, some in zip(files, keys, strict=True) for _ in some]
    return list(map(Share, _cut(parts, sizes, threads)))


def _parts_of(files: list[File]) -> list[list[Any]]:
    for file in files:
        file.check()
    return [list(file.table.parts()) for file in files]


def _cut(items: list[T], sizes: Sequence[float], threads: Integers) -> list[list[T]]:
    middles = np.cumsum(sizes) - np.divide(sizes, 2)
    edges = middles.searchsorted(sum(sizes) * threads.cumsum() / threads.sum()).tolist()
    return [items[start:stop] for start, stop in pairwise([0, *edges]) if start < stop]
