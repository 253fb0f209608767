"""`converged` means within 1e-6 of the optimum, whatever the data and the preconditioner."""

import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

import logitserve
from logitserve.errors import ConvergenceWarning
from logitserve.execution.threads import single_threaded_blas
from logitserve.training import fitter, preconditioner_costs, train
from tests.training.problems import hard_problem
from tests.training.reference import Reference


def fit_and_compare(X, y, **settings):
    model = logitserve.fit(X, y, scale="none", **settings)
    with np.errstate(over="ignore"), single_threaded_blas():
        return model, Reference(X, y, **settings).suboptimality(model)


# The seeds past the range each broke an earlier rule.
@pytest.mark.parametrize("seed", [*range(70), 271, 381])
def test_hard_problems_converge(seed):
    X, y, settings, faults = hard_problem(seed)
    assert fit_and_compare(X, y, **settings)[1] <= 1e-6, faults


@pytest.mark.parametrize("seed", [*range(400, 435), 449, 462, 543, 558, 560, 655, 820, 1096, 2273])
def test_hard_problems_converge_from_float32(seed, monkeypatch):
    monkeypatch.setattr(train, "FEW_CELLS", 0)
    X, y, settings, faults = hard_problem(seed, most_rows=6000)
    assert fit_and_compare(X, y, **settings)[1] <= 1e-6, faults


@pytest.mark.parametrize("level", [0, 1], ids=["roughest", "blocks"])
def test_a_rough_preconditioner_never_claims_too_much(level, monkeypatch):
    """Large problems cannot afford the whole Hessian, so these small ones are denied it."""
    options = preconditioner_costs.PreconditionerCosts.options

    def rough_options(self):
        self.pass_cost /= 100
        return options(self)[: level + 1]

    monkeypatch.setattr(preconditioner_costs.PreconditionerCosts, "options", rough_options)
    monkeypatch.setattr(fitter, "MOST_PASSES", 200)
    warnings.simplefilter("ignore", ConvergenceWarning)
    results = [
        fit_and_compare(X, y, **settings) for X, y, settings, _ in map(hard_problem, range(35))
    ]
    suboptimalities = [suboptimality for model, suboptimality in results if model.converged]
    assert len(suboptimalities) >= 20
    assert max(suboptimalities) <= 1e-6


def test_a_fit_that_stops_short_says_so(monkeypatch, iris):
    monkeypatch.setattr(fitter, "MOST_PASSES", 3)
    with pytest.warns(ConvergenceWarning, match="short of the optimum; a smaller C"):
        assert not logitserve.fit(*iris, C=100).converged


def duality_gap(model, X, y, C):
    """For L2 problems too large for the reference's Hessian."""
    p = model.predict_proba(X)
    value = -np.log(p[np.arange(len(y)), y]).sum() + np.sum(model.coef**2) / (2 * C)
    p[np.arange(len(y)), y] -= 1
    assert np.abs(p.sum(axis=0)).max() < 1e-3 * value
    return C / 2 * np.sum(((X.T @ p).T + model.coef / C) ** 2) / value


@pytest.mark.parametrize("shape", [(150, 3000, 4), (4000, 1100, 3), (3000, 40, 300)], ids=str)
def test_wide_and_many_class_problems(shape):
    rows, features, classes = shape
    rng = np.random.default_rng(0)
    y = np.arange(rows) % classes
    X = 0.2 * rng.normal(size=(classes, features))[y] + rng.normal(size=(rows, features))
    X *= np.arange(1, features + 1) ** -0.5
    assert duality_gap(logitserve.fit(X, y, C=1, scale="none"), X, y, 1) <= 1e-6


def wide_problem(seed):
    """With repeated rows that disagree, columns far from zero or of unlike sizes, and weights."""
    rng = np.random.default_rng(seed)
    rows, classes = rng.integers(20, 120), rng.integers(2, 4)
    y = np.arange(rows) % classes
    rank = rng.choice([5, 400])
    X = (rng.normal(size=(rows, rank)) + 0.2 * y[:, None]) @ rng.normal(size=(rank, 500))
    X *= 10 ** (rng.normal(size=500) * rng.choice([0, 0.7])) / np.sqrt(rank)
    X += rng.choice([0, 5])
    X[1 : rng.choice([1, 6])] = X[0]
    settings = {"C": 10 ** rng.uniform(-3, 3), "method": str(rng.choice(["softmax", "ovr"]))}
    return X, y, settings


@pytest.mark.parametrize("few_cells", [0, 10**9], ids=["float32", "float64"])
@pytest.mark.parametrize("seed", range(8))
def test_fits_in_the_span_of_the_rows_converge(seed, few_cells, monkeypatch):
    monkeypatch.setattr(train, "FEW_CELLS", few_cells)
    X, y, settings = wide_problem(seed)
    model = logitserve.fit(X, y, scale="none", **settings)
    # The same problem in few columns, which the reference can afford.
    basis = np.linalg.qr(X.T)[0]
    turned = SimpleNamespace(coef=model.coef @ basis, centred_intercept=model.intercept)
    turned.design = SimpleNamespace(offsets=0)
    outside = np.sum((model.coef - turned.coef @ basis.T) ** 2) / (2 * settings["C"])
    with np.errstate(over="ignore"), single_threaded_blas():
        within = Reference(X @ basis, y, **settings).suboptimality(turned)
    assert within + outside / model.record.objective <= 1e-6


def words(rows=3000, columns=100_000, classes=5):
    """Like text: a few common columns, many that occur once, and most never."""
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows)
    cells = np.repeat(np.arange(rows), 8), (rng.zipf(1.2, 8 * rows) + np.repeat(y, 8)) % columns
    return sparse.csr_array((rng.random(8 * rows), cells), shape=(rows, columns)), y


def test_merged_sparse_columns_give_the_optimum_of_the_unmerged():
    X, y = words()
    model = logitserve.fit(X, y, C=3, scale="none")
    assert duality_gap(model, X, y, 3) <= 1e-6
    assert not model.coef[:, X.sum(axis=0) == 0].any()


@pytest.mark.parametrize("method", ["softmax", "ovr"])
def test_correlated_sparse_columns_take_fewer_passes_to_the_same_optimum(method, monkeypatch):
    X, y = words(6000, 3000, 12)
    twins = X[:, :60].multiply(np.random.default_rng(1).random((6000, 60)) < 0.9)
    X = sparse.hstack([X, twins], format="csr")
    monkeypatch.setattr(preconditioner_costs.PreconditionerCosts, "_dense", lambda *_, **__: [])
    record = logitserve.fit(X, y, C=1, scale="none", method=method).record
    monkeypatch.setattr(preconditioner_costs.PreconditionerCosts, "_correlated", lambda _: [])
    plain = logitserve.fit(X, y, C=1, scale="none", method=method).record
    assert record.objective == pytest.approx(plain.objective, rel=1e-6)
    assert record.passes < 0.8 * plain.passes


def test_sparse_l1_meets_the_conditions_of_an_optimum():
    X, y = words()
    model = logitserve.fit(X, y, C=1, scale="none", l1_ratio=1)
    gradient = (X.T @ (model.predict_proba(X) - np.eye(5)[y])).T
    active = model.coef != 0
    assert 0 < active.sum() < 1000
    assert np.abs(gradient[~active]).max() <= 1 + 1e-3
    np.testing.assert_allclose(gradient[active], -np.sign(model.coef[active]), atol=0.02)
