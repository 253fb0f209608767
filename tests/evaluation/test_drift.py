import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits

import logitserve
from logitserve.evaluation.drift import DriftMeter
from tests.tables import scoring_warnings

WORDS = np.array([f"word{index}" for index in range(200)])


def customers(rows, seed):
    rng = np.random.default_rng(seed)
    often = 1 / np.arange(1, 201)
    table = {
        "age": rng.normal(40, 10, rows),
        "score": rng.normal(0, 1, rows),
        "income": rng.lognormal(10, 2, rows),
        "visits": np.where(rng.random(rows) < 0.1, np.nan, rng.gamma(3, 2, rows)),
        "rate": np.full(rows, 0.1),
        "plan": rng.choice(["free", "pro", "team"], rows, p=[0.6, 0.3, 0.1]),
        "town": [f"town {index}" for index in rng.integers(60, size=rows)],
        "paid": rng.random(rows) < 0.3,
        "note": list(map(" ".join, rng.choice(WORDS, (rows, 8), p=often / often.sum()))),
    }
    return pd.DataFrame(table)


def drifted(model, *batches):
    meter = DriftMeter(model)
    for batch in batches:
        rows = model.schema.read(batch)
        meter.add(rows, scoring_warnings(model, rows))
    return dict(meter.drifted())


@pytest.fixture(scope="module")
def model():
    return logitserve.fit(customers(2000, 0), np.arange(2000) % 2, C=1e-3)


@pytest.mark.parametrize("rows", [1, 5, 50, 500, 5000])
def test_data_like_the_training_data_has_not_drifted(model, rows):
    assert [drifted(model, customers(rows, seed)) for seed in range(1, 6)] == [{}] * 5


@pytest.mark.parametrize(
    ("field", "change", "said"),
    [
        ("age", lambda t: t.age + 5, "mean 44."),
        ("score", lambda t: t.score / 16, "(sd 0.06"),
        ("visits", lambda t: t.visits.where(t.age > 40), "visits is missing: 5"),
        ("rate", lambda t: 0.2, "mean 0.2"),
        ("plan", lambda t: t.plan.replace("pro", "team"), "% of rows, against"),
        ("town", lambda t: t.town.where(t.age > 33, "Atlantis"), "% of rows have a warning"),
        ("paid", lambda t: ~t.paid, "% of rows, against"),
        ("note", lambda t: t.note + " word150", "note: word150: more"),
    ],
)
def test_only_the_field_that_changed_is_named(model, field, change, said):
    table = customers(1000, 1).assign(**{field: change})
    found = drifted(model, table[:300], table[300:])
    assert list(found) == [field]
    assert said in found[field]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_vector_drifts_when_some_of_its_elements_do(form):
    X, y = load_digits(return_X_y=True)
    X[:, 5] += 1000  # Far enough from zero to be centred.
    model = logitserve.fit(form(X[::2]), y[::2], C=1e-3)
    assert drifted(model, form(X[1::2])) == {}
    assert list(drifted(model, form(np.roll(X[1::2], 1, axis=1)))) == ["x"]
