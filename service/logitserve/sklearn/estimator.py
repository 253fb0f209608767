"""logitserve's training as a scikit-learn estimator."""

import warnings
from collections.abc import Mapping
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from logitserve.errors import InputError
from logitserve.ingest.arrays import array_dataset
from logitserve.model import links
from logitserve.training.settings import Settings
from logitserve.training.train import train
from logitserve.types import Floats, Method

FLOATS = (np.float64, np.float32)


class LogisticClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A faster LogisticRegression: `C`, `l1_ratio` and `class_weight` mean what they do there.

    `C=None`, `method` and `scale` are as in `logitserve.fit`. After fitting, `C_` is the C used.
    """

    def __init__(
        self,
        *,
        C: float | None = 1.0,
        l1_ratio: float = 0.0,
        class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
        method: Method = "softmax",
        scale: Literal["auto", "none"] = "none",
    ) -> None:
        self.C = C
        self.l1_ratio = l1_ratio
        self.class_weight = class_weight
        self.method = method
        self.scale = scale

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=FLOATS)
        check_classification_targets(y)
        classes, indices = np.unique(y, return_inverse=True)
        if len(classes) == 1:
            raise InputError(f"y holds only one class, {classes[0]}; training needs two")
        if isinstance(sample_weight, Real):
            sample_weight = np.full(len(y), sample_weight)
        elif sample_weight is not None:
            sample_weight = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
        if self.class_weight is not None:
            by_class = compute_class_weight(
                self.class_weight, classes=classes, y=y, sample_weight=sample_weight
            )
            if not by_class.all():
                raise InputError(
                    f"class_weight gives the class {classes[by_class.argmin()]} the weight 0, so "
                    "it has no finite optimum; leave its rows out"
                )
            sample_weight = by_class[indices] * (1 if sample_weight is None else sample_weight)
        settings = Settings(self.C, self.method, self.l1_ratio, self.scale)
        model = train(array_dataset(X, indices, sample_weight), settings)
        # The Model's classes are indices into these, less any class that has no weight.
        classes = classes[np.array(model.classes)]
        assert model.record is not None
        if not model.converged:
            warnings.warn(model.record.outcome, ConvergenceWarning, stacklevel=2)
        rows = slice(1 if len(classes) == 2 else 0, None)
        self.classes_, self.link_, self.C_ = classes, model.target.link, model.record.C or np.inf
        self.coef_, self.intercept_ = model.coef[rows].copy(), model.intercept[rows].copy()
        return self

    def decision_function(self, X: Any) -> Floats:
        scores = self._scores(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> Any:
        winners = self._scores(X).argmax(axis=1)
        return self.classes_[winners]

    def predict_proba(self, X: Any) -> Floats:
        return links.probabilities(self._scores(X), self.link_)

    def predict_log_proba(self, X: Any) -> Floats:
        return links.log_probabilities(self._scores(X), self.link_)

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=FLOATS, reset=False)
        scores: Floats = X @ self.coef_.T + self.intercept_
        return np.hstack([np.zeros_like(scores), scores]) if len(self.classes_) == 2 else scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
