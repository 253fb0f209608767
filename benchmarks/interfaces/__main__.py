"""python -m benchmarks.interfaces [FEATURE]...

Each feature is timed on a small and a large input. The worst ratio comes first.
"""

import compileall
import json
import os
import shutil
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
LONG_SECONDS = 3
# At full size, the plain way takes minutes over these.
SMALLER_LARGE = dict.fromkeys(("images", "l1", "choose-c", "characters", "pictures"), 10_000)
FIXED, CHOSEN = {"C": 1.0}, {"terms": "linear"}
NUMBERS, PLAIN = ("number",), data.MIXED[:4]
FORMATS = ("csv.gz", "csv.zst", "zip", "parquet", "feather", "jsonl", "json", "xlsx", "sqlite")
ARRAYS = ("npz", "svm", "idx")
# The kinds of field, the file's format, and the options of training.
FEATURES = {
    "numbers": (NUMBERS, "csv", FIXED),
    "categories": (("category", "boolean"), "csv", FIXED),
    "dates": (("date",), "csv", FIXED),
    "text": (("text",), "csv", FIXED),
    "vectors": (("vector",), "parquet", FIXED),
    "mixed": (data.MIXED, "csv", FIXED),
    **{suffix: (PLAIN, suffix, FIXED) for suffix in (*FORMATS, "delta")},
    "arff": (NUMBERS, "arff", FIXED),
    "fasttext": (("text",), "fasttext", FIXED),
    "dense": (("dense",), "npz", FIXED),
    "sparse": (("sparse",), "svm", FIXED),
    "images": (("images",), "idx", FIXED),
    "ovr": (NUMBERS, "csv", {"C": 1.0, "method": "ovr"}),
    "l1": (NUMBERS, "csv", {"C": 0.1, "l1_ratio": 1.0}),
    "choose-c": (NUMBERS, "csv", CHOSEN),
    "group": (("number", "patient"), "csv", CHOSEN | {"group": "patient"}),
    "curves": (PLAIN, "csv", {}),
    "characters": (("text",), "csv", {}),
    "pictures": (("images",), "pictures", {}),
    "multi-label": (("text", "tags"), "csv", FIXED | {"multi_label": ","}),
}
# The others are scored as one of these is.
SCORED = (FIXED, {}, FEATURES["multi-label"][2])
MEASURED = dict.fromkeys(("mixed", "images", "curves"), ("evaluate",))
MEASURED["numbers"] = "evaluate", "drift"
OUTPUTS = "ours.csv", "plain.csv"


def in_python(name, rows):
    kinds, suffix, options = FEATURES[name]
    if name == suffix:
        return
    own = {}
    if suffix in ARRAYS:
        X, y = data.arrays(*kinds, rows)
        X, own = X / np.float32(255) if suffix == "idx" else X, {"scale": "none"}
    else:
        X = data.table(kinds, rows).copy()
        y = X.pop("label")
    ours, model = best_time(partial(logitserve.fit, X, y, **options, **own), runs=2)
    theirs, pipeline = best_time(partial(plain.fit, X, y, **options))
    yield "fit", ours, theirs
    if options in SCORED:
        yield (
            "predict_proba",
            *(best_time(partial(m.predict_proba, X))[0] for m in (model, pipeline)),
        )
    if "C" not in options:  # Models of different kinds are compared on rows that neither saw.
        X = data.table(kinds, rows, later=True).copy()
        y = X.pop("label")
    if "multi_label" in options:
        found = [",".join(labels) for labels in model.predict(X)]
        check(found, plain.joined(pipeline.predict(X)), y)
    else:
        check(model.predict(X), pipeline.predict(X), y)


def on_command_line(name, rows):
    kinds, suffix, options = FEATURES[name]
    path = data.file(kinds, suffix, rows)
    reading = {
        "idx": ["--labels", path.with_suffix(".labels")],
        "sqlite": ["--query", plain.QUERY],
    }.get(suffix, [])
    target = [] if suffix in (*ARRAYS, "pictures", "fasttext") else ["--target", "label"]
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    with TemporaryDirectory() as folder:
        ours = partial(run, folder, "logitserve")
        theirs = partial(run, folder, "benchmarks.interfaces.plain")
        yield (
            "train",
            ours("train", path, "--name=m", *target, *reading, *flags)[0],
            theirs("train", path, *flags)[0],
        )
        extras = [[], ["--top-k=3"], ["--explain"]] if name == "numbers" else [[]]
        for extra in extras if options in SCORED else ():
            query = reading * (suffix == "sqlite")
            seconds = ours(
                "predict", "m", "--version=1", path, "--output=ours.csv", *query, *extra
            )[0]
            yield " ".join(["predict", *extra]), seconds, theirs("predict", path, *extra)[0]
            if name not in ("curves", "characters", "multi-label"):  # Checked on other rows, above.
                answers = (pd.read_csv(Path(folder, file))["prediction"] for file in OUTPUTS)
                check(*answers, plain.read(path)[1])
        for command in MEASURED.get(name, ()):
            labels = reading * (command == "evaluate")
            seconds, figures = ours(command, "m", "--version=1", path, "--json", *labels)
            assert json.loads(figures)["rows"] == rows
            yield command, seconds, theirs(command, path)[0]


def run(folder, module, *arguments):
    """The better of two runs, unless one is long. Each `train` starts with an empty store."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    env = {**os.environ, "PYTHONPATH": str(Path.cwd())}
    times = []
    while len(times) < 2 and sum(times) < LONG_SECONDS:
        if (module, arguments[0]) == ("logitserve", "train"):
            shutil.rmtree(Path(folder, "model_store"), ignore_errors=True)
        start = time.perf_counter()
        result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        times.append(time.perf_counter() - start)
        assert result.returncode == 0, result.stderr
    return min(times), result.stdout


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
