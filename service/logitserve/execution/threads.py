"""Sharing work among the cores, and adding up the results in a fixed order."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, reduce
from typing import Any, TypeVar

from logitserve.execution.machine import usable_cpus

T = TypeVar("T")
U = TypeVar("U")
# Python's share of the work on a batch takes one thread at a time, so more would only hold memory.
MOST_THREADS = 8

_thread = threading.local()
_limit_lock = threading.Lock()
_limits: list[Any] = []


def add(left: Any, right: Any) -> Any:
    """`+`, but element by element for tuples. So arrays are summed and lists are joined."""
    if isinstance(left, tuple):
        return tuple(map(add, left, right))
    return left + right


def total(parts: Iterable[T]) -> T:
    return reduce(add, parts)


def even_slices(length: int, count: int) -> list[slice]:
    edges = [length * part // count for part in range(count + 1)]
    return list(map(slice, edges, edges[1:]))


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(usable_cpus(), thread_name_prefix="logitserve")


# A forked child inherits the pool but not its threads.
os.register_at_fork(after_in_child=_pool.cache_clear)


def on_all_cores(function: Callable[[Sequence[T]], U], items: Sequence[T]) -> list[U]:
    """Cut `items` into one run for each core, and apply `function` to the runs side by side."""
    if len(items) <= 1 or getattr(_thread, "busy", False):
        return [function(items)]

    def run_here(run: Sequence[T]) -> U:
        # The cores are taken, so any call from within `function` stays on its thread.
        _thread.busy = True
        try:
            return function(run)
        finally:
            _thread.busy = False

    count = min(usable_cpus(), len(items))
    first, *others = (items[run] for run in even_slices(len(items), count))
    pending = [_pool().submit(run_here, run) for run in others]
    return [run_here(first), *(job.result() for job in pending)]


def ordered_map(
    function: Callable[[T], U], items: Iterable[T], most_threads: int = MOST_THREADS
) -> Iterator[U]:
    """`map` on threads, which takes only a few items ahead of the result that is awaited."""
    threads = min(usable_cpus(), MOST_THREADS, most_threads)
    if threads <= 1:  # A pool's thread would work beside the caller's, on a second core.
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


@cache
def _blas(with_scipy: bool) -> Any:
    """Finding the libraries is slow, so it is done again only once SciPy has loaded its own."""
    from threadpoolctl import ThreadpoolController  # A server does without it.

    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Our own threads fill the cores. Of calls that overlap, the last to end lifts the limit."""
    with _limit_lock:
        libraries = () if _limits else _blas("scipy.linalg" in sys.modules)
        _limits.append([(library, library.get_num_threads()) for library in libraries])
        for library in libraries:
            library.set_num_threads(1)
    try:
        yield
    finally:
        with _limit_lock:
            for library, threads in _limits.pop():
                library.set_num_threads(threads)
