import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import LinearSVC

import logitserve
from logitserve.sklearn import LogisticClassifier


def regression(**options):
    return LogisticRegression(solver="newton-cholesky", **options)


ESTIMATORS = {
    "plain": regression(),
    "no intercept": regression(fit_intercept=False),
    "search": GridSearchCV(regression(), {"C": [0.1, 1]}, cv=2),
    "one-vs-rest": OneVsRestClassifier(regression()),
    "ours": make_pipeline(StandardScaler(), LogisticClassifier(method="ovr")),
    "standard": make_pipeline(StandardScaler(), regression()),
    "uncentred": make_pipeline(StandardScaler(with_mean=False), regression()),
    "unscaled": make_pipeline(StandardScaler(with_std=False), regression()),
    "robust": make_pipeline(RobustScaler(with_scaling=False), regression()),
    "chain": make_pipeline(
        "passthrough",
        make_pipeline(MinMaxScaler((-2, 3)), RobustScaler()),
        MaxAbsScaler(),
        OneVsRestClassifier(regression()),
    ),
    "scaler inside": OneVsRestClassifier(make_pipeline(StandardScaler(), regression())),
}


def assert_same(model, estimator, X):
    np.testing.assert_allclose(model.predict_proba(X), estimator.predict_proba(X), 0, 1e-12)


@pytest.mark.parametrize("first_row", [0, 50], ids=["three classes", "two classes"])
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_published_model_gives_the_estimators_probabilities(iris, tmp_path, kind, first_row):
    X, y = pd.DataFrame(iris[0][first_row:], columns=list("abcd")), iris[1][first_row:]
    estimator = ESTIMATORS[kind].fit(X, y)
    logitserve.publish(logitserve.from_sklearn(estimator), "m", tmp_path)
    model = logitserve.load("m", tmp_path)
    assert_same(model, estimator, X)
    assert list(model.predict(X[list("dcba")])) == list(estimator.predict(X))


def test_columns_far_from_zero_keep_their_precision(iris):
    X = iris[0] + 1.7e9
    estimator = make_pipeline(StandardScaler(), regression()).fit(X, iris[1])
    assert_same(logitserve.from_sklearn(estimator), estimator, X)


def test_wide_sparse_rows_and_sparse_weights():
    X = sparse.random_array((60, 20_000), density=0.001, format="csr", rng=0)
    estimator = LogisticRegression().fit(X, np.arange(60) % 3).sparsify()
    assert_same(logitserve.from_sklearn(estimator), estimator, X)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [([2.0, 10.0], (2, 10)), (["2", "10"], ("10", "2")), ([True, False], (0, 1))],
)
def test_classes_keep_the_estimators_order(iris, labels, classes):
    estimator = regression().fit(iris[0][:100], np.repeat(labels, 50))
    assert logitserve.from_sklearn(estimator).classes == classes


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Pipeline([("reduce", PCA(2)), ("last", regression())]), "step 'reduce', a PCA"),
        (make_pipeline(MinMaxScaler(clip=True), regression()), "'minmaxscaler'.*clip"),
        (make_pipeline(StandardScaler(), LinearSVC()), "'linearsvc', a LinearSVC"),
        (OneVsRestClassifier(LinearSVC()), "inside the estimator, a LinearSVC"),
    ],
)
def test_a_step_that_cannot_be_converted_is_named(iris, estimator, message):
    with pytest.raises(logitserve.InputError, match=message):
        logitserve.from_sklearn(estimator.fit(*iris))


def test_an_unfitted_estimator_a_multilabel_one_and_a_path_are_refused(iris):
    multilabel = OneVsRestClassifier(regression()).fit(iris[0], iris[0][:, :2] > [6, 3])
    for estimator, message in [
        (regression(), "not been fitted"),
        (multilabel, "several labels"),
        ("model.pkl", "a str"),
    ]:
        with pytest.raises(logitserve.InputError, match=message):
            logitserve.from_sklearn(estimator)
