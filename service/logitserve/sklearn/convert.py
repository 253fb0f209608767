"""From a fitted scikit-learn estimator to a Model."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.validation import check_is_fitted

from logitserve.errors import InputError
from logitserve.model import terms
from logitserve.model.design import Design
from logitserve.model.fields import Number, Vector
from logitserve.model.labels import index_labels
from logitserve.model.model import Model
from logitserve.model.schema import Schema
from logitserve.model.targets import Multiclass
from logitserve.sklearn.estimator import LogisticClassifier
from logitserve.types import Floats, Method

# Exact types: a subclass may compute something else.
CLASSIFIERS = (LogisticRegression, LogisticRegressionCV, LogisticClassifier)
SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)
SUPPORTED = (
    "from_sklearn takes a LogisticRegression or a OneVsRestClassifier of it, alone or in a "
    f"Pipeline after any of {', '.join(scaler.__name__ for scaler in SCALERS)}"
)
# A model wider than this, with nothing centred, was most likely fitted to sparse rows.
WIDEST_DENSE = 8192


class Linear(NamedTuple):
    """Scores are `(x - offset) @ coef.T + intercept`. Two classes have one row."""

    offset: Floats
    coef: Floats
    intercept: Floats
    link: Method


def from_sklearn(estimator: Any) -> Model:
    """A Model with the same probabilities as `estimator`, ready for `logitserve.publish`.

    An estimator fitted to a DataFrame keeps its column names. The Model has seen no training
    rows, so it gives no warnings about unusual input.
    """
    offset, coef, intercept, link = _linear(estimator, "the estimator")
    if len(coef) == 1:
        coef, intercept = np.vstack([np.zeros_like(coef), coef]), np.append(0.0, intercept)
    design = Design(_terms(_column_names(estimator), offset))
    return Model(
        schema=Schema(tuple(term.fields[0] for term in design.terms)),
        design=design,
        target=Multiclass(classes=index_labels(estimator.classes_)[0], link=link),
        weights=np.ascontiguousarray(coef),
        centred_intercept=intercept,
    )


def _linear(estimator: Any, place: str) -> Linear:
    if type(estimator) is Pipeline:
        *scalers, (place, last) = _steps(estimator)
        linear = _linear(last, place)
        for place, scaler in reversed(scalers):
            linear = _after_scaler(linear, scaler, place)
        return linear
    _check(estimator, (*CLASSIFIERS, OneVsRestClassifier), place)
    if type(estimator) is OneVsRestClassifier:
        return _one_vs_rest(estimator, place)
    coef = estimator.coef_.toarray() if sparse.issparse(estimator.coef_) else estimator.coef_
    return Linear(
        np.zeros(coef.shape[1]),
        coef.astype(np.float64),
        np.zeros(len(coef)) + estimator.intercept_,
        getattr(estimator, "link_", "softmax"),
    )


def _one_vs_rest(wrapper: Any, place: str) -> Linear:
    if wrapper.multilabel_:
        raise InputError(f"cannot convert {place}: it gives a row several labels, not one class")
    parts = [_linear(part, f"the estimator inside {place}") for part in wrapper.estimators_]
    offset = parts[0].offset
    return Linear(
        offset,
        np.vstack([part.coef for part in parts]),
        np.concatenate([part.intercept + part.coef @ (offset - part.offset) for part in parts]),
        "ovr" if len(parts) > 1 else "softmax",
    )


def _after_scaler(linear: Linear, scaler: Any, place: str) -> Linear:
    """`linear` for the input of a scaler, whose output is `(x - centre) / unit + base`."""
    _check(scaler, SCALERS, place)
    if getattr(scaler, "clip", False):
        raise InputError(f"cannot convert {place}: with clip=True it is not linear")
    centre, unit, base = 0.0, 1.0 if scaler.scale_ is None else scaler.scale_, 0.0
    if type(scaler) is MinMaxScaler:
        centre, unit, base = scaler.data_min_, 1 / np.float64(unit), scaler.feature_range[0]
    elif type(scaler) is StandardScaler and scaler.with_mean:
        centre = scaler.mean_
    elif type(scaler) is RobustScaler and scaler.with_centering:
        centre = scaler.center_
    return Linear(
        np.zeros_like(linear.offset) + centre,
        linear.coef / unit,
        linear.intercept + linear.coef @ (base - linear.offset),
        linear.link,
    )


def _steps(pipeline: Any) -> list[tuple[str, Any]]:
    """The steps that do something, those of inner pipelines included."""
    steps = []
    for name, step in pipeline.steps:
        if type(step) is Pipeline:
            steps += _steps(step)
        elif step is not None and step != "passthrough":
            steps.append((f"the step {name!r}", step))
    return steps


def _check(estimator: Any, kinds: tuple[type, ...], place: str) -> None:
    if type(estimator) not in kinds:
        raise InputError(f"cannot convert {place}, a {type(estimator).__name__}; {SUPPORTED}")
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise InputError(f"cannot convert {place}: it has not been fitted") from None


def _column_names(estimator: Any) -> Any:
    first = _steps(estimator)[0][1] if type(estimator) is Pipeline else estimator
    return getattr(first, "feature_names_in_", None)


def _terms(names: Any, offset: Floats) -> list[terms.AnyTerm]:
    if names is not None:
        return [
            terms.Linear(
                fields=(Number(name=name, mean=at, spread=1.0, low=at, high=at),), offset=at
            )
            for name, at in zip(names, offset.tolist(), strict=True)
        ]
    vector = Vector(
        name="x",
        shape=offset.shape,
        mean=offset,
        spread=np.ones_like(offset),
        low=offset,
        high=offset,
        sparse=len(offset) > WIDEST_DENSE and not offset.any(),
    )
    return [terms.Elements(fields=(vector,), offset=offset)]
