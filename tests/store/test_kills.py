"""A writer that dies at any step leaves the store as it was before, or as it would be after."""

import itertools
import json
import subprocess
import sys

import pytest

import logitserve
from logitserve import store
from logitserve.cli.train import IRIS
from logitserve.store.history import History
from logitserve.store.writing import promote, rollback

# Each command, and what has been live after it: now, then what each rollback would reach.
BEFORE = [4, 2, 1]
COMMANDS = {
    "train": (["train", "--example", "iris", "--terms", "linear"], [6, 4, 2, 1]),
    "promote": (["promote", "iris", "5"], [5, 4, 2, 1]),
    "rollback": (["rollback", "iris"], [2, 1]),
}
# Forks the command once for each call that changes a file, and kills it there.
KILL_AT_EACH_STEP = """
import itertools, json, os, shutil, signal, sys
from logitserve.cli import app

WRITES = {"open", "os.mkdir", "os.rename", "os.remove", "os.rmdir"}
source, folder, command = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
# Once here, so that the children have nothing to import.
app([*command, "--store", shutil.copytree(source, f"{folder}-warm")], standalone_mode=False)
for step in itertools.count():
    store = shutil.copytree(source, f"{folder}/{step}")
    if os.fork() == 0:
        calls = itertools.count()
        def die(event, arguments):
            reads = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if event in WRITES and not reads and store in str(arguments[0]) and next(calls) == step:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(die)
        app([*command, "--store", store], standalone_mode=False)
        os._exit(0)
    if not os.WIFSIGNALED(status := os.wait()[1]):
        break
sys.exit(status)
"""


@pytest.fixture(scope="module")
def model():
    return logitserve.fit(IRIS, target="species", terms="linear")


def prepare(model, place):
    """1, 2 and 3 went live; 3 was rolled back; 4 is live, and 5 only stored."""
    for version in range(1, 6):
        logitserve.publish(model, "iris", place, promote=version < 5)
        if version == 3:
            rollback("iris", place)


def state(place):
    assert all(store.load("iris", place, version) for version in store.versions("iris", place))
    return [store.current_version("iris", place), *History("iris", place).earlier()]


def check_that_work_goes_on(model, place):
    """Whatever was left half done changes nothing that comes later."""
    before, stored = state(place), store.versions("iris", place)
    promote("iris", 1, place)
    assert rollback("iris", place) == before[0]
    assert (version := logitserve.publish(model, "iris", place)) > max(stored)
    assert state(place) == [version, *before]


@pytest.mark.parametrize(("command", "after"), COMMANDS.values(), ids=COMMANDS)
def test_in_a_folder(model, tmp_path, command, after):
    prepare(model, tmp_path / "source")
    script = [sys.executable, "-W", "ignore", "-c", KILL_AT_EACH_STEP]
    arguments = [tmp_path / "source", tmp_path / "killed", json.dumps(command)]
    subprocess.run([*script, *arguments], check=True, capture_output=True)
    places = sorted((tmp_path / "killed").iterdir(), key=lambda path: int(path.name))
    assert len(places) > 8
    assert [key for key, _ in itertools.groupby(map(state, places))] == [BEFORE, after]
    for place in places:
        check_that_work_goes_on(model, place)
        assert not list(place.glob("iris/.*"))


@pytest.mark.external
@pytest.mark.parametrize(("command", "after"), COMMANDS.values(), ids=COMMANDS)
def test_in_a_bucket(model, s3, s3_proxy, tmp_path, command, after):
    prepare(model, source := tmp_path / "source")
    states = []
    for step in itertools.count():
        for path in filter(lambda path: path.is_file(), source.rglob("*")):
            s3.files.put(f"{step}/{path.relative_to(source)}", path.read_bytes())
        place, writes = f"{s3.address}/{step}", itertools.count()

        def kill(request, writes=writes, step=step):
            if request.method == "PUT" and "/iris/" in request.path and next(writes) == step:
                writer.kill()
                request.refuse = True

        s3_proxy.before = kill
        arguments = [sys.executable, "-m", "logitserve", *command, "--store", place]
        status = (writer := subprocess.Popen(arguments, stdout=subprocess.DEVNULL)).wait()
        s3_proxy.before = lambda request: None
        states.append(state(place))
        check_that_work_goes_on(model, place)
        if status != -9:
            break
    assert status == 0
    assert [key for key, _ in itertools.groupby(states)] == [BEFORE, after]
