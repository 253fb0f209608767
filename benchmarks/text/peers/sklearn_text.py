"""TF-IDF and logistic regression, with C chosen on a fifth of the rows.

python sklearn_text.py words|characters train TRAIN.csv
python sklearn_text.py words|characters predict TEST.csv
"""

import sys

import joblib
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline, make_union


def tuned(X, y):
    """Walks up from C = 1 until the held-out loss rises, each fit starting from the last."""
    fit_X, held_X, fit_y, held_y = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
    model, losses = LogisticRegression(max_iter=1000, tol=1e-5, warm_start=True), {}
    for C in 1, 10, 100, 1000:
        model.set_params(C=C).fit(fit_X, fit_y)
        losses[C] = log_loss(held_y, model.predict_proba(held_X), labels=model.classes_)
        if losses[C] > min(losses.values()):
            break
    return model.set_params(C=min(losses, key=losses.get)).fit(X, y)


def main(kind, command, path):
    rows = pd.read_csv(path, dtype=str, keep_default_na=False)
    if command == "predict":
        print(*joblib.load("pipeline.joblib").predict(rows["text"]), sep="\n")
        return
    columns = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    if kind == "characters":
        characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        columns = make_union(columns, characters)
    model = tuned(columns.fit_transform(rows["text"]), rows["label"])
    joblib.dump(make_pipeline(columns, model), "pipeline.joblib")


if __name__ == "__main__":
    main(*sys.argv[1:])
