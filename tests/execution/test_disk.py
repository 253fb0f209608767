import json
import mmap
import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from logitserve.errors import InputError
from logitserve.execution import scratch
from logitserve.execution.blocks import Block
from logitserve.execution.memory import MemoryBudget
from logitserve.execution.resources import Resources
from logitserve.execution.spilling import SpillingShards
from logitserve.ingest.files import open_dataset
from logitserve.io.options import Reading, Roles
from logitserve.io.sources.parquet import read_row_group
from tests.execution.runs import CASES, assert_same, assert_same_curves, in_memory, train
from tests.servers import command_line, limit, wait_until

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


class NoRoom(MemoryBudget):
    """Everything goes to disk, in batches and runs of a few hundred rows."""

    working = 2**19
    solver = design = 2**25


NO_ROOM = Resources(NoRoom(0))


def scratch_files(process):
    """Linux shows a file that has no name as # and its number."""
    return {each.path for each in process.memory_maps() if "/#" in each.path}


@pytest.mark.parametrize("case", CASES)
def test_disk_agrees_with_memory(folders, case):
    name, settings = CASES[case]
    assert_same(train(folders[name], settings, NO_ROOM), in_memory(folders[name], settings))


@linux
def test_mapped_shards_share_features_and_their_files_go_with_them():
    def doubled(shard):
        return [replace(block, weights=2.0 * block.labels) for block in shard]

    before = scratch_files(psutil.Process())
    rows = np.random.default_rng(0).normal(size=(9, 2**15, 5))
    shards = SpillingShards((Block(r, np.arange(len(r)), None, 0) for r in rows), NO_ROOM.budget)
    mapped = shards.map(doubled)
    np.testing.assert_array_equal([block.features for block in mapped.blocks], rows)
    assert all(a.features is b.features for a, b in zip(shards.blocks, mapped.blocks, strict=True))
    assert all(isinstance(block.weights.base, mmap.mmap) for block in mapped.blocks)
    assert mapped.sum(lambda shard: sum(block.weights[1] for block in shard)) == 18
    files = scratch_files(psutil.Process()) - before
    assert files
    assert not any(each.rss for each in psutil.Process().memory_maps() if each.path in files)
    del shards, mapped
    assert not files & scratch_files(psutil.Process())


def test_a_row_group_read_in_slabs_is_the_same(tmp_path):
    numbers = np.arange(1000)
    names = pa.array(map("n{}".format, numbers // 90)).dictionary_encode()
    table = pa.table({"a.b": numbers, "a": names, "v": [[n, 1] for n in numbers], "s": numbers / 3})
    pq.write_table(table, tmp_path / "wide.parquet", row_group_size=600)
    with pq.ParquetFile(tmp_path / "wide.parquet") as file:
        batches = list(read_row_group(file, 1, 64, memory=1))
    assert pa.Table.from_batches(batches).to_pylist() == table[600:].to_pylist()


def test_a_file_that_changes_between_passes_is_refused(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("x,grade\n1,a\n5,b\n2,a\n")
    with open_dataset([path], Reading(), Roles("grade"), NO_ROOM) as dataset:
        path.write_text("x,grade\n1,a\n5,b\n2,a\n7,c\n")
        with pytest.raises(InputError, match="changed while"):
            dataset.encode(dataset.design, np.float64)


@pytest.mark.parametrize(
    ("kind", "given", "expected", "warned"),
    [
        ("ext4", "", "/tmp", False),
        ("tmpfs", "", "/var/tmp", False),
        ("tmpfs", "/tmp/a", "/tmp/a", True),
    ],
)
@linux
def test_scratch_avoids_memory(tmp_path, monkeypatch, caplog, kind, given, expected, warned):
    (tmp_path / "mounts").write_text(f"/dev/a / ext4 rw 0 0\nnone /tmp {kind} rw 0 0\n")
    monkeypatch.setattr(scratch, "MOUNTS", tmp_path / "mounts")
    monkeypatch.setenv("TMPDIR", given)
    assert str(scratch.scratch_folder.__wrapped__()) == expected
    assert ("kept in memory" in caplog.text) == warned


def test_the_command_scores_its_test_rows_as_evaluate_does(cli, folders):
    folder = folders["dense"]
    options = "--target", "grade", "--C", "1", "--name", "m", "--test", folder, "--json"
    result = cli("train", folder, *options, "--memory", "1MiB")
    assert "scratch files" in result.stderr
    trained, judged = (
        json.loads(result.stdout),
        json.loads(cli("evaluate", "m", folder, "--json").stdout),
    )
    assert trained["log_loss"] == pytest.approx(judged["log_loss"], rel=1e-9)
    assert "no label, which are left out: 50" in trained["notes"][-1]


def test_a_full_disk_gets_a_clear_message(cli, folders, tmp_path):
    arguments = "train", folders["dense"], "--target", "grade", "--memory", "1MiB"
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    result = cli(*arguments, status=1, prelude=limit("FSIZE", 2**12), env=environment)
    assert f"in {tmp_path}: the disk is full" in result.stderr
    assert not any(path.is_file() for path in tmp_path.rglob("*"))


@linux
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_scratch_outlives_the_process(folders, tmp_path, ending):
    # A shell starts its background jobs deaf to Ctrl-C.
    prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = command_line("train", folders["sparse"], "--target", "grade", prelude=prelude)
    (folder := tmp_path / "scratch").mkdir()
    with psutil.Popen(
        [*command, "--memory", "1MiB", "--solver", "gd"],
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(folder)},
        stderr=subprocess.PIPE,
    ) as process:
        wait_until(lambda: any(str(folder) in path for path in scratch_files(process)))
        process.send_signal(ending)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode
    assert not list(folder.iterdir())


def test_curves_and_pairs_agree_with_memory(tmp_path):
    assert_same_curves(NO_ROOM, tmp_path)
