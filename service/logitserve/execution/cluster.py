"""Work on a Dask cluster: one task for each worker."""

import asyncio
import logging
import operator
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from typing import Any, Generic, TypeVar
from uuid import uuid4

import distributed

from logitserve import options
from logitserve.errors import ResourceError
from logitserve.execution.memory import MemoryBudget
from logitserve.execution.worker import LazyValue, check_version, own_version

log = logging.getLogger("logitserve")

T = TypeVar("T")
U = TypeVar("U")
# How long to wait for a first worker, and for another once all are lost.
FIRST_WAIT_SECONDS, PATIENCE_SECONDS = 5, 60
POLL_SECONDS = 1
RESULTS_HELD = 16
# Dask starts to evict a worker's data when it holds 70% of its limit.
SHARE_OF_WORKER = 0.6


class Cluster:
    """
    threads: of each worker that was there at the start, by its address.
    budget: for each worker, the least of their Dask limits and of any that the user gave.
    """

    def __init__(self, client: Any, budget: MemoryBudget | None) -> None:
        self.client = client
        with self._translating_failure():
            self._await_a_worker(FIRST_WAIT_SECONDS)
            workers = client.scheduler_info(n_workers=-1)["workers"]
            found = client.run(version, "logitserve", on_error="return")
        for worker in sorted(found):
            check_version(worker, found[worker], own_version())
        client.run(options.spell_as_flags, options.on_command_line)
        self.threads: dict[str, int] = {name: workers[name]["nthreads"] for name in sorted(workers)}
        sizes = [int(SHARE_OF_WORKER * (each["memory_limit"] or 0)) for each in workers.values()]
        sizes.append(budget.size if budget else 0)
        self.budget = MemoryBudget(min(filter(None, sizes), default=MemoryBudget.of(None).size))
        cores = sum(self.threads.values())
        log.info("Training on a cluster: workers %d, threads %d.", len(workers), cores)

    def submit(self, makers: Sequence[Callable[[], T]]) -> "RemoteValues[T]":
        """Each worker in turn gets one maker. If it is lost, Dask gives that to another."""
        with self._translating_failure():
            futures = [
                self.client.submit(
                    pickle.loads,
                    pickle.dumps(LazyValue.of(pickle.dumps(make))),
                    key=key,
                    workers=[worker],
                    allow_other_workers=True,
                )
                for make, worker, key in zip(makers, self.threads, _keys(makers), strict=False)
            ]
        return RemoteValues(self, futures)

    def run(self, jobs: Sequence[Callable[[], T]]) -> Iterator[T]:
        return self.submit(jobs).gather(_itself)

    def call_each(self, method: str, functions: Sequence[Any], futures: Sequence[Any]) -> list[Any]:
        """Call a method of each LazyValue, where it is, and wait for them all."""
        if not futures:
            return []
        pickled = cache(pickle.dumps)
        calls = [operator.methodcaller(method, pickled(function)) for function in functions]
        with self._translating_failure():
            results: list[Any] = self.client.map(operator.call, calls, futures, key=_keys(futures))
            while True:
                try:
                    distributed.wait(results, POLL_SECONDS)
                    return results
                except TimeoutError:
                    self._await_a_worker(PATIENCE_SECONDS)

    def fetch(self, results: Sequence[Any]) -> Iterator[Any]:
        for start in range(0, len(results), RESULTS_HELD):
            with self._translating_failure():
                some = self.client.gather(results[start : start + RESULTS_HELD])
            yield from map(pickle.loads, some)

    def _await_a_worker(self, seconds: int) -> None:
        try:
            self.client.wait_for_workers(1, timeout=seconds)
        except TimeoutError:
            address = self.client.scheduler.address
            raise ResourceError(
                f"the cluster has had no worker for {seconds} s; start one with "
                f"`dask worker {address}`"
            ) from None

    @contextmanager
    def _translating_failure(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker:
            raise ResourceError(
                "each worker that took one share of the rows has died; see their logs, and if "
                f"they ran out of memory, lower {options.spell('memory')}"
            ) from None
        except (Exception, asyncio.CancelledError) as error:
            # A client that is reconnecting or closing fails in many ways.
            is_lost = isinstance(error, CancelledError | distributed.comm.core.CommClosedError)
            if not is_lost and self.client.status == "running":
                raise
            raise ResourceError("the connection to the Dask scheduler was lost") from None


class RemoteValues(Generic[T]):
    """Values that workers keep, in order, until this is dropped."""

    def __init__(self, cluster: Cluster, futures: Sequence[Any]) -> None:
        self.cluster, self.futures = cluster, futures

    def gather(self, function: Callable[[T], U]) -> Iterator[U]:
        functions = [function] * len(self.futures)
        return self.cluster.fetch(self.cluster.call_each("call", functions, self.futures))

    def map(self, functions: Sequence[Callable[[T], U] | None]) -> "RemoteValues[U]":
        """Each value's own function of it. A value with None is left out."""
        futures = [future for future, f in zip(self.futures, functions, strict=True) if f]
        derived = self.cluster.call_each("map", list(filter(None, functions)), futures)
        return RemoteValues(self.cluster, derived)


def _keys(tasks: Sequence[Any]) -> list[tuple[str, int]]:
    """A group of its own for each call, since Dask spreads a large one with no eye to its data."""
    name = f"logitserve-{uuid4().hex}"
    return [(name, index) for index in range(len(tasks))]


def _itself(value: T) -> T:
    return value
