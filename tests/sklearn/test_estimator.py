import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils.estimator_checks import check_estimator

from logitserve.sklearn import LogisticClassifier


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_passes_scikit_learns_own_checks():
    results = check_estimator(LogisticClassifier(), on_fail=None)
    assert len(results) > 50
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.mark.parametrize("first_row", [20, 70], ids=["three classes", "two classes"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"C": 0.1, "l1_ratio": 0.5},
        {"class_weight": "balanced"},
        {"class_weight": {"virginica": 3}},
    ],
    ids=str,
)
def test_it_fits_the_same_model_as_logistic_regression(iris, options, first_row):
    X, y = scale(iris[0][first_row:]), iris[1][first_row:]
    weights = 1 + np.arange(len(y)) % 3
    ours = LogisticClassifier(**options).fit(X, y, weights)
    theirs = LogisticRegression(solver="saga", tol=1e-9, max_iter=50_000, random_state=0, **options)
    theirs.fit(X, y, weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=5e-3, strict=True)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-3)
    assert ours.decision_function(X).shape == theirs.decision_function(X).shape


def test_it_works_in_a_grid_search_over_a_pipeline(iris):
    pipeline = make_pipeline(StandardScaler(), LogisticClassifier())
    grid = {"logisticclassifier__C": [0.001, 10]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=3).fit(*iris)
    assert search.best_estimator_[-1].C_ == 10
    assert search.score(*iris) > -0.1


def test_it_warns_when_there_is_no_optimum(iris):
    with pytest.warns(ConvergenceWarning, match="finite"):
        LogisticClassifier(C=np.inf).fit(iris[0][:100], iris[1][:100])


def test_a_class_with_no_weight_is_left_out_and_the_others_keep_their_names(iris):
    X, y = iris
    kept = y != "setosa"
    expected = LogisticClassifier().fit(X[kept], y[kept]).predict(X).tolist()
    assert LogisticClassifier().fit(X, y, sample_weight=kept * 1.0).predict(X).tolist() == expected


def test_a_class_weight_of_zero_is_refused_by_name(iris):
    with pytest.raises(ValueError, match="setosa the weight 0"):
        LogisticClassifier(class_weight={"setosa": 0}).fit(*iris)
