"""Servers started by a command line of any kind, on a port chosen beforehand."""

import os
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress

import httpx

from tests.servers import wait_until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving_command(command, port, seconds=30, **options):
    """Runs `command`, and gives its URL once /health answers."""
    url = f"http://127.0.0.1:{port}"

    def healthy():
        assert process.poll() is None, f"{command} exited with {process.returncode}"
        with suppress(httpx.TransportError):
            return client.get("/health").is_success

    process = subprocess.Popen(command, start_new_session=True, **options)
    try:
        with httpx.Client(base_url=url, trust_env=False) as client:
            wait_until(healthy, seconds)
        yield url
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait(30)
        wait_until(lambda: not _is_open(port))


def _is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
