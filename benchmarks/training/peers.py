"""Finds each case's fastest peer: its best solver, type, thread count and loosest tolerance."""

import json
import math
import os
import queue
import signal
import subprocess
import sys
import threading
from itertools import product

from scipy import sparse

from benchmarks.environments import SKLEARN, environment
from logitserve.execution.machine import usable_cpus

REQUIREMENTS = [SKLEARN, "scikit-learn-intelex", "cyanure"]
SMALL_CELLS = 1_000_000
MOST_DIGITS = 13
FIRST_LIMIT_SECONDS = 240


class Worker:
    """A process that holds the case's data. It is replaced when a fit runs out of time."""

    def __init__(self, name):
        python = environment("training-peers", REQUIREMENTS) / "python"
        self.command, self.process = [python, "-m", "benchmarks.training.worker", name], None

    def fit(self, request, limit):
        """(seconds, objective), or None if the fit failed or passed `limit` seconds."""
        if self.process is None:
            self._start()
        print(json.dumps(request), file=self.process.stdin, flush=True)
        try:
            # Imports, conversions and the check take time too.
            return json.loads(self.replies.get(timeout=1.1 * limit + 2.5))
        except (queue.Empty, ValueError):
            self.close()
            return None

    def close(self):
        if self.process:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None

    def _start(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(self.command, text=True, start_new_session=True, **pipes)
        self.replies = queue.Queue()

        def listen(output, replies):
            for line in output:
                if line.startswith("@"):
                    replies.put(line[1:])
            replies.put("ended")

        threading.Thread(
            target=listen, args=(self.process.stdout, self.replies), daemon=True
        ).start()
        assert self.replies.get().strip() == "ready"


def candidates(case, X, y):
    """The likeliest first, since the best time so far cuts the others short."""
    order = X.shape[1] * (1 if case.method == "ovr" else y.max() + 1)
    if case.l1_ratio:
        solvers = [("glmnet", "20"), ("glmnet", "1"), ("scikit-learn", "saga"), ("cyanure", "auto")]
    elif case.chosen:
        solvers = [("scikit-learn", "newton-cg"), ("scikit-learn", "lbfgs")]
    else:
        names = ["newton-cholesky"] * int(order < 1000) + ["newton-cg", "lbfgs"]
        names = ["sag", "saga", *names] if sparse.issparse(X) else [*names, "sag"]
        solvers = [("scikit-learn", name) for name in names]
        solvers += [("intelex", "lbfgs"), ("cyanure", "auto"), ("cyanure", "qning-miso")]
    threads = [usable_cpus()] + [1] * (X.size < SMALL_CELLS)
    for (library, solver), dtype, count in product(solvers, ("float32", "float64"), threads):
        if library != "glmnet" or (dtype, count) == ("float64", threads[0]):
            yield {"library": library, "solver": solver, "dtype": dtype, "threads": count}


def search(worker, requests, gap_of, enough):
    """The fastest of `requests` to bring its gap down to `enough`, with its tolerance."""
    best, limit = None, FIRST_LIMIT_SECONDS
    hopeless = set()
    for request in requests:
        if (request["library"], request["solver"]) in hopeless:
            continue

        def attempt(tol, request=request):
            nonlocal best, limit
            seconds, value = worker.fit({**request, "tol": tol}, limit) or (math.inf, math.inf)
            gap = gap_of(value)
            print(
                f"{describe({**request, 'tol': tol})}: {seconds:.3g} s, {gap:.1e}", file=sys.stderr
            )
            if gap <= enough and seconds < limit:
                best, limit = {**request, "tol": tol}, seconds
            return seconds, gap

        closest = math.inf
        for digits in range(1, MOST_DIGITS):
            seconds, gap = attempt(10.0**-digits)
            if gap <= enough:
                attempt(float(f"3e-{digits}"))
            stalled = gap >= closest and digits > 6
            closest = min(closest, gap)
            if gap <= enough or stalled or seconds > limit / (2 if gap > 1000 * enough else 1):
                break
        # Another type or thread count cannot make up so much, and a large fit takes long to try.
        if closest > 100 * enough and limit > 2 and not stalled:
            hopeless.add((request["library"], request["solver"]))
    return best


def describe(request):
    threads = f"{request['threads']} thread{'s' * (request['threads'] > 1)}"
    solver = f"path of {request['solver']}" if request["library"] == "glmnet" else request["solver"]
    return f"{request['library']} {solver}, {request['dtype']}, {threads}, tol {request['tol']:g}"
