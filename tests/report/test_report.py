import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

import logitserve
from logitserve.errors import ConvergenceWarning
from logitserve.report import render
from tests.browser import MARKUP, chromium, opened, overflows

ALWAYS = ["Strongest evidence for each class", "Training"]
QUALITY = ["Quality", "Confusion", "Calibration", "Accuracy against coverage"]


def headings(model):
    return re.findall("<h2>(.*?)</h2>", render(model, "model"))


def test_a_tuned_model_reports_its_quality_and_its_training(iris_model):
    report, quality = render(iris_model, "iris"), iris_model.quality
    assert headings(iris_model) == QUALITY + ALWAYS
    assert f"<td>{quality.accuracy:.4f}</td><td>0.3333</td>" in report
    assert f"<td>{quality.log_loss:.4f}</td><td>1.0986</td>" in report
    assert "The penalty path" in report


def test_a_model_with_no_quality_says_why_and_still_shows_its_weights(iris):
    given = logitserve.fit(*iris, C=1.0)
    imported = logitserve.from_sklearn(LogisticRegression(max_iter=500).fit(*iris))
    assert headings(given) == headings(imported) == ["Quality", *ALWAYS]
    assert "no rows were held out" in render(given, "iris")
    assert "trained elsewhere" in render(imported, "iris")


def test_a_fit_that_did_not_converge_is_the_first_thing_said():
    with pytest.warns(ConvergenceWarning):
        model = logitserve.fit(np.arange(6.0)[:, None], [0, 0, 0, 1, 1, 1], C=np.inf)
    assert "Not converged" in render(model, "separable").partition("<h2>")[0]


@pytest.mark.parametrize("shape", [(64,), (8, 8), (8, 8, 1), (1, 8, 8)])
def test_an_image_model_gets_a_picture_for_each_class(shape):
    X, y = load_digits(return_X_y=True)
    report = render(logitserve.fit(X.reshape(-1, *shape), y, C=0.01), "digits")
    assert report.count('alt="Weights for') == 10


def test_an_embedding_of_square_length_is_no_image():
    X = np.random.default_rng(0).normal(size=(100, 64))
    assert "Weights as pictures" not in headings(logitserve.fit(X, X[:, 0] > 0, C=1.0))


def test_two_features_get_a_map_with_each_class_in_its_place(iris):
    report = render(logitserve.fit(iris[0][:, 2:], iris[1], C=1.0), "petals")
    labels = re.findall(r'<text x="([\d.]+)" y="[\d.]+" class="label">(\w+)<', report)
    left_to_right = [name for _, name in sorted(labels, key=lambda label: float(label[0]))]
    assert left_to_right == ["setosa", "versicolor", "virginica"]
    assert re.findall(r"</i>(\w+)</li>", report) == left_to_right


@pytest.mark.filterwarnings("error::logitserve.errors.InputWarning")
def test_the_maps_corners_where_no_row_lay_give_no_warning():
    X = np.random.default_rng(0).uniform(0, 10, (400, 2))
    X = X[X.sum(axis=1) > 6]
    assert "Decision regions" in headings(logitserve.fit(X, X[:, 0] > 5, C=1))


def test_a_rare_class_gets_enough_to_choose_a_threshold_and_the_whole_log_odds():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"calls": rng.normal(size=2000)})
    model = logitserve.fit(
        X, np.where(X.calls + rng.logistic(size=2000) > 3, "left", "stayed"), C=1, assess=True
    )
    report = render(model, "churn", 7)
    assert re.search(r"Version 7, made on 20\d\d-\d\d-\d\d", report)
    assert re.search(
        r"<h3>left: \d\.\d% of the rows</h3>.*Precision against recall.*best F1", report
    )
    log_odds = (model.coef[0, 0] - model.coef[1, 0]) * X.calls.std(ddof=0)
    assert f"calls <small>+{log_odds:.2f}" in report


def test_chinese_evidence_is_words_and_not_single_characters():
    texts = [
        f"{start}{end}" for start in ("我要", "请帮我", "如何") for end in ("退款", "登录")
    ] * 20
    report = render(
        logitserve.fit(pd.DataFrame({"body": texts}), [0, 1] * 60, C=1, kinds={"body": "text"}),
        "zh",
    )
    evidence = re.findall(r"<li>(.*?) <small>", report)
    assert {"退款", "登录"} <= set(evidence)
    assert min(map(len, evidence)) > 1


def test_evidence_is_left_out_when_curves_show_it_all():
    x = np.linspace(-3, 3, 600)
    table = pd.DataFrame(
        {"x": x, "plan": np.resize(["basic monthly plan", "basic yearly plan"], 600)}
    )
    assert ALWAYS[0] not in headings(logitserve.fit(table, np.abs(x) > 1, terms="curves"))


def test_no_training_row_is_in_the_report():
    rng = np.random.default_rng(0)
    notes = [f"{'good' if row % 2 else 'bad'} service for patient{row} today" for row in range(200)]
    table = pd.DataFrame({"note": notes, "dose": rng.uniform(1000, 2000, 200).round(3)})
    report = render(logitserve.fit(table, np.arange(200) % 2), "clinic")
    assert "note: good" in report
    assert not [value for value in table.to_numpy().ravel() if str(value) in report]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def saved(model, name, folder):
    (folder / "report.html").write_text(render(model, name), encoding="utf-8")
    return (folder / "report.html").as_uri()


@pytest.mark.external
def test_markup_in_names_stays_text(browser, iris, tmp_path):
    X, y = iris
    labels = [f"{MARKUP} {label}" for label in y]
    numbers = pd.DataFrame({f"{MARKUP} length": X[:, 2], "width": X[:, 3]})
    for table, terms, name in (
        (numbers, "linear", f"{MARKUP} length"),
        (numbers.assign(c=labels), "linear", f"c = {MARKUP}"),
        (numbers.assign(c=labels), "pairs", f"{MARKUP} length"),
    ):
        model = logitserve.fit(table, labels, terms=terms)
        with opened(browser, saved(model, MARKUP, tmp_path)) as page:
            assert page.title() == f"{MARKUP}: model report"
            assert f"{MARKUP} setosa" in page.inner_text(".matrix")
            assert name in page.inner_text("main")
            assert page.locator("b, script, [onerror]").count() == 0


@pytest.mark.external
@pytest.mark.parametrize("width", [380, 1000])
def test_two_hundred_classes_stay_readable(browser, tmp_path, width):
    rng = np.random.default_rng(0)
    y = np.arange(3000) % 200
    X = rng.normal(size=(200, 8))[y] + rng.normal(0, 0.6, (3000, 8))
    model = logitserve.fit(X, [f"a class with the number {label}" for label in y])
    with opened(browser, saved(model, "many", tmp_path), width) as page:
        assert not overflows(page)
        assert page.evaluate("document.body.scrollHeight") < 7000
        assert page.locator(".matrix thead th").last.inner_text() == "[12]"
        assert page.get_by_text("Class (worst first)").is_visible()
    assert (tmp_path / "report.html").stat().st_size < 500_000
