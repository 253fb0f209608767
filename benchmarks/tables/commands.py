"""Whole commands, from launch to exit: time and peak memory."""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.csv

from benchmarks.datasets import CACHE
from benchmarks.tables import data

TABLES = {"million": partial(data.mixed, 1_000_000), "pixels": data.pixels}
PEER = Path(__file__).with_name("peer.py")
# A child's peak counts its parent's size at the fork, so a small process stands between.
PEAK = (
    "import resource, subprocess, sys; "
    "status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(status)"
)


def table_file(name):
    path = CACHE / "tables" / f"{name}.csv"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        TABLES[name]().to_csv(draft := path.with_suffix(".draft"), index=False)
        draft.rename(path)
    return path


def compare(name):
    path = table_file(name)
    with TemporaryDirectory() as folder:
        run = partial(measure, folder)
        ours, theirs = ["-m", "logitserve"], [PEER]
        results = {
            "train": (
                run(*ours, "train", path, "--target", "label", "--terms", "linear", "--C", "1"),
                run(*theirs, "train", path, "model.joblib"),
            ),
            "predict": (
                run(*ours, "predict", name, path, "--output", "ours.csv"),
                run(*theirs, "predict", path, "model.joblib", "theirs.csv"),
            ),
        }
        _check(Path(folder))
    return [
        {
            "table": name,
            "command": command,
            "our s": seconds,
            "script's s": peer_seconds,
            "times as fast": peer_seconds / seconds,
            "our MiB": peak,
            "script's MiB": peer_peak,
        }
        for command, ((seconds, peak), (peer_seconds, peer_peak)) in results.items()
    ]


def measure(folder, *arguments, status=0):
    command = [sys.executable, "-c", PEAK, sys.executable, *map(str, arguments)]
    start = time.perf_counter()
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    assert result.returncode == status, result.stderr
    return seconds, int(result.stdout) // 1024


def _check(folder):
    options = pyarrow.csv.ConvertOptions(include_columns=["label", "prediction"])
    ours, theirs = (
        pyarrow.csv.read_csv(folder / name, convert_options=options).to_pandas()
        for name in ("ours.csv", "theirs.csv")
    )
    assert ours["label"].equals(theirs["label"]), "the rows differ"
    agreement = np.mean(ours["prediction"] == theirs["prediction"])
    assert agreement > 0.97, f"only {agreement:.1%} of the predictions agree"
