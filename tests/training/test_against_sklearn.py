"""The same C gives the same model as scikit-learn."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import logitserve
from tests.training.reference import Reference


def oracle(**settings):
    solver = "saga" if settings.get("l1_ratio") else "newton-cg"
    return LogisticRegression(solver=solver, tol=1e-10, max_iter=100_000, **settings)


def blobs(classes):
    rng = np.random.default_rng(classes)
    y = rng.choice(classes, 200, p=rng.dirichlet(np.full(classes, 5)))
    return rng.normal(size=(classes, 6))[y] * [1, 1, 0.5, 0.1, 0, 0] + rng.normal(size=(200, 6)), y


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize(
    ("method", "classes"), [("softmax", 3), ("ovr", 4), ("softmax", 2), ("ovr", 2)]
)
def test_methods_and_penalties(method, classes, l1_ratio, form):
    X, y = blobs(classes)
    theirs = oracle(C=0.1, l1_ratio=l1_ratio)
    theirs = (OneVsRestClassifier(theirs) if method == "ovr" else theirs).fit(X, y)
    ours = logitserve.fit(form(X), y, C=0.1, l1_ratio=l1_ratio, method=method, scale="none")
    np.testing.assert_allclose(ours.predict_proba(form(X)), theirs.predict_proba(X), atol=1e-5)
    coef = np.vstack([part.coef_ for part in getattr(theirs, "estimators_", [theirs])])
    np.testing.assert_array_equal(ours.coef[-len(coef) :] == 0, coef == 0)
    assert (coef == 0).any() == (l1_ratio > 0)


def test_two_classes_store_one_vector():
    X, y = blobs(2)
    model = logitserve.fit(X, y, C=1, method="ovr", scale="none")
    assert model.target.link == "softmax"
    assert not model.coef[0].any()
    assert model.intercept[0] == 0


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 5.0, 2: 0.5}], ids=str)
def test_row_and_class_weights(class_weight):
    X, y = blobs(3)
    weights = np.random.default_rng(0).integers(4, size=len(y))
    theirs = oracle(class_weight=class_weight).fit(X, y, sample_weight=weights)
    ours = logitserve.fit(X, y, C=1, scale="none", sample_weight=weights, class_weight=class_weight)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


def test_automatic_scaling_of_a_table_is_standardisation(iris):
    X, y = iris[0] * [1e-3, 1, 1e4, 1] + [0, 1e6, 0, 0], iris[1]
    theirs = make_pipeline(StandardScaler(), oracle(C=3)).fit(X, y)
    np.testing.assert_allclose(
        logitserve.fit(X, y, C=3).predict_proba(X), theirs.predict_proba(X), atol=1e-6
    )


@pytest.mark.filterwarnings("ignore:Setting penalty=None")  # scikit-learn 1.8, of its own doing.
def test_no_penalty_is_maximum_likelihood():
    X, y = blobs(3)
    ours, theirs = logitserve.fit(X, y, C=np.inf), oracle(C=np.inf).fit(X, y)
    assert ours.converged
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("method", ["softmax", "ovr"])
def test_gradient_descent_reaches_the_same_optimum(method, l1_ratio):
    X, y = blobs(3)
    settings = {"C": 1.0, "method": method, "l1_ratio": l1_ratio}
    slow = logitserve.fit(X, y, scale="none", solver="gd", **settings)
    assert Reference(X, y, **settings).suboptimality(slow) <= 1e-6
    assert slow.record.passes > 2 * logitserve.fit(X, y, scale="none", **settings).record.passes
