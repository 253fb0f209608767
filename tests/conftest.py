"""Fixtures that every part of the suite may use."""

import csv
import os
import subprocess
import tempfile
from importlib.resources import files
from pathlib import Path
from uuid import uuid4

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

import logitserve
from tests.servers import PATIENCE, command_line

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
# It would also draw literals from whichever modules earlier tests happened to import.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture
def cli(tmp_path):
    """Runs the real command in `tmp_path`, and checks its exit status."""

    def run(*arguments, status=0, prelude="", **options):
        usual = {"cwd": tmp_path, "capture_output": True, "text": True, "timeout": 5 * PATIENCE}
        result = subprocess.run(command_line(*arguments, prelude=prelude), **usual | options)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def iris():
    text = (files("logitserve") / "examples" / "iris.csv").read_text()
    _, *rows = csv.reader(text.splitlines())
    return np.array([row[:4] for row in rows], dtype=float), np.array([row[4] for row in rows])


@pytest.fixture(scope="session")
def iris_model(iris):
    return logitserve.fit(*iris)


@pytest.fixture(scope="session")
def iris_store(iris_model, tmp_path_factory):
    """A store whose only model is `iris_model`, named iris. Tests must not change it."""
    store = tmp_path_factory.mktemp("store")
    logitserve.publish(iris_model, "iris", store)
    return store


@pytest.fixture(scope="session")
def s3_port():
    from tests.s3 import seaweedfs

    with tempfile.TemporaryDirectory() as folder, seaweedfs(Path(folder)) as port:
        yield port


@pytest.fixture
def s3(s3_port, monkeypatch):
    """An empty place on a real S3 server, with the environment set for it. Mark tests external."""
    from tests.s3 import BUCKET, Place, client, environment

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in environment(s3_port).items():
        monkeypatch.setenv(name, value)
    prefix = uuid4().hex
    return Place(f"s3://{BUCKET}/{prefix}", client(s3_port, prefix), s3_port)


@pytest.fixture
def s3_proxy(s3, monkeypatch):
    """Sends the product's requests to `s3` through a Proxy."""
    from tests.s3 import Proxy

    with Proxy(s3.port) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{proxy.server_port}")
        yield proxy
        proxy.shutdown()
