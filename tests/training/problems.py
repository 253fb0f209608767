"""Seeded data sets that are hard for a solver, each in its own way."""

import numpy as np
from scipy import sparse

FAULTS = ("scaled", "collinear", "imbalanced", "separable", "families", "outliers", "sparse")


def hard_problem(seed, most_rows=1500):
    """Returns X, y, the settings for `fit`, and the faults that the data has."""
    rng = np.random.default_rng(seed)
    faults = {FAULTS[seed % len(FAULTS)], rng.choice(FAULTS)}
    rows = int(np.exp(rng.uniform(np.log(40), np.log(most_rows))))
    features, classes = int(rng.integers(2, 25)), int(rng.integers(2, 8))

    shares = np.geomspace(1, 0.003 if "imbalanced" in faults else 0.7, classes)
    y = rng.choice(classes, rows, p=shares / shares.sum())
    y[:classes] = np.arange(classes)
    centres = rng.normal(size=(classes, features)) * (8 if "separable" in faults else 2)
    if "families" in faults:
        centres = centres / 4 + 20 * rng.normal(size=(2, features))[np.arange(classes) % 2]
    X = centres[y] / np.sqrt(features) + rng.normal(size=(rows, features))
    if "collinear" in faults:
        X = X @ (rng.normal(size=(features, features)) * np.geomspace(1, 1e-4, features)[:, None])
        X[:, -1] = X[:, 0]
    if "outliers" in faults:
        X[rng.integers(rows, size=3), rng.integers(features, size=3)] *= 10 ** rng.uniform(1, 6, 3)
    if "scaled" in faults:
        X = (X + rng.choice([0, 3, 1e4], features)) * 10 ** rng.uniform(-3, 4, features)
    if "sparse" in faults:
        X = sparse.csr_array(X * (rng.random(X.shape) < 0.12))

    settings = {
        "C": float(10 ** rng.uniform(-2, 4)),
        "method": str(rng.choice(["softmax", "softmax", "ovr"])),
        "l1_ratio": float(rng.choice([0, 0, 0.5, 1])),
        "sample_weight": rng.lognormal(size=rows) if rng.random() < 0.3 else None,
    }
    return X, y, settings, sorted(map(str, faults))
