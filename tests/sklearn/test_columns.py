import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    StandardScaler,
)

import logitserve
from tests.tables import scored, tickets

TABLE = tickets().assign(
    stamp=1.7e9 + np.arange(120) % 17,
    floor=np.arange(120) % 4,
    stock=np.where(np.arange(120) % 7, np.arange(120) % 5, -1),
    code=["NA", "a", "A", "?", "a"] * 23 + ["rare"] * 2 + ["scarce"] * 3,
    void=np.nan,
)
X, y = TABLE.drop(columns="grade"), TABLE["grade"]
NEW = X[:30].assign(code=["unknown", "NA", "rare"] * 10, floor=[9, 1] * 15, price=X["price"] * 2)
NUMBERS, NAMES = ["size", "price", "stamp"], ["region", "code", "floor"]


def one_hot(**options):
    return OneHotEncoder(**{"handle_unknown": "ignore", **options})


SCALED = (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), NUMBERS)
PREPARATIONS = {
    "usual": make_column_transformer(
        SCALED, (make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot()), NAMES)
    ),
    "gap is a category": make_column_transformer(
        SCALED, (one_hot(drop="first"), NAMES), ("passthrough", ["urgent"])
    ),
    "constant": make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="constant", fill_value="missing"), one_hot()),
            NAMES[:2],
        ),
        (SimpleImputer(add_indicator=True), ["size", "void"]),
        (one_hot(drop="if_binary"), ["urgent"]),
    ),
    "infrequent": make_column_transformer(
        (one_hot(min_frequency=5, handle_unknown="infrequent_if_exist"), NAMES)
    ),
    "marker": make_column_transformer(
        (make_pipeline(SimpleImputer(missing_values=-1), MinMaxScaler()), ["stock"])
    ),
    "ordinal": make_column_transformer(
        (OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), ["code"])
    ),
    "selector": make_column_transformer((SCALED[0], make_column_selector(dtype_include="number"))),
    "scaled after": make_pipeline(
        make_column_transformer(SCALED, (one_hot(sparse_output=False), NAMES)), StandardScaler()
    ),
    "nested": make_pipeline(
        make_column_transformer(
            ("drop", ["ticket", "opened", "body", "void"]),
            remainder="passthrough",
            verbose_feature_names_out=False,
        ),
        make_column_transformer(SCALED, (one_hot(sparse_output=False), NAMES)),
    ).set_output(transform="pandas"),
}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:sklearn")


@pytest.mark.parametrize("labels", [y, y == "low"], ids=["three classes", "two classes"])
@pytest.mark.parametrize("kind", PREPARATIONS)
def test_a_published_model_gives_the_pipelines_probabilities(kind, labels, tmp_path):
    pipeline = make_pipeline(PREPARATIONS[kind], LogisticRegression(max_iter=999)).fit(X, labels)
    logitserve.publish(logitserve.from_sklearn(pipeline), "m", tmp_path)
    model, rows = logitserve.load("m", tmp_path), pd.concat([X, NEW])
    rows.to_csv(tmp_path / "rows.csv", index=False)
    records = rows.astype(object).where(rows.notna(), None).to_dict("records")
    for found in (*map(model.predict_proba, (rows, records)), scored(model, tmp_path / "rows.csv")):
        np.testing.assert_allclose(found, pipeline.predict_proba(rows), 0, 1e-12)


def test_an_array_with_gaps_and_codes():
    matrix = X[["size", "floor", "price"]].to_numpy()
    for steps in (
        make_pipeline(SimpleImputer(), StandardScaler()),
        make_column_transformer((SimpleImputer(), [0]), (OneHotEncoder(), [1])),
    ):
        pipeline = make_pipeline(steps, LogisticRegression()).fit(matrix, y)
        found = logitserve.from_sklearn(pipeline).predict_proba(matrix)
        np.testing.assert_allclose(found, pipeline.predict_proba(matrix), 0, 1e-12)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([(PolynomialFeatures(), ["floor"])], "'polynomialfeatures', a PolynomialFeatures"),
        ([(FunctionTransformer(np.log1p), ["floor"])], "a function of your own"),
        ([(make_pipeline(StandardScaler(), SimpleImputer()), ["size"])], "impute before"),
        ([(make_pipeline(StandardScaler(), one_hot()), ["floor"])], "already scaled"),
        ([(one_hot(), ["floor"]), ("passthrough", ["floor"])], "'floor' is used as a number and"),
    ],
)
def test_what_cannot_be_converted_is_named(parts, message):
    with pytest.raises(logitserve.InputError, match=message):
        logitserve.from_sklearn(
            make_pipeline(make_column_transformer(*parts), LogisticRegression()).fit(X, y)
        )
