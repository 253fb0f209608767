"""The quick ways of scoring many rows give what one row at a time does."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import logitserve
from logitserve.errors import BadRows


def one_by_one(model, rows):
    return np.vstack([model.predict_proba([row]) for row in rows])


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32])
@pytest.mark.parametrize(
    "form", [np.asarray, sparse.csr_array, sparse.csr_matrix, sparse.csc_array]
)
def test_a_long_matrix_in_pieces(form, dtype, monkeypatch):
    monkeypatch.setattr("logitserve.model.schema.CACHED_CELLS", 40)
    rng = np.random.default_rng(0)
    X = (10 * rng.normal(size=(200, 30)) * (rng.random((200, 30)) < 0.1)).astype(dtype)
    model = logitserve.fit(form(X), np.arange(200) % 3, C=1)
    np.testing.assert_allclose(
        model.predict_proba(form(X)), one_by_one(model, X.tolist()), atol=1e-12
    )
    spoilt = X.astype(float)
    spoilt[150, 7] = np.inf
    with pytest.raises(BadRows, match="row 150"):
        model.predict_proba(form(spoilt))


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_table_of_texts_and_vectors(table):
    rng = np.random.default_rng(0)
    words = ["Late", "late,", "refund", "größe", "配達", "n/a", "box"]
    texts = [" ".join(rng.choice(words, 6)) for _ in range(57)] + ["N/A", "", "unheard of"]
    vectors = rng.normal(size=(60, 3))
    model = logitserve.fit(
        pd.DataFrame({"t": texts[:-1], "v": list(vectors[:-1])}), np.arange(59) % 2, C=1
    )
    assert [field.kind for field in model.schema.fields] == ["text", "vector"]
    expected = one_by_one(model, [[t, v] for t, v in zip(texts, vectors.tolist(), strict=True)])
    np.testing.assert_allclose(
        model.predict_proba(table({"t": texts, "v": list(vectors)})), expected, atol=1e-12
    )


def test_a_models_weights_cannot_be_changed(iris_model):
    with pytest.raises(ValueError, match="read-only"):
        iris_model.coef[0, 0] = 1


@pytest.mark.parametrize("gaps", [False, True])
def test_levels_and_dates_are_looked_up_as_each_row_is_scored(gaps):
    moments = pd.date_range("1969-12-20", periods=300, freq="5h")
    table = pd.DataFrame({"at": moments, "name": ["a", "b", "c"] * 100, "n": np.arange(300) % 7})
    new = table.assign(name=["a", None, "new"] * 100, at=moments.where(table["n"] > 0))
    model = logitserve.fit(new[20:] if gaps else table[20:], np.arange(280) % 4, C=1)
    alone = [model.predict_proba(new[row : row + 1])[0] for row in range(300)]
    np.testing.assert_allclose(model.predict_proba(new), alone, atol=1e-14)
