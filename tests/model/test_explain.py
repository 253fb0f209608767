import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from scipy import sparse
from sklearn.datasets import load_digits

import logitserve
from logitserve.model.answer import Options, answer
from logitserve.model.design import Design
from logitserve.model.explain import MOST_PARTS, explain

WORDS = {"billing": "invoice refund", "access": "password login", "bug": "crash error"}


def explained(model, X):
    rows = model.schema.read(X)
    return answer(model, rows, Options(explain=True)).explanations


def assert_exact(model, X):
    ranked = np.sort(model.decision_function(X), axis=1)
    for each, winner, scores in zip(explained(model, X), model.predict(X), ranked, strict=True):
        sizes = [abs(part.contribution) for part in each.contributions]
        total = each.baseline + sum(part.contribution for part in each.contributions)
        assert each.winner == winner != each.runner_up
        assert each.difference == pytest.approx(scores[-1] - scores[-2], abs=1e-9)
        assert total == pytest.approx(each.difference, abs=1e-9)
        assert sizes == sorted(sizes, reverse=True)
        assert len(sizes) == len(model.schema.fields)


@pytest.fixture(scope="module")
def tickets():
    rng, rows = np.random.default_rng(0), 300
    queues = rng.choice(list(WORDS), rows)
    filler = ["please", "help", "today", "my", "account", "again", "urgent", "team", "with", "the"]
    table = {
        "body": [f"{' '.join(rng.choice(filler, 5))} {WORDS[queue]}" for queue in queues],
        "plan": rng.choice(["free", "pro"], rows),
        "seats": np.where(rng.random(rows) < 0.1, np.nan, rng.gamma(2, 5, rows)),
        "stamp": rng.normal(1.7e9, 1e5, rows),
        "paid": rng.random(rows) < 0.5,
        "opened": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=rows), "D"),
    }
    return pd.DataFrame(table), queues


@pytest.mark.parametrize("method", ["softmax", "ovr"])
def test_every_kind_of_field_sums_to_the_difference_in_scores(tickets, method):
    assert_exact(logitserve.fit(*tickets, C=1.0, method=method), tickets[0])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("classes", [2, 10])
def test_a_vector_sums_too_and_lists_its_strongest_elements(form, classes):
    X, y = load_digits(n_class=classes, return_X_y=True)
    model = logitserve.fit(form(X), y, C=0.1)
    assert_exact(model, form(X[:50]))
    (first,) = explained(model, form(X[:1]))
    baseline = X.mean(axis=0) if form is np.asarray else 0  # A sparse part is what is present.
    terms = (model.coef[first.winner] - model.coef[first.runner_up]) * (X[0] - baseline)
    strongest = np.argsort(-np.abs(terms))[:MOST_PARTS]
    parts = first.contributions[0].parts
    assert [part.name for part in parts] == [f"x[{column}]" for column in strongest]
    assert [part.contribution for part in parts] == pytest.approx(terms[strongest], abs=1e-6)


def test_contributions_are_measured_from_the_average_training_row(tickets):
    table, queues = tickets
    model = logitserve.fit(table, queues == "bug", C=1.0)
    explanations = explained(model, table)
    signed = [
        {part.field: part.contribution * (2 * each.winner - 1) for part in each.contributions}
        for each in explanations
    ]
    np.testing.assert_allclose(pd.DataFrame(signed).mean(), 0, atol=1e-6)


def test_words_categories_and_gaps_are_named_as_the_user_knows_them(tickets):
    model = logitserve.fit(*tickets, C=1.0)
    row = model.schema.example() | {"body": "Refund, please", "plan": "pro", "seats": None}
    (explanation,) = explained(model, [row])
    parts = {each.field: [part.name for part in each.parts] for each in explanation.contributions}
    assert explanation.winner == "billing"
    assert parts["body"] == ["body: refund", "body: please"]
    assert (parts["plan"], parts["seats"]) == (["plan = pro"], ["seats is missing"])


def test_names_that_look_like_the_text_around_them_are_kept():
    rng, names = np.random.default_rng(0), ["100%b", 'a,\n"b"', "%"]
    X = pd.DataFrame(rng.normal(size=(60, 3)), columns=names)
    model = logitserve.fit(X, np.where(X["%"] > 0, "%d,\n1", "]}"), C=1.0)
    assert_exact(model, X)
    assert {each.field for each in explained(model, X)[-1].contributions} == set(names)


def test_a_field_may_have_terms_that_lie_apart(tickets):
    X = tickets[0][["seats", "paid", "plan"]]
    model = logitserve.fit(X, tickets[1], C=1.0)
    first, rows = model.design.terms[0], model.schema.read(X)
    weights = np.hstack([model.weights, model.weights[:, : first.width]])
    weights[:, : first.width] = weights[:, -first.width :] = weights[:, : first.width] / 2
    means = np.concatenate([model.means, model.means[: first.width]])
    split = replace(
        model, design=Design([*model.design.terms, first]), weights=weights, means=means
    )
    scores = model.scores(rows)
    explanations = (explain(m, rows, scores, scores.argmax(axis=1)) for m in (model, split))
    for one, other in zip(*explanations, strict=True):
        sizes = [[part.contribution for part in each.contributions] for each in (one, other)]
        assert sizes[0] == pytest.approx(sizes[1])
