"""`drift` on a million rows beside Evidently, and what live drift costs a server."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from msgspec import structs

import logitserve
from benchmarks.environments import environment
from benchmarks.serving.load import measure
from benchmarks.serving.requests import Request
from benchmarks.serving.servers import running
from benchmarks.timing import best_time

ROWS = 1_000_000
NO_TELEMETRY = {"DO_NOT_TRACK": "1", "EVIDENTLY_DISABLE_TELEMETRY": "1"}
ROUNDS, CONNECTIONS = 5, 16


def on_a_file(model, train, test):
    """Whole commands on one CSV, in which one number is rescaled. Both must name it."""
    names = [field.name for field in model.schema.fields]
    changed = next(field.name for field in model.schema.fields if field.kind == "number")
    rows = test[names].sample(ROWS, replace=True, random_state=0)
    rows[changed] /= 100
    peer = environment("evidently", ["evidently==0.7.23", "pandas<3", "pyarrow"]) / "python"
    with tempfile.TemporaryDirectory() as folder:
        reference, current = Path(folder, "reference.csv"), Path(folder, "current.csv")
        train[names].to_csv(reference, index=False)
        rows.to_csv(current, index=False)
        logitserve.publish(model, "model", folder)
        ours = [sys.executable, "-m", "logitserve", "drift", "model", current, "--store", folder]
        seconds, found = best_time(lambda: _printed(*ours, "--json"), runs=2)
        script = Path(__file__).with_name("evidently_report.py")
        peer_seconds, report = best_time(lambda: _printed(peer, script, reference, current))
    assert [each["field"] for each in found["drift"] if each["field"]] == [changed], found
    assert changed in report["drifted"], report
    return {
        "Fields": len(names),
        "logitserve (s)": seconds,
        "Evidently (s)": peer_seconds,
        "Ratio": peer_seconds / seconds,
        "Without its imports": report["seconds"] / seconds,
    }


def live(model, train, test):
    """Single rows, to the model and to a copy with nothing to compare traffic with, in turns."""
    body = json.dumps({"instances": [model.schema.example()]}).encode()
    request = Request("/predict", body, {"Content-Type": "application/json"})
    with ExitStack() as stack:
        servers = []
        for each in (model, structs.replace(model, reference=None)):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            logitserve.publish(each, "model", folder / "model_store")
            servers.append(stack.enter_context(running("logitserve", folder, request)))
            measure(servers[-1], request, CONNECTIONS, 1)
        rates = [[measure(s, request, CONNECTIONS, 1).rate for s in servers] for _ in range(ROUNDS)]
    with_drift, without = map(median, zip(*rates, strict=True))
    cost = 1 - median(one / other for one, other in rates)
    return {"Requests/s": with_drift, "Without drift": without, "Cost": f"{cost:.1%}"}


def _printed(*command):
    return json.loads(subprocess.check_output(command, env=os.environ | NO_TELEMETRY))
