"""`logitserve.fit`."""

import inspect
import logging
import warnings
from typing import Any

from logitserve.errors import ConvergenceWarning
from logitserve.model.model import Model
from logitserve.workflows.options import TrainOptions
from logitserve.workflows.train import train_model


def fit(
    X: Any, y: Any = None, *, sample_weight: Any = None, assess: bool = False, **options: Any
) -> Model:
    """Fit a classifier to the rows `X` and their labels `y`. Neither is changed.

    X: a NumPy array, a SciPy sparse matrix, a pandas, Polars or Arrow table, or files' paths.
    y: labels, or one-hot rows. Or else `target` names the column that holds them.
    assess: measure held-out quality although C is given, at the cost of more fits.
    options: those of `logitserve train`, such as `C=1.0` or `kinds={"zip": "category"}`.
    """
    chosen = TrainOptions.take(options)
    for name in options:
        raise TypeError(f"fit() got an unexpected keyword argument {name!r}")
    model, notes = train_model(X, y, sample_weight, chosen, assess=assess)
    for note in notes:
        logging.getLogger("logitserve").info(note)
    if model.record and not model.converged:
        warnings.warn(f"not converged: {model.record.outcome}", ConvergenceWarning, stacklevel=2)
    return model


# So that help() and completion show each option.
*_own, _ = inspect.signature(fit).parameters.values()
fit.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    _own
    + [
        inspect.Parameter(option.name, _own[-1].kind, default=option.default)
        for _, option in TrainOptions.options()
    ]
)
