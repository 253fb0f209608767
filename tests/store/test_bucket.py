"""What is particular to a store on S3."""

import json
import multiprocessing
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import logitserve
from logitserve import store
from logitserve.errors import InputError, ResourceError
from logitserve.store.history import History
from logitserve.store.writing import promote, rollback
from tests.servers import PATIENCE, serving, wait_until

pytestmark = pytest.mark.external
ROW = [5.1, 3.5, 1.4, 0.2]


@pytest.fixture
def publish(iris_model, s3):
    return lambda **options: logitserve.publish(iris_model, "iris", s3.address, **options)


def test_the_commands_work_on_a_bucket(cli, s3, tmp_path):
    train = ("train", "--example", "iris", "--store", s3.address + "/", "--json")
    assert json.loads(cli(*train).stdout)["path"] == f"{s3.address}/iris/1"
    assert json.loads(cli(*train).stdout)["promoted"]
    cli("rollback", "iris", "--store", s3.address)
    (listed,) = json.loads(cli("models", "--json", "--store", s3.address).stdout)
    assert (listed["current"], len(listed["versions"])) == (1, 2)
    assert bytes(s3.files.get("iris/CURRENT").bytes()) == b"1\n"
    assert not list(tmp_path.iterdir())


def test_eight_writers_each_get_a_whole_version_and_the_last_is_live(s3, iris_store):
    script = (
        "import sys, logitserve as L; model = L.load('iris', sys.argv[1]); input()\n"
        "print(*(L.publish(model, 'iris', sys.argv[2]) for _ in range(2)))"
    )
    command = [sys.executable, "-c", script, iris_store, s3.address]
    writers = [subprocess.Popen(command, stdin=-1, stdout=-1, text=True) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        printed = " ".join(pool.map(lambda writer: writer.communicate("\n")[0], writers))
    numbers = sorted(map(int, printed.split()))
    assert len(set(numbers)) == 16
    assert store.versions("iris", s3.address) == numbers
    assert all(store.load("iris", s3.address, number) for number in numbers)
    history = History("iris", s3.address).versions
    assert history == sorted(set(history))
    assert history[-1] == numbers[-1]


def test_rollbacks_at_once_go_back_one_at_a_time(publish, s3):
    for _ in range(6):
        publish()
    with ThreadPoolExecutor(4) as pool:
        reached = set(pool.map(lambda _: rollback("iris", s3.address), range(4)))
    assert reached == set(range(min(reached), 6))
    assert store.current_version("iris", s3.address) == min(reached)
    assert rollback("iris", s3.address) == min(reached) - 1


def test_a_lost_reply_does_not_roll_back_twice(publish, s3, s3_proxy):
    assert [publish(), publish(), publish()] == [1, 2, 3]
    lost = []

    def lose_one(request):
        if request.method == "PUT" and request.path.endswith("CURRENT") and not lost:
            request.lose_reply = True
            lost.append(request)

    s3_proxy.before = lose_one
    assert rollback("iris", s3.address) == 2
    assert lost
    assert History("iris", s3.address).versions == [1, 2, 3, 2]


@pytest.mark.parametrize("part", ["list-type=2", "weights.npz", "CURRENT"])
def test_a_reply_cut_short_is_an_error_and_never_an_answer(publish, s3, s3_proxy, part):
    assert [publish(), publish()] == [1, 2]
    s3_proxy.before = lambda r: setattr(r, "cut", r.method == "GET" and part in r.path)
    for work in (publish, lambda: rollback("iris", s3.address)):
        with pytest.raises(ResourceError, match="cannot use s3://"):
            work()
    s3_proxy.before = lambda request: None
    assert store.versions("iris", s3.address) == [1, 2]
    assert store.current_version("iris", s3.address) == 2


def test_a_listing_of_over_a_thousand_keys_is_paged(publish, s3, s3_proxy):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: s3.files.put(f"iris/{n}/manifest.json", b"{}"), range(1, 1051)))
    assert store.versions("iris", s3.address) == list(range(1, 1051))
    assert len(s3_proxy.requests) == 2
    assert publish() == 1051


@pytest.mark.parametrize("condition", ["if-match", "if-none-match"])
def test_a_server_that_ignores_a_condition_is_refused(publish, s3, s3_proxy, condition):
    def ignore(request):
        if request.headers.pop(condition, None):
            del request.headers["authorization"]

    s3_proxy.before = ignore
    with pytest.raises(InputError, match="ignores the conditions"):
        publish()
    assert store.names(s3.address) == []


def test_a_wrong_key_or_bucket_is_named_and_the_secret_is_not(s3, monkeypatch):
    with pytest.raises(InputError, match="no such bucket"):
        store.load("iris", "s3://absent/models")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    with pytest.raises(InputError, match="access is denied") as refusal:
        store.load("iris", s3.address)
    assert "wrong-secret" not in str(refusal.value)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_is_refused_rather_than_left_to_hang(publish, s3):
    publish()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        loading = pool.apply_async(store.versions, ["iris", s3.address])
        with pytest.raises(ResourceError, match="forked"):
            loading.get(PATIENCE)


def test_workers_share_one_check_and_outlast_the_bucket(publish, s3, s3_proxy, tmp_path):
    assert [publish(), publish(promote=False)] == [1, 2]
    with serving(s3.address, workers=3, env={"TMPDIR": str(tmp_path)}) as server:

        def stale():
            return 'logitserve_model_stale{model="iris"} 1.0' in server.client.get("/metrics").text

        began = time.monotonic()
        s3_proxy.requests.clear()
        wait_until(lambda: len(s3_proxy.requests) >= 2)
        assert len(s3_proxy.requests) <= time.monotonic() - began + 1
        assert {(r.method, os.path.split(r.path)[1]) for r in s3_proxy.requests} == {
            ("HEAD", "CURRENT")
        }
        promote("iris", 2, s3.address)
        s3_proxy.requests.clear()
        wait_until(lambda: server.log().count("Loaded iris version 2") == 3)
        assert sum(request.path.endswith("weights.npz") for request in s3_proxy.requests) <= 1

        mended = threading.Event()
        for fault in (lambda r: setattr(r, "refuse", True), lambda r: mended.wait(PATIENCE)):
            mended.clear()
            s3_proxy.before = fault
            wait_until(stale)
            assert server.predict([ROW])["version"] == 2
            s3_proxy.before = lambda request: None
            mended.set()
            wait_until(lambda: not stale())
        assert 'reason="unreachable"' in server.client.get("/metrics").text
        server.process.terminate()
        server.process.wait(PATIENCE)
    assert not list(tmp_path.glob("logitserve-*"))


def test_a_pinned_version_is_served_from_a_bucket(publish, s3, tmp_path):
    assert [publish(), publish()] == [1, 2]
    with serving(s3.address, "iris", "--version", 1, env={"TMPDIR": str(tmp_path)}) as server:
        assert server.predict([ROW])["version"] == 1
