"""Against a real scheduler and worker processes, on loopback."""

import itertools
import json
import os
import pickle
import socket
import subprocess
import sys
from contextlib import closing
from functools import partial
from operator import methodcaller

import distributed
import numpy as np
import pytest

from logitserve.errors import InputError, ResourceError
from logitserve.evaluation.evaluate import quality_on_files
from logitserve.execution.machine import usable_cpus
from logitserve.execution.memory import MemoryBudget
from logitserve.execution.resources import claim
from logitserve.ingest.files import open_dataset
from logitserve.io.options import Reading, Roles
from logitserve.training.data_stats import data_stats_of
from tests.commands import free_port
from tests.execution.runs import CASES, assert_same, assert_same_curves, in_memory, train
from tests.servers import PATIENCE, wait_until


class Dask:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.address = f"tcp://127.0.0.1:{(port := free_port())}"
        self._start("scheduler", "--port", str(port))

    def add_worker(self, **environment):
        options = "--no-nanny", "--nthreads", "1", "--local-directory", self.folder
        return self._start("worker", self.address, *options, **environment)

    def await_workers(self, count):
        with distributed.Client(self.address, timeout=PATIENCE) as client:
            wait_until(lambda: len(client.nthreads()) == count)

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()

    def _start(self, *arguments, **environment):
        loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        command = [sys.executable, "-m", "dask", *arguments, *loopback]
        self.processes.append(subprocess.Popen(command, env={**os.environ, **environment}))
        return self.processes[-1]


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with closing(Dask(tmp_path_factory.mktemp("dask"))) as dask:
        dask.workers = [dask.add_worker(), dask.add_worker()]
        yield dask


@pytest.fixture
def resources(dask):
    dask.await_workers(2)
    with claim(None, dask.address) as resources:
        yield resources


@pytest.mark.parametrize(("case", "memory"), list(zip(CASES, [None, None, "1MiB"], strict=True)))
def test_a_cluster_agrees_with_memory(dask, folders, case, memory):
    name, settings = CASES[case]
    dask.await_workers(2)
    with claim(memory, dask.address) as resources:
        model = train(folders[name], settings, resources)
    assert_same(model, in_memory(folders[name], settings))


def test_a_worker_with_no_labelled_row_is_left_out(resources, tmp_path):
    (tmp_path / "0.csv").write_text("x,weight,grade\n" + "1,1,\n" * 6)
    (tmp_path / "1.csv").write_text("x,weight,grade\n1,1,a\n5,1,b\n2,1,a\n1,1,b\n")
    settings = CASES["dense-chosen-C"][1]
    assert_same(train(tmp_path, settings, resources), in_memory(tmp_path, settings))


def test_rows_stay_on_the_workers_which_keep_to_their_threads(resources, folders):
    cluster = resources.cluster
    with open_dataset([folders["dense"]], Reading(), Roles("grade"), resources) as dataset:
        remote = dataset.encode(dataset.design, np.float64).remote
        blocks = list(remote.gather(methodcaller("sum", len)))
        # What Dask would move or spill is the way to make the blocks, not the blocks.
        moved = cluster.client.gather(remote.futures)
        assert len(pickle.dumps(moved)) < dataset.rows * dataset.design.width
        holders = cluster.client.who_has(remote.futures).values()
    assert len(blocks) == len({worker for (worker,) in holders}) == 2
    assert list(cluster.run([usable_cpus] * 2)) == [1, 1]


def test_blocks_that_dask_moves_are_read_again_where_they_land(resources, folders):
    client = resources.cluster.client
    with open_dataset([folders["dense"]], Reading(), Roles("grade"), resources) as dataset:
        mapped = dataset.encode(dataset.design, np.float64).map(list)
        call = methodcaller("call", pickle.dumps(partial(data_stats_of, classes=3)))
        here, there = (
            client.submit(call, mapped.remote.futures[0], workers=[worker], pure=False).result()
            for worker in resources.cluster.threads
        )
    np.testing.assert_equal(pickle.loads(there), pickle.loads(here))


def test_workers_score_the_test_rows(resources, folders):
    name, settings = CASES["sparse-balanced"]
    arguments = in_memory(folders[name], settings), [folders[name]], Reading()
    quality, notes = quality_on_files(*arguments, resources.cluster)
    expected, expected_notes = quality_on_files(*arguments, None)
    assert (quality.rows, notes) == (expected.rows, expected_notes)
    assert quality.log_loss == pytest.approx(expected.log_loss, rel=1e-12)
    np.testing.assert_array_equal(quality.by_class, expected.by_class)


