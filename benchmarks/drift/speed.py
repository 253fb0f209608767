"""`drift` on a million rows beside Evidently, and what live drift and the log cost a server."""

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
ROUNDS, CONNECTIONS = 5, 32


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
    """Single rows in turns: to a copy that has nothing to find drift against, then as usual, then
    with the prediction log."""
    body = json.dumps({"instances": [model.schema.example()]}).encode()
    request = Request("/predict", body, {"Content-Type": "application/json"})
    bare = structs.replace(model, reference=None)
    with ExitStack() as stack:
        servers = []
        for each, name in (bare, "logitserve"), (model, "logitserve"), (model, "with the log"):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            logitserve.publish(each, "model", folder / "model_store")
            servers.append(stack.enter_context(running(name, folder, request)))
        rates = [[measure(s, request, CONNECTIONS, 1).rate for s in servers] for _ in range(ROUNDS)]
    return {
        "Requests/s": median(usual for _, usual, _ in rates),
        "Drift costs": f"{1 - median(usual / without for without, usual, _ in rates):.1%}",
        "The log costs": f"{1 - median(logging / usual for _, usual, logging in rates):.1%}",
    }


def _printed(*command):
    return json.loads(subprocess.check_output(command, env=os.environ | NO_TELEMETRY))
