"""A number or a truth value, as it is."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from logitserve.model.fields import Boolean, Number
from logitserve.model.rows import Place, Rows, RowWarning
from logitserve.model.terms.base import Scorer, Term
from logitserve.types import Floats


class Linear(Term, frozen=True, kw_only=True, tag="linear"):
    """Its first column is the value. If the field has gaps, a second one marks them."""

    fields: tuple[Number | Boolean]
    offset: float = 0.0

    @property
    def width(self) -> int:
        return 1 + self.fields[0].gaps

    @property
    def offsets(self) -> Floats:
        return self._pair(self.offset, 0.0)

    @property
    def means(self) -> Floats:
        (field,) = self.fields
        return self._pair(field.mean if isinstance(field, Number) else 0.0, 0.0)

    @property
    def spreads(self) -> Floats:
        (field,) = self.fields
        return self._pair(field.spread if isinstance(field, Number) else 1.0, 1.0)

    @property
    def extents(self) -> Floats:
        (field,) = self.fields
        span = field.high - field.low if isinstance(field, Number) else 0.0
        return np.maximum(self._pair(span, 0.0), self.spreads)

    def columns(self, rows: Rows) -> Any:
        values = rows[self.name]
        return np.stack([values[:, 0], rows.missing(self.name)]).T if self.width > 1 else values

    def column_name(self, column: int) -> str:
        return f"{self.name} is missing" if column else self.name

    @classmethod
    def scorer(cls, weighted: Sequence[tuple[Self, Floats]], places: Mapping[str, Place]) -> Scorer:
        """One product for all. Other fields' numbers that lie between get no weight."""
        slots = np.array([places[term.name].span.start for term, _ in weighted])
        span, classes = slice(int(slots.min()), int(slots.max()) + 1), weighted[0][1].shape[1]
        offsets = np.zeros(span.stop - span.start)
        slopes, if_missing = np.zeros((len(offsets), classes)), np.zeros((len(places), classes))
        for slot, (term, weights) in zip(slots - span.start, weighted, strict=True):
            offsets[slot], slopes[slot] = term.offset, weights[0]
            if_missing[places[term.name].number] = weights[1:].sum(axis=0)
        centred = offsets.any()

        def score(rows: Rows, warnings: list[RowWarning]) -> Any:
            values = rows.numbers if rows.numbers.shape[1] == len(slopes) else rows.numbers[:, span]
            scores = (values - offsets if centred else values).dot(slopes)
            return scores if rows.gaps is None else scores + rows.gaps.dot(if_missing)

        return score

    def _pair(self, value: float, mark: float) -> Floats:
        return np.array([value, mark][: self.width])
