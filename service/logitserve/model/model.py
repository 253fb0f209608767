"""A trained classifier."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from logitserve.errors import BadRows, InputError
from logitserve.execution.threads import on_all_cores, single_threaded_blas, total
from logitserve.model.containers import is_sparse
from logitserve.model.design import Design
from logitserve.model.input_checks import InputChecks
from logitserve.model.quality import Quality
from logitserve.model.record import Record
from logitserve.model.reference import Reference
from logitserve.model.review import Review
from logitserve.model.rows import Rows, RowWarning
from logitserve.model.schema import Schema
from logitserve.model.targets import AnyTarget
from logitserve.model.terms.base import Scorer
from logitserve.types import Floats, Label

PIECE_CELLS = 2**18


class Model(
    msgspec.Struct, frozen=True, kw_only=True, eq=False, dict=True, forbid_unknown_fields=True
):
    """Scores are `(columns - design.offsets) @ weights.T + centred_intercept`, one for each class.

    means: each column's in training, less its offset; None if the terms know them.
    is_linear: whether the options or the kind of input ruled out richer terms.
    record: None for a model that was trained elsewhere.
    review: what the promotion gate found; None until it is stored, and in format 1.
    """

    schema: Schema
    design: Design
    target: AnyTarget
    weights: np.ndarray
    centred_intercept: np.ndarray
    means: np.ndarray | None = None
    is_linear: bool = True
    input_checks: InputChecks = msgspec.field(default_factory=InputChecks)
    record: Record | None = None
    quality: Quality | None = None
    reference: Reference | None = None
    review: Review | None = None

    def __post_init__(self) -> None:
        self.weights.flags.writeable = self.centred_intercept.flags.writeable = False

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.target.classes

    @property
    def coef(self) -> Floats:
        """The weights for raw input. Having them never depends on the luck of the data."""
        if not self.is_linear:
            raise InputError(
                "this model may weigh curves, pairs or other features, so it has no weights for "
                'raw input; train it with terms="linear" to get them'
            )
        return self.weights

    @cached_property
    def intercept(self) -> Floats:
        """The intercept for raw input."""
        result: Floats = self.centred_intercept - self.coef @ self.design.offsets
        return result

    @property
    def converged(self) -> bool:
        return self.record is None or self.record.converged

    @cached_property
    def _scorers(self) -> list[Scorer]:
        return self.design.scorers(self.weights, self.schema.places)

    @cached_property
    def _base(self) -> Floats:
        """Adding a row of the same shape is quicker than broadcasting one."""
        return self.centred_intercept[None]

    @cached_property
    def _by_column(self) -> Floats:
        return np.ascontiguousarray(self.weights.T)

    def scores(self, rows: Rows, warnings: list[RowWarning] | None = None) -> Floats:
        """The terms add to `warnings`, for values that they can make nothing of."""
        scores, warnings = self._base, [] if warnings is None else warnings
        for scorer in self._scorers:
            part = scorer(rows, warnings)
            part += scores
            scores = part
        return scores

    def decision_function(self, X: Any) -> Floats:
        """The scores, of shape (rows, classes)."""
        return self._from_scores(X, lambda scores: scores)

    def predict_proba(self, X: Any) -> Floats:
        return self._from_scores(X, self.target.probabilities)

    def predict(self, X: Any) -> np.ndarray:
        predictions: np.ndarray = np.asarray(self.classes)[
            self.target.decide(self.predict_proba(X))
        ]
        return predictions

    def _from_scores(self, X: Any, finish: Callable[[Floats], Floats]) -> Floats:
        """A long matrix goes through in pieces that fit the cache, on all cores."""

        def of(rows: Any) -> Floats:
            if self.is_linear and self.schema.takes_as_it_is(rows):
                return finish(rows @ self._by_column + self.intercept)
            return finish(self.scores(self.schema.read(rows)))

        is_matrix = type(X) is np.ndarray or (is_sparse(X) and X.format == "csr")
        if not is_matrix or X.size < 4 * PIECE_CELLS:
            return of(X)
        step = -(-X.shape[0] * PIECE_CELLS // X.size)
        starts = range(0, X.shape[0], step)
        with suppress(BadRows), single_threaded_blas():
            runs = on_all_cores(lambda run: [of(X[start : start + step]) for start in run], starts)
            return np.concatenate(total(runs))
        return of(X)  # Raises again, counting the rows from the first.
