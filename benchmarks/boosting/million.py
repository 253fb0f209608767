"""The whole command on a large CSV file, beside pandas and LightGBM."""

import json
import subprocess
import sys
import time
from contextlib import suppress

import pandas as pd

import logitserve
from benchmarks.boosting.data import PEERS, bent, log_loss, programs
from benchmarks.datasets import CACHE
from benchmarks.scaling.measure import memory_of
from benchmarks.table import markdown

OURS = {"ours": [], "ours-256MiB": ["--memory", "256MiB"]}


def main(rows, names):
    names = names or [*OURS, "LightGBM"]
    folder = CACHE / f"bent-{rows}"
    train, test, store = folder / "train.csv", folder / "test.csv", folder / "store"
    if not test.exists():
        folder.mkdir(parents=True, exist_ok=True)
        bent(rows).to_csv(train, index=False)
        bent(50_000, seed=1).to_csv(test, index=False)
    command = [sys.executable, "-m", "logitserve", "train", train, "--target", "label", "--json"]
    results, table = [], pd.read_csv(test)
    for name in filter(OURS.__contains__, names):
        figures, said = run([*command, "--name", name, "--store", store, *OURS[name]])
        model = logitserve.load(name, store, version=said["version"])
        loss = log_loss(model.predict_proba(table), model.classes, table.label)
        results.append({"Program": name, **figures, "Test log-loss": loss})
    if "LightGBM" in names:
        peer = [programs() / "python", PEERS / "boost.py", "lightgbm", train, "--test", test]
        figures, said = run(peer)
        results.append({"Program": "LightGBM", **figures, "Test log-loss": said["log_loss"]})
    markdown(results)


def run(command):
    start, peaks = time.perf_counter(), (0, 0)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(KeyError):  # It has just ended.
                peaks = tuple(map(max, peaks, memory_of(process.pid)))
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        assert process.returncode == 0, command
        said = json.load(process.stdout)
    return {"Seconds": seconds, "Private, MiB": peaks[0], "Resident, MiB": peaks[1]}, said
