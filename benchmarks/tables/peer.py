"""The script that users write today.

python peer.py train DATA MODEL
python peer.py predict DATA MODEL OUTPUT
"""

import sys

import joblib
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits


def features(frame):
    X = frame.drop(columns="label", errors="ignore")
    if "date" in X:
        dates = pd.to_datetime(X.pop("date"))
        X["days"] = (dates - pd.Timestamp("2020-01-01")).dt.days
        X["month"] = dates.dt.month.astype("category")
        X["weekday"] = dates.dt.day_of_week.astype("category")
    return X


def encoder(X, longest_phrase=2):
    numbers = list(X.select_dtypes("number"))
    categories = [name for name in X if name not in numbers and name != "text"]
    # One spread for each pixel would make its fit many times slower.
    scaler = MinMaxScaler() if numbers == list(X) else StandardScaler()
    parts = [
        ("numbers", make_pipeline(SimpleImputer(add_indicator=True), scaler), numbers),
        ("categories", OneHotEncoder(handle_unknown="ignore"), categories),
    ]
    if "text" in X:
        words = TfidfVectorizer(ngram_range=(1, longest_phrase), sublinear_tf=True)
        parts.append(("text", words, "text"))
    return ColumnTransformer(parts)


def read(data):
    if not data.startswith("postgresql://"):
        return pd.read_csv(data, engine="pyarrow")
    from adbc_driver_postgresql import dbapi  # The quickest driver that read_sql takes.

    with dbapi.connect(data) as link:
        return pd.read_sql("SELECT * FROM million", link)


def main(command, data, model, output=None):
    frame = read(data)
    X = features(frame)
    if command == "train":
        pipeline = make_pipeline(encoder(X), LogisticRegression(C=1, solver="newton-cg"))
        # Its best: BLAS threads help with dense columns, and get in the way of sparse ones.
        with threadpool_limits(None if X.select_dtypes(exclude="number").empty else 1):
            joblib.dump(pipeline.fit(X, frame["label"]), model)
        return
    pipeline = joblib.load(model)
    probabilities = pipeline.predict_proba(X)
    frame["prediction"] = pipeline.classes_[probabilities.argmax(axis=1)]
    frame[[f"p_{name}" for name in pipeline.classes_]] = probabilities
    frame.to_csv(output, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
