"""Scaling, folds and the choice of C."""

from itertools import pairwise

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits

import logitserve
from logitserve.execution.blocks import Block
from logitserve.execution.shards import LocalShards
from logitserve.ingest.arrays import array_dataset
from logitserve.training.scaling import learn_scales
from logitserve.training.splits import Splitter


def scales_of(X):
    dataset = array_dataset(X, np.arange(len(X)) % 2)
    return learn_scales(dataset.design, dataset.encode(dataset.design, np.float64))[
        dataset.design.spreads > 0
    ]


def test_unlike_measurements_get_a_scale_each():
    X = load_breast_cancer().data
    X = np.hstack([X, X**2])
    np.testing.assert_allclose(scales_of(X), X.std(axis=0))


def test_pixels_and_embeddings_share_one_scale():
    embeddings = np.random.default_rng(0).normal(size=(500, 128)) * np.geomspace(1, 0.2, 128)
    for X in (load_digits().data, load_digits().images, embeddings):
        assert len(set(scales_of(X))) == 1


def test_a_stray_measurement_among_alike_columns_keeps_its_own_scale():
    X = np.random.default_rng(0).normal(size=(500, 100)) * np.r_[1e4, 1e-4, np.ones(98)]
    np.testing.assert_allclose(scales_of(X)[:3], [1e4, 1e-4, 1], rtol=0.1)


def held_out(y, edges):
    X = np.ones((len(y), 1))
    shards = LocalShards(Block(X[a:b], y[a:b], None, a) for a, b in pairwise(edges))
    folds = Splitter(np.bincount(y)).folds()
    weights = [
        [
            np.concatenate([b.weights for b in s.blocks])
            for s in (f.fitted(shards), f.judged(shards))
        ]
        for f in folds
    ]
    assert all((fitted + judged == 1).all() for fitted, judged in weights)
    return np.array([judged for _, judged in weights])


def test_folds_are_stratified_and_do_not_depend_on_the_blocks():
    y = np.repeat([0, 1, 2, 3], [100, 50, 2, 1])
    judged = held_out(y, [0, 153])
    np.testing.assert_array_equal(judged, held_out(y, [0, 7, 101, 152, 153]))
    assert (judged[:, y == 0].sum(axis=1) == 20).all()
    assert judged[:, y == 2].sum(axis=1).max() == 1
    assert judged.sum(axis=0).tolist() == [1] * 152 + [0]


def test_the_chosen_c_is_as_good_on_new_rows_as_the_best_of_a_fine_grid():
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    seen, new = order[:900], order[900:]

    def log_loss(model):
        return -np.log(model.predict_proba(X[new])[np.arange(len(new)), y[new]]).mean()

    model = logitserve.fit(X[seen], y[seen])
    best = min(log_loss(logitserve.fit(X[seen], y[seen], C=C)) for C in np.geomspace(0.1, 100, 10))
    assert log_loss(model) < 1.1 * best
    assert (model.record.rows, model.quality.rows) == (900, 900)


@pytest.mark.parametrize("rows", [300, 4000])
def test_labels_that_are_noise_score_no_better_than_chance(rows):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(rows, 300)), rng.integers(2, size=rows)
    assert logitserve.fit(X, y, C=100, assess=True).quality.accuracy < 0.58
    assert logitserve.fit(X, y).quality.log_loss == pytest.approx(np.log(2), abs=0.01)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_the_walk_reaches_a_faint_column_beyond_a_level_stretch(l1_ratio):
    rng = np.random.default_rng(0)
    signals = rng.normal(size=(4000, 2))
    y = (signals @ [1, 4] + rng.logistic(size=4000) > 0).astype(int)
    model = logitserve.fit(signals * [1e3, 1e-3], y, scale="none", l1_ratio=l1_ratio)
    assert model.quality.accuracy > 0.85


def test_too_few_rows_to_hold_any_out():
    model = logitserve.fit([[0], [1], [5], [6]], ["a", "a", "b", "b"])
    assert (model.record.C, model.quality) == (1, None)
