import inspect

import numpy as np
import pytest
import typer.main

import logitserve
from logitserve.cli import app
from logitserve.errors import InputError
from tests.tables import tickets, write_columns


def test_fit_has_each_training_option_of_the_command():
    flags = {option.name for option in typer.main.get_command(app).commands["train"].params}
    about_the_store = {"data", "example", "name", "no_promote", "store", "as_json"}
    missing = flags - set(inspect.signature(logitserve.fit).parameters)
    assert missing <= about_the_store | {"require_promotion"}
    with pytest.raises(TypeError, match="'dorp'"):
        logitserve.fit([[0], [1]], [0, 1], dorp=["a"])


def test_files_and_frames_train_as_the_command_does(cli, tmp_path):
    table = tickets().assign(weight=np.arange(120) % 3)
    rows, test = table[:90], table[90:]
    rows.to_csv(tmp_path / "t.csv", index=False)
    test.to_csv(tmp_path / "test.csv", index=False)
    flags = "--target grade --weight weight --drop price --kind urgent=category --C 2"
    cli("train", "t.csv", "--test", "test.csv", *flags.split())
    expected = logitserve.load("t", tmp_path / "model_store")
    options = {"weight": "weight", "drop": ["price"], "kinds": {"urgent": "category"}, "C": 2}
    pair = test.drop(columns="grade"), test["grade"].tolist()
    for model in (
        logitserve.fit(tmp_path / "t.csv", target="grade", test=tmp_path / "test.csv", **options),
        logitserve.fit(rows, target="grade", test=test, memory="8GiB", **options),
        logitserve.fit(rows.drop(columns="grade"), rows["grade"], test=pair, **options),
    ):
        np.testing.assert_allclose(model.coef, expected.coef, atol=1e-9)
        assert model.quality.log_loss == pytest.approx(expected.quality.log_loss)


def test_an_array_takes_test_rows_but_no_option_for_columns():
    X, y = np.arange(8.0)[:, None], [0, 0, 0, 1, 0, 1, 1, 1]
    assert (
        logitserve.fit(X, y, C=1, test=([[0], [7], [7], [7]], [0, 1, 1, 0])).quality.accuracy
        == 0.75
    )
    with pytest.raises(InputError, match="kinds= is for a DataFrame"):
        logitserve.fit(X, y, kinds={"x": "category"})


def test_a_message_spells_an_option_as_its_caller_would(cli, tmp_path):
    path = write_columns(tmp_path / "t.csv", **{"a b": [*range(30), "oops"]})
    with pytest.raises(InputError, match=r"kinds=\{'a b': 'category'\} or drop=\['a b'\]"):
        logitserve.fit(path, target="grade")
    refusal = cli("train", "t.csv", "--target", "grade", status=2).stderr
    assert "--kind 'a b=category' or --drop 'a b'" in refusal
