"""Against Spark MLlib, from the same Parquet files to within 1e-6 of the same optimum."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from scipy.special import logsumexp

from benchmarks.environments import environment
from benchmarks.scaling import data
from benchmarks.scaling.measure import train

GAP = 1e-6
MOST_ITERATIONS = 500


def compare(address):
    """`address` is a cluster that is already running, as Spark's JVM is."""
    folder = data.folder("million.parquet")
    results = {"Spark MLlib": _spark(folder, _iterations_needed(folder))}
    for name, options in {"one process": [], "on Dask": ["--cluster", address]}.items():
        run, model = train(folder, "--scale", "none", *options)
        answer = {"seconds": run.seconds, "coef": model.coef, "intercept": model.intercept}
        results[f"logitserve, {name}"] = answer | {"passes": model.record.passes}
    values = {name: _objective(folder, answer) for name, answer in results.items()}
    assert max(values.values()) < min(values.values()) * (1 + GAP), values
    return [
        {
            "trainer": name,
            "iterations or passes": answer.get("passes") or len(answer["history"]) - 1,
            "objective": f"{values[name]:,.2f}",
            "seconds": answer["seconds"],
            "times as fast": results["Spark MLlib"]["seconds"] / answer["seconds"],
        }
        for name, answer in results.items()
    ]


def _iterations_needed(folder):
    """Spark is stopped at the first iteration that is close enough, which an earlier run finds."""
    record = folder / "_spark_iterations"
    if not record.exists():
        history = np.array(_spark(folder, MOST_ITERATIONS)["history"])
        record.write_text(str(np.argmax(history < history[-1] * (1 + GAP))))
    return int(record.read_text())


def _spark(folder, iterations):
    python = environment("spark", ["pyspark==4.3.*", "numpy"]) / "python"
    settings = {"SPARK_LOCAL_IP": "127.0.0.1", "OPENBLAS_NUM_THREADS": "1"}
    command = [python, Path(__file__).with_name("peer.py"), folder, str(iterations)]
    variables = {**os.environ, **settings, "PYSPARK_PYTHON": str(python)}
    variables["PATH"] = f"{python.parent}{os.pathsep}{variables['PATH']}"
    result = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


def _objective(folder, answer):
    coef = np.array(answer["coef"])
    value = (coef**2).sum() / 2
    for path in folder.glob("*.parquet"):
        *columns, labels = (column.to_numpy() for column in pq.read_table(path).columns)
        scores = np.column_stack(columns) @ coef.T + answer["intercept"]
        value += (logsumexp(scores, axis=1) - scores[np.arange(len(labels)), labels]).sum()
    return value
