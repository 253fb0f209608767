"""Starting each server with one worker, on one core."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection

import psutil

from benchmarks.serving.environments import programs
from benchmarks.serving.models import NAME, PEERS

HOST = "127.0.0.1"
SERVER_CORE, CLIENT_CORE = map(str, sorted(os.sched_getaffinity(0))[:2])
ENVIRONMENT = {
    "DO_NOT_TRACK": "1",
    "BENTOML_DO_NOT_TRACK": "True",
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "PYTHONPATH": os.pathsep.join([str(PEERS), *filter(None, [os.getenv("PYTHONPATH")])]),
}
UVICORN = ["--no-access-log", "--no-proxy-headers", "--no-server-header", "--no-date-header"]


@dataclass
class Running:
    process: psutil.Process
    port: int
    start_seconds: float = 0

    @property
    def family(self):
        return [self.process, *self.process.children(recursive=True)]

    def cpu_seconds(self):
        return sum(sum(member.cpu_times()[:2]) for member in self.family)

    def mebibytes(self):
        return sum(member.memory_info().rss for member in self.family) / 2**20

    def post(self, request):
        connection = HTTPConnection(HOST, self.port, timeout=60)
        try:
            connection.request("POST", request.path, request.body, request.headers)
            response = connection.getresponse()
            return response, response.read()
        finally:
            connection.close()


@contextmanager
def running(server, folder, first_request):
    """A server, timed from its launch to its first prediction."""
    port = free_port()
    command = ["taskset", "-c", SERVER_CORE, *map(str, _command(server, folder, port))]
    environment = os.environ | ENVIRONMENT | {"BENTOML_HOME": str(folder / "bentoml")}
    with (folder / "log").open("w") as log:
        launched = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        result = Running(psutil.Process(process.pid), port)
        while not _answers(result, first_request):
            if process.poll() is not None or time.perf_counter() - launched > 60:
                raise RuntimeError(f"{server} did not start:\n{(folder / 'log').read_text()}")
            time.sleep(0.01)
        result.start_seconds = time.perf_counter() - launched
        yield result
    finally:
        if process.poll() is None:
            for member in Running(psutil.Process(process.pid), port).family:
                member.send_signal(signal.SIGKILL)
        process.wait()


def free_port():
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


def _answers(server, request):
    try:
        return server.post(request)[0].status == 200
    except OSError:
        return False


def _command(server, folder, port):
    address = ["--host", HOST, "--port", port]
    if callable(server):
        return server(address)
    match server:
        case "logitserve":
            return [sys.executable, "-m", "logitserve", "serve", *address]
        case "with the log":
            return [*_command("logitserve", folder, port), "--log-predictions", folder / "logged"]
        case "create_app":
            factory = ["--factory", "logitserve:create_app"]
            return [sys.executable, "-m", "uvicorn", *factory, *address, *UVICORN]
        case "FastAPI + ONNX":
            return [programs("onnx") / "uvicorn", "onnx_fastapi:app", *address, *UVICORN]
        case "FastAPI + pipeline":
            return [programs("onnx") / "uvicorn", "pipeline_fastapi:app", *address, *UVICORN]
        case "Mosec":
            options = ["--address", HOST, "--port", port, "--log-level", "error"]
            return [programs("onnx") / "python", PEERS / "onnx_mosec.py", *options]
        case "BentoML":
            return [programs("bentoml") / "bentoml", "serve", "bento_service:Classifier", *address]
        case "MLServer":
            settings = {"host": HOST, "http_port": port, "parallel_workers": 0, "debug": False}
            settings |= {"grpc_port": free_port(), "metrics_port": free_port()}
            model = {"name": NAME, "implementation": "mlserver_sklearn.SKLearnModel"}
            model["parameters"] = {"uri": "model.joblib"}
            (folder / "settings.json").write_text(json.dumps(settings))
            (folder / "model-settings.json").write_text(json.dumps(model))
            return [programs("mlserver") / "mlserver", "start", "."]
    raise ValueError(server)
