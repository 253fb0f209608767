"""The package as users install it, used from outside the checkout."""

import subprocess
import sys
import zipfile

import pytest

from tests.checkout import ROOT, copy_checkout
from tests.commands import free_port, serving_command

pytestmark = pytest.mark.external
UV = (sys.executable, "-m", "uv", "--quiet")


def run(*command, cwd):
    subprocess.run(command, cwd=cwd, check=True)


@pytest.fixture
def checkout(tmp_path):
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    return copy_checkout(tmp_path / "checkout")


def assert_it_trains_and_serves(folder):
    command, port = folder / "venv" / "bin" / "logitserve", free_port()
    run(command, "train", "--example", "iris", cwd=folder)
    with serving_command([command, "serve", "--port", str(port)], port, cwd=folder) as client:
        reply = client.post("/predict", json={"instances": [[5.1, 3.5, 1.4, 0.2]]})
        assert reply.json()["predictions"] == ["setosa"]
        assert client.get("/", headers={"Accept": "text/html"}).text.count("<script") > 0


def test_the_wheel_works_with_the_oldest_dependencies_that_it_allows(checkout, tmp_path):
    run(*UV, "build", "--out-dir", tmp_path, cwd=checkout)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert "logitserve/py.typed" in archive.namelist()
    oldest = ("--resolution", "lowest-direct", "-r", ROOT / "pyproject.toml")
    run(*UV, "pip", "install", "--python", "venv", *oldest, wheel, cwd=tmp_path)
    assert_it_trains_and_serves(tmp_path)


def test_pip_installs_it_from_git(checkout, tmp_path):
    author = ("-c", "user.name=test", "-c", "user.email=test@localhost")
    for arguments in (["init"], ["add", "."], [*author, "commit", "--quiet", "--message=All"]):
        run("git", *arguments, cwd=checkout)
    run("venv/bin/pip", "install", "--quiet", f"git+{checkout.as_uri()}", cwd=tmp_path)
    assert_it_trains_and_serves(tmp_path)
