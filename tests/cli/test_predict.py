import csv
import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest

import logitserve
from logitserve.errors import InputError
from logitserve.io.options import Reading
from logitserve.model.answer import Options
from logitserve.workflows.predict import predict_files
from tests.tables import INPUTS, scored, tickets, train_on, write_columns

CLEAN = INPUTS / "clean.csv"
ADDED = ["prediction", "p_high", "p_low", "p_mid"]


@pytest.fixture(scope="module")
def model():
    return train_on(CLEAN)


@pytest.fixture
def predict(model, cli, tmp_path):
    logitserve.publish(model, "grades", tmp_path / "model_store")
    return lambda *arguments, **options: cli("predict", "grades", *arguments, **options)


def into(output, model, *paths, **options):
    predict_files(model, paths, Reading(), Options(**options), output)
    return output


def test_standard_input_to_standard_output(predict, model):
    text = CLEAN.read_text().replace("1.5,", "1.50,")
    header, *rows = csv.reader(io.StringIO(predict("-", input=text).stdout))
    assert header == ["size", "region", "grade", *ADDED]
    assert [",".join(row[:3]) for row in rows] == text.splitlines()[1:]
    np.testing.assert_allclose(np.array(rows)[:, 4:].astype(float), scored(model, CLEAN))


def test_options_and_warnings(predict, tmp_path):
    write_columns(tmp_path / "new.csv", size=[11, 4], region=["east", "mars"])
    result = predict("new.csv", "--top-k", 2, "--min-confidence", 0.6, "--explain")
    sure, unsure = csv.DictReader(io.StringIO(result.stdout))
    assert (sure["prediction"], sure["top_2"], sure["warnings"]) == ("high", "mid", "")
    assert sure["top_1_probability"] == sure["p_high"]
    assert json.loads(sure["explanation"])["contributions"][0]["field"] == "size"
    assert unsure["prediction"] == ""
    assert unsure["warnings"].startswith("unseen_category in region: 'mars'")
    assert "new.csv, line 3: unseen_category" in result.stderr


def test_a_bad_row_is_named_and_nothing_is_written(predict, model, tmp_path):
    bad = INPUTS / "word-in-numbers.csv"
    result = predict(CLEAN, bad, status=2)
    assert "line 8, column 'size' holds 'about 5.75'" in result.stderr
    assert result.stdout == ""
    (folder := tmp_path / "out").mkdir()
    (folder / "old.csv").write_text("old")
    with pytest.raises(InputError, match=r"line 3, column 'size' holds 'NA': needs a value"):
        into(folder / "old.csv", model, CLEAN, INPUTS / "missing-marks.csv")
    assert [path.read_text() for path in folder.iterdir()] == ["old"]


def test_the_input_is_never_overwritten(model, tmp_path):
    path = write_columns(tmp_path / "new.csv", size=[1], region=["east"])
    (tmp_path / "link.csv").symlink_to(path)
    with pytest.raises(InputError, match="is an input"):
        into(tmp_path / "link.csv", model, path)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.parquet", pd.read_parquet),
        ("out.jsonl", lambda path: pd.read_json(path, lines=True)),
        (
            "out.tsv.gz",
            lambda path: pd.read_csv(io.BytesIO(gzip.decompress(path.read_bytes())), sep="\t"),
        ),
    ],
)
def test_formats_keep_every_row_in_order(name, read, tmp_path):
    table = tickets()
    table.to_parquet(tmp_path / "t.parquet", row_group_size=7)
    model = train_on(tmp_path / "t.parquet")
    result = read(into(tmp_path / name, model, tmp_path / "t.parquet"))
    assert result[["ticket", "body"]].equals(table[["ticket", "body"]])
    np.testing.assert_allclose(result[ADDED[1:]], model.predict_proba(table))


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    cells = ["=1+1", "@cmd", "-2+3", " +x", "-3.5", "-", "a;=b", 'say "no"']
    path = write_columns(tmp_path / "t.csv", x=range(8), grade=["=a", "b"] * 4, **{"=h": cells})
    output = into(tmp_path / "out.csv", train_on(path, drop=("=h",)), path).read_text()
    header, *rows = csv.reader(io.StringIO(output))
    assert header[2] == "'=h"
    assert [row[2] for row in rows] == [*(f"'{cell}" for cell in cells[:4]), *cells[4:]]
    assert {row[3] for row in rows} == {"'=a", "b"}
    assert '"a;=b"' in output


def test_a_scored_file_can_be_scored_again(model, tmp_path):
    twice = pd.read_csv(into(tmp_path / "2.csv", model, into(tmp_path / "1.csv", model, CLEAN)))
    assert twice["input_prediction"].equals(twice["prediction"])


def test_a_column_that_parquet_cannot_hold_is_refused(model, tmp_path):
    pd.read_csv(CLEAN).assign(details=lambda rows: [{}] * len(rows)).to_json(
        path := tmp_path / "a.jsonl", orient="records", lines=True
    )
    with pytest.raises(InputError, match=r"write \.jsonl"):
        into(tmp_path / "out.parquet", model, path)


def test_a_file_with_no_rows_gives_a_header(model, tmp_path):
    (tmp_path / "t.csv").write_text("region,size\n")
    output = into(tmp_path / "out.csv", model, tmp_path / "t.csv")
    assert output.read_text() == ",".join(["region", "size", *ADDED]) + "\n"


def test_a_model_of_arrays_scores_arrays_and_unnamed_columns(iris, tmp_path):
    X, y = iris
    model = logitserve.fit(X, y, C=1.0, method="ovr")
    np.savez(tmp_path / "t.npz", X=X)
    pd.DataFrame(X).to_csv(tmp_path / "t.csv", index=False)
    for name in ("t.npz", "t.csv"):
        result = pd.read_csv(into(tmp_path / "out.csv", model, tmp_path / name, raw_scores=True))
        np.testing.assert_allclose(result.filter(regex="^p_"), model.predict_proba(X))
        np.testing.assert_allclose(
            result.filter(regex="^raw_"), 1 / (1 + np.exp(-model.decision_function(X)))
        )
    np.savetxt(tmp_path / "t.csv", X, delimiter=",")
    with pytest.raises(InputError, match="header=False"):
        into(tmp_path / "out.csv", model, tmp_path / "t.csv")
