"""Load from wrk, on the core that the server does not have."""

import json
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.serving.servers import CLIENT_CORE, HOST

REPORT = """
done = function(summary, latency)
  local e = summary.errors
  io.stderr:write(string.format("[%d, %d, %d, %d, %d]", summary.requests, summary.duration,
    latency:percentile(50), latency:percentile(99),
    e.connect + e.read + e.write + e.status + e.timeout))
end
"""


@dataclass
class Result:
    requests: int = 0
    rate: float = 0
    p50_ms: float = 0
    p99_ms: float = 0
    cpu_us: float = 0


@contextmanager
def loaded(server, request, connections, seconds):
    """Sends `request` over and over. The Result is filled in on leaving; any error is fatal."""
    with tempfile.TemporaryDirectory() as folder:
        body, script = Path(folder, "body"), Path(folder, "script.lua")
        body.write_bytes(request.body)
        lines = ['wrk.method = "POST"', f'wrk.body = io.open("{body}", "rb"):read("*a")']
        lines += [f'wrk.headers["{name}"] = "{value}"' for name, value in request.headers.items()]
        script.write_text("\n".join(lines) + REPORT)
        command = ["taskset", "-c", CLIENT_CORE, "wrk", "-t1", f"-c{connections}", f"-d{seconds}s"]
        command += ["--timeout", "30s", "-s", script, f"http://{HOST}:{server.port}{request.path}"]
        result, cpu_before = Result(), server.cpu_seconds()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as wrk:
            yield result
            result.requests, microseconds, p50, p99, errors = json.loads(wrk.communicate()[1])
    assert not errors, f"{errors} requests failed"
    result.rate = result.requests / microseconds * 1e6
    result.p50_ms, result.p99_ms = p50 / 1e3, p99 / 1e3
    result.cpu_us = (server.cpu_seconds() - cpu_before) / result.requests * 1e6


def measure(server, request, connections, seconds):
    with loaded(server, request, connections, seconds) as result:
        return result
