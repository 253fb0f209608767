import msgspec
import numpy as np
import pandas as pd
import pytest

import logitserve
from logitserve import store
from logitserve.workflows.publish import store_version

ROWS = pd.DataFrame({"a": np.arange(12) / 7, "b": np.arange(12) % 5 / 3})
LABELS = pd.Series(["x", "y"] * 6, name="kind")


def fit(X=ROWS, y=LABELS, C=1.0):
    return logitserve.fit(X, y, C=C)


def test_a_retrained_model_goes_live(tmp_path):
    logitserve.publish(fit(), "m", tmp_path)
    assert logitserve.publish(fit(ROWS * 2, C=5.0), "m", tmp_path) == 2
    assert store.current_version("m", tmp_path) == 2
    assert (tmp_path / "m" / "2" / "report.html").stat().st_size > 0


@pytest.mark.parametrize(
    ("change", "objection"),
    [
        ({"y": LABELS.rename("sort")}, "the target changes from 'kind' to 'sort'"),
        ({"y": LABELS.where(ROWS.a < 1, "z")}, "it adds the classes 'z'"),
        ({"X": ROWS[["a"]]}, "it drops the fields 'b'"),
        ({"X": ROWS.rename(columns={"b": "c"})}, "it adds the fields 'c'"),
        ({"X": ROWS.assign(b=["p", "q", "r"] * 4)}, "field 'b' changes from number to category"),
    ],
)
def test_a_change_that_would_break_callers_is_stored_but_not_promoted(tmp_path, change, objection):
    logitserve.publish(fit(), "m", tmp_path)
    result = store_version(fit(**change), "m", tmp_path, promote=True)
    assert (result.version, result.promoted) == (2, False)
    assert objection in result.objections
    assert store.current_version("m", tmp_path) == 1


def test_a_vector_of_another_length_is_not_promoted(iris, iris_model, tmp_path, caplog):
    logitserve.publish(iris_model, "m", tmp_path)
    logitserve.publish(fit(iris[0][:, :3], iris[1]), "m", tmp_path)
    assert store.current_version("m", tmp_path) == 1
    assert "from vector of 4 to vector of 3" in caplog.text
    assert "logitserve promote m 2 --store" in caplog.text


def test_a_fit_that_did_not_converge_is_not_promoted(iris_model, tmp_path):
    record = msgspec.structs.replace(iris_model.record, converged=False)
    model = msgspec.structs.replace(iris_model, record=record)
    result = store_version(model, "m", tmp_path, promote=True)
    assert (result.promoted, result.objections) == (False, ("the fit did not converge",))


def test_nothing_goes_live_unchecked_when_the_live_manifest_is_damaged(iris_model, tmp_path):
    logitserve.publish(iris_model, "m", tmp_path)
    (tmp_path / "m" / "1" / "manifest.json").write_text("{")
    result = store_version(iris_model, "m", tmp_path, promote=True)
    assert not result.promoted
    assert "cannot be compared" in result.objections[0]
