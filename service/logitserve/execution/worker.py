"""What runs on a Dask worker."""

import os
import pickle
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from typing import Any
from uuid import uuid4
from weakref import WeakValueDictionary

from distributed import get_worker

from logitserve.errors import ResourceError
from logitserve.execution.machine import limit_cpus, set_malloc_thresholds
from logitserve.execution.threads import single_threaded_blas

_here: "WeakValueDictionary[str, LazyValue]" = WeakValueDictionary()
# A call uses all the worker's threads and all its working memory, so calls take turns.
_turn = threading.Lock()


class LazyValue:
    """A value that a worker makes on first use: `make(parent's value)`, or `make()`.

    It pickles as that call alone. So when Dask moves or spills it, no row is copied: the worker
    that gets it reads the files for itself. Functions and results travel as bytes, so that the
    scheduler needs no logitserve.
    """

    def __init__(self, name: str, release: str, make: bytes, parent: "LazyValue | None") -> None:
        self._definition = name, release, make, parent
        self._made: list[Any] = []
        _here[name] = self

    @classmethod
    def of(cls, make: bytes, parent: "LazyValue | None" = None) -> "LazyValue":
        return cls(uuid4().hex, own_version(), make, parent)

    def __reduce__(self) -> tuple[Any, ...]:
        return _find, self._definition

    def map(self, make: bytes) -> "LazyValue":
        return LazyValue.of(make, self)

    def call(self, function: bytes) -> bytes:
        limit_cpus(get_worker().state.nthreads)
        work = pickle.loads(function)  # First, since it may load SciPy's BLAS.
        with _turn, single_threaded_blas(), _reusing_memory():
            return pickle.dumps(work(self._value()))

    def _value(self) -> Any:
        if not self._made:
            _, release, make, parent = self._definition
            # Again, for a worker that joined after training began.
            check_version(get_worker().address, own_version(), release)
            self._made.append(pickle.loads(make)(*[parent._value()] if parent else []))
        return self._made[0]


def _find(name: str, release: str, make: bytes, parent: LazyValue | None) -> LazyValue:
    return _here.get(name) or LazyValue(name, release, make, parent)


@contextmanager
def _reusing_memory() -> Iterator[None]:
    """Dask tells glibc to give freed memory back at once. Each temporary array then faults its
    pages in anew, which takes longer than the arithmetic. So for a call, use glibc's own limits."""
    if trim := os.environ.get("MALLOC_TRIM_THRESHOLD_"):
        set_malloc_thresholds(mmap=2**25, trim=2**26)
    try:
        yield
    finally:
        if trim:
            set_malloc_thresholds(mmap=2**17, trim=int(trim))


@cache
def own_version() -> str:
    return version("logitserve")


def check_version(worker: str, found: object, wanted: str) -> None:
    if found != wanted:
        has = f"logitserve {found}" if isinstance(found, str) else "no logitserve"
        raise ResourceError(
            f"the worker at {worker} has {has}, but this command is version {wanted}; "
            f"install logitserve[dask]=={wanted} on every worker, and restart it"
        )
