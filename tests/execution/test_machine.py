import os
import subprocess
import sys

import pytest

from logitserve.execution.machine import cpu_quota


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000"}, 1.5),
        ({"cpu.max": "max 100000"}, float("inf")),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, float("inf")),
    ],
)
@pytest.mark.skipif(sys.platform != "linux", reason="cgroups are Linux's")
def test_a_containers_quota_is_read(tmp_path, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert cpu_quota(tmp_path) == cores


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_a_fit_held_to_one_core_starts_no_thread():
    script = """
import os, threading
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import logitserve, numpy as np
logitserve.fit(np.random.default_rng(0).normal(size=(40_000, 20)), np.arange(40_000) % 3, C=1)
print(threading.active_count())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n"
