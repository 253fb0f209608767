import io
import json
import re

import numpy as np
import pandas as pd
import pytest

import logitserve
from logitserve.errors import InputError
from logitserve.evaluation.figures import class_weight_warning
from logitserve.model.answer import Options, answer
from tests.servers import hosted

COSTS = {"stay": {"stay": 0, "leave": 1}, "leave": {"stay": 9, "leave": 0}}
LINEAR = {"C": 1, "assess": True}


def customers(rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"calls": rng.normal(size=rows), "age": rng.normal(size=rows)}).round(3)
    return X, np.where(1.5 * X.calls + rng.logistic(size=rows) > 3.8, "leave", "stay")


X, Y = customers()


@pytest.mark.parametrize(
    "option",
    [
        {"threshold": "leave=0.1"},
        {"threshold": {"Leave": 0.1}},
        {"threshold": ("stay", 0.9)},
        {"costs": COSTS},
        {"costs": pd.DataFrame({"leave": [1, 0], "actual": ["stay", "leave"], "stay": [0, 9]})},
        {"costs": pd.DataFrame(COSTS).T.rename_axis("actual").reset_index()},
    ],
)
def test_predictions_follow_the_rule_and_probabilities_do_not_change(option):
    model, plain = logitserve.fit(X, Y, **LINEAR, **option), logitserve.fit(X, Y, **LINEAR)
    probabilities = plain.predict_proba(X)
    assert np.array_equal(model.predict_proba(X), probabilities)
    assert np.array_equal(model.predict(X) == "leave", probabilities[:, 0] >= 0.1)
    assert model.quality.class_figures()[0, 1] > 0.5 > plain.quality.class_figures()[0, 1]
    assert model.quality.log_loss == plain.quality.log_loss


@pytest.mark.parametrize("copies", [1, 3])
def test_the_winner_and_min_confidence_follow_the_rule_but_argmax_does_not(copies):
    model = logitserve.fit(X, Y, C=1, costs=COSTS)
    rows = model.schema.read_rows([{"calls": 1.8, "age": 0.0}] * copies)
    reply = answer(model, rows, Options(explain=True, min_confidence=0.1))
    assert (reply.predictions[0], reply.argmax[0]) == ("leave", 1)
    assert (reply.explanations[0].winner, reply.explanations[0].runner_up) == ("leave", "stay")
    assert answer(model, rows, Options(min_confidence=0.5)).predictions[0] is None


def test_the_expected_cost_is_the_mean_cost_of_the_predictions():
    test_X, test_y = customers(seed=1)
    model = logitserve.fit(X, Y, C=1, costs=COSTS, test=(test_X, test_y))
    costs = [COSTS[a][p] for a, p in zip(test_y, model.predict(test_X), strict=True)]
    assert model.quality.expected_cost == pytest.approx(np.mean(costs))
    assert model.quality.baseline_cost == pytest.approx(9 * np.mean(test_y == "leave"))


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ("actual,0,1,\n0,0,1,\n1,2.5,0,\n", (0, 1)),
        ("\ufeffActual;1;0\r\n1;0;2,5\r\n0;1;0\r\n;;\r\n", (0, 1)),
        ("actual, TRUE, FALSE\nFALSE, 1, 0\nTRUE, 0, 2.5\n", (False, True)),
        ("actual,None,NA\nNone,0,1\nNA,2.5,0\n", ("None", "NA")),
        ("actual,a,b,Remarks\na,0,1,checked\nb,2.5,0,\n", ("a", "b")),
    ],
)
def test_costs_are_read_as_people_save_them(tmp_path, text, classes):
    (path := tmp_path / "costs.csv").write_text(text, encoding="utf-8")
    y = np.array(classes)[(Y == "leave").astype(int)]
    model = logitserve.fit(X.to_numpy(), y, C=1, costs=path)
    order = [model.classes.index(label) for label in classes]
    assert model.target.costs[np.ix_(order, order)].tolist() == [[0, 1], [2.5, 0]]


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ({"threshold": 0.2}, "a class and a probability"),
        ({"threshold": "leave=20"}, "from 0 to 1"),
        ({"threshold": "leave=nan"}, "from 0 to 1"),
        ({"threshold": "left=0.2"}, "names 'left', which is not one of the classes"),
        ({"threshold": "none", "costs": COSTS}, "not both"),
        ({"costs": {"stay": {"stay": 0}}}, "lacks the class 'leave'"),
        ({"costs": COSTS | {"stay": {"stay": 0}}}, "predicting 'leave' when it is 'stay'"),
        ({"costs": pd.DataFrame(COSTS).reset_index(drop=True)}, "actual"),
        ({"costs": {"stay": COSTS["stay"]}}, "a column 'leave', but no row"),
        ({"costs": [[0, 1], [9, 0]]}, "a row for each actual class"),
    ],
)
def test_a_rule_that_does_not_fit_is_refused(option, said):
    with pytest.raises(InputError, match=said):
        logitserve.fit(X, Y, C=1, **option)


