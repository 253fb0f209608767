import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import logitserve
from logitserve import store
from logitserve.errors import DamagedModel, InputError, UnknownModel
from logitserve.store.writing import promote, rollback

PUBLISH = "import sys, logitserve as L; L.publish(L.load('iris', sys.argv[1]), 'iris', sys.argv[2])"

# Forks one publisher for each step, and has it die at that step. Prints how many steps there are.
KILL_AT_EACH_STEP = """
import itertools, os, shutil, signal, sys
from logitserve import load, publish

model = load("iris", sys.argv[1])
for step in itertools.count():
    store = shutil.copytree(sys.argv[1], f"{sys.argv[2]}/{step}")
    if os.fork() == 0:
        flushes = itertools.count()
        os.fsync = lambda _: next(flushes) == step and os.kill(os.getpid(), signal.SIGKILL)
        publish(model, "iris", store)
        os._exit(0)
    if os.wait()[1] == 0:
        break
print(step)
"""


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def publish(iris_model, tmp_path):
    return lambda **options: logitserve.publish(iris_model, "iris", tmp_path, **options)


def test_rollback_skips_a_version_that_was_only_stored(publish, tmp_path):
    assert [publish(), publish(promote=False), publish()] == [1, 2, 3]
    assert rollback("iris", tmp_path) == 1
    assert (tmp_path / "iris" / "CURRENT").read_text() == "1\n"
    assert (tmp_path / "iris" / "HISTORY").read_text() == "1\n3\n1\n"


def test_each_rollback_goes_further_back(publish, tmp_path):
    assert [publish(), publish(), publish()] == [1, 2, 3]
    assert rollback("iris", tmp_path) == 2
    assert publish() == 4
    assert [rollback("iris", tmp_path), rollback("iris", tmp_path)] == [2, 1]
    with pytest.raises(InputError, match="no earlier live version"):
        rollback("iris", tmp_path)


def test_rollback_undoes_the_promotion_of_an_older_version(publish, tmp_path):
    assert [publish(), publish()] == [1, 2]
    promote("iris", 1, tmp_path)
    promote("iris", 1, tmp_path)
    assert rollback("iris", tmp_path) == 2


def test_rollback_follows_an_edit_of_current_by_hand(publish, tmp_path):
    assert [publish(), publish(promote=False)] == [1, 2]
    (tmp_path / "iris" / "CURRENT").write_text("2")
    assert rollback("iris", tmp_path) == 1


def test_a_damaged_or_unknown_version_never_goes_live(publish, tmp_path):
    assert [publish(), publish()] == [1, 2]
    (tmp_path / "iris" / "1" / "weights.npz").write_bytes(b"")
    before = contents(tmp_path)
    with pytest.raises(DamagedModel):
        rollback("iris", tmp_path)
    with pytest.raises(DamagedModel):
        promote("iris", 1, tmp_path)
    with pytest.raises(UnknownModel, match="no version 3"):
        promote("iris", 3, tmp_path)
    assert contents(tmp_path) == before


def test_promote_mends_a_damaged_current(publish, tmp_path):
    publish()
    (tmp_path / "iris" / "CURRENT").write_bytes(b"\0\0")
    with pytest.raises(DamagedModel, match="CURRENT"):
        store.load("iris", tmp_path)
    promote("iris", 1, tmp_path)
    assert store.current_version("iris", tmp_path) == 1


def test_a_model_with_no_live_version_says_how_to_promote_one(publish, tmp_path):
    publish(promote=False)
    with pytest.raises(UnknownModel, match="logitserve promote iris 1 --store"):
        store.load("iris", tmp_path)


def test_the_number_of_a_deleted_version_that_was_live_is_not_used_again(publish, tmp_path):
    assert [publish(), publish(), rollback("iris", tmp_path)] == [1, 2, 1]
    shutil.rmtree(tmp_path / "iris" / "2")
    assert publish() == 3


def test_the_stamp_changes_when_files_are_replaced_with_the_same_times(iris_store, tmp_path):
    for copy in ("a", "b"):
        shutil.copytree(iris_store, tmp_path / copy)
    assert store.stamp("iris", tmp_path / "a", 1) == store.stamp("iris", tmp_path / "a", 1)
    assert store.stamp("iris", tmp_path / "a", 1) != store.stamp("iris", tmp_path / "b", 1)


@pytest.mark.parametrize(
    "name", ["../x", "a/b", "a\\b", "/x", "..", ".x", "-x", "", "a\n", "a" * 300]
)
def test_a_name_that_is_not_one_plain_folder_is_refused(iris_model, tmp_path, name):
    with pytest.raises(InputError, match="cannot be a model's name"):
        logitserve.publish(iris_model, name, tmp_path / "store")
    with pytest.raises(InputError, match="cannot be a model's name"):
        logitserve.load(name, tmp_path / "store")
    assert not list(tmp_path.iterdir())


def test_a_store_that_is_a_file_is_refused(iris_model, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="not a folder"):
        logitserve.publish(iris_model, "iris", tmp_path / "file" / "store")


def test_publishers_at_once_each_get_a_whole_version(publish, iris_store, tmp_path):
    command = [sys.executable, "-c", PUBLISH, iris_store, tmp_path]
    others = [subprocess.Popen(command) for _ in range(2)]
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: publish(), range(8)))) == 8
    assert [process.wait() for process in others] == [0, 0]
    assert (tmp_path / "iris" / "HISTORY").read_text().split() == [str(n) for n in range(1, 11)]
    assert all(store.load("iris", tmp_path, version) for version in range(1, 11))


def test_a_publisher_killed_at_any_step_leaves_a_working_store(iris_model, iris_store, tmp_path):
    steps = subprocess.check_output([sys.executable, "-c", KILL_AT_EACH_STEP, iris_store, tmp_path])
    seen = set()
    for folder in (tmp_path / str(step) for step in range(int(steps))):
        stored, live = store.versions("iris", folder), store.current_version("iris", folder)
        seen.add((len(stored), live))
        assert all(store.load("iris", folder, version) for version in stored)
        assert logitserve.publish(iris_model, "iris", folder) == len(stored) + 1
        assert rollback("iris", folder) == live
        assert not list(folder.glob("iris/.*"))
    assert seen == {(1, 1), (2, 1), (2, 2)}


@pytest.mark.parametrize("earlier_versions", [0, 1])
def test_a_write_that_fails_leaves_the_store_as_it_was(
    publish, iris_store, tmp_path, earlier_versions
):
    for _ in range(earlier_versions):
        publish()
    before = contents(tmp_path)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); "
    command = [sys.executable, "-B", "-c", limit + PUBLISH, iris_store, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert "ResourceError: cannot write to the store" in result.stderr
    assert contents(tmp_path) == before
    assert publish() == earlier_versions + 1
