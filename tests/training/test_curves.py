"""Curves and pairs, through `fit`."""

import numpy as np
import pandas as pd
import pytest

import logitserve
from logitserve.errors import InputError
from tests.model.test_explain import explained


def drawn(scores, random):
    return (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def mixed(rows, seed=0):
    """A curve in `age`, a pair of `income` and `plan`, a weekend effect, and noise."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": random.uniform(18, 80, rows).round(),
            "income": random.lognormal(10, 1, rows).round(2),
            "plan": random.choice(["basic", "plus", "pro"], rows),
            "member": random.random(rows) < 0.3,
            "joined": pd.Timestamp("2023-01-01")
            + pd.to_timedelta(random.integers(0, 270, rows), "D"),
            "debt": np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows)),
        }
    )
    scores = np.zeros((rows, 3))
    scores[:, 1] = 2 * np.cos((X.age - 49) / 10) + 1.5 * X.debt.isna()
    scores[:, 2] = np.where(X.plan == "pro", 2, -2) * np.tanh(np.log(X.income) - 10)
    scores[:, 0] = 1.5 * (X.joined.dt.day_of_week > 4)
    y = drawn(scores, random)
    best = np.log(np.exp(scores).sum(axis=1)) - scores[np.arange(rows), y]
    return X, y, best.mean()


def log_loss(model, X, y):
    return -np.log(model.predict_proba(X)[np.arange(len(y)), y]).mean()


@pytest.fixture(scope="module")
def model():
    return logitserve.fit(*mixed(4000)[:2])


def test_a_table_gets_the_curve_and_the_pair_that_made_it(model):
    X, y, best = mixed(4000, seed=1)
    assert (model.record.terms, model.converged) == ("pairs", True)
    assert log_loss(model, X, y) < best + 0.025
    assert set(list(model.importances())[:2]) == {"age", "income × plan"}
    names, losses = zip(*model.record.stages, strict=True)
    assert names == ("class frequencies", "linear", "curves", "pairs")
    assert sorted(losses, reverse=True) == list(losses)
    assert model.quality.log_loss == pytest.approx(losses[-1], rel=1e-5)


def test_a_straight_line_stays_linear():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(3000, 5)), columns=list("abcde"))
    y = drawn(X.to_numpy() @ random.normal(size=(5, 3)), random)
    assert logitserve.fit(X, y).record.terms == "linear"


def test_a_pair_is_found_where_neither_field_matters_alone():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 8)), columns=list("abcdefgh"))
    y = ((X.c > 0) ^ (X.g > 0)).to_numpy().astype(int)
    model = logitserve.fit(X, y)
    assert next(iter(model.importances())) == "c × g"
    assert model.quality.accuracy > 0.95


def test_two_numbers_that_nearly_agree_are_told_apart_by_their_difference():
    random = np.random.default_rng(0)
    length = random.uniform(0, 100, 3000)
    X = pd.DataFrame({"length": length, "width": length + random.normal(size=3000)})
    y = ((X.length - X.width).abs() > 0.7).to_numpy().astype(int)
    assert logitserve.fit(X, y).quality.accuracy > 0.9


@pytest.mark.parametrize("rows", [70, 700])
def test_integer_codes_need_no_straight_line(rows):
    X = pd.DataFrame({"type": np.random.default_rng(0).integers(1, 8, rows)})
    model = logitserve.fit(X, X.type % 2)
    assert model.predict(pd.DataFrame({"type": range(1, 8)})).tolist() == [1, 0, 1, 0, 1, 0, 1]


def test_pairs_screened_from_noise_do_not_flatter_the_held_out_figures():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(300, 12))).add_prefix("x")
    model = logitserve.fit(X, random.integers(2, size=300), terms="pairs")
    assert model.quality.log_loss > 0.68


def test_a_row_scores_the_same_alone_and_in_any_batch(model):
    X = mixed(300, seed=2)[0]
    X.loc[::7, "age"], X.loc[::11, "plan"], X.loc[::13, "joined"] = np.nan, "new", pd.NaT
    edges = model.design.terms[1].axes[0].edges
    X.loc[:99, "income"] = edges[:100]
    whole, rows = model.predict_proba(X), model.schema.read(X)
    for size in (1, 5, 13):
        pieces = [model.predict_proba(X[start : start + size]) for start in range(0, 130, size)]
        np.testing.assert_allclose(np.vstack(pieces), whole[:130], rtol=0, atol=1e-12)
    by_columns = model.design.columns(rows).sparse.dot(model.weights.T) + model.centred_intercept
    np.testing.assert_allclose(model.scores(rows), by_columns, rtol=0, atol=1e-12)


def test_explanations_add_up_from_the_average_training_row(model):
    X = mixed(4000)[0]
    average = model.decision_function(X).mean(axis=0)
    for each in explained(model, X[:50]):
        parts = sum(entry.contribution for entry in each.contributions)
        assert each.baseline + parts == pytest.approx(each.difference, abs=1e-9)
        assert each.baseline == pytest.approx(average[each.winner] - average[each.runner_up])
    by_name = {entry.field: entry for entry in each.contributions}
    assert (by_name["income × plan"].fields, by_name["age"].fields) == (("income", "plan"), None)
    assert by_name["plan"].parts[0].name == f"plan = {X.plan[49]}"


@pytest.mark.parametrize(
    ("field", "value"),
    [("age", None), ("plan", "new"), ("plan", None), ("member", None), ("joined", None)],
)
def test_an_unexpected_gap_or_level_is_no_evidence(model, field, value):
    (each,) = explained(model, [model.schema.example() | {field: value}])
    touched = [e.contribution for e in each.contributions if field in (e.fields or [e.field])]
    assert set(touched) == {0}


def test_a_learned_gap_is_evidence_and_an_unseen_month_is_not(model):
    debt = pd.DataFrame(model.effects("debt")).set_index(["value", "class"]).effect
    assert debt["missing", 1] - debt["missing", 0] == pytest.approx(1.2, abs=0.3)
    (each,) = explained(model, [model.schema.example() | {"joined": "2023-12-03"}])
    parts = [part.name for entry in each.contributions for part in entry.parts]
    assert "weekday of joined is Sunday" in parts
    assert not any("December" in name for name in parts)


def test_a_curve_stays_level_past_the_training_rows(model):
    rows = [model.schema.example() | {"age": age} for age in (80, 81, 1e9)]
    assert np.ptp(model.predict_proba(rows), axis=0).max() < 1e-12


def test_the_table_of_effects_gives_the_scores(model):
    table, row = pd.DataFrame(model.effects("age")), model.schema.example()
    found = table[(table.low <= 30) & (table.high > 30)]
    with_age, without = model.decision_function([row | {"age": 30}, row | {"age": None}])
    pairs = pd.DataFrame(model.effects()).term.str.contains("age ×").any()
    assert found.value.tolist() == ["29.5 to 30.5"] * 3
    assert found.effect.tolist() == pytest.approx(with_age - without, abs=0.3 if pairs else 1e-9)
    assert table.share.sum() == pytest.approx(3)
    with pytest.raises(InputError, match="no term 'agee'"):
        model.effects("agee")


def test_one_vs_rest_gets_them_too():
    model = logitserve.fit(*mixed(3000)[:2], method="ovr")
    X, y, best = mixed(3000, seed=1)
    assert model.record.terms == "pairs"
    assert log_loss(model, X, y) < best + 0.04


def test_weights_count_whatever_their_unit():
    X, y, _ = mixed(3000)
    misleading = np.arange(3000) % 3 == 0
    y[misleading], weights = 0, np.where(misleading, 1e-6, 1)
    models = [logitserve.fit(X, y, sample_weight=weights * unit) for unit in (1, 1000)]
    X, y, best = mixed(3000, seed=1)
    assert log_loss(models[0], X, y) < best + 0.05
    assert np.abs(np.subtract(*(model.predict_proba(X) for model in models))).mean() < 0.01


def test_a_text_and_a_vector_keep_their_terms_beside_curves():
    random = np.random.default_rng(0)
    size, angry, vector = (
        random.normal(size=3000),
        random.random(3000) < 0.5,
        random.normal(size=(3000, 2)),
    )
    endings = random.choice(["today", "again", "please", "for the team"], 3000)
    texts = np.char.add(
        np.where(angry, "this is awful and late ", "all is well and good "), endings
    )
    scores = 3 * (size**2 - 1) + 4 * angry - 2 + 2 * vector[:, 0]
    X = pd.DataFrame({"size": size, "note": texts, "vector": list(vector)})
    y = drawn(np.column_stack([0 * scores, scores]), random)
    model = logitserve.fit(X, y, kinds={"note": "text"})
    assert model.record.terms != "linear"
    assert log_loss(model, X, y) < np.logaddexp(0, np.where(y, -scores, scores)).mean() + 0.01
    average = model.decision_function(X).mean(axis=0)
    (each,) = explained(model, X[:1])
    assert abs(each.baseline) == pytest.approx(abs(average[1]), abs=1e-4)


@pytest.mark.parametrize("terms", ["curves", "pairs"])
@pytest.mark.parametrize("rows", [6, 400])
def test_terms_can_be_asked_for_even_of_a_matrix_or_very_few_rows(terms, rows):
    X = np.column_stack([np.linspace(-2, 2, rows), np.ones(rows), np.arange(rows) % 2])
    y = np.abs(X[:, 0]) > 1
    model = logitserve.fit(X, y, terms=terms, C=100)
    assert (model.record.terms, model.record.C) == (terms, 100)
    assert (model.predict(X) == y).mean() > 0.98


@pytest.mark.parametrize("option", [{"l1_ratio": 0.5}, {"solver": "gd"}, {"C": np.inf}])
def test_curves_refuse_another_penalty_or_solver(option):
    with pytest.raises(InputError, match="its own penalty and solver"):
        logitserve.fit(*mixed(50)[:2], terms="curves", **option)


def test_a_stored_model_gives_the_same_probabilities(model, tmp_path):
    logitserve.publish(model, "mixed", tmp_path)
    X = mixed(100, seed=3)[0]
    assert (logitserve.load("mixed", tmp_path).predict_proba(X) == model.predict_proba(X)).all()
    report = (tmp_path / "mixed" / "1" / "report.html").read_text()
    for shown in ("Terms by importance", "weekday of joined", "income × plan, for 2", "Missing in"):
        assert shown in report


@pytest.mark.parametrize("options", [{}, {"terms": "curves", "C": 1e5}])
def test_many_classes_that_curves_separate_converge_under_a_weak_penalty(options):
    random = np.random.default_rng(0)
    y, centres = np.arange(900) % 20, random.uniform(-2, 2, (20, 12))
    X = pd.DataFrame(np.exp(3 * (centres[y] + random.normal(0, 0.15, (900, 12))))).add_prefix("x")
    model = logitserve.fit(X[:600], y[:600], **options)
    assert model.converged
    assert model.record.passes < 300
    assert log_loss(model, X[600:], y[600:]) < 0.02


def test_weights_enough_to_be_worked_on_in_pieces(monkeypatch):
    monkeypatch.setattr("logitserve.optim.problem.PIECE_CELLS", 100)
    assert logitserve.fit(*mixed(300)[:2], terms="curves", C=1).converged
