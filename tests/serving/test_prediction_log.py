import io
import json
import os
import stat
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import pytest

from logitserve import create_app
from logitserve.serving.live import LiveModels
from logitserve.serving.prediction_log import files, writer
from logitserve.serving.prediction_log.lines import line
from tests.servers import PATIENCE, hosted, limit, serving, wait_until, whole_lines

BIRD = {"mass": 3800, "bill": 38, "island": "Dream"}


def logged(folder):
    lines = [each for file in sorted(folder.glob("*")) for each in whole_lines(file).splitlines()]
    return list(map(json.loads, lines))


def dropped(client, reason):
    series = f'logitserve_log_dropped_rows_total{{model="birds",reason="{reason}"}} '
    return float(client.get("/metrics").text.partition(series)[2].split()[0])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LOGITSERVE_LOG_PREDICTIONS", str(tmp_path / "log"))
    return tmp_path / "log"


def test_each_row_is_logged_by_name_with_its_answer(models_store, folder):
    rows = [BIRD | {"id": "b-1"}, *[[None, 40, "Atlantis"]] * 1500]
    image, began = io.BytesIO(), datetime.now(UTC)
    np.save(image, np.full((2, 12, 12), 100, np.uint8))
    with hosted(create_app(["birds", "images"], models_store)) as client:
        reply = client.post("/predict", json={"instances": rows}, headers={"x-request-id": "a-1"})
        single = client.post("/v1/models/birds:predict", json={"instances": rows[1:2]})
        refused = client.post("/predict", json={"instances": [[1]]})
        npy = {"content-type": "application/x-npy"}
        client.post("/models/images/predict", content=image.getvalue(), headers=npy)
        wait_until(lambda: len(logged(folder)) == 1504)
    *batch, alone, picture, _ = logged(folder)
    assert reply.headers["x-request-id"] == "a-1"
    assert alone["id"] == single.headers["x-request-id"] != refused.headers["x-request-id"]
    assert [(line["id"], line["row"]) for line in batch] == [("a-1", row) for row in range(1501)]
    assert [line["probabilities"] for line in batch] == reply.json()["probabilities"]
    assert [line["prediction"] for line in batch] == reply.json()["predictions"]
    assert (len(reply.json()["warnings"]), reply.json()["unlisted_warnings"]) == (100, 1400)
    assert [len(line["warnings"]) for line in batch] == [0] + [1] * 1500
    assert batch[0]["input"] == rows[0]
    assert alone["input"] == batch[1]["input"] == {"mass": None, "bill": 40, "island": "Atlantis"}
    assert (alone["model"], alone["version"]) == ("birds", 1)
    assert began <= datetime.fromisoformat(alone["time"]) <= datetime.now(UTC)
    assert picture["input"] == {"x": [[100] * 12] * 12}
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in folder.iterdir()} == {0o600}


def test_the_log_is_off_by_default(client):
    assert "x-request-id" not in client.post("/predict", json={"instances": [[5, 3, 1, 1]]}).headers


def test_a_clean_stop_of_several_workers_loses_nothing(models_store, tmp_path):
    with serving(models_store, "birds", "--log-predictions", tmp_path, workers=2) as server:
        client = server.roaming_client()

        def post(rows):
            return client.post("/predict", json={"instances": [BIRD] * rows})

        sizes = [1, 3] * 30 + [20_000]
        with client, ThreadPoolExecutor(4) as pool:
            ids = [reply.headers["x-request-id"] for reply in pool.map(post, sizes)]
        server.process.terminate()
        assert server.process.wait(PATIENCE) == 0
    expected = [(key, row) for key, size in zip(ids, sizes, strict=True) for row in range(size)]
    assert sorted((line["id"], line["row"]) for line in logged(tmp_path)) == sorted(set(expected))
    assert len(set(ids)) == len(ids)


def test_files_rotate_within_a_total_and_others_are_left_alone(tmp_path):
    (tmp_path / "notes.jsonl").write_text("x" * 5000)
    workers = [files.RotatingFiles(tmp_path, 1000, 4000) for _ in range(2)]
    for number in range(200):
        (worker := workers[number % 7 == 0]).append(b"%099d\n" % number)
        os.utime(worker._path, (number, number))  # The kernel's clock may not tick between writes.
        sizes = [file.stat().st_size for file in tmp_path.glob(files.PATTERN)]
        assert max(sizes) <= 1000
        assert sum(sizes) <= 4000
    for worker in workers:
        worker.close()
    kept = {int(line) for file in tmp_path.glob(files.PATTERN) for line in file.read_text().split()}
    assert kept >= set(range(180, 200))
    assert (tmp_path / "notes.jsonl").exists()


def test_a_slow_disk_drops_rows_and_delays_no_reply(models_store, folder, monkeypatch):
    disk, append = threading.Event(), files.RotatingFiles.append
    monkeypatch.setattr(files.RotatingFiles, "append", lambda *args: disk.wait() and append(*args))
    monkeypatch.setattr(writer, "MOST_QUEUED_BYTES", 5000)
    with hosted(create_app(["birds"], models_store)) as client:
        for _ in range(50):
            client.post("/predict", json={"instances": [BIRD]}).raise_for_status()
        lost = dropped(client, "backlog")
        disk.set()
        assert 0 < lost < 50
        wait_until(lambda: len(logged(folder)) == 50 - lost)


def test_a_waiting_line_holds_no_more_memory_than_is_counted(models_store):
    served = LiveModels(["birds"], models_store).first
    tracemalloc.start()
    waiting = [line("a", datetime.now(UTC), served, BIRD, 0, "x", [1.0], []) for _ in range(100)]
    traces = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/lines.py")])
    tracemalloc.stop()
    held = sum(trace.size for trace in traces.traces)
    assert 0 < held < 2 * sum(len(each) + writer.ENTRY_BYTES for each in waiting)


def test_a_full_disk_drops_whole_lines_and_recovers(models_store, tmp_path):
    arguments = "birds", "--log-predictions", tmp_path
    with serving(models_store, *arguments, prelude=limit("FSIZE", 3000)) as server:
        server.predict([BIRD] * 30)
        wait_until(lambda: dropped(server.client, "error") == 30)
        server.predict([BIRD])
        assert len(wait_until(lambda: logged(tmp_path))) == 1
        assert "Dropping lines" in server.log()


def test_a_folder_that_cannot_be_written_stops_the_start(cli, iris_store, tmp_path):
    (tmp_path / "file").touch()
    result = cli("serve", "--store", iris_store, "--log-predictions", tmp_path / "file", status=2)
    assert "cannot log predictions" in result.stderr
