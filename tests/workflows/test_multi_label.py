"""Targets with any number of labels in a row."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, log_loss

import logitserve
from logitserve.errors import InputError
from logitserve.model.label_sets import refuse_joined_labels
from tests.browser import chromium, opened
from tests.servers import serving

CUES = {"card": "debit card", "lost": "gone missing", "new": "a fresh one", "pin": "secret code"}
NAMES = np.array(list(CUES))


def tickets(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    has = rng.random((rows, 4)) < [0.4, 0.3, 0.3, 0.1]
    said = has ^ (rng.random(has.shape) < 0.03)
    filler = [f"please help with case {rng.integers(999)} today" for _ in has]
    texts = [" ".join([f, *map(CUES.get, NAMES[row])]) for f, row in zip(filler, said, strict=True)]
    return pd.DataFrame({"text": texts, "tags": [NAMES[row].tolist() for row in has]}), has


def saved(table, path, separator=","):
    table.assign(tags=table["tags"].str.join(separator)).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def model():
    return logitserve.fit(tickets()[0], target="tags", terms="linear")


def test_each_label_is_its_own_logistic_regression():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4))
    has = X[:, :2] + rng.normal(size=(300, 2)) > 0.5
    ours = logitserve.fit(X, has, multi_label=True, C=1, scale="none")
    theirs = [LogisticRegression(tol=1e-10).fit(X, y).predict_proba(X)[:, 1] for y in has.T]
    np.testing.assert_allclose(ours.predict_proba(X), np.transpose(theirs), atol=1e-3)
    with pytest.raises(InputError, match="multi_label=True"):
        logitserve.fit(X, has)


@pytest.mark.parametrize("form", ["csv", "spaced", "saved lists", "parquet", "jsonl", "y", "sets"])
def test_every_way_of_giving_labels_makes_one_model(form, model, tmp_path):
    table, path, options = tickets()[0], tmp_path / "t.csv", {"target": "tags"}
    if form in ("csv", "spaced"):
        data = [saved(table, path, "," if form == "csv" else " | ")]
        options["multi_label"] = "," if form == "csv" else "|"
    elif form == "saved lists":
        table.to_csv(path, index=False)
        data, options["multi_label"] = [path], ","
    elif form == "parquet":
        table.to_parquet(path := tmp_path / "t.parquet")
        data = [path]
    elif form == "jsonl":
        table.to_json(path := tmp_path / "t.jsonl", orient="records", lines=True)
        data = [path]
    else:
        labels = table["tags"] if form == "y" else list(map(set, table["tags"]))
        data, options = [table[["text"]], labels], {}
    other = logitserve.fit(*data, terms="linear", **options)
    assert (other.classes, other.record.rows) == (tuple(CUES), 400)
    np.testing.assert_allclose(other.weights, model.weights, atol=1e-6)


def test_labels_get_curves_and_pairs():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 3)), columns=list("abc"))
    has = pd.DataFrame({"far": X["a"].abs() > 1, "alike": X["b"] * X["c"] > 0})
    model = logitserve.fit(X, has, multi_label=True)
    assert (model.classes, model.record.terms) == (("alike", "far"), "pairs")
    assert model.quality.micro_f1 > 0.9


def test_a_threshold_follows_the_held_out_rows():
    """A rare, weakly marked label never reaches a half, so a half would never predict it."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 2))
    has = rng.random(X.shape) < 1 / (1 + np.exp(3 - 0.8 * X))
    model = logitserve.fit(X[:2900], has[:2900], multi_label=True)
    predicted = model.predict_proba(X[2900:]) >= model.target.thresholds
    assert (model.target.thresholds < 0.25).all()
    assert f1_score(has[2900:], predicted, average="micro") > 0.15


@pytest.mark.parametrize("classes", [["a,b", "b,c"], ["a", "b", "a; b"], ["x|y", "y|x", "z"]])
def test_joined_labels_are_refused_with_the_options_name(classes):
    X = np.arange(30.0)[:, None]
    with pytest.raises(InputError, match="multi_label="):
        logitserve.fit(X, np.resize(classes, 30))
    whole = logitserve.fit(X, np.resize(classes, 30), multi_label="none", C=1)
    assert whole.classes == tuple(sorted(classes))


