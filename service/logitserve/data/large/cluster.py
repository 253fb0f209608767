"""A connection to a Dask cluster, and rounds of work on it: one task for each worker."""

import logging
import operator
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from tempfile import TemporaryDirectory
from typing import Any, Generic, TypeVar
from uuid import uuid4

from logitserve.data.large.bound import Bound
from logitserve.errors import InputError, ResourceError
from logitserve.machine import usable_cpus

try:
    import dask
    import distributed
except ModuleNotFoundError:
    raise InputError("--cluster needs Dask: pip install 'logitserve[dask]'") from None

from logitserve.data.large.kept import Kept, check_version, own_version

log = logging.getLogger("logitserve")

T = TypeVar("T")
U = TypeVar("U")
CONNECT_SECONDS = 5
# How long a fit that has lost all its workers waits for another.
PATIENCE_SECONDS = 60
RESULTS_HELD = 16
# Dask starts to evict a worker's data when it holds 70% of its limit.
SHARE_OF_WORKER = 0.6


@contextmanager
def connect(address: str, bound: Bound | None) -> Iterator["Cluster"]:
    """The address `local` starts a worker for each core. `bound` holds for each worker."""
    with ExitStack() as stack:
        # A failure is reported once, by the error below, and not also by Dask's tracebacks.
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        scheduler = address
        if address == "local":
            scheduler = _start_local(stack)
            bound = bound or Bound(Bound.of(None).size // (usable_cpus() + 1))
        try:
            distributed.comm.addressing.get_address_host_port(scheduler)
            client = distributed.Client(scheduler, timeout=CONNECT_SECONDS)
        except (ValueError, TypeError):
            raise InputError(
                f"--cluster takes `local` or an address such as tcp://HOST:8786, not {address!r}"
            ) from None
        except OSError:
            raise ResourceError(
                f"no Dask scheduler answered at {address} within {CONNECT_SECONDS} s; "
                "check the address, and that `dask scheduler` runs there"
            ) from None
        stack.callback(client.close)
        yield Cluster(client, bound)


def _start_local(stack: ExitStack) -> str:
    folder = stack.enter_context(TemporaryDirectory(prefix="logitserve-"))
    stack.enter_context(dask.config.set({"temporary-directory": folder}))
    cluster = distributed.LocalCluster(
        n_workers=usable_cpus(),
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        silence_logs=logging.CRITICAL,
    )
    return str(stack.enter_context(cluster).scheduler_address)


class Cluster:
    """
    threads: of each worker that was there at the start, by its address.
    bound: for each worker, the least of their Dask limits and of any that the user gave.
    """

    def __init__(self, client: Any, bound: Bound | None) -> None:
        self.client = client
        with self._translating_failure():
            self._await_a_worker(CONNECT_SECONDS)
            workers = client.scheduler_info(n_workers=-1)["workers"]
            found = client.run(version, "logitserve", on_error="return")
        for worker in sorted(found):
            check_version(worker, found[worker], own_version())
        self.threads: dict[str, int] = {name: workers[name]["nthreads"] for name in sorted(workers)}
        sizes = [int(SHARE_OF_WORKER * (each["memory_limit"] or 0)) for each in workers.values()]
        sizes.append(bound.size if bound else 0)
        self.bound = Bound(min(filter(None, sizes), default=Bound.of(None).size))
        cores = sum(self.threads.values())
        log.info("Training on a cluster: workers %d, threads %d.", len(workers), cores)

    def keep(self, makers: Sequence[Callable[[], T]]) -> "Spread[T]":
        """Each worker in turn gets one maker. If it is lost, Dask gives that to another."""
        with self._translating_failure():
            futures = [
                self.client.submit(
                    pickle.loads,
                    pickle.dumps(Kept.of(pickle.dumps(make))),
                    key=key,
                    workers=[worker],
                    allow_other_workers=True,
                )
                for make, worker, key in zip(makers, self.threads, _keys(makers), strict=False)
            ]
        return Spread(self, futures)

    def run(self, jobs: Sequence[Callable[[], T]]) -> Iterator[T]:
        return self.keep(jobs).gather(_itself)

    def round(self, method: str, functions: Sequence[Any], futures: Sequence[Any]) -> list[Any]:
        """Call a method of each Kept, where it is, and wait for them all."""
        if not futures:
            return []
        pickled = {id(function): function for function in functions}
        calls = {i: operator.methodcaller(method, pickle.dumps(f)) for i, f in pickled.items()}
        with self._translating_failure():
            ordered = [calls[id(function)] for function in functions]
            results: list[Any] = self.client.map(
                operator.call, ordered, futures, key=_keys(futures)
            )
            while True:
                try:
                    distributed.wait(results, CONNECT_SECONDS)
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
                "they ran out of memory, lower --memory"
            ) from None
        except (
            CancelledError,
            distributed.comm.core.CommClosedError,
            distributed.client.ClosedClientError,
        ):
            raise ResourceError("the connection to the Dask scheduler was lost") from None


class Spread(Generic[T]):
    """Values that workers keep, in order, until this is dropped."""

    def __init__(self, cluster: Cluster, futures: Sequence[Any]) -> None:
        self.cluster, self.futures = cluster, futures

    def gather(self, function: Callable[[T], U]) -> Iterator[U]:
        functions = [function] * len(self.futures)
        return self.cluster.fetch(self.cluster.round("call", functions, self.futures))

    def derive(self, functions: Sequence[Callable[[T], U] | None]) -> "Spread[U]":
        """Each value's own function of it. A value with None is left out."""
        futures = [future for future, f in zip(self.futures, functions, strict=True) if f]
        derived = self.cluster.round("derive", list(filter(None, functions)), futures)
        return Spread(self.cluster, derived)


def _keys(tasks: Sequence[Any]) -> list[tuple[str, int]]:
    """A group of its own for each round, since Dask spreads a large one with no eye to its data."""
    name = f"logitserve-{uuid4().hex}"
    return [(name, index) for index in range(len(tasks))]


def _itself(value: T) -> T:
    return value
