import json

import numpy as np
import pytest
from scipy import sparse

import logitserve
from logitserve import create_app
from logitserve.serving import pipeline
from logitserve.serving.metrics import recent
from tests.drift.test_detector import customers
from tests.pictures import b64, digits, write_classes
from tests.servers import hosted, serving, wait_until
from tests.serving.test_metrics import scrape

# Or else a worker that was slow to count one request would pass over the next.
UNHURRIED = "from logitserve.serving.metrics import recent; recent.TIME_SHARE = float('inf')"


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    monkeypatch.setattr(recent, "TIME_SHARE", float("inf"))


def instances(table):
    table = table.assign(joined=table.joined.astype(str)).astype(object)
    return table.where(table.notna(), None).to_dict("records")


def send(client, rows):
    client.post("/predict", json={"instances": rows}).raise_for_status()


def state(client):
    reply = client.get("/models/m/drift").json()
    return reply["rows"], [each["field"] for each in reply["drift"]]


@pytest.fixture(scope="module")
def model():
    table = customers(2000, 0)
    return logitserve.fit(table, table.score > 0.5, C=1)


@pytest.fixture
def store(model, tmp_path):
    logitserve.publish(model, "m", tmp_path)
    return tmp_path


def test_drift_comes_and_goes_with_recent_traffic(store, monkeypatch):
    with hosted(create_app(["m"], store)) as client:
        assert state(client) == (0, [])
        for row in instances(customers(300, 1)):
            send(client, [row])
        assert state(client) == (300, [])
        send(client, instances(customers(700, 2).eval("score = score + 2")))
        assert state(client) == (1000, ["score", None])
        gauges = scrape(client)
        assert [gauges["drift", field, "m"] for field in ("score", "", "age")] == [1, 1, 0]
        assert gauges["drift_rows", "m"] == 1000
        for seed in range(10):
            send(client, instances(customers(250, 3 + seed)))
        assert state(client) == (2000, [])
        monkeypatch.setattr(recent, "WINDOW_SECONDS", 0)
        assert state(client) == (0, [])


def test_every_worker_reports_the_traffic_of_all_and_a_new_version_starts_afresh(model, store):
    rows = instances(customers(400, 1).eval("income = income / 100"))
    with (
        serving(store, "m", workers=2, prelude=UNHURRIED) as server,
        server.roaming_client() as client,
    ):
        for start in range(0, 400, 5):
            send(client, rows[start : start + 5])
        wait_until(lambda: all(state(client) == (400, ["income"]) for _ in range(10)))
        logitserve.publish(model, "m", store)
        wait_until(lambda: all(state(client) == (0, []) for _ in range(10)))


def test_heavy_traffic_is_sampled(store, monkeypatch):
    monkeypatch.setattr(recent, "REQUEST_RATE", 0.9)
    monkeypatch.setattr(pipeline, "perf_counter", lambda: 100.0)
    with hosted(create_app(["m"], store)) as client:
        for row in instances(customers(20, 1)):
            send(client, [row])
        assert state(client)[0] == 5


def test_a_sparse_vector_drifts_as_a_whole(tmp_path):
    X = sparse.random_array((600, 50), density=0.2, rng=0, format="csr")
    logitserve.publish(logitserve.fit(X, X[:, [0]].toarray()[:, 0] > 0, C=1), "m", tmp_path)
    rows = [{"x": {str(c): row[c] for c in np.flatnonzero(row)}} for row in X.toarray()[:200]]
    with hosted(create_app(["m"], tmp_path)) as client:
        for start in range(0, 200, 10):
            send(client, rows[start : start + 10])
        assert state(client) == (200, [])
        send(client, [{"x": row["x"] | {"7": 1.0}} for row in rows])
        assert state(client) == (400, ["x"])


def test_darker_pictures_drift(tmp_path):
    pictures, labels = digits(120)
    write_classes(tmp_path / "digits", pictures, labels)
    logitserve.publish(logitserve.fit(tmp_path / "digits"), "m", tmp_path / "store")
    new, _ = digits(60, seed=1)
    with hosted(create_app(["m"], tmp_path / "store")) as client:
        send(client, [b64(picture) for picture in new])
        assert state(client) == (60, [])
        send(client, [b64(picture // 3) for picture in new])
        assert "in mean brightness" in client.get("/models/m/drift").text


def test_the_log_and_the_route_tell_the_same_drift(store, cli, tmp_path_factory):
    log = tmp_path_factory.mktemp("log")
    with serving(store, "m", "--log-predictions", log) as server:
        send(server.client, instances(customers(500, 1).assign(age=None, plan="pro")))
        live = server.client.get("/models/m/drift").json()
        server.process.terminate()
        server.process.wait()
    assert [each["field"] for each in live["drift"]] == ["age", "plan"]
    assert json.loads(cli("drift", "m", log, "--store", store, "--json").stdout) == live


def test_the_labels_of_a_multi_label_model_drift(tmp_path):
    def labels(table):
        return [["old"] * (row.age > 45) + ["keen"] * (row.score > 0) for row in table.itertuples()]

    table, new = customers(1500, 0), customers(600, 1)
    model = logitserve.fit(table.assign(tags=labels(table)), target="tags", C=1)
    logitserve.publish(model, "m", tmp_path)
    with hosted(create_app(["m"], tmp_path)) as client:
        for row in instances(new[:50]):
            send(client, [row])
        send(client, instances(new[50:]))
        assert state(client) == (600, [])
        send(client, instances(new.eval("age = age + 30")))
        assert state(client) == (1200, ["age", None])
