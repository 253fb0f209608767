"""python -m benchmarks.serving [ROW]... [--seconds N] [--only SERVER]..."""

import argparse
import compileall
import os
import re
import tempfile
import time
from collections import defaultdict
from http.client import HTTPConnection
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple
from urllib.request import urlopen

import numpy as np

import logitserve
from benchmarks.serving.load import loaded, measure
from benchmarks.serving.models import pipeline_input, prepare
from benchmarks.serving.requests import probabilities, request
from benchmarks.serving.servers import CLIENT_CORE, HOST, running
from benchmarks.table import markdown

OURS, TUNED, PIPELINE = "logitserve", "FastAPI + ONNX", "FastAPI + pipeline"
LOGGING = "with the log"
ALL = (TUNED, "Mosec", "MLServer", "BentoML")


class Row(NamedTuple):
    model: str
    count: int
    form: str
    connections: int
    peers: tuple[str, ...] = ()
    polls_health: bool = False


ROWS = {
    "1x4": Row("4", 1, "lists", 32, (*ALL, "create_app", LOGGING)),
    "1x784": Row("784", 1, "lists", 32, (*ALL, LOGGING)),
    "1000x784": Row("784", 1000, "lists", 4, ALL),
    "1000x20": Row("20", 1000, "lists", 4, ALL),
    "1000x20-4-decimals": Row("20-short", 1000, "lists", 4, (TUNED,)),
    "1x4-c8": Row("4", 1, "lists", 8, ("Mosec",)),
    "1x4-c1": Row("4", 1, "lists", 1, ("Mosec",)),
    "1x784-c8": Row("784", 1, "lists", 8, ("Mosec",)),
    "1x784-c1": Row("784", 1, "lists", 1, ("Mosec",)),
    "1x20": Row("20", 1, "lists", 32, (TUNED,)),
    "1x20-named": Row("20", 1, "named", 32, (TUNED, LOGGING)),
    "1000x20-named": Row("20", 1000, "named", 4, (TUNED,)),
    "1x20-top_k": Row("20", 1, "top_k", 32),
    "1000x20-top_k": Row("20", 1000, "top_k", 4),
    "1x20-explain": Row("20", 1, "explain", 32),
    "1000x20-explain": Row("20", 1000, "explain", 4),
    "1000x784-npy": Row("784", 1000, "npy", 4),
    "1x4-v1": Row("4", 1, "v1", 32),
    "1x4-v2": Row("4", 1, "v2", 32, ("MLServer",)),
    "1x784-v2": Row("784", 1, "v2", 32, ("MLServer",)),
    "1000x784-v2": Row("784", 1000, "v2", 4, ("MLServer",)),
    "1000x20-v2": Row("20", 1000, "v2", 4, ("MLServer",)),
    "1x4-v2-binary": Row("4", 1, "v2-binary", 32),
    "1000x784-v2-binary": Row("784", 1000, "v2-binary", 4),
    "mixed": Row("mixed", 1, "named", 32, (PIPELINE, LOGGING)),
    "text": Row("text", 1, "named", 32, (PIPELINE,)),
    "health": Row("784", 1000, "lists", 4, (TUNED,), polls_health=True),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--seconds", type=int, default=4, help="of load for each figure")
    parser.add_argument("--only", action="append", metavar="SERVER", help="leave out other peers")
    arguments = parser.parse_args()
    rows = {name: ROWS[name] for name in arguments.rows or ROWS}
    plan = defaultdict(lambda: defaultdict(list))
    for name, row in rows.items():
        for server in (OURS, *(p for p in row.peers if p in (arguments.only or row.peers))):
            plan[row.model][server].append(name)
    results, idle = {}, {}
    compileall.compile_dir(logitserve.__path__[0], quiet=1)  # As installing it would.
    with tempfile.TemporaryDirectory() as folder:
        models = {kind: prepare(kind, Path(folder)) for kind in plan}
        os.sched_setaffinity(0, [int(CLIENT_CORE)])
        for kind, prepared in models.items():
            for server, names in plan[kind].items():
                first = request_for(server, rows[names[0]]._replace(count=1), prepared)
                with running(server, prepared.folder, first) as live:
                    idle[server, kind] = live.mebibytes(), live.start_seconds
                    for name in names:
                        row = rows[name]
                        results[name, server] = run(server, live, row, prepared, arguments.seconds)
    report(rows, results, idle)


def request_for(server, row, prepared):
    return request("v2" if server == "MLServer" else row.form, prepared.rows[: row.count])


def run(server, live, row, prepared, seconds):
    sent, X = request_for(server, row, prepared), prepared.rows[: row.count]
    if server == PIPELINE:
        expected = prepared.pipeline.predict_proba(pipeline_input(X))
    else:
        expected = prepared.model.predict_proba(X)
    tolerance = 1e-4 if server in (TUNED, "Mosec") else 1e-9  # ONNX computes in float32.
    np.testing.assert_allclose(probabilities(*live.post(sent)), expected.ravel(), atol=tolerance)
    if row.polls_health:
        with loaded(live, sent, row.connections, seconds) as result:
            waits = health_waits(live.port, seconds)
        result.p50_ms, result.p99_ms = np.percentile(waits, [50, 99]) * 1e3
    else:
        result = measure(live, sent, row.connections, seconds)
    live.post(sent)  # Answered after all that wrk left in the queue.
    if server == LOGGING:
        metrics = urlopen(f"http://{HOST}:{live.port}/metrics").read()
        assert set(re.findall(rb"log_dropped_rows_total\{.*} (.*)", metrics)) == {b"0.0"}
    return result


def health_waits(port, seconds):
    connection, waits = HTTPConnection(HOST, port), []
    end = time.perf_counter() + seconds
    while (asked := time.perf_counter()) < end:
        connection.request("GET", "/health")
        response = connection.getresponse()
        response.read()
        assert response.status == 200
        waits.append(time.perf_counter() - asked)
        time.sleep(0.005)
    connection.close()
    return waits


def report(rows, results, idle):
    def ratio(name, server):
        return results[name, OURS].rate / results[name, server].rate

    markdown(
        [
            {
                "Row": name,
                "Server": server,
                "Requests/s": result.rate,
                "Ours is": "" if server == OURS else f"{ratio(name, server):.2f}×",
                "p50, ms": result.p50_ms,
                "p99, ms": result.p99_ms,
                "CPU a request, µs": result.cpu_us,
            }
            for name in rows
            for server in (OURS, *rows[name].peers)
            if (result := results.get((name, server)))
        ]
    )
    if "health" in rows:
        print("\nIn the row `health`, p50 and p99 are those of GET /health beside the batches.")
    for shape in ("1x4", "1x784"):
        names = shape, f"{shape}-c8", f"{shape}-c1"
        if all((name, "Mosec") in results for name in names):
            mean = geometric_mean(ratio(name, "Mosec") for name in names)
            print(f"\n{shape} against Mosec, geometric mean of 1, 8, 32 connections: {mean:.2f}×")
    print()
    markdown(
        [
            {"Server": server, "Model": kind, "Idle, MiB": memory, "Start, s": seconds}
            for (server, kind), (memory, seconds) in sorted(idle.items())
        ]
    )


if __name__ == "__main__":
    main()