def test_a_bad_row_is_named_by_its_line(resources, tmp_path):
    (tmp_path / "a.csv").write_text("x,weight,grade\n1,1,a\n2,1\n3,1,b\n")
    with pytest.raises(InputError, match=r"a\.csv, line 3"):
        train(tmp_path, CASES["dense-chosen-C"][1], resources)


@pytest.mark.parametrize(
    ("change", "found"), [(os.remove, "no"), (lambda p: os.truncate(p, 9), "another")]
)
def test_a_worker_must_see_the_same_file(resources, tmp_path, change, found):
    (path := tmp_path / "a.csv").write_text("x,grade\n1,a\n5,b\n2,a\n")
    resources.cluster.budget = MemoryBudget(1)  # So the file is read twice.
    with open_dataset([path], Reading(), Roles("grade"), resources) as dataset:
        change(path)
        with pytest.raises(InputError, match=f"finds {found} file at {path}"):
            dataset.encode(dataset.design, np.float64).sum(len)


def test_a_killed_worker_changes_nothing(dask, resources, folders, monkeypatch):
    name, settings = CASES["dense-l1-ovr"]
    rounds, wait, doomed = itertools.count(), distributed.wait, dask.workers.pop(0)

    def wait_after_a_death(*arguments):
        if next(rounds) == 10:
            doomed.kill()
        return wait(*arguments)

    expected = train(folders[name], settings, resources)
    monkeypatch.setattr(distributed, "wait", wait_after_a_death)
    model = train(folders[name], settings, resources)
    dask.workers.append(dask.add_worker())
    assert doomed.poll() is not None
    assert model.record.objective == expected.record.objective
    np.testing.assert_array_equal(model.coef, expected.coef)


def test_a_worker_of_another_version_is_refused_whenever_it_joins(dask, resources, tmp_path):
    (metadata := tmp_path / "logitserve-0.0.1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: logitserve\nVersion: 0.0.1\n")
    cluster, refusal = resources.cluster, r"has logitserve 0\.0\.1, but"
    old = dask.add_worker(PYTHONPATH=os.pathsep.join([str(tmp_path), *sys.path]))
    try:
        dask.await_workers(3)
        with pytest.raises(ResourceError, match=refusal), claim(None, dask.address):
            pass
        cluster.threads = dict.fromkeys(set(cluster.client.nthreads()) - set(cluster.threads), 1)
        with pytest.raises(ResourceError, match=refusal):
            list(cluster.run([usable_cpus]))
    finally:
        old.kill()


def test_losing_every_worker_or_the_scheduler_is_an_error_and_no_hang(tmp_path, monkeypatch):
    monkeypatch.setattr("logitserve.execution.cluster.PATIENCE_SECONDS", 1)
    with closing(Dask(tmp_path)) as dask:
        worker = dask.add_worker()
        dask.await_workers(1)
        with claim(None, dask.address) as resources:
            worker.kill()
            with pytest.raises(ResourceError, match="no worker for 1 s"):
                list(resources.cluster.run([usable_cpus]))
            client = resources.cluster.client
            wait_for_workers = client.wait_for_workers

            def wait_after_a_death(*arguments, **options):
                dask.close()
                wait_for_workers(*arguments, **options)

            monkeypatch.setattr(client, "wait_for_workers", wait_after_a_death)
            for _ in range(2):  # As it happens, and afterwards.
                with pytest.raises(ResourceError, match="scheduler was lost"):
                    list(resources.cluster.run([usable_cpus]))


@pytest.mark.parametrize("listens", [False, True])
def test_an_unreachable_scheduler_is_a_clear_error(monkeypatch, listens):
    monkeypatch.setattr("logitserve.execution.connecting.CONNECT_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        if listens:
            deaf.listen()
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ResourceError, match=f"answered at {address}"), claim(None, address):
            pass


@pytest.mark.parametrize("address", ["", "127.0.0.1:port", "nonsense://127.0.0.1:1"])
def test_what_is_no_address_is_refused(address):
    with pytest.raises(InputError, match="takes `local` or an address"), claim(None, address):
        pass


def test_the_command_starts_a_cluster_of_its_own(cli, folders, tmp_path):
    options = "--target", "grade", "--C", "1", "--test", folders["dense"], "--json"
    (scratch := tmp_path / "scratch").mkdir()
    environment = {**os.environ, "TMPDIR": str(scratch)}
    alone, shared = (
        json.loads(cli("train", folders["dense"], *options, *more, env=environment).stdout)
        for more in ([], ["--cluster", "local"])
    )
    assert shared["objective"] == pytest.approx(alone["objective"], rel=1e-6)
    assert shared["log_loss"] == pytest.approx(alone["log_loss"], abs=1e-4)
    assert not list(scratch.iterdir())


def test_curves_and_pairs_agree_with_memory(resources, tmp_path):
    assert_same_curves(resources, tmp_path)
