"""What this process may use of the machine."""

import ctypes
import math
import os
from functools import cache
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3

_most_cpus = math.inf


def set_malloc_thresholds(*, mmap: int, trim: int) -> None:
    """Have glibc reuse freed blocks under `mmap` bytes, and keep up to `trim` bytes of them."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, mmap)
        mallopt(M_TRIM_THRESHOLD, trim)


def limit_cpus(count: int) -> None:
    """For a process that shares its machine, such as a Dask worker."""
    global _most_cpus
    _most_cpus = count


def usable_cpus() -> int:
    """The cores that this process may run on, cut down to its container's CPU quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, math.floor(min(allowed or 1, cpu_quota(CGROUP), _most_cpus)))


@cache
def cpu_quota(root: Path) -> float:
    """The tightest quota, in cores, on the process's cgroup or one above it."""
    limits = [text.split() for text in cgroup_values(root, "cpu.max")]
    quotas = cgroup_values(root / "cpu", "cpu.cfs_quota_us")
    periods = cgroup_values(root / "cpu", "cpu.cfs_period_us")
    limits += [[quota, period] for quota, period in zip(quotas, periods, strict=False)]
    cores = [int(quota) / int(period) for quota, period in limits if quota.isdigit()]
    return min(cores, default=math.inf)


def cgroup_values(root: Path, name: str) -> list[str]:
    """The file `name` in each cgroup under `root` that holds this process."""
    membership = Path("/proc/self/cgroup")
    lines = membership.read_text().splitlines() if membership.exists() else []
    groups = {Path(line.split(":", 2)[2].lstrip("/")) for line in lines}
    folders = sorted({root / folder for group in groups for folder in (group, *group.parents)})
    return [(folder / name).read_text().strip() for folder in folders if (folder / name).exists()]