def test_three_classes_take_costs_but_no_threshold(iris):
    with pytest.raises(InputError, match="between two classes, and there are 3"):
        logitserve.fit(*iris, C=1, threshold="setosa=0.2")
    names, costs = sorted(set(iris[1])), np.array([[0, 1, 1], [1, 0, 1], [30, 30, 0]])
    table = pd.DataFrame(costs, columns=names).assign(actual=names)[::-1]
    model = logitserve.fit(*iris, C=1, costs=table)
    cheapest = (model.predict_proba(iris[0]) @ costs).argmin(axis=1)
    assert model.predict(iris[0]).tolist() == [names[index] for index in cheapest]


def test_class_weights_are_said_to_bend_the_probabilities():
    assert class_weight_warning(logitserve.fit(X, Y, **LINEAR)) is None
    said = class_weight_warning(logitserve.fit(X, Y, **LINEAR, class_weight="balanced"))
    assert "'leave' is 4.8%" in said
    assert "is given 3" in said
    assert "--threshold leave=0.048" in said


def test_a_stored_rule_is_inherited_and_followed_on_every_interface(cli, tmp_path):
    X.assign(left=Y).to_csv(tmp_path / "churn.csv", index=False)
    (tmp_path / "new.csv").write_text("calls,age\n1.8,0\n")
    train = "train", "churn.csv", "--target", "left", "--C", 1

    said = cli(
        *train, "--threshold", "leave=0.1", "--class-weight", "balanced", "--name", "other"
    ).stdout
    assert re.search(r"Rare class.*Precision +Recall.*best F1.*probabilities untrue", said, re.S)
    cli(*train, "--threshold", "leave=0.1")
    retrained = json.loads(cli(*train, "--json").stdout)
    assert retrained["promoted"]
    assert retrained["rule"] == "'leave' when its probability is at least 0.1"
    assert retrained["by_class"][0]["auc"] > 0.8
    assert retrained["by_class"][0]["recall"] > 0.5
    assert "Version 2, made on" in (tmp_path / retrained["path"] / "report.html").read_text()

    assert (
        pd.read_csv(io.StringIO(cli("predict", "churn", "new.csv").stdout)).prediction[0] == "leave"
    )
    with hosted(logitserve.create_app(["churn"], tmp_path / "model_store")) as client:
        reply = client.post("/predict", json={"instances": [[1.8, 0]]}).json()
        assert (reply["predictions"], reply["argmax"]) == (["leave"], [1])
        assert client.post("/v1/models/churn:predict", json={"instances": [[1.8, 0]]}).json()[
            "predictions"
        ] == ["leave"]
        tensor = {"name": "input", "shape": [1, 2], "datatype": "FP64", "data": [1.8, 0]}
        outputs = client.post("/v2/models/churn/infer", json={"inputs": [tensor]}).json()["outputs"]
        assert ["leave"] in [output["data"] for output in outputs]

    cli(*train, "--threshold", "none")
    assert logitserve.load("churn", tmp_path / "model_store").predict([[1.8, 0]]) == ["stay"]


def test_a_model_that_inherits_a_rule_as_it_is_published_says_how_it_was_measured(tmp_path):
    for option in ({"costs": COSTS}, {}):
        logitserve.publish(logitserve.fit(X, Y, **LINEAR, **option), "churn", tmp_path)
    heir = logitserve.load("churn", tmp_path, 2)
    assert heir.predict([[1.8, 0]]) == ["leave"]
    assert heir.quality.source.endswith("without the rule")
    assert heir.reference.predicted is None
