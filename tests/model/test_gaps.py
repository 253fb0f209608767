"""One rule for gaps and strictness, on every interface."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import logitserve
from logitserve.errors import InputError, InputWarning
from logitserve.model.answer import answer
from tests.servers import serving
from tests.tables import INPUTS, scored, tickets, train_on, write_columns

FULL = tickets().dropna().drop(columns="ticket").reset_index(drop=True)
FULL.insert(0, "pair", [[row % 3, row % 5] for row in range(len(FULL))])
X = FULL.drop(columns="grade")


@pytest.fixture(scope="module")
def model():
    return logitserve.fit(X, FULL["grade"], C=1)


@pytest.mark.parametrize("field", X.columns)
@pytest.mark.parametrize("count", [1, 20, 100])
def test_an_unexpected_gap_is_scored_alike_from_rows_frames_and_files(
    model, field, count, tmp_path
):
    rows = [X.iloc[:1].to_dict("records")[0] | {field: None}] * count
    result = answer(model, model.schema.read_rows(rows), most_warnings=1)
    assert [(w.row, w.field, w.kind) for w in result.warnings] == [(0, field, "unexpected_gap")]
    with pytest.warns(InputWarning, match=f"row 0, field '{field}'.*unexpected_gap") as caught:
        np.testing.assert_allclose(model.predict_proba(pd.DataFrame(rows)), result.probabilities)
    assert caught[0].message.counts == {(field, "unexpected_gap"): count}
    assert caught[0].filename == __file__
    pd.DataFrame(rows).to_csv(tmp_path / "t.csv", index=False)
    np.testing.assert_allclose(scored(model, tmp_path / "t.csv"), result.probabilities)


def test_a_gap_is_no_evidence(model):
    row = X.iloc[:1].to_dict("records")[0]
    neutral = {"price": X["price"].mean(), "region": "never seen", "body": "unheard"}
    gaps = dict.fromkeys(neutral)
    np.testing.assert_allclose(*model.predict_proba([row | gaps, row | neutral]))


@pytest.mark.parametrize("count", [1, 100])
def test_what_stays_an_error(model, count):
    row = X.iloc[:1].to_dict("records")[0]
    absent = {key: value for key, value in row.items() if key != "price"}
    for bad, why in (
        (dict.fromkeys(row), "needs a value"),
        (absent, "is required"),
        (row | {"pair": [1, None]}, "expected a number"),
    ):
        with pytest.raises(InputError, match=why):
            model.predict([bad] * count)


@pytest.mark.parametrize(
    ("rows", "gaps", "rare"), [(400, 3, True), (400, 4, False), (4000, 20, False)]
)
def test_rare_gaps_carry_no_weight(rows, gaps, rare):
    x, y = np.arange(rows) % 7.0, np.arange(rows) % 2
    x[1 : 2 * gaps : 2] = np.nan
    model = logitserve.fit(pd.DataFrame({"x": x}), y, C=100)
    result = answer(model, model.schema.read_rows([[None]]))
    assert (result.probabilities[0, 1] < 0.55, bool(result.warnings)) == (rare, rare)


def test_strict_in_python_counts_rows_from_the_first():
    model = train_on(INPUTS / "full.csv", target="label")
    table = pd.DataFrame({"size": np.full(40_000, 2.0), "weight": "3"})
    table.loc[[30_000], "weight"] = None
    with pytest.warns(InputWarning, match="row 30000"):
        model.predict(table, strict=["out_of_range"])
    for strict in (True, ["unexpected_gap"], "all"):
        with pytest.raises(InputError, match=r"row 30000, field 'weight'.*unexpected_gap"):
            model.predict_proba(table, strict=strict)
    with pytest.raises(InputError, match="not 'gap'"):
        model.predict(table, strict=["gap"])


def test_one_empty_cell_fails_a_file_only_if_strict(cli, tmp_path):
    test = write_columns(tmp_path / "t.csv", size=[1.2, 5.5], weight=[3, ""], label=["low", "high"])
    trained = cli("train", INPUTS / "full.csv", "--target", "label", "--test", test, "--json")
    assert json.loads(trained.stdout)["accuracy"] == 1
    output = pd.read_csv(io.StringIO(cli("predict", "full", INPUTS / "one-gap.csv").stdout))
    assert output["prediction"].tolist() == ["low", "high"]
    assert output["warnings"].isna().tolist() == [True, False]
    refused = cli("predict", "full", INPUTS / "one-gap.csv", "--strict", "unexpected_gap", status=2)
    assert "line 3, column 'weight' is empty" in refused.stderr


@pytest.mark.parametrize("flags", [(), ("--strict", "unexpected_gap")])
def test_strict_covers_every_protocol(flags, tmp_path):
    logitserve.publish(train_on(INPUTS / "full.csv", target="label"), "m", tmp_path)
    # The gap comes after more warnings than a reply lists.
    matrix = np.array([[900.0, 3]] * 150 + [[5.5, np.nan]])
    rows = {"instances": [*matrix[:-1].tolist(), [5.5, None]]}
    np.save(npy := io.BytesIO(), matrix)
    tensor = {"name": "x", "datatype": "FP64", "shape": [151, 2]}
    tensor["parameters"] = {"binary_data_size": matrix.nbytes}

    with (
        serving(tmp_path, *flags) as server,
        server.roaming_client() as http,
    ):

        def statuses(strict):
            head = json.dumps({"inputs": [tensor], "parameters": {"strict": strict}}).encode()
            replies = [
                http.post("/predict", json=rows | {"strict": strict}),
                http.post("/v1/models/m:predict", json=rows | {"parameters": {"strict": strict}}),
                http.post(
                    "/predict",
                    params={"strict": strict},
                    content=npy.getvalue(),
                    headers={"Content-Type": "application/x-npy"},
                ),
                http.post(
                    "/v2/models/m/infer",
                    content=head + matrix.tobytes(),
                    headers={"Inference-Header-Content-Length": str(len(head))},
                ),
            ]
            return {
                "unexpected_gap" in r.text if r.is_client_error else r.status_code for r in replies
            }

        assert statuses(False) == statuses("blank") == ({True} if flags else {200})
        assert statuses("unexpected_gap") == {True}
        assert http.post("/predict", json=rows | {"strict": ["unexpected_gap"]}).status_code == 422
        assert "out_of_range" in http.post("/predict", json=rows | {"strict": True}).text
        assert "not 'gap'" in http.post("/predict", json=rows | {"strict": ["gap"]}).text
