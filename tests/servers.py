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
        return self.log_file.read_text()

    def predict(self, instances, **options):
        """The reply to a request that must succeed."""
        response = self.client.post("/predict", json={"instances": instances, **options})
        assert response.status_code == 200, response.text
        return response.json()


def wait_until(condition, seconds=30):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return value


@contextmanager
def serving(store, *arguments, workers=1, port=0, env=None, launcher=()):
    """Run `logitserve serve *arguments` on loopback. `env` adds to the environment."""
    command = [*launcher, sys.executable, "-m", "logitserve", "serve", *map(str, arguments)]
    command += ["--store", str(store), "--port", str(port), "--workers", str(workers)]
    environment = os.environ | {"LOGITSERVE_DRAIN_SECONDS": "0"} | (env or {})
    with tempfile.NamedTemporaryFile() as log:
        log_file = Path(log.name)
        process = subprocess.Popen(command, stderr=log, env=environment, start_new_session=True)
        try:
            url = wait_until(lambda: _url(process, log_file))
            with httpx.Client(base_url=url, trust_env=False, timeout=30) as client:
                client.get("/health").raise_for_status()
                yield Server(process, url, client, log_file)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextmanager
def hosted(app):
    """A client of an ASGI app that plain uvicorn runs in a thread of this process."""
    server = uvicorn.Server(uvicorn.Config(app, port=0, log_config=None, ws="none"))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        wait_until(lambda: server.started)
        port = server.servers[0].sockets[0].getsockname()[1]
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
            yield client
    finally:
        server.should_exit = True
        thread.join()


def _url(process, log_file):
    assert process.poll() is None, log_file.read_text()
    first, complete, _ = log_file.read_text().partition("\n")
    return complete and first.startswith("{") and json.loads(first)["url"]
