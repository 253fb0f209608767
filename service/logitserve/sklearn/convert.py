"""From a fitted scikit-learn estimator to a Model."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline

from logitserve.errors import InputError
from logitserve.model import terms
from logitserve.model.design import Design
from logitserve.model.fields import Vector
from logitserve.model.labels import index_labels
from logitserve.model.model import Model
from logitserve.model.schema import Schema
from logitserve.model.targets import Multiclass
from logitserve.sklearn.columns import column_terms, number_term
from logitserve.sklearn.estimator import LogisticClassifier
from logitserve.sklearn.steps import SCALERS, Step, check, scaling, steps_of
from logitserve.types import Floats, Method

CLASSIFIERS = (LogisticRegression, LogisticRegressionCV, LogisticClassifier)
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
    if type(estimator) in (GridSearchCV, RandomizedSearchCV):
        if not hasattr(estimator, "best_estimator_"):
            raise InputError("cannot convert a search that was not fitted with refit=True")
        estimator = estimator.best_estimator_
    steps = _steps(estimator, "the estimator")
    names = getattr(steps[0].estimator, "feature_names_in_", None)
    # What follows the last step that is no scaler is linear as it stands.
    split = max(
        (i + 1 for i, s in enumerate(steps[:-1]) if type(s.estimator) not in SCALERS), default=0
    )
    offset, coef, intercept, link = _linear(steps[split:])
    if len(coef) == 1:
        coef, intercept = np.vstack([np.zeros_like(coef), coef]), np.append([0.0], intercept)
    names = None if names is None else list(names)
    if split:
        made, coef, scores = column_terms(steps[:split], names, offset, coef)
        intercept = intercept + scores
    else:
        made = _terms(names, offset)
    fields = tuple(term.fields[0] for term in made)
    dropped = set(names or ()).difference(field.name for field in fields)
    return Model(
        schema=Schema(fields, tuple(sorted(dropped))),
        design=Design(made),
        target=Multiclass(classes=index_labels(estimator.classes_)[0], link=link),
        weights=np.ascontiguousarray(coef),
        centred_intercept=intercept,
    )


def _steps(estimator: Any, place: str) -> list[Step]:
    return steps_of(estimator, place) if type(estimator) is Pipeline else [Step(place, estimator)]


def _linear(steps: list[Step]) -> Linear:
    """Of a classifier, after any scalers."""
    *scalers, (place, last) = steps
    check(last, (*CLASSIFIERS, OneVsRestClassifier), place)
    linear = _one_vs_rest(last, place) if type(last) is OneVsRestClassifier else _regression(last)
    for place, scaler in reversed(scalers):
        centre, unit, base = scaling(scaler, place)
        offset, coef, intercept, link = linear
        intercept = intercept + coef @ (base - offset)
        linear = Linear(np.zeros_like(offset) + centre, coef / unit, intercept, link)
    return linear


def _regression(estimator: Any) -> Linear:
    coef = estimator.coef_.toarray() if sparse.issparse(estimator.coef_) else estimator.coef_
    coef, intercept = coef.astype(np.float64), np.zeros(len(coef)) + estimator.intercept_
    link: Method = getattr(estimator, "link_", "softmax")
    # Before scikit-learn 1.8, this parameter and the solver chose the link.
    scheme = estimator.get_params().get("multi_class")
    if len(coef) == 1 and scheme == "multinomial":  # The softmax of -z and z.
        coef, intercept = 2 * coef, 2 * intercept
    elif len(coef) > 1 and scheme and (scheme == "ovr" or estimator.solver == "liblinear"):
        link = "ovr"
    return Linear(np.zeros(coef.shape[1]), coef, intercept, link)


def _one_vs_rest(wrapper: Any, place: str) -> Linear:
    if wrapper.multilabel_:
        raise InputError(f"cannot convert {place}: it gives a row several labels, not one class")
    parts = [_linear(_steps(part, f"the estimator inside {place}")) for part in wrapper.estimators_]
    offset = parts[0].offset
    return Linear(
        offset,
        np.vstack([part.coef for part in parts]),
        np.concatenate([part.intercept + part.coef @ (offset - part.offset) for part in parts]),
        "ovr" if len(parts) > 1 else "softmax",
    )


def _terms(names: Any, offset: Floats) -> list[terms.AnyTerm]:
    if names is not None:
        return list(map(number_term, names, offset.tolist()))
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
