"""logitserve's side: default settings, from arrays in memory."""

import time
from unittest import mock

import numpy as np

import logitserve
from benchmarks.timing import best_time
from benchmarks.training.cases import lower_bound, objective
from logitserve.ingest.arrays import array_dataset
from logitserve.training.fitter import Fitter
from logitserve.training.objective import Objective
from logitserve.training.settings import Settings
from logitserve.training.small_objective import SmallObjective
from logitserve.training.splits import Splitter


def fit(case, X, y):
    C = None if case.chosen else case.C
    return logitserve.fit(X, y, C=C, scale="none", method=case.method, l1_ratio=case.l1_ratio)


def progress(case, X, y):
    """(seconds, objective) after each pass of the quickest of a few fits, as peers are timed."""
    runs = []

    def timed(kind):
        def evaluate(self, point, plain=kind.evaluate):
            value, gradient = plain(self, point)
            start, points = runs[-1]
            points.append((time.perf_counter() - start, value))
            return value, gradient

        return mock.patch.object(kind, "evaluate", evaluate)

    def run():
        runs.append((time.perf_counter(), []))
        fit(case, X, y)

    with timed(Objective), timed(SmallObjective):
        best_time(run)
    return min((points for _, points in runs), key=lambda points: points[-1][0])


def optimum(case, X, y, model):
    """The minimum: a float64 fit far past the usual tolerance, proved by an independent bound."""
    dataset, C = array_dataset(X, y), model.record.C
    settings = Settings(C, case.method, case.l1_ratio, "none")
    fitter = Fitter(dataset, dataset.encode(dataset.design, np.float64), settings, np.float64)
    start = np.vstack([model.coef.T, model.centred_intercept])[:, -fitter.loss.outputs :]
    point = start.copy()
    for tolerance in (1e-8, 1e-11, 1e-14, 1e-17):
        point = fitter.fit(C, point, tolerance).point
        weights = point[:-1].T, point[-1] - dataset.design.offsets @ point[:-1]
        value = objective(case, X, y, C, *weights)[0]
        if value - lower_bound(case, X, y, C, *weights) < 3e-8 * value:
            return value
    raise AssertionError("the optimum could not be proved")


def held_out_rows(X, y):
    """The rows on which `fit` judges each C, for data large enough to have one fold."""
    dataset = array_dataset(X, y)
    (fold,) = Splitter(dataset.class_rows).folds()
    judged = fold.judged(dataset.encode(dataset.design, np.float32))
    return np.flatnonzero(np.concatenate([block.weights for block in judged.blocks]))
