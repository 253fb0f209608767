"""What a fit on a cluster costs in rounds, bytes and waiting, and what follows for a large one."""

import pickle
import time
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.scaling import data
from logitserve.execution.resources import claim
from logitserve.execution.shards import Shards
from logitserve.ingest.files import open_dataset
from logitserve.io.options import Reading, Roles
from logitserve.training.settings import Settings
from logitserve.training.train import train as train_model

ROWS, WORKERS, THREADS = 10**9, 100, 4
LINK_BYTES_A_SECOND = 1e9 / 8


@dataclass
class Metered:
    """Notes the bytes that each sum sends to one worker and gets back from it."""

    shards: Shards
    sizes: list

    def sum(self, function, **options):
        result = self.shards.sum(function, **options)
        self.sizes.append(len(pickle.dumps(function)) + len(pickle.dumps(result)))
        return result

    def map(self, function):
        self.sizes.append(len(pickle.dumps(function)))
        return Metered(self.shards.map(function), self.sizes)


def measure(address):
    with claim(None, address) as resources:
        return [_fit(resources, C) for C in (1.0, None)]


def _fit(resources, C):
    folder, sizes, start = data.folder("numbers.parquet"), [], time.perf_counter()
    with open_dataset([folder], Reading(), Roles("label"), resources) as dataset:
        shards = dataset.encode(dataset.design, np.float32)
        shards.sum(len)
        loaded = time.perf_counter()
        metered = replace(dataset, encode=lambda *_: Metered(shards, sizes))
        record = train_model(metered, Settings(C, terms="linear")).record
        fitted = time.perf_counter()
        assert record.converged
        idle = np.median([_seconds(shards.sum, len) for _ in range(50)])
    threads = resources.cluster.threads
    work = fitted - start - len(sizes) * idle
    estimate = (
        work * (ROWS / record.rows) * sum(threads.values()) / (WORKERS * THREADS)
        + len(sizes) * idle * WORKERS / len(threads)
        + sum(sizes) * WORKERS / LINK_BYTES_A_SECOND
    )
    return {
        "C": "given" if C else "chosen",
        "passes in the last fit": record.passes,
        "rounds in all": len(sizes),
        "bytes a round, median": int(np.median(sizes)),
        "most": max(sizes),
        "overhead a round, ms": 1000 * float(idle),
        "reading, s": loaded - start,
        "fitting, s": fitted - loaded,
        "estimate for a billion rows, s": round(estimate),
    }


def _seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start
