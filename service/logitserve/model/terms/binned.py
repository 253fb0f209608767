"""Curves and pairs: a weight for each bin of one variable, or for each cell of a grid of two."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from logitserve.model.entries import Entries
from logitserve.model.fields import AnyField
from logitserve.model.rows import Place, Rows
from logitserve.model.terms.base import Scorer, Term
from logitserve.model.terms.bins import Bins
from logitserve.model.terms.lookup import Lookup
from logitserve.types import Floats


class Binned(Term, frozen=True, kw_only=True):
    """A row touches one column, with a 1.

    shares: the share of the training rows in each column. The weights average zero over those
    rows, and are zero wherever a value counts as no evidence.
    """

    axes: tuple[Bins, ...]
    shares: np.ndarray

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(bins.size for bins in self.axes)

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    @property
    def is_sparse(self) -> bool:
        return True

    def field_of(self, bins: Bins) -> AnyField:
        return next(field for field in self.fields if field.name == bins.variable.field)

    def columns(self, rows: Rows) -> Entries:
        first, *others = self.axes
        cells = first.of(rows)
        for bins in others:
            cells = cells * bins.size + bins.of(rows)
        return Entries(np.arange(len(rows) + 1), cells, np.ones(len(rows)))

    def column_name(self, column: int) -> str:
        indices = divmod(column, self.shape[-1])[-len(self.axes) :]
        return " and ".join(map(self._statement, self.axes, indices))

    def _statement(self, bins: Bins, index: int) -> str:
        field = self.field_of(bins)
        label = bins.label(index, field)
        verb = "=" if label in getattr(field, "levels", ()) else "is"
        return f"{bins.variable.title} {verb} {label}"

    @classmethod
    def scorer(cls, weighted: Sequence[tuple[Self, Floats]], places: Mapping[str, Place]) -> Scorer:
        lookup = Lookup([term.axes for term, _ in weighted], [w for _, w in weighted], places)
        return lambda rows, _: lookup.scores(rows)


class Curve(Binned, frozen=True, kw_only=True, tag="curve"):
    axes: tuple[Bins]


class Pair(Binned, frozen=True, kw_only=True, tag="pair"):
    """The columns run through the second axis for each bin of the first."""

    axes: tuple[Bins, Bins]
