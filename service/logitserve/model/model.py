"""A trained classifier."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import msgspec
import numpy as np

from logitserve.errors import BadRows
from logitserve.execution.threads import on_all_cores, single_threaded_blas, total
from logitserve.model import links
from logitserve.model.encoded import Encoded, Entries
from logitserve.model.input_checks import InputChecks
from logitserve.model.quality import Quality
from logitserve.model.record import Record
from logitserve.model.schema import Schema
from logitserve.types import Floats, Label, Method

CHUNK_CELLS = 2**16
PIECE_CELLS = 2**18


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
    guard: InputChecks = msgspec.field(default_factory=InputChecks)
    record: Record | None = None
    quality: Quality | None = None

    def __post_init__(self) -> None:
        self.coef.flags.writeable = self.centred_intercept.flags.writeable = False

    @cached_property
    def intercept(self) -> Floats:
        """The intercept for raw input."""
        result: Floats = self.centred_intercept - self.coef @ self.schema.offsets
        return result

    @property
    def converged(self) -> bool:
        return self.record is None or self.record.converged

    @cached_property
    def _dense_part(self) -> tuple[Floats | None, Floats]:
        """The offsets of `Encoded.dense`, if any is not zero, and its weights by column."""
        columns = self.schema.dense_columns
        offsets = self.schema.offsets[columns]
        return offsets if offsets.any() else None, np.ascontiguousarray(self.coef[:, columns].T)

    @cached_property
    def _base(self) -> Floats:
        """The intercept, with the sparse columns' offsets folded in: they cannot be centred."""
        offsets = self.schema.offsets.copy()
        offsets[self.schema.dense_columns] = 0
        base: Floats = (self.centred_intercept - self.coef @ offsets)[None]
        return base

    @cached_property
    def _by_column(self) -> Floats:
        return np.ascontiguousarray(self.coef.T)

    def scores(self, rows: Encoded) -> Floats:
        offsets, weights = self._dense_part
        scores: Floats = (rows.dense if offsets is None else rows.dense - offsets).dot(weights)
        if rows.sparse is not None:
            _add_sparse(scores, rows.sparse, self._by_column)
        scores += self._base
        return scores

    def decision_function(self, X: Any) -> Floats:
        """The scores, of shape (rows, classes)."""
        return self._from_scores(X, lambda scores: scores)

    def predict_proba(self, X: Any) -> Floats:
        return self._from_scores(X, partial(links.probabilities, link=self.link))

    def predict(self, X: Any) -> np.ndarray:
        """Each row's most probable class; a tie goes to the first."""
        predictions: np.ndarray = np.asarray(self.classes)[self.predict_proba(X).argmax(axis=1)]
        return predictions

    def _from_scores(self, X: Any, finish: Callable[[Floats], Floats]) -> Floats:
        """A long matrix goes through in pieces that fit the cache, on all cores."""

        def of(rows: Any) -> Floats:
            if self.schema.takes_as_it_is(rows):
                return finish(rows @ self._by_column + self._base)
            return finish(self.scores(self.schema.encode(rows)))

        is_matrix = type(X) is np.ndarray or getattr(X, "format", None) == "csr"
        if not is_matrix or X.size < 4 * PIECE_CELLS:
            return of(X)
        step = -(-X.shape[0] * PIECE_CELLS // X.size)
        starts = range(0, X.shape[0], step)
        with suppress(BadRows), single_threaded_blas():
            runs = on_all_cores(lambda run: [of(X[start : start + step]) for start in run], starts)
            return np.concatenate(total(runs))
        return of(X)  # Raises again, counting the rows from the first.


def _add_sparse(scores: Floats, entries: Entries, weights: Floats) -> None:
    if len(scores) == 1:
        scores += entries.values.dot(weights.take(entries.columns, axis=0))
        return
    # Rows of one length make one stack of small products, with no SciPy and no padding.
    counts = np.diff(entries.starts)
    order = counts.argsort(kind="stable")
    for alike in np.split(order, np.diff(counts[order]).nonzero()[0] + 1):
        count = int(counts[alike[:1]].sum())
        step = max(CHUNK_CELLS // (max(count, 1) * weights.shape[1]), 1)
        for start in range(0, len(alike), step):
            rows = alike[start : start + step]
            places = entries.starts[rows, None] + np.arange(count)
            gathered = weights.take(entries.columns[places], axis=0)
            scores[rows] += (entries.values[places][:, None] @ gathered)[:, 0]
