"""The same files trained in memory, and within a bound a fifth of their size."""

import math

from benchmarks.scaling import data
from benchmarks.scaling.measure import MIB, train

BOUNDS = {"numbers.parquet": 192, "numbers.csv": 192, "mixed.csv": 256}


def compare(name):
    folder, bound = data.folder(name), BOUNDS[name]
    size = sum(len(path.read_bytes()) for path in folder.iterdir())  # And now they are cached.
    (held, model), (spilled, other) = train(folder), train(folder, "--memory", f"{bound}MiB")
    assert "scratch files" in spilled.log
    assert "scratch files" not in held.log, "this machine has too little memory to compare"
    if model.design.width == other.design.width:  # A bound may trim a text's vocabulary.
        assert math.isclose(model.record.objective, other.record.objective, rel_tol=1e-6)
    return {
        "data": name,
        "rows": model.record.rows,
        "files, MiB": size // MIB,
        "bound, MiB": bound,
        "peak private, MiB": spilled.private,
        "peak / bound": spilled.private / bound,
        "peak resident, MiB": spilled.resident,
        "in memory, s": held.seconds,
        "from disk, s": spilled.seconds,
        "disk / memory": spilled.seconds / held.seconds,
    }
