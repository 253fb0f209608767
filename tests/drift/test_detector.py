import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits

import logitserve
from logitserve.drift.detector import DriftDetector
from logitserve.evaluation.drift import observe
from tests.checkout import ROOT
from tests.stores.write import ticket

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
        "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(400, size=rows), "D"),
        "claims": (rng.random(rows) < 0.04) * rng.integers(1, 900, rows),
        "note": list(map(" ".join, rng.choice(WORDS, (rows, 8), p=often / often.sum()))),
    }
    return pd.DataFrame(table)


def drifted(model, *batches, labelled=None):
    detector = DriftDetector(model)
    counts = sum(observe(detector, model.schema.read(batch)).counts for batch in batches)
    return dict(detector.findings(counts, labelled))


@pytest.fixture(scope="module")
def model():
    return logitserve.fit(customers(2000, 0), np.arange(2000) % 2, C=1e-3)


@pytest.mark.parametrize("rows", [1, 5, 50, 500, 5000])
def test_data_like_the_training_data_has_not_drifted(model, rows):
    assert [drifted(model, customers(rows, seed)) for seed in range(1, 6)] == [{}] * 5


@pytest.mark.parametrize(
    ("field", "change", "said"),
    [
        ("age", lambda t: t.age + 5, "% of rows are above"),
        ("age", lambda t: np.nan, "100% of rows have no value, against 0%"),
        ("score", lambda t: t.score / 16, "% of rows are"),
        ("income", lambda t: t.income / 100, "% of rows are below"),
        ("claims", lambda t: 0, "100% of rows are 0, against 97%"),
        ("claims", lambda t: t.claims / 1000, "% of rows are between 0 and"),
        ("claims", lambda t: t.claims * 100 * (t.age > 45), "leaving out 0, "),
        ("visits", lambda t: t.visits.where(t.age > 40), "% of rows have no value, against 1"),
        ("rate", lambda t: 0.2, "100% of rows are above 0.1, against 0%"),
        ("plan", lambda t: t.plan.replace("pro", "team"), "% of rows are 'team', against"),
        ("town", lambda t: t.town.where(t.age > 33, "Atlantis"), "have a rare or new level"),
        ("town", lambda t: "town 7", "'town 7'"),
        ("paid", lambda t: ~t.paid, "% of rows are true, against"),
        ("joined", lambda t: pd.Timestamp("1970-01-01"), "100% of rows are before 2024-01-01"),
        ("note", lambda t: t.note + "." * 30, "characters"),
        ("note", lambda t: t.note + " word150", "100% of rows hold 'word150', against"),
        ("note", lambda t: t.note + " zebra yak", "% of rows"),
        ("note", lambda t: t.note.str.replace("word", "ward"), "0% of rows hold 'word0'"),
    ],
)
def test_only_the_field_that_changed_is_named(model, field, change, said):
    table = customers(1000, 1).assign(**{field: change})
    found = drifted(model, table[:300], table[300:])
    assert [name for name in found if name] == [field]
    assert said in found[field]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_vector_drifts_when_some_of_its_elements_do(form):
    X, y = load_digits(return_X_y=True)
    X[:, 5] += 1000  # Far enough from zero to be centred.
    model = logitserve.fit(form(X[::2]), y[::2], C=1e-3)
    assert drifted(model, form(X[1::2])) == {}
    assert "x[5]: mean" in drifted(model, form(np.roll(X[1::2], 1, axis=1)))["x"]


def test_later_dates_and_rounding_to_float32_are_no_drift(model):
    table = customers(1000, 1).astype({"rate": "float32"}).astype({"rate": float})
    assert set(drifted(model, table.assign(joined=table.joined + pd.Timedelta(days=500)))) <= {None}


@pytest.mark.parametrize("options", [{}, {"C": 1}], ids=["held-out", "training"])
def test_an_inverted_mix_of_classes_is_named(options):
    table = customers(4000, 0)
    labels = np.where(table.score > 0.9, "high", "low")
    model = logitserve.fit(table[:2000], labels[:2000], **options)
    high, low = table[2000:][labels[2000:] == "high"], table[2000:][labels[2000:] == "low"]
    assert "of rows are predicted as 'high', against 1" in drifted(model, high, low[:70])[None]
    said = drifted(model, table[2000:], labelled=np.array([1600.0, 400]))
    assert list(said) == [None]
    assert said[None].startswith("80% of rows are labelled 'high', against 1")


def test_small_changes_in_the_shares_of_many_classes_add_up():
    rng = np.random.default_rng(0)
    labels = np.arange(6000) % 100
    X = rng.normal(size=(100, 30))[labels] + rng.normal(0, 0.3, (6000, 30))
    model = logitserve.fit(X[:4000], labels[:4000], C=1, assess=True)
    assert drifted(model, X[4000:]) == {}
    assert None in drifted(model, X[4000:][labels[4000:] < 50])


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"amount": 9.0},
        {"amount": None},
        {"member": True},
        {"region": "moon"},
        {"message": "late parcel, thank you"},
        {"opened": "1970-01-01"},
        {"region": "west"},
        {"embedding": [5, 5, 5]},
    ],
)
def test_a_format_1_model_tells_what_its_summaries_can(change):
    model = logitserve.load("softmax", ROOT / "tests" / "stores" / "format-1")
    rng = np.random.default_rng(1)
    found = drifted(model, [ticket(rng, row % 3) | change for row in range(300)])
    assert [name for name in found if name] == list(change)
