import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil
import pytest

import logitserve
from tests.servers import PATIENCE, serving, wait_until

BODY = b'{"instances": [[5.1234, 3.5, 1.4, 0.2]]}'
REQUEST = b"POST /predict HTTP/1.1\r\ncontent-length: %d\r\n\r\n%s" % (len(BODY), BODY)


def workers_of(server):
    children = psutil.Process(server.process.pid).children()
    return [child for child in children if not has_ended(child)]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def pause(process):
    process.suspend()
    wait_until(lambda: process.status() == psutil.STATUS_STOPPED)


def is_listening(server):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", server.port)) == 0


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("stalls", [False, True])
def test_sigterm_finishes_what_is_in_flight_within_a_deadline(models_store, workers, stalls):
    env = {"LOGITSERVE_SHUTDOWN_SECONDS": "1" if stalls else "999"}
    env["LOGITSERVE_REQUEST_SECONDS"] = "999"
    with serving(models_store, "iris", workers=workers, env=env) as server:
        cuts = [20, len(REQUEST) - 5]
        clients = [socket.create_connection(("127.0.0.1", server.port)) for _ in cuts]
        for client, cut in zip(clients, cuts, strict=True):
            client.sendall(REQUEST[:cut])
        server.process.terminate()
        wait_until(lambda: not is_listening(server))
        for client, cut in () if stalls else zip(clients, cuts, strict=True):
            client.sendall(REQUEST[cut:])
            assert client.recv(1000).startswith(b"HTTP/1.1 200")
        assert server.process.wait(PATIENCE) == 0
        assert "traceback" not in server.log()
        for client in clients:
            client.close()


def test_a_draining_server_predicts_but_sends_clients_away(models_store):
    with serving(models_store, "iris", env={"LOGITSERVE_DRAIN_SECONDS": "999"}) as server:
        server.process.terminate()
        wait_until(lambda: server.client.get("/health").status_code == 503)
        response = server.client.post("/predict", content=BODY)
        assert (response.status_code, response.headers["connection"]) == (200, "close")
        assert server.client.get("/v2/health/live").is_success


def test_workers_are_replaced_count_together_and_end_with_their_parent(models_store):
    with serving(models_store, "iris", workers=2) as server:
        client = server.roaming_client()
        wait_until(lambda: len(workers_of(server)) == 2)
        first, second = workers_of(server)
        for paused in (first, second):  # So that each worker is sure to answer some.
            pause(paused)
            for _ in range(5):
                client.post("/predict", content=BODY).raise_for_status()
            paused.resume()
        first.kill()
        wait_until(lambda: len(set(workers_of(server)) - {first}) == 2)
        pause(second)
        client.post("/predict", content=BODY).raise_for_status()
        assert 'logitserve_rows_total{model="iris"} 11.0' in client.get("/metrics").text
        second.resume()
        orphans = workers_of(server)
        os.kill(server.process.pid, signal.SIGKILL)
        wait_until(lambda: all(map(has_ended, orphans)))


def test_the_log_is_json_and_holds_no_values(models_store):
    with serving(models_store, "iris", "--access-log") as server:
        server.client.post("/predict", content=BODY)
        server.client.post("/predict", content=BODY.replace(b"3.5", b'"secret"'))
        wait_until(lambda: server.log().count("POST /predict") == 2)
        assert all(json.loads(line)["level"] == "info" for line in server.log().splitlines())
        assert "5.1234" not in server.log()
        assert "secret" not in server.log()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_training_library_is_loaded(shared_server):
    for model in shared_server.client.get("/models").json()["models"]:
        shared_server.client.post(f"/models/{model['name']}/predict", json=model["example"])
    loaded = Path(f"/proc/{shared_server.process.pid}/maps").read_text()
    assert "/numpy/" in loaded
    assert not [name for name in ("scipy", "pyarrow", "pandas") if f"/{name}/" in loaded]


def test_port_is_read_from_the_environment_and_ctrl_c_is_clean(iris_store):
    command = [sys.executable, "-m", "logitserve", "serve"]
    env = os.environ | {"PORT": "0", "LOGITSERVE_STORE": str(iris_store)}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        url = httpx.URL(json.loads(process.stderr.readline())["url"])
        answered = httpx.get(url.join("/health"), timeout=PATIENCE).is_success
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE)[1] == ""
    assert (answered, url.host, process.returncode) == (True, "127.0.0.1", 0)
    assert url.port != 8000


@pytest.mark.parametrize(
    ("arguments", "env", "words"),
    [
        ([], {}, "several models"),
        (["--store", "nowhere"], {}, "no models"),
        (["../iris"], {}, "cannot be a model's name"),
        (["iris"], {"LOGITSERVE_API_KEY": ""}, "LOGITSERVE_API_KEY"),
    ],
)
def test_a_bad_start_gets_one_message(cli, models_store, arguments, env, words):
    result = cli("serve", "--store", models_store, *arguments, status=2, env=os.environ | env)
    assert words in result.stderr


def test_a_port_in_use_gets_one_message(cli, iris_store, shared_server):
    result = cli("serve", "--store", iris_store, "--port", shared_server.port, status=2)
    assert "already in use" in result.stderr


def test_a_worker_that_hangs_is_replaced(models_store):
    with serving(models_store, "iris", workers=2, env={"LOGITSERVE_HANG_SECONDS": "5"}) as server:
        wait_until(lambda: len(workers_of(server)) == 2)
        hung, _ = workers_of(server)
        hung.suspend()
        wait_until(lambda: has_ended(hung) and len(workers_of(server)) == 2)
        assert f"Killing worker {hung.pid}" in server.log()


def test_a_pinned_version_ignores_promotions(cli, models, tmp_path):
    for name in ("iris", "ovr", "iris"):
        logitserve.publish(models[name], "iris", tmp_path)
    with serving(tmp_path, "iris", "--version", 2) as server:
        cli("promote", "iris", 1, "--store", tmp_path)
        time.sleep(0.5)
        assert server.predict([[5, 3, 1, 1]], raw_scores=True)["version"] == 2
    assert "9" in cli("serve", "--store", tmp_path, "--version", 9, status=2).stderr


def test_a_mounted_app_follows_the_store_under_gunicorn_preload(cli, models, tmp_path):
    for name in ("iris", "ovr"):
        logitserve.publish(models[name], "iris", tmp_path / "model_store")
    cli("promote", "iris", 1, "--store", tmp_path / "model_store")
    (tmp_path / "host.py").write_text(
        "import fastapi, logitserve\napp = fastapi.FastAPI()\n"
        "app.mount('/ml', logitserve.create_app(['iris']))\n"
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/ml/health"
        command = [sys.executable, "-m", "gunicorn", "--preload", "--worker-class", "asgi"]
        command += ["--no-control-socket", "--bind", f"fd://{listener.fileno()}", "host:app"]
        with subprocess.Popen(command, cwd=tmp_path, pass_fds=[listener.fileno()]) as process:
            try:
                assert httpx.get(url, timeout=PATIENCE).json()["version"] == 1
                cli("promote", "iris", 2, "--store", tmp_path / "model_store")
                wait_until(lambda: httpx.get(url, timeout=PATIENCE).json()["version"] == 2)
            finally:
                process.terminate()
