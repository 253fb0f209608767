"""Runs in the peers' environment: fits each request from standard input, and reports on it."""

import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.timing import best_time
from benchmarks.training.cases import CASES, objective

MOST_ITERATIONS = 100_000


def scikit_learn(case, X, y, request):
    from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
    from sklearn.multiclass import OneVsRestClassifier

    if request["library"] == "intelex":
        from sklearnex.linear_model import LogisticRegression
    options = {"solver": request["solver"], "tol": request["tol"], "max_iter": MOST_ITERATIONS}
    if case.chosen:
        judged = np.array(request["judged"])
        folds = [(np.setdiff1d(np.arange(len(y)), judged), judged)]
        model = LogisticRegressionCV(
            Cs=request["grid"], cv=folds, scoring="neg_log_loss", **options
        )
    else:
        model = LogisticRegression(C=case.C, l1_ratio=case.l1_ratio, random_state=0, **options)
    if case.method == "ovr":
        model = OneVsRestClassifier(model)
    seconds, _ = best_time(lambda: model.fit(X, y))
    parts = getattr(model, "estimators_", [model])
    return seconds, np.vstack([p.coef_ for p in parts]), np.hstack([p.intercept_ for p in parts])


def cyanure(case, X, y, request):
    from cyanure.estimators import Classifier

    several = case.method == "softmax" and y.max() > 1

    def fit():
        return Classifier(
            loss="multiclass-logistic" if several else "logistic",
            penalty="l1" if case.l1_ratio else "l2",
            lambda_1=1 / (case.C * len(y)),
            solver=request["solver"],
            tol=request["tol"],
            max_iter=MOST_ITERATIONS,
            n_threads=request["threads"],
            verbose=False,
        ).fit(X, y)

    seconds, model = best_time(fit)
    return seconds, model.coef_.reshape(X.shape[1], -1).T, np.ravel(model.intercept_)


def glmnet(case, X, y, request):
    """R times the fit alone."""
    with tempfile.TemporaryDirectory() as folder:
        np.column_stack([X, y]).T.tofile(Path(folder, "data"))
        arguments = [folder, *X.shape, 1 / (case.C * len(y)), request["tol"], request["solver"]]
        script = Path(__file__).with_name("glmnet.R")
        subprocess.run(["Rscript", script, *map(str, arguments)], check=True, capture_output=True)
        seconds, *numbers = np.fromfile(Path(folder, "result"))
    weights = np.reshape(numbers, (-1, X.shape[1] + 1))
    return seconds, weights[:, 1:], weights[:, 0]


def main(name):
    warnings.simplefilter("ignore")
    case = CASES[name]
    X, y = case.arrays()
    libraries = {"cyanure": cyanure, "glmnet": glmnet}
    print("@ready", flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        given = X.astype(request["dtype"])
        fit = libraries.get(request["library"], scikit_learn)
        with threadpool_limits(request["threads"]):
            seconds, coef, intercept = fit(case, given, y, request)
        value = objective(case, X, y, request["C"], coef, intercept)[0]
        print("@" + json.dumps([seconds, value]), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
