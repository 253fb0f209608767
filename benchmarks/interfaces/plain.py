"""The plain way with pandas and scikit-learn, as functions and as a script.

python -m benchmarks.interfaces.plain train|predict|evaluate|drift DATA [our options]
"""

import argparse
import sqlite3
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn import metrics
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import GroupKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.tables.peer import encoder, features

QUERY = "SELECT * FROM rows"
TAGS = np.array(["billing", "delivery", "fault", "other", "refund", "sales", "urgent"])


def fit(X, y, C=None, terms=None, **options):
    """With no option, what would be picked for that kind of data in place of a linear model."""
    if C is not None or terms == "linear":
        return fit_linear(X, y, C, **options)
    if isinstance(X, np.ndarray):
        return fit_linear(X, y, 1.0)
    if "text" in X:
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2)
        pieces = TfidfVectorizer(
            analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2
        )
        steps = [FunctionTransformer(pd.DataFrame.get, kw_args={"key": "text"})]
        steps += [
            make_union(words, pieces),
            LogisticRegressionCV(scoring="neg_log_loss", Cs=4, cv=3),
        ]
        with threadpool_limits(1):
            return make_pipeline(*steps).fit(X, y)
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.preprocessing import OrdinalEncoder

    names = list(features(X).select_dtypes(exclude="number"))
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, max_categories=255)
    steps = [FunctionTransformer(features)]
    steps.append(make_column_transformer((codes, names), remainder="passthrough"))
    trees = HistGradientBoostingClassifier(
        early_stopping=True, categorical_features=list(range(len(names)))
    )
    return make_pipeline(*steps, trees).fit(X, y)


def joined(members):
    return [",".join(TAGS[row]) for row in members.astype(bool)]


def fit_linear(X, y, C, method="softmax", l1_ratio=0.0, group=None, multi_label=None):
    """Default solvers and tolerances, which stop well short of ours."""
    if multi_label:
        y, method = y.str.get_dummies(multi_label).to_numpy(), "ovr"
    if C is None:
        folds = group and list(GroupKFold().split(X, groups=X[group]))
        X = X.drop(columns=group) if group else X
        classifier = LogisticRegressionCV(scoring="neg_log_loss", max_iter=1000, cv=folds)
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
    if path.suffix == ".pictures":
        from PIL import Image

        files = sorted(path.glob("*/*.png"))
        X = np.array([np.asarray(Image.open(file)).ravel() for file in files]) / np.float32(255)
        return X, np.array([int(file.parent.name) for file in files])
    frame = read_table(path)
    return frame, frame.pop("label")


def read_table(path):
    match path.suffix:
        case ".parquet":
            return pd.read_parquet(path)
        case ".feather":
            return pd.read_feather(path)
        case ".delta":
            from deltalake import DeltaTable

            return DeltaTable(path).to_pandas()
        case ".jsonl" | ".json":
            return pd.read_json(path, lines=path.suffix == ".jsonl", convert_dates=False)
        case ".xlsx":
            return pd.read_excel(path, engine="calamine")
        case ".sqlite":
            return pd.read_sql(QUERY, sqlite3.connect(path))
        case ".zst":
            return pd.read_csv(pa.input_stream(path), engine="pyarrow")
        case ".arff":
            from scipy.io import arff

            frame = pd.DataFrame(arff.loadarff(path)[0])
            return frame.assign(label=frame["label"].str.decode("ascii"))
        case ".fasttext":
            lines = [line[9:].split(" ", 1) for line in path.read_text().splitlines()]
            return pd.DataFrame(lines, columns=["label", "text"])
    return pd.read_csv(path, engine="pyarrow")


def predict(pipeline, X, y, options):
    probabilities, classes = pipeline.predict_proba(X), pipeline.classes_
    frame = X.assign(label=y) if isinstance(X, pd.DataFrame) else pd.DataFrame()
    several = len(classes) == len(TAGS)
    frame["prediction"] = (
        joined(probabilities > 0.5) if several else classes[probabilities.argmax(1)]
    )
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
    for name in ("--terms", "--group", "--multi-label"):
        parser.add_argument(name)
    parser.add_argument("--top-k", type=int, default=0)
    parser.add_argument("--explain", action="store_true")
    options = parser.parse_args()
    X, y = read(options.data)
    if options.command == "train":
        names = "C", "terms", "method", "l1_ratio", "group", "multi_label"
        joblib.dump(fit(X, y, **{name: getattr(options, name) for name in names}), "plain.joblib")
    elif options.command == "drift":
        from scipy.stats import ks_2samp

        print(np.unique(joblib.load("plain.joblib").predict(X), return_counts=True))
        print([ks_2samp(X[name], X[name][:20_000], method="asymp").pvalue for name in X])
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
