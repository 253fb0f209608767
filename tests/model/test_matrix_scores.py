"""A large float32 matrix takes a quick way, which must give what the same numbers in float64 do."""

import warnings

import numpy as np
import pytest

import logitserve
from logitserve.errors import BadRows


def outcome(model, X, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return model.predict_proba(X, **options), [str(each.message) for each in caught]
        except BadRows as error:
            return 0, [str(error)]


@pytest.fixture(scope="module", params=["alike", "unlike"])
def fitted(request):
    rng = np.random.default_rng(0)
    X = rng.random((2500, 250))
    if request.param == "unlike":
        X = (X + np.arange(250) % 3 * 100) * np.geomspace(1, 1e3, 250)
    return logitserve.fit(X[:600], np.arange(600) % 4, C=1), X.astype(np.float32)


@pytest.mark.parametrize("rows", [300, 2500])
@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("fault", [None, "stray", "blank", "faint", np.nan, np.inf, 3e38])
def test_float32_rows_get_the_same_answers_warnings_and_errors(fitted, rows, strict, fault):
    model, X = fitted[0], fitted[1][:rows].copy()
    places = [7, rows - 1]
    if fault in ("blank", "faint"):
        X[places] *= 0.01 * (fault == "faint")
    elif fault is not None:
        X[places, 5] = -3 * X[:, 5].max() if fault == "stray" else fault
    (quick, said), (usual, expected) = (
        outcome(model, x, strict=strict) for x in (X, np.float64(X))
    )
    np.testing.assert_allclose(quick, usual, rtol=0, atol=1e-12)
    assert said == expected
    assert bool(said) == (fault is not None)
