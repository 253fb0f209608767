"""Real servers, for tests."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import uvicorn

# Seconds to wait for what is sure to come. Only a test that fails waits so long.
PATIENCE = 120


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    client: httpx.Client
    log_file: Path

    @property
    def port(self):
        return httpx.URL(self.url).port

    def log(self):
        return whole_lines(self.log_file)

    def roaming_client(self):
        """Each of its requests has a new connection, which any worker may take."""
        return client_of(self.url, headers={"connection": "close"})

    def predict(self, instances, **options):
        """The reply to a request that must succeed."""
        response = self.client.post("/predict", json={"instances": instances, **options})
        assert response.status_code == 200, response.text
        return response.json()


def whole_lines(file):
    """The text of a file whose last line may still be being written."""
    content = file.read_bytes()
    return content[: content.rfind(b"\n") + 1].decode()


def client_of(url, **options):
    """For one thread at a time: httpx can close a connection that another thread has just taken."""
    return httpx.Client(base_url=url, trust_env=False, timeout=PATIENCE, **options)


def command_line(*arguments, prelude=""):
    """`logitserve *arguments`, in a process that first runs the Python code in `prelude`."""
    start = ["-c", f"{prelude}\nfrom logitserve.cli import main\nmain()"]
    return [sys.executable, *(start if prelude else ["-m", "logitserve"]), *map(str, arguments)]


def limit(resource, most):
    """A prelude. Under a limit on file sizes, Python would leave .pyc files that are cut off."""
    return (
        "import resource, sys; sys.dont_write_bytecode = True\n"
        f"resource.setrlimit(resource.RLIMIT_{resource}, ({most}, {most}))\n"
    )


def wait_until(condition, seconds=PATIENCE):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return value


@contextmanager
def serving(store, *arguments, workers=1, port=0, env=None, prelude=""):
    """Run `logitserve serve *arguments` on loopback. `env` adds to the environment."""
    command = command_line("serve", *arguments, prelude=prelude)
    command += ["--store", str(store), "--port", str(port), "--workers", str(workers)]
    environment = os.environ | {"LOGITSERVE_DRAIN_SECONDS": "0"} | (env or {})
    with tempfile.NamedTemporaryFile() as log:
        log_file = Path(log.name)
        process = subprocess.Popen(command, stderr=log, env=environment, start_new_session=True)
        try:
            url = wait_until(lambda: _url(process, log_file))
            with client_of(url) as client:
                client.get("/health").raise_for_status()
                yield Server(process, url, client, log_file)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextmanager
def hosted(app):
    """A client of an ASGI app that plain uvicorn runs in a thread of this process."""
    config = uvicorn.Config(app, port=0, log_config=None, ws="none", timeout_keep_alive=PATIENCE)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        wait_until(lambda: server.started)
        port = server.servers[0].sockets[0].getsockname()[1]
        with client_of(f"http://127.0.0.1:{port}") as client:
            yield client
    finally:
        server.should_exit = True
        thread.join()


def _url(process, log_file):
    assert process.poll() is None, log_file.read_text()
    first, complete, _ = log_file.read_text().partition("\n")
    return complete and first.startswith("{") and json.loads(first)["url"]
