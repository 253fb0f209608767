import pickle
import shutil

import numpy as np
import pandas as pd
import pytest

import logitserve
from logitserve import store
from logitserve.workflows.publish import store_version

CLASSES = np.array(["a", "b", "c", "d"])


def table(rows=1200, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("pqrs"))
    X["shop"] = rng.choice(["north", "south", "east"], rows)
    scores = 2.5 * X[list("pqrs")].to_numpy() + np.outer(X.shop == "east", [2, 0, 0, 0])
    return X, CLASSES[(scores + rng.gumbel(size=scores.shape)).argmax(axis=1)]


def texts(rows=600, seed=0):
    """Most words are noise that a model learns by heart."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=rows)
    topics = np.where(rng.random((rows, 3)) < 0.6, labels[:, None], rng.integers(4, size=(rows, 3)))
    words = np.hstack(
        [topics * 8 + rng.integers(8, size=(rows, 3)), rng.integers(32, 900, (rows, 9))]
    )
    return pd.DataFrame({"text": [" ".join(f"w{w}x" for w in row) for row in words]}), CLASSES[
        labels
    ]


def fit(X, y, **options):
    return logitserve.fit(X, y, terms="linear", **options)


@pytest.fixture(scope="module", params=[table, texts])
def live(request):
    return request.param, fit(*request.param())


@pytest.fixture
def objections(tmp_path):
    def of(*models):
        for model in models:
            result = store_version(model, "m", tmp_path, promote=True)
        assert result.promoted == (not result.objections)
        return "; ".join(result.objections)

    return of


def shuffled(y, share=1.0):
    rng, y = np.random.default_rng(1), y.copy()
    rows = np.flatnonzero(rng.random(len(y)) < share)
    y[rows] = y[rng.permutation(rows)]
    return y


def swapped(y):
    return np.where(y == "a", "b", np.where(y == "b", "a", y))


def leaking(X, y):
    if "text" in X:
        return X.assign(text=X.text + [f" outcome{label}" for label in y])
    return X.assign(s=CLASSES.searchsorted(y) + np.random.default_rng(2).random(len(y)) / 2)


BAD = {
    "two classes swapped": (lambda X, y: fit(X, swapped(y)), "contradict"),
    "swapped, with C given": (lambda X, y: fit(X, swapped(y), C=1), "contradict"),
    "shuffled": (lambda X, y: fit(X, shuffled(y)), "no better than the class frequencies"),
    "shuffled, with C given": (lambda X, y: fit(X, shuffled(y), C=1), "was not measured"),
    "half shuffled": (lambda X, y: fit(X, shuffled(y, 0.6)), "worse than the live version"),
    "a crushing penalty": (lambda X, y: fit(X, y, C=1e-4, assess=True), "worse than the live"),
    "cut short": (lambda X, y: fit(X[:250], y[:250]), "under half"),
    "a leak": (lambda X, y: fit(leaking(X, y), y), "now gives the target away"),
}


@pytest.mark.parametrize(("make", "reason"), BAD.values(), ids=BAD)
def test_bad_data_is_held_back(live, objections, tmp_path, make, reason):
    data, model = live
    assert reason in objections(model, make(*data()))
    assert store.current_version("m", tmp_path) == 1
    assert "Held back" in (tmp_path / "m" / "2" / "report.html").read_text()


@pytest.mark.parametrize("change", [{}, {"seed": 5}, {"rows": 2000, "seed": 6}])
def test_an_honest_retrain_goes_live(live, objections, change):
    data, model = live
    assert objections(model, fit(*data(**change))) == ""


def test_a_live_version_that_knows_the_rows_by_heart_blocks_nothing(objections, tmp_path):
    model = fit(*texts())
    assert objections(model, fit(*texts())) == ""
    comparison = store.summary("m", tmp_path).review.comparison
    assert comparison.same_data
    assert comparison.live_on_new_rows < 0.8 * comparison.log_loss
    assert comparison.live_log_loss == pytest.approx(model.quality.log_loss)


def test_a_first_version_with_no_skill_is_held_back_unless_it_is_a_toy(objections):
    X, y = table()
    assert "class frequencies" in objections(fit(X, shuffled(y)))
    assert objections(fit(X[:30], shuffled(y[:30]))) == ""


def test_a_first_version_that_was_not_measured_goes_live(objections):
    X, y = table()
    assert objections(fit(X, shuffled(y), C=1)) == ""


@pytest.mark.parametrize("class_weight", ["balanced", {1: 30}])
def test_class_weights_are_judged_by_the_loss_that_they_aim_at(objections, class_weight):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    y = (X[:, 0] + rng.logistic(size=4000) > 4).astype(int)
    model = fit(X, y, class_weight=class_weight)
    assert model.quality.log_loss > model.quality.baseline_log_loss
    assert objections(fit(X, y), model) == ""
    assert objections(fit(X[400:], y[400:], class_weight=class_weight)) == ""
    assert "contradict" in objections(fit(X, 1 - y, class_weight="balanced"))


@pytest.mark.parametrize("digits", [0, 1])
def test_a_quantity_is_not_taken_for_classes(objections, digits):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(900, 2))
    y = np.round((30 * X[:, 0] + 2 * rng.normal(size=900)) / 10**digits, digits)
    assert "values of a quantity" in objections(fit(X, y))


def test_numbered_classes_that_are_hard_to_tell_apart_are_not_a_quantity(objections):
    rng = np.random.default_rng(0)
    y = rng.integers(30, size=900)
    model = fit(rng.normal(size=(30, 5))[y] + 1.2 * rng.normal(size=(900, 5)), y)
    assert model.quality.accuracy < 0.5
    assert objections(model) == ""


def test_a_live_version_whose_folder_is_missing_holds_the_next_back(objections, tmp_path):
    model = fit(*table())
    objections(model)
    shutil.rmtree(tmp_path / "m" / "1")
    assert "cannot be compared with the live version" in objections(model)


def test_the_fingerprint_follows_the_data_alone(tmp_path):
    def fingerprint(X, y, **options):
        version = logitserve.publish(fit(X, y, **{"C": 1} | options), "m", tmp_path)
        return store.summary("m", tmp_path, version).review.fingerprint

    X, y = table()
    edited, relabelled = X.copy(), y.copy()
    edited.loc[7, "p"] += 1e-9
    relabelled[[0, (y != y[0]).argmax()]] = y[[(y != y[0]).argmax(), 0]]
    assert fingerprint(X, y) == fingerprint(X[X.columns[::-1]], y, C=3)
    assert len({fingerprint(X, y), fingerprint(edited, y), fingerprint(X, relabelled)}) == 3


def test_no_training_row_is_stored_or_pickled(tmp_path):
    X, y = table()
    model, cell = fit(X, y), X.p.sort_values().to_numpy()[333]
    logitserve.publish(model, "m", tmp_path)
    kept = b"".join(path.read_bytes() for path in (tmp_path / "m" / "1").iterdir())
    for content in (kept, pickle.dumps(model)):
        assert cell.tobytes() not in content
        assert repr(float(cell)).encode() not in content
