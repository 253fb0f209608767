"""Held-out figures that hold on new data."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import logitserve
from logitserve.errors import InputError
from logitserve.ingest import sampling


def visits(patients=200, spell="P{}".format, seed=0):
    """Ten rows for each patient, whose class the one measurement hardly tells."""
    rng = np.random.default_rng(seed)
    ill, ids = rng.integers(2, size=patients), rng.permutation(patients).repeat(10)
    marker = rng.normal(ill[ids] * 0.4)
    return pd.DataFrame({"patient": list(map(spell, ids)), "marker": marker}), ill[ids]


@pytest.mark.parametrize("most_sampled", [20_000, 900])
def test_a_repeating_id_is_found_and_new_groups_lead(most_sampled, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", most_sampled)
    model = logitserve.fit(*visits())
    found = model.record.repeating_id
    assert (model.record.split, found.field) == ("groups", "patient")
    assert model.quality.accuracy == found.new[0] < 0.66 < 0.95 < found.seen[0]
    assert "patient" in [field.name for field in model.schema.fields]


def test_an_integer_is_an_id_only_if_equal_values_share_a_class():
    X, y = visits(spell=int)
    assert logitserve.fit(X, y).record.repeating_id.field == "patient"
    assert logitserve.fit(X, X["patient"] + 40 * X["marker"] > 100).record.repeating_id is None


def test_a_few_large_levels_are_no_id_and_the_search_can_be_turned_off():
    X, y = visits()
    assert logitserve.fit(X, y, group="none").quality.accuracy > 0.95
    stores = X.assign(patient=np.arange(len(X)) % 8).astype({"patient": "category"})
    assert logitserve.fit(stores, y).record.repeating_id is None


def test_a_named_group_is_no_field(cli, tmp_path):
    X, y = visits()
    X.assign(ill=y).to_csv(tmp_path / "visits.csv", index=False)
    said = json.loads(
        cli("train", "visits.csv", "--target=ill", "--group=patient", "--json").stdout
    )
    assert (said["split"], [field["name"] for field in said["fields"]]) == ("groups", ["marker"])
    by_values = logitserve.fit(X[["marker"]], y, group=X["patient"])
    assert by_values.quality.log_loss == pytest.approx(said["log_loss"])


def test_groups_beside_a_matrix():
    rng, ids = np.random.default_rng(0), np.arange(600) // 10
    X, y = rng.normal(size=(60, 80))[ids] + rng.normal(size=(600, 80)) / 10, ids % 2
    assert logitserve.fit(X, y, group="none").quality.accuracy > 0.95
    assert logitserve.fit(X, y, group=ids).quality.accuracy < 0.7
    with pytest.raises(InputError, match="each of X's 600 rows"):
        logitserve.fit(X, y, group=ids[1:])
    with pytest.raises(InputError, match="two groups"):
        logitserve.fit(X, y, group=ids * 0)


@pytest.mark.parametrize("most_sampled", [20_000, 500])
@pytest.mark.parametrize("form", ["text", "dense", "sparse"])
def test_copies_stay_on_one_side(form, most_sampled, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", most_sampled)
    rng = np.random.default_rng(0)
    counts = (rng.random((300, 400)) < 0.03) * 1.0
    order = rng.permutation(np.arange(900) % 300)
    texts = [" ".join(f"w{word}" for word in row.nonzero()[0]) for row in counts[order]]
    X = {"text": pd.DataFrame({"t": texts}), "dense": counts[order]}.get(form)
    model = logitserve.fit(sparse.csr_array(counts[order]) if X is None else X, order % 2)
    assert (model.record.split, model.quality.accuracy < 0.62) == ("rows", True)


def near_copies(form, patients=200):
    """Eight rows for each patient, with no id, and a class that nothing tells."""
    rng = np.random.default_rng(0)
    ill, ids = rng.integers(2, size=patients), rng.permutation(np.arange(patients).repeat(8))
    words = rng.integers(2000, size=(patients, 10))[ids]
    words[np.arange(len(ids)), rng.integers(10, size=len(ids))] = rng.integers(2000, size=len(ids))
    fixed, noise = rng.normal(size=(patients, 6))[ids], rng.normal(size=(len(ids), 6))
    X = {
        "jitter": pd.DataFrame(fixed + noise / 50).add_prefix("x"),
        "fixed": pd.DataFrame(np.hstack([fixed[:, :2], noise[:, :3]]).round(2)).add_prefix("x"),
        "text": pd.DataFrame({"t": [" ".join(map("w{}".format, row)) for row in words]}),
        "sparse": sparse.csr_array(np.array([np.bincount(row, minlength=2000) for row in words])),
    }
    return X[form], ill[ids]


@pytest.mark.parametrize("form", ["jitter", "fixed", "text", "sparse"])
def test_near_copies_stay_on_one_side(form):
    model = logitserve.fit(*near_copies(form))
    found = model.record.repeating_id
    assert (model.record.split, found.field) == ("groups", "(near-copies)")
    assert model.quality.accuracy == found.new[0] < 0.7 < 0.9 < found.seen[0]


def test_frames_of_one_picture_stay_on_one_side():
    rng, ids = np.random.default_rng(0), np.arange(600) // 5
    pictures = np.pad(rng.integers(250, size=(120, 6, 6)), [(0, 0), (3, 3), (3, 3)])[ids]
    model = logitserve.fit(pictures + rng.integers(2, size=pictures.shape), ids % 2)
    assert (model.record.split, model.quality.accuracy < 0.7) == ("groups", True)


def test_the_summary_tells_of_near_copies_beyond_the_sample(cli, tmp_path):
    X, y = near_copies("fixed")
    X.assign(ill=y).to_csv(tmp_path / "visits.csv", index=False)
    prelude = "from logitserve.ingest import sampling; sampling.MOST_ROWS = 1000"
    said = cli("train", "visits.csv", "--target=ill", prelude=prelude).stdout
    assert "cross-validation by group" in said
    assert "the rows come in groups of near-copies" in said


@pytest.mark.parametrize("form", ["jitter", "fixed"])
def test_near_copies_whose_class_follows_from_their_values_are_let_be(form):
    X, _ = near_copies(form)
    assert logitserve.fit(X, X["x0"] > 0).record.split == "rows"
    assert logitserve.fit(X, np.arange(len(X)) % 2).record.repeating_id is None


def test_repeats_of_a_few_values_are_split_by_row():
    """Were each combination held out whole, nothing could be learned of it."""
    levels = np.arange(300) % 6
    model = logitserve.fit(pd.DataFrame({"kind": [f"k{n}" for n in levels]}), levels % 2)
    assert model.quality.accuracy == 1


@pytest.mark.parametrize("as_values", [False, True])
def test_time_holds_out_the_latest_rows(as_values):
    rng = np.random.default_rng(0)
    days, x = rng.permutation(1000), rng.normal(size=1000)
    X = pd.DataFrame({"day": pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D"), "x": x})
    y = (x > 0) == (days < 800)
    model = logitserve.fit(X, y, time=days if as_values else "day", C=1, assess=True)
    assert (model.record.split, model.quality.rows) == ("time", 200)
    assert model.quality.accuracy < 0.2


def test_dates_must_earn_their_place_on_later_rows():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(700, size=2000), "D")
    X = pd.DataFrame({"day": days, "x": rng.normal(size=2000)})

    def uses_dates(effect):
        model = logitserve.fit(X, X["x"] + effect + rng.normal(size=2000) > 0, time="day")
        return np.ptp(model.predict_proba(X.assign(x=0.0))[:, 0]) > 1e-9

    assert uses_dates(2.0 * (days.day_of_week > 4))
    assert not uses_dates(np.where(days.year == 2021, 1.5, -1.5) * (-1.0) ** days.month)


def test_each_part_of_a_date_earns_its_own_place():
    rng = np.random.default_rng(0)
    numbers = rng.integers(900, size=6000)
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(numbers, "D")
    X = pd.DataFrame({"day": days, "x": rng.normal(size=6000)})
    # A fashion in the early months says nothing of the same months later.
    fashion = (numbers < 365) * 3 * np.sin(days.month)
    scores = X.x**2 - 1 + fashion + 1.5 * (days.day_of_week > 4)
    model = logitserve.fit(X, scores + rng.logistic(size=6000) > 0, time="day")
    assert {"x", "weekday of day"} <= set(model.importances())
    assert "month of day" not in model.importances()
