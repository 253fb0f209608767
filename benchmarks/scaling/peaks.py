"""The peak memory of each shape under one bound."""

from tempfile import TemporaryDirectory

from benchmarks.scaling import shapes
from benchmarks.scaling.measure import command

BOUND = 256
# A row's shape, and its other options.
ROWS = {name: (name,) for name in (*shapes.TABLES, *shapes.FOLDERS)} | {
    "labels": ("labels", "--multi-label", "|"),
    "curves-on-dask": ("curves", "--cluster", "local"),
    "mixed-on-dask": ("mixed", "--cluster", "local"),
}


def measure(row):
    """`predict` and `evaluate` have no bound. They score the rows that were trained on."""
    shape, *options = ROWS[row]
    path = shapes.written(shape)
    options += ["--target", "label"] * path.is_file()
    with TemporaryDirectory() as store:
        shared = "--store", store
        trained = command(
            "train", path, "--name", "m", "--memory", f"{BOUND}MiB", *options, *shared
        )
        command("promote", "m", "1", *shared)
        scored = {
            "predict": ["predict", "m", path, "--output", f"{store}/scored.parquet"],
            "evaluate": ["evaluate", "m", path],
        }
        peaks = {
            f"{name}, MiB": "" if "--cluster" in options else command(*words, *shared).private
            for name, words in scored.items()
        }
    return {
        "shape": row,
        "train, MiB": trained.private,
        "peak / bound": trained.private / BOUND,
        "trimmed": "yes" if "may give a better model" in trained.log else "no",
        **peaks,
    }
