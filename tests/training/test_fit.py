"""`fit` on awkward numbers and bad input."""

import numpy as np
import pytest
from scipy import sparse

import logitserve
from logitserve.errors import ConvergenceWarning, InputError
from logitserve.model import links
from tests.training.reference import Reference

X = np.array([[0.0], [1], [5], [6], [10], [11]])
Y = np.array([7, 7, -1, -1, 300, 300])


def test_softmax_of_known_scores():
    scores = np.array([[0, 0, 10, 0, 0, 0, 9, 0, 0, last] for last in (8, 0)], float)
    p = links.probabilities(scores, "softmax")
    np.testing.assert_allclose(p[:, [2, 6, 9]], [[0.67, 0.24, 0.09], [0.73, 0.27, 0]], atol=0.005)
    assert links.log_probabilities(scores, "softmax")[0, 2] == pytest.approx(-0.4078174, abs=1e-7)
    huge = np.array([[0.0, 800, 800]])
    assert links.probabilities(huge, "softmax").tolist() == [[0, 0.5, 0.5]]
    assert links.log_probabilities(huge, "softmax")[0, 0] == pytest.approx(-800.69, abs=0.005)
    assert links.probabilities(np.array([[-1.0, 1]]), "softmax")[0, 1] == pytest.approx(
        0.8808, abs=5e-5
    )


def test_one_vs_rest_normalises_scores_whose_sigmoids_underflow():
    p = links.probabilities(np.array([[-900.0, -901, -2000]]), "ovr")
    np.testing.assert_allclose(p, [[0.7310586, 0.2689414, 0]], atol=1e-7)


def test_classes_are_sorted_by_value():
    model = logitserve.fit(X, Y, C=100)
    assert model.classes == (-1, 7, 300)
    assert model.predict(X).tolist() == Y.tolist()


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([2.0, 2.0, 10.0, 10.0, 1.0, 1.0], (1, 2, 10)),
        (["2", "2", 10, "10", 1.0, 1], (1, 2, 10)),
        (["b", "b", "10", "10", "2", "2"], ("10", "2", "b")),
        (["2", "2", "10", "10", "1", "1"], ("1", "10", "2")),
        (np.array([True, True, False, False, False, False]), (0, 1)),
        (["01", "01", "1", "1", "2", "2"], ("01", "1", "2")),
        (np.eye(3)[[1, 1, 0, 0, 2, 2]], (0, 1, 2)),
        (np.array([2**62 + 1, 2**62 + 1, 2**62, 2**62, 0, 0], np.uint64), (0, 2**62, 2**62 + 1)),
    ],
)
def test_kinds_of_label(labels, classes):
    assert logitserve.fit(X, labels, C=100).classes == classes


@pytest.mark.parametrize("settings", [{"C": 100}, {"C": 100, "scale": "none"}, {}], ids=str)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_timestamp_gives_the_same_probabilities(settings, form):
    plain = logitserve.fit(X, Y, **settings).predict_proba(X)
    far = form(X + 1.7e9)
    np.testing.assert_allclose(
        logitserve.fit(far, Y, **settings).predict_proba(far), plain, atol=1e-6
    )


def test_a_timestamp_survives_float32_blocks_dense_or_sparse():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(6000, 30)) * (rng.random((6000, 30)) < 0.05)
    rows[:, 0] = rng.normal(size=6000)
    y = (rows[:, :3].sum(axis=1) + rng.logistic(size=6000) > 0).astype(int)
    plain = logitserve.fit(rows, y, C=1).predict_proba(rows)
    rows[:, 0] += 1.7e9
    for far in (rows, sparse.csr_array(rows)):
        np.testing.assert_allclose(logitserve.fit(far, y, C=1).predict_proba(far), plain, atol=1e-3)


@pytest.mark.parametrize(
    "extra", [np.full((6, 1), 0.1), np.zeros((6, 1)), X], ids=["0.1", "0", "twin"]
)
def test_a_useless_column_changes_no_prediction(extra):
    wider = np.hstack([X, extra])
    model = logitserve.fit(wider, Y, C=100)
    assert model.predict(wider).tolist() == Y.tolist()
    assert model.coef[:, 1].any() == (extra is X)


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_extreme_units_change_nothing(unit):
    rng = np.random.default_rng(0)
    rows, y = rng.normal(size=(3000, 20)), rng.integers(3, size=3000)
    scaled = (rows * unit).astype(np.float32)
    expected = logitserve.fit(rows, y, C=1).predict_proba(rows)
    np.testing.assert_allclose(
        logitserve.fit(scaled, y, C=1).predict_proba(scaled), expected, atol=1e-4
    )


