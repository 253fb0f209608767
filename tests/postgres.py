"""A real PostgreSQL server on loopback."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from tests.commands import free_port
from tests.servers import wait_until

USER, PASSWORD = "ann", "s3cr@t/pw:zq"


def address(port, password=None):
    return f"postgresql://{USER}:{password or quote(PASSWORD, safe='')}@127.0.0.1:{port}/postgres"


@contextmanager
def postgres(folder):
    """Gives the server's port. Debian keeps its programs off PATH."""
    path = [os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    initdb = shutil.which("initdb", path=os.pathsep.join(path))
    assert initdb, "these tests need PostgreSQL's server"
    programs, port = Path(initdb).resolve().parent, free_port()
    (folder / "password").write_text(PASSWORD)
    options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    if os.geteuid() == 0:  # It refuses to run as root.
        options["user"] = "nobody"
        shutil.chown(folder, "nobody")
    login = ["--username", USER, "--pwfile", "password", "--auth", "scram-sha-256"]
    subprocess.run(
        [initdb, "--no-sync", "-E", "UTF8", "--no-locale", *login, "data"], check=True, **options
    )
    settings = ["-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
    server = subprocess.Popen([programs / "postgres", *settings], **options)
    try:
        ready = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
        wait_until(lambda: subprocess.run(ready).returncode == 0)
        yield port
    finally:
        server.send_signal(signal.SIGINT)  # Which waits for no client.
        server.wait()
