"""python -m benchmarks.interfaces [FEATURE]...

Each feature is timed on a small and a large input. The worst ratio comes first.
"""

import compileall
import json
import os
import subprocess
import sys
import time
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import logitserve
from benchmarks.interfaces import data, plain
from benchmarks.table import markdown
from benchmarks.timing import best_time

SMALL, LARGE = 1_000, 100_000
# At full size, the plain way takes minutes over these.
SMALLER_LARGE = dict.fromkeys(("images", "l1", "choose-c"), 10_000)
FIXED = {"C": 1.0}
NUMBERS = ("number",)
# The kinds of field, the file's format, and the options of training.
FEATURES = {
    "numbers": (NUMBERS, "csv", FIXED),
    "categories": (("category", "boolean"), "csv", FIXED),
    "dates": (("date",), "csv", FIXED),
    "text": (("text",), "csv", FIXED),
    "vectors": (("vector",), "parquet", FIXED),
    "mixed": (data.MIXED, "csv", FIXED),
    **{
        suffix: (data.MIXED[:4], suffix, FIXED) for suffix in ("csv.gz", "parquet", "jsonl", "xlsx")
    },
    "dense": (("dense",), "npz", FIXED),
    "sparse": (("sparse",), "svm", FIXED),
    "images": (("images",), "idx", FIXED),
    "ovr": (NUMBERS, "csv", {"C": 1.0, "method": "ovr"}),
    "l1": (NUMBERS, "csv", {"C": 0.1, "l1_ratio": 1.0}),
    "choose-c": (NUMBERS, "csv", {}),
}


def in_python(name, rows):
    kinds, suffix, options = FEATURES[name]
    if name == suffix:
        return
    if suffix in ("npz", "svm", "idx"):
        X, y = data.arrays(*kinds, rows)
        X = X / np.float32(255) if suffix == "idx" else X
        options = {**options, "scale": "none"}
    else:
        X = data.table(kinds, rows).copy()
        y = X.pop("label")
    ours, model = best_time(partial(logitserve.fit, X, y, **options), runs=2)
    options = {key: value for key, value in options.items() if key != "scale"}
    theirs, pipeline = best_time(partial(plain.fit, X, y, **options))
    yield "fit", ours, theirs
    if options == FIXED:
        yield (
            "predict_proba",
            *(best_time(partial(m.predict_proba, X))[0] for m in (model, pipeline)),
        )
    check(model.predict(X), pipeline.predict(X), y)


def on_command_line(name, rows):
    kinds, suffix, options = FEATURES[name]
    path = data.file(kinds, suffix, rows)
    labels = ["--labels", path.with_suffix(".labels")] if suffix == "idx" else []
    target = labels if suffix in ("npz", "svm", "idx") else ["--target", "label"]
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    with TemporaryDirectory() as folder:
        ours = partial(run, folder, "logitserve")
        theirs = partial(run, folder, "benchmarks.interfaces.plain")
        yield (
            "train",
            ours("train", path, "--name=m", *target, *flags)[0],
            theirs("train", path, *flags)[0],
        )
        extras = [[], ["--top-k=3"], ["--explain"]] if name == "numbers" else [[]]
        for extra in extras if options == FIXED else ():
            seconds = ours("predict", "m", path, "--output=ours.csv", *extra)[0]
            yield " ".join(["predict", *extra]), seconds, theirs("predict", path, *extra)[0]
            answers = (
                pd.read_csv(Path(folder, file))["prediction"] for file in ("ours.csv", "plain.csv")
            )
            check(*answers, plain.read(path)[1])
        if name in ("numbers", "mixed", "images"):
            seconds, figures = ours("evaluate", "m", path, "--json", *labels)
            assert json.loads(figures)["rows"] == rows
            yield "evaluate", seconds, theirs("evaluate", path)[0]


def run(folder, module, *arguments):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    env = {**os.environ, "PYTHONPATH": str(Path.cwd())}
    start = time.perf_counter()
    result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return time.perf_counter() - start, result.stdout


def check(ours, theirs, labels):
    """The encodings differ in detail, so we ask only to be as right about the same rows."""
    accuracy, plain_accuracy = (
        np.mean(np.asarray(p) == np.asarray(labels)) for p in (ours, theirs)
    )
    assert accuracy > plain_accuracy - 0.03, (accuracy, plain_accuracy)


def main():
    warnings.simplefilter("ignore")
    compileall.compile_dir(Path(logitserve.__file__).parent, quiet=1)
    table = {}
    for name in sys.argv[1:] or FEATURES:
        for size, rows in (("Small", SMALL), ("Large", SMALLER_LARGE.get(name, LARGE))):
            for interface in (in_python, on_command_line):
                for work, ours, theirs in interface(name, rows):
                    row = table.setdefault((name, work), {"Feature": name, "Call": f"`{work}`"})
                    row[f"{size}, ms"], row[f"{size} ratio"] = 1000 * ours, theirs / ours
                    print(f"{name} {work} {rows}: {ours:.4g} {theirs:.4g}", file=sys.stderr)
    markdown(sorted(table.values(), key=lambda r: min(r["Small ratio"], r["Large ratio"])))


main()
