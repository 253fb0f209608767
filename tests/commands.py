"""Servers started by a command line of any kind, on a port chosen beforehand."""

import os
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from itertools import count

import httpx

from tests.servers import PATIENCE, client_of, wait_until

# Below the ports that the kernel hands out, and apart from those of other test processes.
_ports = count(10_000 + os.getpid() % 200 * 100)


def free_port():
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := next(_ports))):
            return port


@contextmanager
def serving_command(command, port, seconds=PATIENCE, **options):
    """Runs `command`, and gives a client of it once /health answers."""

    def healthy():
        assert process.poll() is None, f"{command} exited with {process.returncode}"
        with suppress(httpx.TransportError):
            return client.get("/health").is_success

    process = subprocess.Popen(command, start_new_session=True, **options)
    try:
        with client_of(f"http://127.0.0.1:{port}") as client:
            wait_until(healthy, seconds)
            yield client
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait(PATIENCE)
        wait_until(lambda: not _is_open(port))


def _is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
