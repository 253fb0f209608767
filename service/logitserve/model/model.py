"""A trained classifier."""

from collections.abc import Callable
from functools import cached_property
from typing import Any
from warnings import warn

import msgspec
import numpy as np
from msgspec.structs import replace

from logitserve.errors import BadRows, InputError, InputWarning
from logitserve.execution.threads import on_all_cores, single_threaded_blas, total
from logitserve.model.design import Design
from logitserve.model.effects import Effect, as_columns, effects_of
from logitserve.model.input_checks import Counts, InputChecks
from logitserve.model.matrix_scores import MOST_SCORES, MatrixScorer, is_single_matrix
from logitserve.model.quality import Quality
from logitserve.model.record import Record
from logitserve.model.reference import Reference
from logitserve.model.review import Review
from logitserve.model.rows import Rows, RowWarning
from logitserve.model.schema import Schema
from logitserve.model.targets import AnyTarget
from logitserve.model.terms.base import Scorer
from logitserve.model.terms.elements import Elements
from logitserve.model.warning_kinds import Strict, strict_kinds
from logitserve.types import Floats, Label

MOST_WARNINGS = 100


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
                'raw input; see effects(), or train it with terms="linear" to get them'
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
    def term_effects(self) -> list[Effect]:
        return effects_of(self.design, self.classes, self.weights, self.means)

    def importances(self) -> dict[str, float]:
        """How far each of a table's terms typically moves the scores, the furthest first."""
        sizes = ((effect.title, effect.importance) for effect in self.term_effects)
        return {title: size for title, size in sizes if size is not None}

    def effects(self, term: str | None = None) -> dict[str, np.ndarray]:
        """What each value of each term adds to each class's score, as the columns of a table."""
        return as_columns(self.term_effects, term)

    @cached_property
    def _scorers(self) -> list[Scorer]:
        return self.design.scorers(self.weights, self.schema.places)

    @cached_property
    def _matrix_scorer(self) -> MatrixScorer | None:
        first, *others = self.design.terms
        if others or type(first) is not Elements or first.is_sparse:
            return None
        if not (checks := self.input_checks.range_checks_for(self.schema)):
            return None
        return MatrixScorer(self.weights, first.offsets, self.centred_intercept, checks[0])

    @cached_property
    def _base(self) -> Floats:
        """Adding a row of the same shape is quicker than broadcasting one."""
        return self.centred_intercept[None]

    def scores(self, rows: Rows, warnings: list[RowWarning] | None = None) -> Floats:
        """The terms add to `warnings`, for values that they can make nothing of."""
        scores, warnings = self._base, [] if warnings is None else warnings
        for scorer in self._scorers:
            part = scorer(rows, warnings)
            part += scores
            scores = part
        return scores

    def decision_function(self, X: Any, *, strict: Strict = False) -> Floats:
        """The scores, of shape (rows, classes)."""
        return self._from_scores(X, lambda scores: scores, strict)

    def predict_proba(self, X: Any, *, strict: Strict = False) -> Floats:
        return self._from_scores(X, self.target.probabilities, strict)

    def predict(self, X: Any, *, strict: Strict = False) -> np.ndarray:
        """A class for each row, or a list of labels."""
        target = self.target
        decisions = self._from_scores(X, lambda s: target.decide(target.probabilities(s)), strict)
        if decisions.ndim > 1:
            return np.fromiter(self.target.predictions(decisions), object, len(decisions))
        predictions: np.ndarray = np.asarray(self.classes)[decisions]
        return predictions

    def _from_scores(self, X: Any, finish: Callable[[Floats], Any], strict: Strict) -> np.ndarray:
        """Many rows go through in ranges that fit the cache, on all cores."""
        kinds, quick = strict_kinds(strict), None
        ranges, read = self.schema.row_ranges(X, max(MOST_SCORES // len(self.classes), 1))
        if is_single_matrix(X, self.schema.vector) and self._matrix_scorer:
            # The usual way is then only for the rows that may earn a warning or an error.
            quick, ranges = self._matrix_scorer(X, finish)
            if not ranges:
                return quick

        def score(span: slice) -> tuple[Floats, list[RowWarning], Counts]:
            first, counts = span.start or 0, Counts()
            try:
                found = list((rows := read(span)).warnings)
                scores = self.scores(rows, found)
                found = self.input_checks.check(
                    self.schema, rows, found, MOST_WARNINGS, counts, kinds
                )
            except BadRows as error:
                raise error.from_row(first) from None
            return finish(scores), [replace(w, row=w.row + first) for w in found], counts

        if len(ranges) == 1:
            result, found, counts = score(ranges[0])
        else:
            with single_threaded_blas():
                parts = total(on_all_cores(lambda run: list(map(score, run)), ranges))
            results, lists, counters = zip(*parts, strict=True)
            result, found, counts = np.concatenate(results), total(lists), total(counters)
        if found:
            warn(InputWarning(found[:MOST_WARNINGS], +counts), stacklevel=3)
        return result if quick is None else quick
