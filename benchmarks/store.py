"""Listing many versions, and a server's memory while it reloads a large model.

python -m benchmarks.store
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from msgspec import structs

import logitserve
from benchmarks.table import markdown
from benchmarks.timing import best_time
from logitserve.store.writing import promote
from tests.servers import serving

MIB = 2**20
CLASSES, FEATURES = 420, 50_000


def listing(store, count):
    if not (store / "many").exists():
        rng = np.random.default_rng(0)
        logitserve.publish(logitserve.fit(rng.normal(size=(40, 9)), [0, 1] * 20), "many", store)
    for version in range(2, count + 1):
        shutil.copytree(store / "many" / "1", store / "many" / str(version), dirs_exist_ok=True)
    command = [sys.executable, "-m", "logitserve", "models", "--store", store]
    seconds, _ = best_time(lambda: subprocess.check_output(command), runs=2)
    return {"versions": count, "models, s": seconds}


def large_model():
    rng = np.random.default_rng(0)
    small = logitserve.fit(rng.normal(size=(4, FEATURES)), [0, 1, 0, 1], C=1e-3)
    return structs.replace(
        small,
        target=structs.replace(small.target, classes=tuple(range(CLASSES))),
        weights=rng.normal(size=(CLASSES, FEATURES)),
        centred_intercept=np.zeros(CLASSES),
        record=None,
        reference=None,
    )


def reloading(store, workers):
    """Proportional set sizes, which count a shared page once."""
    promote("large", 1, store)
    with serving(store, "large", workers=workers) as server:
        parent = psutil.Process(server.process.pid)

        def used():
            return sum(p.memory_full_info().pss for p in (parent, *parent.children())) / MIB

        before = peak = used()
        promote("large", 2, store)
        while server.log().count("Loaded large version 2") < workers:
            peak = max(peak, used())
        for _ in range(40):  # The workers' parent loads it too, and logs nothing.
            time.sleep(0.05)
            peak = max(peak, used())
        after = used()
        server.process.terminate()
        server.process.wait()
    return {"workers": workers, "before, MiB": before, "peak": peak, "after": after}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        markdown([listing(Path(folder), count) for count in (100, 1000)])
        for _ in range(2):
            logitserve.publish(large_model(), "large", folder, promote=False)
        print(f"\nWeights of {8 * CLASSES * FEATURES // MIB} MiB")
        markdown([reloading(folder, workers) for workers in (1, 2, 4)])
