"""Gradients and curvature against finite differences, and sums that do not depend on the blocks."""

import numpy as np
import pytest
from scipy import sparse

from logitserve.execution.blocks import Block
from logitserve.execution.shards import LocalShards
from logitserve.training.curvature import Curvature
from logitserve.training.data_stats import data_stats_of
from logitserve.training.losses import OneVsRest, Softmax
from logitserve.training.objective import Objective
from logitserve.training.products import scores_of, weighted_sums
from logitserve.training.small_objective import SmallObjective, SmallTable

LOSSES = [Softmax(4), OneVsRest(4), OneVsRest(1), Softmax(50)]
ROWS, COLUMNS = 120, 5


def problem(loss, edges=(0, ROWS), form=np.asarray):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(ROWS, COLUMNS)), rng.random(ROWS)
    y = rng.integers(max(loss.outputs, 2), size=ROWS)
    spans = map(slice, edges, edges[1:])
    shards = LocalShards(Block(form(X[s]), y[s], weights[s], s.start) for s in spans)
    l2 = np.append(rng.random(COLUMNS), 0)[:, None]
    objective = Objective(shards, None, loss, l2, None, np.ones_like(l2))
    return objective, rng.normal(size=(COLUMNS + 1, loss.outputs))


def differences(function, point):
    """Central differences, output by output."""
    nudges = 1e-6 * np.eye(point.size).reshape(point.size, *point.T.shape).transpose(0, 2, 1)
    return np.array([(function(point + n) - function(point - n)) / 2e-6 for n in nudges])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_the_gradient_matches_finite_differences(loss, form):
    objective, point = problem(loss, form=form)
    expected = differences(lambda at: objective.evaluate(at)[0], point)
    np.testing.assert_allclose(objective.evaluate(point)[1].T.ravel(), expected, atol=1e-6)


@pytest.mark.parametrize("loss", LOSSES[:3], ids=str)
def test_the_curvature_matches_finite_differences(loss):
    objective, point = problem(loss, edges=(0, 50, ROWS))
    hessian = differences(
        lambda at: (objective.evaluate(at)[1] - objective.l2 * at).T.ravel(), point
    )
    grid = hessian.reshape(2 * point.T.shape)
    curvature = Curvature(loss, np.ones(COLUMNS), np.float64, False, 2**22, 1.0, point, 0.0)
    blocks = curvature.blocks(np.empty((loss.outputs, 0)), objective.shards.blocks)
    np.testing.assert_allclose(blocks, np.einsum("kikj->kij", grid), atol=1e-6)
    contrasts = np.eye(loss.outputs)[:, :1] - 1 / loss.outputs
    np.testing.assert_allclose(
        curvature.outer_products(contrasts, objective.shards.blocks),
        curvature.blocks(contrasts, objective.shards.blocks),
        atol=1e-9,
    )
    if loss.coupled:
        np.testing.assert_allclose(curvature.whole(objective.shards.blocks), hessian, atol=1e-6)


@pytest.mark.parametrize("loss", LOSSES[:3], ids=str)
def test_a_small_table_has_the_same_objective_and_curvature(loss):
    objective, point = problem(loss, edges=(0, 50, ROWS))
    shards = objective.shards
    table = SmallTable.of(shards, data_stats_of(shards, max(loss.outputs, 2)), loss.outputs)
    small = SmallObjective(**vars(objective), table=table)
    for one, other in zip(small.evaluate(point), objective.evaluate(point), strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-12, atol=1e-12)
    point = point / 2  # Not the one whose residuals it has kept.
    curvature = Curvature(loss, np.ones(COLUMNS), np.float64, False, 2**22, 1.0, point, 0.1)
    expected = curvature.blocks(np.empty((loss.outputs, 0)), shards.blocks)
    expected = curvature.whole(shards.blocks) if loss.coupled else expected
    np.testing.assert_allclose(small.hessians(point, 0.1, np.float64), expected, atol=1e-9)


@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_the_blocks_edges_change_nothing(loss):
    whole, point = problem(loss)
    parted, _ = problem(loss, edges=(0, 1, 1, *range(10, ROWS + 1, 10)))
    for one, other in zip(whole.evaluate(point), parted.evaluate(point), strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_extreme_scores_keep_their_loss(dtype):
    scores = np.array([[0, 800, 800], [25, 0, 0]], dtype).T.copy()
    losses = Softmax(3).to_residuals(scores, np.array([0, 0]))
    np.testing.assert_allclose(losses, [800 + np.log(2), 2 * np.exp(-25)], rtol=1e-6)
    np.testing.assert_allclose(scores[:, 0], [-1, 0.5, 0.5], rtol=1e-6)
    losses = OneVsRest(1).to_residuals(np.array([[900, 25]], dtype), np.array([0, 1]))
    np.testing.assert_allclose(losses, [900, np.exp(-25)], rtol=1e-6)


def test_products_in_strips_equal_plain_ones():
    rng = np.random.default_rng(0)
    X, point = rng.normal(size=(333, 700)), rng.normal(size=(701, 9))
    scores = scores_of(X, point)
    np.testing.assert_allclose(scores.T, X @ point[:-1] + point[-1])
    np.testing.assert_allclose(weighted_sums(X, scores), X.T @ scores.T)
