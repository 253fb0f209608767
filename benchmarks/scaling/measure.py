"""`logitserve train` from launch to exit: its time, its memory and its answer."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import logitserve

MIB = 2**20


class Run(NamedTuple):
    """Peaks are in MiB. `resident` also counts pages that files back, such as libraries."""

    seconds: float
    private: int
    resident: int
    model: logitserve.Model
    log: str


def train(folder, *options):
    """With --test, there is one fit and no held-out one beside it."""
    with TemporaryDirectory() as store:
        command = [sys.executable, "-m", "logitserve", "train", folder, "--target", "label"]
        command += ["--C", "1", "--test", folder / "_test", "--name", "m", "--store", store]
        log = Path(store, "log")
        start, peaks = time.perf_counter(), (0, 0)
        with log.open("w") as file:
            process = subprocess.Popen([*command, *options], stdout=file, stderr=file)
        while process.poll() is None:
            with suppress(KeyError):  # It has just ended.
                peaks = tuple(map(max, peaks, memory_of(process.pid)))
            time.sleep(0.005)
        seconds = time.perf_counter() - start
        assert process.returncode == 0, log.read_text()
        model = logitserve.load("m", store)
        assert model.record.converged
        return Run(seconds, *peaks, model, log.read_text())


def memory_of(pid):
    status = dict(
        line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines()
    )
    return [int(status[name].split()[0]) // 1024 for name in ("RssAnon", "VmHWM")]
