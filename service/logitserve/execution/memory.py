"""How much memory training may use, and how that is shared out."""

import logging
import math
import mmap
import os
import re
import resource
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from logitserve.errors import InputError
from logitserve.execution.machine import CGROUP, cgroup_values, set_malloc_thresholds
from logitserve.execution.threads import MOST_THREADS
from logitserve.options import spell

log = logging.getLogger("logitserve")

T = TypeVar("T")
PROC = Path("/proc")
MIB = 2**20
# The interpreter and its libraries, and the least that work on a batch or a block needs.
LIBRARIES, LEAST_ROOM = 80 * MIB, 48 * MIB
FIELD_BYTES = 9 * 2**10
# Rows may fill this share of the room. The rest goes first to batches, and then to the solver.
ROWS_SHARE = 0.4
MOST_SOLVER_MEMORY = 2**30
# Up to this bound, what the allocator keeps from one batch to the next can be too much.
TIGHT = 2**30


@dataclass
class MemoryBudget:
    """`size` limits a process's private memory, in bytes. `reserved` of them are for weights."""

    size: int
    reserved: int = 0

    @classmethod
    def of(cls, size: str | None) -> "MemoryBudget":
        """From a size such as 1.5GiB or 800MB, or else from what the machine has to spare."""
        if size is None:
            return cls(private_memory() + int(0.8 * available_memory()))
        budget = cls(_bytes(size))
        if budget.size < (least := LIBRARIES + LEAST_ROOM):
            log.warning("Training needs about %d MiB, so it will exceed %s.", least // MIB, size)
        return budget

    def warn_of_fields(self, count: int) -> None:
        """They are held as Python objects, so no setting makes them smaller."""
        if LIBRARIES + LEAST_ROOM <= self.size < (needed := LIBRARIES + FIELD_BYTES * count):
            message = "Training on %s columns needs about %d MiB, so it will exceed %d."
            log.warning(message, f"{count:,}", needed // MIB, self.size // MIB)

    def reserve(self, size: int, what: str) -> None:
        """Rows can go to disk, and weights cannot."""
        needed = LIBRARIES + LEAST_ROOM + size
        if needed > self.size and size > max(self.working, LEAST_ROOM):
            raise InputError(
                f"fitting {what} needs {math.ceil(needed / MIB):,} MiB, and there are "
                f"{self.size // MIB:,}; give it more with {spell('memory')}, leave out columns, "
                "or group classes"
            )
        if size > self.working // 3:
            self.reserved = max(self.reserved, size)
        if self._is_crowded:
            _free_promptly()

    def has_room_for_rows(self) -> bool:
        """Measured rather than counted, so whatever else the process holds is allowed for."""
        ceiling = self.size - self.reserved - self.passing
        return _trimmed_memory(ceiling) < ceiling

    def monitor(self, items: Iterable[T]) -> Iterator[tuple[T, bool]]:
        """Each item, and whether there has so far been room to hold them all.

        Freed memory is given back as the budget nears, and at the end. To do so at every item would
        be slow.
        """
        if self.size <= TIGHT:
            _free_promptly()
        room = True
        for item in items:
            room = room and self.has_room_for_rows()
            _trimmed_memory(self.size - self.working // 2)
            yield item, room
        _trimmed_memory(self.size - self.working)
        if self.size <= TIGHT and not self._is_crowded:
            # The solver takes up to three times as long if its arrays are mapped afresh each pass.
            set_malloc_thresholds(mmap=max(self.size // 32, MIB), trim=max(self.size // 16, MIB))

    @property
    def _is_crowded(self) -> bool:
        return self.reserved > self.working * 3 // 4

    @property
    def working(self) -> int:
        return int((1 - ROWS_SHARE) * max(self.size - LIBRARIES, LEAST_ROOM))

    @property
    def passing(self) -> int:
        """For rows that are being read or copied. Many weights leave them half as much."""
        return self.working // 2 if self.reserved else self.working

    @property
    def design(self) -> int:
        """For a design's terms and the copies of its weights, where it can be cut down."""
        return self.working

    @property
    def solver(self) -> int:
        return min(self.working * 3 // 4, MOST_SOLVER_MEMORY)

    def batch_memory(self, cores: int) -> int:
        """Each thread has a batch, and the file's reader needs as much as one more."""
        return self.working // (min(cores, MOST_THREADS) + 1)


def _free_promptly() -> None:
    """Or else the allocator would keep about as much in freed arrays as the process is using."""
    set_malloc_thresholds(mmap=MIB, trim=MIB)


def _trimmed_memory(ceiling: int) -> int:
    """Allocators keep what is freed, so past `ceiling` they are first made to give it back."""
    if (held := private_memory()) < ceiling:
        return held
    release_unused()
    return private_memory()


def release_unused() -> None:
    import pyarrow as pa  # Here, so that fitting an array does not load it.

    for pool in (pa.default_memory_pool(), pa.system_memory_pool()):  # NumPy uses the system's.
        pool.release_unused()


def private_memory() -> int:
    """The process's resident bytes, less those that a file backs."""
    if not PROC.exists():  # macOS tells only the peak.
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    _, resident, shared, *_ = map(int, (PROC / "self" / "statm").read_text().split())
    return (resident - shared) * mmap.PAGESIZE


def available_memory(cgroup: Path = CGROUP) -> int:
    """What the machine has free, cut down to what this process's container has left."""
    if not PROC.exists():
        return os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE // 2
    free = 1024 * _figure("MemAvailable:", (PROC / "meminfo").read_text())
    versions = (
        (cgroup, "memory.max", "anon"),
        (cgroup, "memory.high", "anon"),  # Past it, the kernel throttles the process.
        (cgroup / "memory", "memory.limit_in_bytes", "total_rss"),
    )
    for root, limits, used in versions:
        # The top group has figures but no limit, so the two lists are lined up from the bottom.
        groups = (reversed(cgroup_values(root, name)) for name in (limits, "memory.stat"))
        for limit, figures in zip(*groups, strict=False):
            free = min(free, int(limit) - _figure(used, figures)) if limit.isdigit() else free
    return max(free, 0)


def _figure(name: str, text: str) -> int:
    found = re.search(rf"^{name}\s+(\d+)", text, re.MULTILINE)
    return int(found[1]) if found else 0


def _bytes(size: str) -> int:
    """As in Docker, a bare K, M or G is a power of 1024."""
    match = re.fullmatch(r"(\d*\.?\d+) ?([kmgt]?)(ib?|b)?", str(size).strip().lower())
    # A small bare number is more likely to lack its unit than to mean bytes.
    if not match or not (0 if match[2] else MIB) < float(match[1]) < math.inf:
        raise InputError(f"{spell('memory')} takes a size such as 512MiB or 4GB, not {size!r}")
    number, prefix, ending = match.groups()
    base = 1000 if ending == "b" else 1024
    return int(float(number) * base ** ("kmgt".index(prefix) + 1 if prefix else 0))
