"""Requests that the live version answers must keep their meaning after a retrain."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from msgspec import structs
from scipy import sparse

import logitserve
from logitserve import store
from logitserve.gate.contract import breaking_changes
from logitserve.model.schema import Schema
from logitserve.store.writing import rollback
from logitserve.workflows.options import TrainOptions
from logitserve.workflows.publish import store_version
from logitserve.workflows.train import train_version

RELEASED = Path(__file__).parents[1] / "stores" / "format-1"


def table(rows=300):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": [f"row{number}" for number in range(rows)],
            "size": rng.normal(size=rows).round(3),
            "shop": rng.choice(["north", "south", "east"], rows),
            "code": rng.integers(1, 5, rows),
            "weight": (50 + rng.normal(size=rows)).round(3),
        }
    )
    scores = 3 * frame["size"] + 2 * (frame.shop == "east") + rng.logistic(size=rows)
    return frame.assign(label=np.where(scores > 0, "yes", "no"))


@pytest.fixture
def train(tmp_path):
    def run(rows, suffix="csv", **options):
        path = tmp_path / f"rows.{suffix}"
        path.write_text(rows if isinstance(rows, str) else rows.to_csv(index=False))
        options = {"target": "label", "terms": "linear"} | options if suffix == "csv" else options
        chosen = TrainOptions.take(options)
        return train_version([path], chosen, "m", str(tmp_path), promote=True).publication

    return run


def kinds(model):
    return {field.name: field.kind for field in model.schema.fields}


@pytest.mark.parametrize("terms", ["linear", "pairs"])
def test_columns_in_another_order_go_live_in_the_live_order(tmp_path, terms):
    X, y = table().drop(columns=["id", "label"]), table().label
    X["point"] = list(np.random.default_rng(1).normal(size=(len(X), 3)))
    logitserve.publish(logitserve.fit(X, y, terms=terms), "m", tmp_path)
    turned = logitserve.fit(X[X.columns[::-1]], y, terms=terms)
    assert store_version(turned, "m", tmp_path, promote=True).promoted
    first, second = (store.load("m", tmp_path, version) for version in (1, 2))
    assert list(second.schema.places) == list(X.columns)
    assert np.allclose(second.predict_proba(X.to_numpy().tolist()), turned.predict_proba(X))
    assert np.allclose(*([s.typical for s in m.input_checks.sizes] for m in (first, second)))
    if terms == "linear":
        assert np.allclose(second.coef, first.coef, atol=1e-3)


def test_gaps_and_an_ignored_id_are_still_taken(train):
    rows = table()
    train(rows.assign(size=rows["size"].mask(rows.index % 5 == 0)))
    new = train(rows.drop(columns="id"))
    assert new.promoted
    request = {"id": "row1", "size": None, "shop": "east", "code": 1, "weight": 50}
    assert new.model.predict_proba([request]).shape == (1, 2)
    assert {"type": "null"} in new.model.schema.fields[0].json_schema()["anyOf"]


def test_kinds_and_dropped_columns_are_inherited_and_an_option_wins(train):
    first = train(table(), kinds={"code": "category"}, drop=["weight"])
    second = train(table())
    assert second.promoted
    assert kinds(second.model) == kinds(first.model)
    assert "from category to number" in train(table(), kinds={"code": "number"}).objections[0]
    assert "adds the fields 'weight'" in train(table(), kinds={"weight": "number"}).objections[0]


def test_a_field_that_now_looks_like_an_id_or_a_number_keeps_its_kind(train):
    rows = table().assign(open=["yes", "no", "no"] * 100)
    first = train(rows)
    second = train(rows.assign(code=np.arange(300), open=[1, 0, 0] * 100))
    assert kinds(second.model) == kinds(first.model)


def test_values_that_no_longer_fit_their_kind_are_held_back_with_that_reason(train):
    train(table())
    new = train(table().assign(code=["p", "q", "r"] * 100))
    assert new.objections == ("field 'code' changes from number to category",)


def test_the_order_of_dates_is_inherited(train):
    days = [f"{day % 28 + 1:02}/{day % 12 + 1:02}/2024" for day in range(300)]
    train(table().assign(day=days))
    unclear = table().assign(
        day=[f"{day % 11 + 1:02}/{day % 12 + 1:02}/2024" for day in range(300)]
    )
    month_first = table().assign(day=[f"{day[3:6]}{day[:3]}2024" for day in days])
    for rows in (unclear, month_first):
        new = train(rows)
        assert (new.promoted, new.model.schema.fields[-1].order) == (True, "dmy")
    assert "order of its dates" in train(unclear, dates="mdy").objections[0]


def test_the_decimal_mark_is_inherited(train):
    rows = table()[["shop", "label"]]
    train(rows.assign(price=["1,234", "2,5", "3,75"] * 100))
    new = train(rows.assign(price=["1,234", "2,500", "3,750"] * 100))
    assert new.promoted
    assert new.model.schema.fields[-1].high == 3.75


def test_a_sparse_vector_stays_sparse(iris, tmp_path):
    X, y = iris
    logitserve.publish(logitserve.fit(sparse.csr_array(X), y), "m", tmp_path)
    dense = logitserve.fit(X, y)
    assert store_version(dense, "m", tmp_path, promote=True).promoted
    request = [{"x": dict(zip("0123", X[0].tolist(), strict=True))}]
    assert np.allclose(store.load("m", tmp_path).predict_proba(request), dense.predict_proba(X[:1]))


def test_a_libsvm_file_that_lacks_the_first_and_last_features_keeps_their_places(train):
    lines = [f"{row % 2} {1 + row % 2}:1 3:{row % 7}" for row in range(60)]
    train("\n".join([*lines, "0 0:1 1:1 9:1"]), "svm")
    new = train("\n".join(lines), "svm")
    (field,) = new.model.schema.fields
    assert (new.promoted, field.first_index, field.width) == (True, 0, 10)


def test_true_and_false_keep_the_live_spelling(train, tmp_path):
    rows = table().assign(label=lambda frame: frame.label == "yes")
    model = logitserve.fit(rows.drop(columns="label"), rows.label.astype(int), terms="linear")
    logitserve.publish(model, "m", tmp_path)
    new = train(rows)
    assert (new.promoted, new.model.classes) == (True, (0, 1))


def test_a_corrected_reading_that_changes_a_meaning_is_held_back(train):
    times = [f"2024-01-{day % 28 + 1:02}T{day % 24:02}:00:00+02:00" for day in range(300)]
    model = train(table().assign(at=times)).model
    *others, zoned = model.schema.fields
    as_released = Schema((*others, structs.replace(zoned, zones="utc")))
    assert (
        "reads it in UTC" in breaking_changes(structs.replace(model, schema=as_released), model)[0]
    )


def test_a_released_store_keeps_its_history(tmp_path):
    folder = shutil.copytree(RELEASED / "softmax", tmp_path / "m")
    for version in (2, 3, 4):
        shutil.copytree(folder / "1", folder / str(version))
    for file, content in {"CURRENT": "4", "HISTORY": "1 2 3 2 4", "ROLLBACKS": "4"}.items():
        (folder / file).write_text(content.replace(" ", "\n") + "\n")
    assert logitserve.publish(store.load("m", tmp_path), "m", tmp_path) == 5
    assert [rollback("m", tmp_path) for _ in range(3)] == [4, 2, 1]
