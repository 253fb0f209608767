"""Real `logitserve serve` processes, for tests."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx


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
        time.sleep(0.02)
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


def _url(process, log_file):
    assert process.poll() is None, log_file.read_text()
    first, complete, _ = log_file.read_text().partition("\n")
    return complete and first.startswith("{") and json.loads(first)["url"]
