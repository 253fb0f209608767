"""python -m benchmarks.training [CASE]... [--search [--only SOLVER]...] [--chart FILE]

Times logitserve against each case's fastest peer, as recorded in fastest.json. `--search` instead
tries every peer and rewrites that record, which takes over an hour for all cases.
"""

import argparse
import json
import sys
from contextlib import closing
from pathlib import Path

from benchmarks.table import markdown
from benchmarks.timing import best_time
from benchmarks.training import chart, ours, peers
from benchmarks.training.cases import CASES, objective

RECORD = Path(__file__).with_name("fastest.json")


def compare(name, options):
    case = CASES[name]
    X, y = case.arrays()
    seconds, model = best_time(lambda: ours.fit(case, X, y), runs=3)
    C, optimum = model.record.C, ours.optimum(case, X, y, model)
    gap = objective(case, X, y, C, model.coef, model.intercept)[0] / optimum - 1
    assert model.converged
    assert gap <= 1e-6, gap

    shared = {"C": C}
    if case.chosen:
        shared["grid"] = [tried for tried, _ in model.record.path]
        shared["judged"] = ours.held_out_rows(X, y).tolist()

    def gap_of(value):
        return value / optimum - 1

    with closing(peers.Worker(name)) as worker:
        record = json.loads(RECORD.read_text())
        if options.search:
            requests = (
                {**candidate, **shared}
                for candidate in peers.candidates(case, X, y)
                if not options.only or candidate["solver"] in options.only
            )
            found = peers.search(worker, requests, gap_of, case.peer_gap)
            record = json.loads(RECORD.read_text())
            record[name] = {key: value for key, value in found.items() if key not in shared}
            lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items())
            RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
            return None
        request = record[name]

        def run(tol):
            return worker.fit({**request, **shared, "tol": tol}, peers.FIRST_LIMIT_SECONDS)

        # The looser runs give the chart its points, and warm the peer up.
        points = [run(request["tol"] * factor) for factor in (10_000, 300, 1)]
        while gap_of(points[-1][1]) > case.peer_gap:
            request["tol"] /= 3
            points.append(run(request["tol"]))

    peer_seconds, peer_value = points[-1]
    row = {
        "Case": name,
        "Shape": f"{X.shape[0]:,} × {X.shape[1]:,} × {len(model.classes)}",
        "Ours, s": seconds,
        "Our gap": f"{max(gap, 0):.0e}",
        "Peer, s": peer_seconds,
        "Its gap": f"{max(gap_of(peer_value), 0):.0e}",
        "Ratio": peer_seconds / seconds,
        "Target": case.target or "",
        "Fastest peer": peers.describe(request),
    }
    print(row, file=sys.stderr)
    label = f"{request['library']} {request['solver']}"
    return row, None if case.chosen else (optimum, ours.progress(case, X, y), points, label)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--search", action="store_true")
    parser.add_argument("--only", action="append", metavar="SOLVER", help="search only these")
    parser.add_argument("--chart", default="training.png")
    options = parser.parse_args()
    results = {name: compare(name, options) for name in options.cases or CASES}
    if options.search:
        return
    markdown([row for row, _ in results.values()])
    if curves := {name: curve for name, (_, curve) in results.items() if curve}:
        chart.draw(curves, options.chart)


main()
