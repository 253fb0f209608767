"""Replacing models and replicas the way a deployment does."""

import re
import shutil
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import logitserve
from tests.checkout import ROOT
from tests.commands import free_port, serving_command
from tests.servers import PATIENCE, client_of, serving, wait_until

ROW = [5.1, 3.5, 1.4, 0.2]
NGINX = """
daemon off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    include site.conf;
}
"""


@pytest.mark.parametrize("versions", [1, 2], ids=["same number", "next number"])
def test_a_read_only_store_that_is_swapped_by_symlink_is_reloaded(
    iris, iris_store, tmp_path, versions
):
    """Laid out as Kubernetes lays out a volume: names link into `..data`, which is replaced."""
    mount = tmp_path / "mount"
    shutil.copytree(iris_store, mount / "..old")
    weak = logitserve.fit(*iris, C=0.01)
    for _ in range(versions):
        logitserve.publish(weak, "iris", mount / "..new")
    for path in mount.glob("*/**/*"):
        path.chmod(0o555)
    (mount / "..data").symlink_to("..old")
    (mount / "iris").symlink_to("..data/iris")
    written = {path: path.stat().st_ctime_ns for path in mount.glob("..[on]*/**/*")}

    with serving(mount) as server:
        expected = pytest.approx(weak.predict_proba([ROW])[0])
        assert server.predict([ROW])["probabilities"][0] != expected
        (mount / "..next").symlink_to("..new")
        (mount / "..next").replace(mount / "..data")
        wait_until(lambda: server.predict([ROW])["probabilities"][0] == expected)
        assert server.predict([ROW])["version"] == versions
    assert {path: path.stat().st_ctime_ns for path in mount.glob("..[on]*/**/*")} == written


def test_the_alert_rules_use_only_metrics_that_the_server_has(iris_store):
    rules = (ROOT / "deploy" / "prometheus" / "alerts.yaml").read_text()
    with serving(iris_store) as server:
        server.predict([ROW, [5100, 3.5, 1.4, 0.2]])
        exposed = set(re.findall(r"^\w+", server.client.get("/metrics").text, re.MULTILINE))
    used = set(re.findall(r"(?<!:)logitserve_\w+", rules))
    assert used
    assert used <= exposed


@pytest.mark.external
def test_a_rolling_restart_behind_nginx_loses_no_request(iris_store, tmp_path):
    front, *backs = ports = [free_port() for _ in range(3)]
    site = (ROOT / "deploy" / "nginx.conf").read_text()
    (tmp_path / "site.conf").write_text(re.sub(r":800(\d)", lambda m: f":{ports[int(m[1])]}", site))
    (tmp_path / "nginx.conf").write_text(NGINX)
    nginx = ["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "error.log"]
    done = threading.Event()

    def load(url):
        statuses = Counter()
        with client_of(url) as client:
            while not done.is_set():
                statuses[client.post("/predict", json={"instances": [ROW]}).status_code] += 1
        return statuses

    with ExitStack() as stack:

        def start(port):
            env = {"LOGITSERVE_DRAIN_SECONDS": "1"}
            return stack.enter_context(serving(iris_store, port=port, env=env))

        replicas = [start(port) for port in backs]
        url = stack.enter_context(serving_command(nginx, front)).base_url
        pool = stack.enter_context(ThreadPoolExecutor(8))
        stack.callback(done.set)
        clients = [pool.submit(load, url) for _ in range(8)]
        for old, port in zip(replicas, backs, strict=True):
            wait_for_traffic(old)
            old.process.terminate()
            assert old.process.wait(PATIENCE) == 0
            wait_for_traffic(start(port))
        done.set()
        statuses = sum((client.result() for client in clients), Counter())
    assert statuses.keys() == {200}
    assert statuses[200] > 100


def wait_for_traffic(server):
    counted = re.compile(r"^logitserve_rows_total\S* [1-9]", re.MULTILINE)
    wait_until(lambda: counted.search(server.client.get("/metrics").text))
