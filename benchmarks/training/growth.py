"""python -m benchmarks.training.growth

The whole `train` command on IDX files, peak memory, and how time grows with rows and classes.
"""

import json
import subprocess
import sys
import time
import tracemalloc
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np

import logitserve
from benchmarks import datasets
from benchmarks.table import markdown
from benchmarks.timing import best_time


def whole_command(name):
    (images, labels), (test, test_labels) = (datasets.idx_files(name, p) for p in ("train", "t10k"))
    arguments = [images, "--labels", labels, "--test", test, "--test-labels", test_labels, "--json"]
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        command = [sys.executable, "-m", "logitserve", "train", *arguments, "--terms", "linear"]
        result = json.loads(subprocess.check_output(command, cwd=folder))
        seconds = time.perf_counter() - start
    return {
        "Data": name,
        "Seconds": seconds,
        "C": result["C"],
        "Test accuracy": f"{result['accuracy']:.4f}",
    }


def peak_memory(dtype, C):
    """NumPy tells tracemalloc of every array, so this counts all but BLAS's small buffers."""
    X, y = datasets.load("mnist")
    X = X.astype(dtype)
    tracemalloc.start()
    logitserve.fit(X, y, C=C, scale="none")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"MNIST as": dtype, "C": C or "chosen", "Peak / float32 data": peak / (4 * X.size)}


def growth(name, X, y):
    small, large = (
        best_time(partial(logitserve.fit, X[:rows], y[:rows], C=1.0, scale="none"), runs=3)[0]
        for rows in (len(y) // 10, len(y))
    )
    return {
        "Data": name,
        "Rows": len(y),
        "A tenth, s": small,
        "All, s": large,
        "Ratio": large / small,
    }


def more_classes(few=500, rows=20_000, features=10):
    row = {}
    for classes in (few, 10 * few):
        rng, y = np.random.default_rng(0), np.arange(rows) % classes
        X = 2 * rng.normal(size=(classes, features))[y] + rng.normal(size=(rows, features))
        seconds, model = best_time(partial(logitserve.fit, X, y, C=1.0))
        row |= {f"{classes} classes, s": seconds, f"{classes}, passes": model.record.passes}
    return row


markdown([more_classes()])
markdown([whole_command(name) for name in ("mnist", "fashion")])
markdown([peak_memory(dtype, C) for dtype in ("float64", "float32") for C in (1.0, None)])
X, y = datasets.load("text")
order = np.random.default_rng(0).permutation(len(y))
tall, mnist = datasets.tall(5_000_000), datasets.load("mnist")
markdown([growth("tall", *tall), growth("mnist", *mnist), growth("text", X[order], y[order])])
