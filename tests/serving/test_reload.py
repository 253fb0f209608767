import json
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fastapi import FastAPI
from msgspec.structs import replace

import logitserve
from logitserve.serving import live
from logitserve.store import writing
from tests.servers import client_of, hosted, serving, wait_until

ROW = [5.1, 3.5, 1.4, 0.2]


@pytest.fixture
def versions(models):
    first = models["iris"]
    return {
        1: first,
        2: replace(
            first, weights=first.coef[::-1], centred_intercept=first.centred_intercept[::-1]
        ),
    }


@pytest.fixture
def store(tmp_path, versions):
    """Version 1 is live, and version 2 is stored."""
    for number, model in versions.items():
        logitserve.publish(model, "iris", tmp_path / "store", promote=number == 1)
    return tmp_path / "store"


@pytest.fixture
def app(store, monkeypatch):
    monkeypatch.setattr(live, "POLL_SECONDS", 0.002)
    with hosted(logitserve.create_app(store=store)) as client:
        yield client


def version_of(client):
    return client.post("/predict", json={"instances": [ROW]}).json()["version"]


def test_promotion_and_rollback_reach_every_worker(store):
    with serving(store, workers=2) as server:

        def all_serve(version):
            with server.roaming_client() as client:
                return all(version_of(client) == version for _ in range(30))

        writing.promote("iris", 2, store)
        wait_until(lambda: server.log().count("Loaded iris version 2") == 2)
        assert all_serve(2)
        writing.rollback("iris", store)
        wait_until(lambda: server.log().count("Loaded iris version 1") == 2)
        assert all_serve(1)


def test_200_swaps_under_load_fail_nothing_and_mix_nothing(app, store, versions):
    expected = {number: model.predict_proba([ROW])[0] for number, model in versions.items()}
    done = threading.Event()

    def load(rows):
        body, seen = json.dumps({"instances": [ROW] * rows}), set()
        with client_of(app.base_url) as client:
            while not done.is_set():
                reply = client.post("/predict", content=body).raise_for_status().json()
                assert np.allclose(reply["probabilities"], expected[reply["version"]], 0, 1e-12)
                seen.add(reply["version"])
        return seen

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(load, rows) for rows in (1, 1100)]
        try:
            for version in (2, 1) * 101:
                writing.promote("iris", version, store)
                wait_until(lambda wanted=version: version_of(app) == wanted)
        finally:
            done.set()
    assert [client.result() for client in clients] == [{1, 2}, {1, 2}]


def truncate(folder):
    path = folder / "weights.npz"
    path.write_bytes(path.read_bytes()[:-100])


def zero_a_block(folder):
    data = (folder / "weights.npz").read_bytes()
    (folder / "weights.npz").write_bytes(data[:200] + bytes(64) + data[264:])


def change_coef(change):
    def damage(folder):
        with np.load(folder / "weights.npz") as saved:
            arrays = dict(saved)
        np.savez(folder / "weights.npz", **arrays | {"coef": change(arrays["coef"])})

    return damage


def newer_format(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    (key,) = (key for key in manifest if key.startswith("format"))
    (folder / "manifest.json").write_text(json.dumps(manifest | {key: 99}))


DAMAGE = {
    "truncated": truncate,
    "zeroed": zero_a_block,
    "NaN": change_coef(lambda coef: coef * np.nan),
    "shape": change_coef(lambda coef: coef[:, 1:]),
    "newer": newer_format,
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_version_leaves_the_old_one_serving(app, store, damage, caplog):
    damage(store / "iris" / "2")
    (store / "next").write_text("2\n")
    (store / "next").replace(store / "iris" / "CURRENT")
    wait_until(lambda: "Still serving iris version 1: model 'iris' version 2" in caplog.text)
    metrics = app.get("/metrics").text
    assert 'logitserve_reload_failures_total{model="iris",reason="damaged"} 1.0' in metrics
    assert 'logitserve_model_stale{model="iris"} 1.0' in metrics
    assert version_of(app) == 1
    with pytest.raises(logitserve.InputError, match="'iris' version 2"):
        logitserve.create_app(store=store)


def test_a_damaged_version_stops_the_start(store, cli):
    truncate(store / "iris" / "1")
    assert "'iris' version 1" in cli("serve", "--store", store, "--workers", 2, status=2).stderr


def test_a_store_that_vanishes_and_returns_is_followed(app, store):
    store.rename(away := store.with_name("away"))
    wait_until(lambda: re.search(r'reason="missing"} [1-9]', app.get("/metrics").text))
    assert version_of(app) == 1
    writing.promote("iris", 2, away)
    away.rename(store)
    wait_until(lambda: 'logitserve_model_stale{model="iris"} 0.0' in app.get("/metrics").text)
    assert version_of(app) == 2


def test_a_swapped_link_is_followed_though_number_and_times_are_the_same(tmp_path, versions):
    for number, model in versions.items():
        logitserve.publish(model, "iris", tmp_path / str(number))
    for path in (tmp_path / "1").rglob("*"):
        shutil.copystat(path, tmp_path / "2" / path.relative_to(tmp_path / "1"))
    (tmp_path / "mount").symlink_to("1")
    parent = FastAPI()  # Which gives the app no lifespan.
    parent.mount("/", logitserve.create_app(store=tmp_path / "mount"))
    with hosted(parent) as client:

        def winner():
            return client.post("/predict", json={"instances": [ROW]}).json()["argmax"]

        assert winner() == [0]
        (tmp_path / "next").symlink_to("2")
        (tmp_path / "next").replace(tmp_path / "mount")
        wait_until(lambda: winner() == [2])
