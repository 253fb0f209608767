"""Fixtures that every part of the suite may use."""

import csv
import subprocess
import sys
from importlib.resources import files

import numpy as np
import pytest

import logitserve


@pytest.fixture
def cli(tmp_path):
    """Runs the real command in `tmp_path`, and checks its exit status."""

    def run(*arguments, status=0, **options):
        result = subprocess.run(
            [sys.executable, "-m", "logitserve", *map(str, arguments)],
            **{"cwd": tmp_path, "capture_output": True, "text": True, "timeout": 120, **options},
        )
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
