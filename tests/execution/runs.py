"""Training within given resources, and what counts as the same model."""

from functools import cache

import numpy as np
import pytest

from logitserve.execution.resources import UNBOUNDED
from logitserve.ingest.files import open_dataset
from logitserve.io.options import Reading, Roles
from logitserve.training.settings import Settings
from logitserve.training.train import train as train_model
from tests.training.test_curves import mixed

CASES = {
    "dense-chosen-C": ("dense", Settings(terms="linear")),
    "dense-l1-ovr": ("dense", Settings(C=0.1, l1_ratio=1.0, method="ovr")),
    "sparse-balanced": ("sparse", Settings(C=0.1, class_weight="balanced", assess=True)),
}


def train(folder, settings, resources=UNBOUNDED):
    reading = Reading(batch_memory=resources.batch_memory)
    with open_dataset([folder], reading, Roles("grade", "weight"), resources) as dataset:
        return train_model(dataset, settings)


in_memory = cache(train)


def assert_same(model, expected):
    assert model.record.converged
    assert (model.record.C, model.record.rows) == (expected.record.C, expected.record.rows)
    assert model.record.objective == pytest.approx(expected.record.objective, rel=1e-6)
    assert model.classes == expected.classes
    for term, other in zip(model.design.terms, expected.design.terms, strict=True):
        assert (term.name, term.width) == (other.name, other.width)
    np.testing.assert_allclose(model.weights, expected.weights, atol=0.02)
    if expected.quality:
        assert model.quality.rows == expected.quality.rows
        assert model.quality.log_loss == pytest.approx(expected.quality.log_loss, abs=2e-3)


def assert_same_curves(resources, tmp_path):
    """Their fits stop sooner than a linear one, so they are compared by what they predict."""
    X, y, _ = mixed(4000)
    table = X.assign(grade=y, weight=1 + np.arange(4000) % 3)
    for start in (0, 2000):
        table[start : start + 2000].to_csv(tmp_path / f"{start}.csv", index=False)
    models = [train(tmp_path, Settings(), each) for each in (resources, UNBOUNDED)]
    assert [(model.record.terms, model.converged) for model in models] == [("pairs", True)] * 2
    assert models[0].quality.log_loss == pytest.approx(models[1].quality.log_loss, abs=2e-3)
    assert np.abs(np.subtract(*(model.predict_proba(X) for model in models))).mean() < 2e-3
