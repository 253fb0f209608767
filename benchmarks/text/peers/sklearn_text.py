"""TF-IDF and logistic regression, with C chosen on a fifth of the rows.

python sklearn_text.py words|characters|sag train TRAIN.csv
python sklearn_text.py words|characters|sag predict TEST.csv

`sag` is `characters` at the fastest settings that we found: that solver, stopped early, in float32.
"""

import sys

import joblib
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, ShuffleSplit, train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MultiLabelBinarizer


def tuned(X, y, solver="lbfgs", tol=1e-5):
    """Walks up from C = 1 until the held-out loss rises, each fit starting from the last."""
    fit_X, held_X, fit_y, held_y = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
    model, losses = (
        LogisticRegression(solver=solver, tol=tol, max_iter=1000, warm_start=True, random_state=0),
        {},
    )
    for C in 1, 10, 100, 1000:
        model.set_params(C=C).fit(fit_X, fit_y)
        losses[C] = log_loss(held_y, model.predict_proba(held_X), labels=model.classes_)
        if losses[C] > min(losses.values()):
            break
    return model.set_params(C=min(losses, key=losses.get)).fit(X, y)


def tuned_for_labels(X, cells):
    """One binary fit for each label, at the C that has the best micro-F1."""
    binariser = MultiLabelBinarizer()
    y = binariser.fit_transform([filter(None, cell.split(",")) for cell in cells])
    each = OneVsRestClassifier(LogisticRegression(solver="liblinear", dual=True, max_iter=10_000))
    folds = ShuffleSplit(1, test_size=0.2, random_state=0)
    model = GridSearchCV(each, {"estimator__C": [10, 100, 1000]}, scoring="f1_micro", cv=folds)
    model.fit(X, y).labels = binariser.classes_
    return model


def main(kind, command, path):
    rows = pd.read_csv(path, dtype=str, keep_default_na=False)
    if command == "predict":
        pipeline = joblib.load("pipeline.joblib")
        for found in pipeline.predict(rows["text"]):
            print(found if isinstance(found, str) else ",".join(pipeline[-1].labels[found > 0]))
        return
    columns = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    if kind != "words":
        characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        columns = make_union(columns, characters)
    X = columns.fit_transform(rows["text"])
    if "labels" in rows:
        model = tuned_for_labels(X, rows["labels"])
    elif kind == "sag":
        model = tuned(X.astype("float32"), rows["label"], "sag", 0.01)
    else:
        model = tuned(X, rows["label"])
    joblib.dump(make_pipeline(columns, model), "pipeline.joblib")


if __name__ == "__main__":
    main(*sys.argv[1:])
