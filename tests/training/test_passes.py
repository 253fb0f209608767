"""A change that costs the solver passes shows here, where a timed test would be flaky."""

import numpy as np
import pytest
from scipy import sparse

import logitserve


def problem(rows, columns, classes, density=1.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns)) * np.geomspace(1, 0.1, columns)
    X *= rng.random(X.shape) < density
    scores = X @ rng.normal(size=(columns, classes)) * 4 / np.sqrt(columns * density)
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return (X if density == 1 else sparse.csr_array(X)), y


CASES = {
    "small": ((200, 5, 3), {}, 5),
    "binary": ((5000, 40, 2), {}, 4),
    "tall": ((20_000, 30, 6), {}, 8),
    "wide": ((1500, 400, 8), {}, 27),
    "sparse": ((3000, 2500, 4, 0.01), {}, 11),
    "ovr": ((4000, 60, 5), {"method": "ovr"}, 9),
    "l1": ((3000, 100, 4), {"l1_ratio": 1}, 18),
}


@pytest.mark.parametrize(("shape", "settings", "passes"), CASES.values(), ids=CASES)
def test_the_passes_of_seeded_problems(shape, settings, passes):
    model = logitserve.fit(*problem(*shape), C=1, scale="none", **settings)
    assert model.converged
    # Another BLAS kernel or core count rounds differently, which may move the last step.
    assert abs(model.record.passes - passes) <= 1
