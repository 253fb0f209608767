"""Work on a stream with every core."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from logitserve.execution.machine import usable_cpus
from logitserve.execution.threads import single_threaded_blas

T = TypeVar("T")
U = TypeVar("U")
# Python's share of the work on a batch takes one thread at a time, so more would only hold memory.
MOST_THREADS = 8


def ordered_map(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """`map` on threads, which takes only a few items ahead of the result that is awaited."""
    threads = min(usable_cpus(), MOST_THREADS)
    if threads == 1:  # A pool's thread would work beside the caller's, on a second core.
        with single_threaded_blas():
            yield from map(function, items)
        return
    pending: deque[Future[U]] = deque()
    with single_threaded_blas(), ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