@pytest.mark.parametrize("method", ["softmax", "ovr"])
def test_separable_classes_have_no_optimum_without_a_penalty(method, iris):
    for rows, labels in ((X, Y), iris):
        with pytest.warns(ConvergenceWarning, match="no finite optimum exists"):
            model = logitserve.fit(rows, labels, C=np.inf, method=method)
        assert not model.converged
        assert np.isfinite(model.coef).all()
        assert np.mean(model.predict(rows) == labels) > 0.97


def test_a_weak_penalty_on_well_separated_classes_reaches_the_optimum():
    model = logitserve.fit(X, Y, C=10_000, scale="none")
    assert Reference(X, Y, C=10_000).suboptimality(model) < 1e-9


def test_a_whole_weight_is_that_many_copies_of_the_row(iris):
    counts = np.random.default_rng(0).integers(4, size=150)
    copied = logitserve.fit(*(np.repeat(part, counts, axis=0) for part in iris), C=1)
    np.testing.assert_allclose(
        logitserve.fit(*iris, C=1, sample_weight=counts).coef, copied.coef, atol=1e-6
    )


def test_the_same_input_gives_the_same_bits_and_is_not_changed():
    rng = np.random.default_rng(0)
    rows, y = rng.normal(size=(20_000, 30)).astype(np.float32), rng.integers(5, size=20_000)
    weights = rng.random(20_000)
    for array in (rows, y, weights):
        array.flags.writeable = False
    first, second = (logitserve.fit(rows, y, sample_weight=weights) for _ in range(2))
    np.testing.assert_array_equal(first.coef, second.coef)


@pytest.mark.parametrize(
    ("rows", "labels", "settings", "message"),
    [
        (X, [1] * 6, {}, "training needs two classes"),
        (X[:0], [], {}, "no rows"),
        (X, Y[:5], {}, "6 rows, but y has 5"),
        (X, Y, {"sample_weight": [1, 1, np.nan, 1, 1, 1]}, "row 2 has the weight nan"),
        (X, Y, {"sample_weight": [1, -1, 1, 1, 1, 1]}, "row 1 has the weight -1"),
        (X, Y, {"class_weight": {"7": 2}}, "not one of the classes"),
        (X, ["a", "a", np.nan, "b", "b", "b"], {}, "row 2 has no label"),
        (X, np.ones((6, 3)), {}, "not one-hot"),
        (np.where(X == 5, np.nan, X), Y, {}, r"X\[2, 0\] is NaN"),
        (sparse.csr_array(np.diag([1, np.inf, *[1] * 18])), [0, 1] * 10, {}, r"X\[1, 1\] is inf"),
        (X[:, 0], Y, {}, "reshape"),
        ([[1, 2], [3]], [0, 1], {}, "all of one length"),
        (np.arange(100.0)[:, None], np.arange(100) * 1.5, {}, "an id or a quantity"),
        (X, Y, {"C": 0}, "C must be above 0"),
        (X, Y, {"C": np.nan}, "C must be above 0"),
        (X, Y, {"l1_ratio": 2}, "between 0 and 1"),
        (X, Y, {"method": "multinomial"}, "'softmax' or 'ovr'"),
    ],
)
def test_bad_input_is_named(rows, labels, settings, message):
    with pytest.raises(InputError, match=message):
        logitserve.fit(rows, labels, **settings)


@pytest.mark.parametrize("settings", [{}, {"C": 1, "l1_ratio": 1}, {"C": np.inf}], ids=str)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("width", [1, 300, 2500])
def test_columns_that_say_nothing_give_the_classes_shares(width, form, settings):
    rows, y = form(np.zeros((400, width))), np.arange(400) % 5 % 4
    p = logitserve.fit(rows, y, **settings).predict_proba(rows[:1])
    np.testing.assert_allclose(p, [[0.4, 0.2, 0.2, 0.2]], atol=1e-4)
