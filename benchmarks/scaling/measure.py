"""A command from launch to exit: its time and its memory."""

import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

import psutil

import logitserve

MIB = 2**20


class Run(NamedTuple):
    """Peaks are in MiB, of the largest process. `resident` also counts pages that files back."""

    seconds: float
    private: int
    resident: int
    log: str


def command(*words):
    start, peaks = time.perf_counter(), (0, 0)
    with TemporaryFile("w+") as log:
        process = psutil.Popen([sys.executable, "-m", "logitserve", *words], stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(KeyError, OSError, psutil.Error):  # One has just ended.
                for each in [process, *(process.children() if "--cluster" in words else ())]:
                    peaks = tuple(map(max, peaks, memory_of(each.pid)))
            time.sleep(0.005)
        log.seek(0)
        run = Run(time.perf_counter() - start, *peaks, log.read())
    assert process.returncode == 0, run.log
    return run


def train(folder, *options):
    """The run and its model. With --test, there is one fit and no held-out one beside it."""
    with TemporaryDirectory() as store:
        fixed = "--target", "label", "--C", "1", "--test", folder / "_test", "--name", "m"
        run = command("train", folder, *fixed, "--store", store, *options)
        model = logitserve.load("m", store)
    assert model.record.converged
    return run, model


def memory_of(pid):
    status = dict(
        line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines()
    )
    return [int(status[name].split()[0]) // 1024 for name in ("RssAnon", "VmHWM")]
