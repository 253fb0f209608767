"""A model's terms, side by side: the columns of its design matrix."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from logitserve.model.entries import Entries
from logitserve.model.fields import Number
from logitserve.model.rows import Place, Rows, side_by_side
from logitserve.model.terms.base import Scorer, Term
from logitserve.model.terms.elements import Elements
from logitserve.model.terms.linear import Linear
from logitserve.types import Floats, Integers


class Columns(NamedTuple):
    """`dense` has the `Design.dense_columns`, and `sparse` the others. Neither is centred."""

    dense: Floats
    sparse: Entries | None


class Design:
    def __init__(self, terms: Sequence[Term]) -> None:
        self.terms = tuple(terms)
        self.edges = list(accumulate((term.width for term in terms), initial=0))
        self.spans = [slice(*ends) for ends in pairwise(self.edges)]
        self.width = self.edges[-1]

    @cached_property
    def offsets(self) -> Floats:
        return np.concatenate([term.offsets for term in self.terms])

    @cached_property
    def spreads(self) -> Floats:
        return np.concatenate([term.spreads for term in self.terms])

    @cached_property
    def extents(self) -> Floats:
        return np.concatenate([term.extents for term in self.terms])

    @cached_property
    def dense_columns(self) -> Integers:
        sparse = [term.is_sparse for term in self.terms]
        return np.flatnonzero(~np.repeat(sparse, np.diff(self.edges)))

    @cached_property
    def measurements(self) -> list[Integers]:
        """The columns in the user's units, grouped as `Schema.measurements` groups their fields."""
        placed = list(zip(self.terms, self.spans, strict=True))
        numbers = [s.start for t, s in placed if type(t) is Linear and type(t.fields[0]) is Number]
        vectors = [np.arange(s.start, s.stop) for t, s in placed if type(t) is Elements]
        return [np.array(numbers), *vectors] if numbers else list(vectors)

    def term_of(self, column: int) -> int:
        return bisect_right(self.edges, column) - 1

    def column_name(self, column: int) -> str:
        index = self.term_of(column)
        return self.terms[index].column_name(column - self.edges[index])

    def columns(self, rows: Rows) -> Columns:
        dense, sparse, shifts = [], [], []
        for term, start in zip(self.terms, self.edges, strict=False):
            if isinstance(part := term.columns(rows), Entries):
                sparse.append(part)
                shifts.append(start)
            else:
                dense.append(part)
        entries = Entries.side_by_side(sparse, shifts) if sparse else None
        return Columns(side_by_side(dense, len(rows)), entries)

    def scorers(self, weights: Floats, places: Mapping[str, Place]) -> list[Scorer]:
        """`weights` is (classes, columns). Terms that score in one way are scored together."""
        alike: defaultdict[Any, list[tuple[Term, Floats]]] = defaultdict(list)
        for term, span in zip(self.terms, self.spans, strict=True):
            alike[term.scorer.__func__].append((term, weights[:, span].T))  # type: ignore[attr-defined]
        return [group[0][0].scorer(group, places) for group in alike.values()]
