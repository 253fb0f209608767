"""`logitserve.fit`."""

import warnings
from collections.abc import Mapping
from typing import Any, Literal

from logitserve.errors import ConvergenceWarning
from logitserve.ingest.arrays import array_dataset
from logitserve.io.options import Case, Kind
from logitserve.model.frames import is_table
from logitserve.model.model import Model
from logitserve.training.settings import Settings
from logitserve.training.train import train
from logitserve.types import Method


def fit(
    X: Any,
    y: Any,
    *,
    C: float | None = None,
    method: Method = "softmax",
    l1_ratio: float = 0.0,
    scale: Literal["auto", "none"] = "auto",
    sample_weight: Any = None,
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
    solver: Literal["auto", "gd"] = "auto",
    assess: bool = False,
    kinds: Mapping[str, Kind] | None = None,
    case: Case | None = None,
) -> Model:
    """Fit a classifier to the rows `X` and their labels `y`. Neither is changed.

    X: a NumPy array, a SciPy sparse matrix, or a pandas, Polars or Arrow table.
    y: labels, or one-hot rows.
    C: the inverse strength of the penalty; `inf` for none. By default it is chosen on held-out
        log-loss, which also fills `model.quality`.
    l1_ratio: 0 for an L2 penalty, 1 for L1, and elastic net in between.
    scale: "auto" measures the penalty on scaled features, "none" in their own units.
    solver: "gd" is plain gradient descent, a slow reference.
    assess: measure held-out quality although C is given, at the cost of more fits.
    kinds, case: for a table, as `--kind` and `--case` of `logitserve train`.
    """
    settings = Settings(C, method, l1_ratio, scale, class_weight, solver, assess)
    if is_table(X):
        from logitserve.ingest.frames import frame_dataset

        dataset = frame_dataset(X, y, sample_weight, kinds, case)
    else:
        dataset = array_dataset(X, y, sample_weight)
    model = train(dataset, settings)
    if model.record and not model.converged:
        warnings.warn(f"not converged: {model.record.outcome}", ConvergenceWarning, stacklevel=2)
    return model
