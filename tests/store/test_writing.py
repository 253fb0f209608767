import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import logitserve
from logitserve import store
from logitserve.errors import DamagedModel, InputError, UnknownModel
from logitserve.store.writing import promote, rollback
from tests.servers import limit

PUBLISH = "import sys, logitserve as L; L.publish(L.load('iris', sys.argv[1]), 'iris', sys.argv[2])"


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


def test_rollback_passes_over_deleted_versions_whose_numbers_are_not_used_again(publish, tmp_path):
    assert [publish(), publish(), publish(), publish(), publish(promote=False)] == [1, 2, 3, 4, 5]
    for version in (3, 5):
        shutil.rmtree(tmp_path / "iris" / str(version))
    assert [rollback("iris", tmp_path), rollback("iris", tmp_path), publish()] == [2, 1, 6]
    assert rollback("iris", tmp_path) == 1


def test_a_folder_that_cannot_be_read_is_no_model(publish, tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):
        if "lost+found" in str(path):  # Root could read it, whatever its mode.
            raise PermissionError(path)
        return real(path)

    publish()
    (tmp_path / "lost+found").mkdir()
    assert store.names(tmp_path) == ["iris"]
    monkeypatch.setattr(os, "scandir", scandir)
    assert store.names(tmp_path) == ["iris"]


@pytest.mark.parametrize("address", ["gs://bucket/models", Path("s3://bucket/models"), "s3://"])
def test_an_address_never_becomes_a_local_folder(iris_model, tmp_path, monkeypatch, address):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="s3://"):
        logitserve.publish(iris_model, "iris", address)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("earlier_versions", [0, 1])
def test_a_write_that_fails_leaves_the_store_as_it_was(
    publish, iris_store, tmp_path, earlier_versions
):
    for _ in range(earlier_versions):
        publish()
    before = contents(tmp_path)
    command = [sys.executable, "-c", limit("FSIZE", 1000) + PUBLISH, iris_store, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert "ResourceError: cannot write to the store" in result.stderr
    assert contents(tmp_path) == before
    assert publish() == earlier_versions + 1
