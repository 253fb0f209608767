"""The steps of a scikit-learn pipeline."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.validation import check_is_fitted

from logitserve.errors import InputError

SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)


class Step(NamedTuple):
    """`place` names it in a message."""

    place: str
    estimator: Any


def steps_of(estimator: Any, name: str) -> list[Step]:
    """Those that do something, with the steps of inner pipelines in their place."""
    if type(estimator) is Pipeline:
        return [step for name, part in estimator.steps for step in steps_of(part, name)]
    return [] if estimator in (None, "passthrough") else [Step(f"the step {name!r}", estimator)]


def check(estimator: Any, kinds: tuple[type, ...], place: str) -> None:
    """By exact type: a subclass may compute something else."""
    if type(estimator) not in kinds:
        allowed = ", ".join(kind.__name__ for kind in kinds)
        raise InputError(
            f"cannot convert {place}, a {type(estimator).__name__}; there, from_sklearn takes one "
            f"of {allowed}"
        )
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise InputError(f"cannot convert {place}: it has not been fitted") from None


def scaling(scaler: Any, place: str) -> tuple[Any, Any, Any]:
    """The scaler's output is `(x - centre) / unit + base`."""
    check(scaler, SCALERS, place)
    if getattr(scaler, "clip", False):
        raise InputError(f"cannot convert {place}: with clip=True it is not linear")
    centre, unit, base = 0.0, 1.0 if scaler.scale_ is None else scaler.scale_, 0.0
    if type(scaler) is MinMaxScaler:
        centre, unit, base = scaler.data_min_, 1 / np.float64(unit), scaler.feature_range[0]
    elif type(scaler) is StandardScaler and scaler.with_mean:
        centre = scaler.mean_
    elif type(scaler) is RobustScaler and scaler.with_centering:
        centre = scaler.center_
    return centre, unit, base
