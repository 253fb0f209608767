"""The plain way with pandas and scikit-learn, as functions and as a script.

python -m benchmarks.interfaces.plain train|predict|evaluate DATA [our options]
"""

import argparse
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.tables.peer import encoder, features


def fit(X, y, C=None, method="softmax", l1_ratio=0.0):
    """Default solvers and tolerances, which stop well short of ours."""
    if C is None:
        classifier = LogisticRegressionCV(scoring="neg_log_loss", max_iter=1000)
    else:
        solver = "saga" if l1_ratio else "lbfgs"
        classifier = LogisticRegression(C=C, l1_ratio=l1_ratio, solver=solver, max_iter=1000)
    if method == "ovr":
        classifier = OneVsRestClassifier(classifier)
    if isinstance(X, pd.DataFrame) and "vector" in X:
        steps = [FunctionTransformer(np.stack), StandardScaler()]
        steps.insert(0, FunctionTransformer(pd.DataFrame.get, kw_args={"key": "vector"}))
    elif isinstance(X, pd.DataFrame):
        steps = [FunctionTransformer(features), encoder(features(X))]
    else:
        steps = []
    # Its best: BLAS threads only get in the way unless the rows are long and dense.
    with threadpool_limits(None if isinstance(X, np.ndarray) and X.shape[1] > 500 else 1):
        return make_pipeline(*steps, classifier).fit(X, y)


def read(path):
    if path.suffix == ".npz":
        saved = np.load(path)
        return saved["X"], saved["y"]
    if path.suffix == ".svm":
        X, y = load_svmlight_file(path)
        return X, y.astype(int)
    if path.suffix == ".idx":
        X = np.fromfile(path, np.uint8, offset=16).reshape(-1, 784) / np.float32(255)
        return X, np.fromfile(path.with_suffix(".labels"), np.uint8, offset=8)
    if path.suffix == ".parquet":
        frame = pd.read_parquet(path)
    elif path.suffix == ".jsonl":
        frame = pd.read_json(path, lines=True, convert_dates=False)
    elif path.suffix == ".xlsx":
        frame = pd.read_excel(path, engine="calamine")
    else:
        frame = pd.read_csv(path, engine="pyarrow")
    return frame, frame.pop("label")


def predict(pipeline, X, y, options):
    probabilities, classes = pipeline.predict_proba(X), pipeline.classes_
    frame = X.assign(label=y) if isinstance(X, pd.DataFrame) else pd.DataFrame()
    frame["prediction"] = classes[probabilities.argmax(axis=1)]
    frame[[f"p_{name}" for name in classes]] = probabilities
    order = np.argsort(-probabilities, axis=1) if options.top_k or options.explain else None
    for rank in range(options.top_k):
        frame[f"top_{rank}"] = classes[order[:, rank]]
        frame[f"top_{rank}_probability"] = probabilities[np.arange(len(order)), order[:, rank]]
    if options.explain:
        coef, names = pipeline[-1].coef_, pipeline[-2].get_feature_names_out()
        terms = pipeline[:-1].transform(X) * (coef[order[:, 0]] - coef[order[:, 1]])
        lines = pd.DataFrame(terms, columns=names).to_json(orient="records", lines=True)
        frame["explanation"] = lines.splitlines()
    frame.to_csv("plain.csv", index=False)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("command")
    parser.add_argument("data", type=Path)
    parser.add_argument("--C", type=float)
    parser.add_argument("--method", default="softmax")
    parser.add_argument("--l1-ratio", type=float, default=0.0)
    parser.add_argument("--top-k", type=int, default=0)
    parser.add_argument("--explain", action="store_true")
    options = parser.parse_args()
    X, y = read(options.data)
    if options.command == "train":
        joblib.dump(fit(X, y, options.C, options.method, options.l1_ratio), "plain.joblib")
    elif options.command == "predict":
        predict(joblib.load("plain.joblib"), X, y, options)
    else:
        pipeline = joblib.load("plain.joblib")
        probabilities = pipeline.predict_proba(X)
        predictions = pipeline.classes_[probabilities.argmax(axis=1)]
        print(
            metrics.classification_report(y, predictions), metrics.confusion_matrix(y, predictions)
        )
        print(metrics.log_loss(y, probabilities), metrics.accuracy_score(y, predictions))


if __name__ == "__main__":
    main()
