"""Files of awkward shapes, each under a cap on memory and CPU time.

python -m benchmarks.tables.shapes [CASE]...
"""

import json
import resource
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import openpyxl

from benchmarks.table import markdown
from benchmarks.tables import data
from benchmarks.tables.commands import measure

MOST_BYTES, MOST_SECONDS = 3 * 2**30, 120


def columns(count, path):
    y = np.arange(100) % 2
    X = np.random.default_rng(0).normal(size=(100, count)) + 0.1 * y[:, None]
    header = ",".join([*map("c{}".format, range(count)), "label"])
    np.savetxt(path, np.column_stack([X, y]), "%.3f", ",", header=header, comments="")


def files(count, path):
    path.mkdir()
    header, *lines = data.mixed(10 * count).to_csv(index=False).splitlines(keepends=True)
    for number in range(count):
        (path / f"{number:04}.csv").write_text("".join([header, *lines[number::count]]))


def new_keys(path):
    rows = ({"x": n % 7 + n % 2, "o": {f"k{n}": 1}, "label": n % 2} for n in range(12_000))
    path.write_text("\n".join(map(json.dumps, rows)))


def deep_lists(path):
    path.write_text('{"x": 1, "label": 1}\n{"x": ' + "[" * 5000 + "]" * 5000 + "}")


def long_line(path):
    path.write_text("x,label\n" + "w " * (35 << 20) + ",a\n")


def stray_cell(path):
    book = openpyxl.Workbook()
    book.active.append(["x", "label"])
    book.active["XFD2000"] = "stray"
    book.save(path)


def far_index(path):
    path.write_text("0 1:1\n1 33000000:1\n")


READ = {
    "3000-columns": partial(columns, 3000),
    "30000-columns": partial(columns, 30_000),
    "300-files": partial(files, 300),
    "3000-files": partial(files, 3000),
    "new-keys": new_keys,
}
REFUSED = {
    "deep-lists": deep_lists,
    "long-line": long_line,
    "stray-cell": stray_cell,
    "far-index": far_index,
}


def row(name):
    with TemporaryDirectory() as folder:
        (READ | REFUSED)[name](Path(folder, name))
        run = partial(measure, folder, "-m", "logitserve", status=2 * (name in REFUSED))
        target = [] if name == "far-index" else ["--target", "label"]
        figures = {"train": run("train", name, *target, "--terms", "linear")}
        if name in READ:
            figures["predict"] = run("predict", name, name, "--version", 1, "--output", "out.csv")
    cells = {key: f"{seconds:.1f} s, {peak} MiB" for key, (seconds, peak) in figures.items()}
    return {"case": name, **cells}


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))
    markdown(list(map(row, sys.argv[1:] or READ | REFUSED)))
