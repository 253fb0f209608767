"""A trained classifier."""

from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from logitserve.model import links
from logitserve.model.encoded import Encoded
from logitserve.model.guard import Guard
from logitserve.model.quality import Quality
from logitserve.model.record import Record
from logitserve.model.schema import Schema
from logitserve.model.types import Floats, Label, Method


class Model(msgspec.Struct, frozen=True, kw_only=True, eq=False, dict=True):
    """Scores are `(x - schema.offsets) @ coef.T + centred_intercept`, one for each class.

    `record` is None for a model that was trained elsewhere.
    """

    schema: Schema
    classes: tuple[Label, ...]
    link: Method
    coef: np.ndarray
    centred_intercept: np.ndarray
    target: str | None = None
    guard: Guard = msgspec.field(default_factory=Guard)
    record: Record | None = None
    quality: Quality | None = None

    @cached_property
    def intercept(self) -> Floats:
        """The intercept for raw input."""
        result: Floats = self.centred_intercept - self.coef @ self.schema.offsets
        return result

    @property
    def converged(self) -> bool:
        return self.record is None or self.record.converged

    def scores(self, rows: Encoded) -> Floats:
        result: Floats = (rows.dense - self.schema.offsets) @ self.coef.T + self.centred_intercept
        return result

    def decision_function(self, X: Any) -> Floats:
        return self.scores(self.schema.encode_matrix(X))

    def predict_proba(self, X: Any) -> Floats:
        return links.probabilities(self.decision_function(X), self.link)

    def predict(self, X: Any) -> np.ndarray:
        return np.asarray(self.classes)[self.predict_proba(X).argmax(axis=1)]
