import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import logitserve
from logitserve.errors import InputError
from logitserve.ingest.frames import matrix_keys
from logitserve.io.options import Reading, Roles
from tests.tables import scored, train_on, write_columns

LIBRARIES = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])


@LIBRARIES
@pytest.mark.parametrize(
    ("trained", "reading", "new"),
    [
        (["02/11/2023", "11/02/2023"] * 5, {"dates": "dmy"}, ["02/11/2023", "03/25/2023"]),
        (["1,234", "2,5"] * 5, {"decimal": "comma"}, ["1,234", "2,345.5"]),
    ],
)
def test_a_frames_own_cells_settle_it_as_a_files_do(frame, trained, reading, new, tmp_path):
    model = train_on(write_columns(tmp_path / "t.csv", x=trained), reading=Reading(**reading))
    expected = scored(model, write_columns(tmp_path / "new.csv", x=new))
    np.testing.assert_allclose(model.predict_proba(frame({"x": new})), expected)


@LIBRARIES
@pytest.mark.parametrize("name", ["format", "tocsr", "columns", "column_names", "size"])
def test_a_columns_name_does_not_hide_what_the_frame_is(frame, name):
    table = frame({name: ["csr", "coo"] * 4, "n": [1.0, 2.0] * 4})
    model = logitserve.fit(table, [0, 1] * 4, C=1)
    assert model.predict(table).tolist() == [0, 1] * 4


@LIBRARIES
def test_a_frames_columns_can_be_a_vectors_elements(frame):
    X = np.array([[0.0, 1], [1, 0], [2, 1], [3, 0]])
    model = logitserve.fit(X, [0, 0, 1, 1], C=1)
    for second in (X[:, 1], X[:, 1].astype(str), X[:, 1].astype(bool)):
        table = frame({"a": X[:, 0], "b": second})
        np.testing.assert_allclose(model.predict_proba(table), model.predict_proba(X))


def test_a_column_of_arrays_is_read_as_one_of_lists():
    X, y = np.random.default_rng(0).normal(size=(60, 5)), np.arange(60) % 2
    arrays, lists = pd.DataFrame({"v": list(X)}), pd.DataFrame({"v": X.tolist()})
    model = logitserve.fit(arrays, y, C=1)
    np.testing.assert_array_equal(model.weights, logitserve.fit(lists, y, C=1).weights)
    np.testing.assert_array_equal(model.predict_proba(arrays), model.predict_proba(lists))
    for odd in np.ones(4), np.full(5, np.nan):
        with pytest.raises(logitserve.InputError, match="row 1"):
            model.predict(pd.DataFrame({"v": [X[0], odd, X[2]]}))


def test_labels_of_pandas_text_type_are_read_as_any_others():
    X, y = np.arange(6.0)[:, None], ["b", "10", "b", "2", "10", "2"]
    model = logitserve.fit(X, pd.Series(y, dtype="string"), C=1)
    assert model.classes == ("10", "2", "b")
    np.testing.assert_array_equal(model.weights, logitserve.fit(X, y, C=1).weights)
    for gap in None, "":
        with pytest.raises(logitserve.InputError, match="row 5 has no label"):
            logitserve.fit(X, pd.Series([*y[:5], gap], dtype="string"), C=1)


def test_numpy_types_that_arrow_lacks():
    x, y = np.arange(40) / 8, np.arange(40) % 2
    models = [
        logitserve.fit(pd.DataFrame({"x": x.astype(kind)}), y, C=1)
        for kind in ("f8", ">f8", "longdouble")
    ]
    assert len({repr(model.schema.fields) for model in models}) == 1
    with pytest.raises(InputError, match="no Unicode"):
        logitserve.fit(pd.DataFrame({"x": ["a\udc80", "b"]}, dtype=object), [0, 1])


@pytest.mark.parametrize(
    ("role", "odd", "plain"),
    [
        ("group", pd.Series([1, "a", (2, "b"), 3.5]), [1, 2, 3, 4]),
        ("time", pd.period_range("2024-01", periods=4, freq="M")[::-1], [4, 3, 2, 1]),
        ("time", np.array([3, 1, 2, 0], "datetime64[M]"), [3, 1, 2, 0]),
    ],
)
def test_a_split_takes_values_of_any_type(role, odd, plain):
    found, expected = (matrix_keys(Roles(**{role: each}), 4) for each in (odd, plain))
    assert len(set(found)) == 4
    assert role == "group" or found.argsort().tolist() == expected.argsort().tolist()
