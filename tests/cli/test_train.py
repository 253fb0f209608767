import gzip
import json
from pathlib import Path

import numpy as np
import pytest

import logitserve
from logitserve.cli.train import IRIS
from logitserve.workflows.train import _default_name


def test_the_example_trains_and_the_summary_says_what_to_do_next(cli, iris, tmp_path):
    summary = cli("train", "--example", "iris").stdout
    for part in ("150", "setosa", "number: sepal_length", "chosen on", "converged", "accuracy 0.9"):
        assert part in summary
    assert summary.endswith("logitserve serve iris\n")
    model = logitserve.load("iris", tmp_path / "model_store")
    assert (model.predict(iris[0]) == iris[1]).mean() > 0.96


def test_options_reach_the_fit_and_json_stands_alone(cli, iris, tmp_path):
    X, y = iris[0][30:], iris[1][30:]
    np.savez(tmp_path / "flowers.npz", X=X, y=y)
    options = {
        "C": 0.5,
        "method": "ovr",
        "l1_ratio": 0.5,
        "scale": "none",
        "class_weight": "balanced",
    }
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    result = json.loads(cli("train", "flowers.npz", *flags, "--json", "--store", "s").stdout)
    expected = {"name": "flowers", "version": 1, "promoted": True, "converged": True, "rows": 120}
    assert expected.items() <= result.items()
    assert 0.8 < result["accuracy"] <= 1
    np.testing.assert_allclose(
        logitserve.load("flowers", tmp_path / "s").predict_proba(X),
        logitserve.fit(X, y, **options).predict_proba(X),
        atol=1e-3,
    )


def test_test_rows_are_only_scored(cli, iris, tmp_path):
    X, y = iris[0], np.repeat([0, 1, 2], 50)
    for part, rows in (("train", slice(0, None, 2)), ("test", slice(1, None, 2))):
        images = (
            b"\0\0\x0e\x03"
            + np.array([75, 2, 2], ">u4").tobytes()
            + X[rows].astype(">f8").tobytes()
        )
        (tmp_path / f"{part}.idx.gz").write_bytes(gzip.compress(images))
        (tmp_path / f"{part}-labels").write_bytes(
            b"\0\0\x08\x01\0\0\0\x4b" + bytes(y[rows].tolist())
        )
    arguments = "train.idx.gz --labels train-labels --test test.idx.gz --test-labels test-labels"
    result = json.loads(cli("train", *arguments.split(), "--C", "1", "--json").stdout)
    truth = logitserve.load("train", tmp_path / "model_store").predict_proba(X[1::2])[
        range(75), y[1::2]
    ]
    assert (result["rows"], result["classes"]) == (75, [0, 1, 2])
    assert result["log_loss"] == pytest.approx(-np.log(truth).mean())


def test_a_breaking_change_is_held_back_until_it_is_promoted(cli, iris_model, tmp_path):
    logitserve.publish(iris_model, "iris", tmp_path / "model_store")
    summary = cli("train", IRIS, "--target", "species", "--C", "1").stdout
    assert "not promoted: the target changes" in summary
    assert summary.endswith("logitserve promote iris 2\n")
    assert "version 2 is live" in cli("promote", "iris", "2").stdout
    assert "version 1 is live" in cli("rollback", "iris").stdout
    assert "no earlier" in cli("rollback", "iris", status=2).stderr


def test_too_few_rows_give_null_quality_and_no_promote_is_obeyed(cli, tmp_path):
    (tmp_path / "tiny.svm").write_text("1 1:1\n2 2:1\n")
    result = json.loads(cli("train", "tiny.svm", "--no-promote", "--json").stdout)
    assert (result["accuracy"], result["log_loss"], result["promoted"]) == (None, None, False)
    assert not (tmp_path / "model_store" / "tiny" / "CURRENT").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "--example iris"),
        ("absent.csv --target y", "absent.csv"),
        ("--example iris --name ../x", "cannot be a model's name"),
        ("--example iris --C 0", "above 0"),
        ("--example iris --method tree", "softmax"),
        ("--example iris --test absent.csv", "absent.csv"),
        ("--example iris --test-labels x", "needs --test"),
        ("--example iris --C 1 --test other.csv", "sepal_length"),
        ("--example iris --store other.csv", "not a folder"),
    ],
)
def test_bad_input_gets_one_message_and_stores_nothing(cli, tmp_path, arguments, message):
    (tmp_path / "other.csv").write_text("a,species\n1,setosa\n")
    result = cli("train", *arguments.split(), status=2)
    assert message in result.stderr.splitlines()[-1]
    assert result.stdout == ""
    assert [path.name for path in tmp_path.iterdir()] == ["other.csv"]


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("a/name[1].csv", "name[1]"),
        ("v1.2.csv.GZ", "v1.2"),
        (".my data.npz", "my data"),
        ("-", "model"),
    ],
)
def test_the_name_comes_from_the_files_stem(path, name):
    assert _default_name(Path(path)) == name


def test_a_first_row_of_data_gets_the_hint_to_say_so(cli, tmp_path):
    (tmp_path / "rows.csv").write_text("5.1,setosa\n6.3,virginica\n")
    assert "add --no-header" in cli("train", "rows.csv", status=2).stderr