@pytest.mark.parametrize(
    "classes",
    [
        ["Portland, OR", "Salem, OR", "Portland, ME", "Boston"],
        ["Seattle, Washington", "Washington, DC", "Austin, TX", "Dallas, TX", "Reno, NV"],
        ["Other", "Other, unknown"],
    ],
)
def test_names_with_a_comma_are_classes(classes):
    assert refuse_joined_labels(classes) is None


def test_the_commands_train_gate_score_and_evaluate(cli, tmp_path):
    (table, _), (new, has) = tickets(), tickets(seed=1)
    saved(table, tmp_path / "t.csv"), saved(new, tmp_path / "new.csv")
    assert "--multi-label ," in cli("train", "t.csv", "--target=tags", status=2).stderr
    train = ("train", "--target=tags", "--name=t", "--json")
    first = json.loads(cli(*train, "t.csv", "--multi-label=,").stdout)
    assert first["promoted"]
    assert min(first["micro_f1"], first["macro_f1"]) > 0.85
    assert "Micro-F1" in (tmp_path / "model_store/t/1/report.html").read_text()

    swap = {"card": "lost", "lost": "card"}
    swapped = table.assign(tags=[[swap.get(tag, tag) for tag in tags] for tags in table["tags"]])
    second = json.loads(cli(*train, saved(swapped, tmp_path / "swapped.csv")).stdout)
    assert "contradict" in second["objections"][0]

    lines = cli("predict", "t", "new.csv", "--format=jsonl").stdout.splitlines()
    scored = pd.DataFrame(map(json.loads, lines))
    predicted = np.array([np.isin(NAMES, labels) for labels in scored["prediction"]])
    judged = json.loads(cli("evaluate", "t", "new.csv", "--against=2", "--json").stdout)
    for average in ("micro", "macro"):
        assert judged[f"{average}_f1"] == pytest.approx(f1_score(has, predicted, average=average))
    losses = [log_loss(has[:, k], scored[f"p_{name}"]) for k, name in enumerate(NAMES)]
    assert judged["log_loss"] == pytest.approx(sum(losses))
    assert judged["against"]["now_right"] > 100 > judged["against"]["now_wrong"]
    assert judged["drift"] == []

    saved(new[has[:, 3]], tmp_path / "pins.csv")
    assert "of the predicted labels are 'pin'" in cli("drift", "t", "pins.csv").stdout


def test_every_protocol_answers_with_lists(model, tmp_path):
    logitserve.publish(model, "t", tmp_path)
    texts = ["please help debit card gone missing", "please help with case 5 today"]
    expected = [["card", "lost"], []]
    assert model.predict([[text] for text in texts]).tolist() == expected
    with serving(tmp_path, "t") as server:
        client = server.client
        for path in ("/predict", "/v1/models/t:predict"):
            assert client.post(path, json={"instances": texts}).json()["predictions"] == expected
        reply = client.post("/predict", json={"instances": texts[:1], "explain": True}).json()
        (probabilities,), (why,) = reply["probabilities"], reply["explanations"]
        assert sum(probabilities) > 1.5
        total = why["baseline"] + sum(each["contribution"] for each in why["contributions"])
        assert (1 / (1 + np.exp(-total)), why["runner_up"]) == (
            pytest.approx(max(probabilities)),
            None,
        )
        sure = client.post("/predict", json={"instances": texts, "min_confidence": 1}).json()
        assert sure["predictions"] == [[], []]
        tensor = {"name": "text", "datatype": "BYTES", "shape": [2], "data": texts}
        outputs = client.post("/v2/models/t/infer", json={"inputs": [tensor]}).json()["outputs"]
        assert list(map(json.loads, outputs[0]["data"])) == expected
        assert (
            'logitserve_predictions_total{class="lost",model="t"} 5' in client.get("/metrics").text
        )


@pytest.mark.external
def test_the_page_shows_every_label_or_says_that_there_is_none(model, tmp_path):
    logitserve.publish(model, "t", tmp_path)
    with (
        serving(tmp_path, "t") as server,
        chromium() as browser,
        opened(browser, server.url) as page,
    ):
        page.wait_for_selector("#probabilities .bar")
        for text, shown in ("debit card gone missing", "card, lost"), ("case 5 today", "no label"):
            page.fill("textarea", f"please help with {text}")
            page.get_by_role("button", name="Predict").click()
            page.wait_for_selector(f"#prediction:text-is('{shown}')")
            assert page.locator("#probabilities .bar").count() == len(CUES)
