"""A column for each level of a category."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, Self

import numpy as np

from logitserve.model.entries import Entries, SparseRow, starts_of
from logitserve.model.fields.category import UNSEEN, Category
from logitserve.model.rows import Place, Rows, RowWarning
from logitserve.model.terms.base import Scorer, SparseTerm
from logitserve.types import Floats


class Levels(SparseTerm, frozen=True, kw_only=True, tag="levels"):
    """A name that training never saw touches no column, and so is no evidence for any class."""

    fields: tuple[Category]

    @property
    def width(self) -> int:
        return self.fields[0].codes

    def row(self, rows: Rows, row: int) -> SparseRow:
        code = int(rows.numbers.item(row, rows.places[self.name].span.start))
        return ((), ()) if code == UNSEEN else ((code,), (1.0,))

    def columns(self, rows: Rows) -> Entries:
        codes = rows[self.name][:, 0].astype(np.int32)
        seen = codes != UNSEEN
        return Entries(starts_of(seen), codes[seen], np.ones(np.count_nonzero(seen)))

    @classmethod
    def scorer(cls, weighted: Sequence[tuple[Self, Floats]], places: Mapping[str, Place]) -> Scorer:
        """Each code picks a row of one table, where zeros for UNSEEN precede each term's rows."""
        zeros, ones = np.zeros((1, weighted[0][1].shape[1])), np.ones((1, len(weighted)))
        table = np.ascontiguousarray(np.concatenate([p for _, w in weighted for p in (zeros, w)]))
        firsts = accumulate((term.width + 1 for term, _ in weighted), initial=1)
        slots = [(places[term.name].span.start, next(firsts)) for term, _ in weighted]

        def score(rows: Rows, warnings: list[RowWarning]) -> Any:
            if len(numbers := rows.numbers) == 1:
                picked = [first + int(numbers.item(slot)) for slot, first in slots]
                return ones.dot(table.take(picked, axis=0))
            scores = np.zeros((len(numbers), table.shape[1]))
            for slot, first in slots:
                scores += table.take(numbers[:, slot].astype(np.intp) + first, axis=0)
            return scores

        return score

    def column_name(self, column: int) -> str:
        (field,) = self.fields
        if column < len(field.levels):
            return f"{self.name} = {field.levels[column]}"
        pooled = field.rare and column == len(field.levels)
        return f"{self.name} is {'a rare value' if pooled else 'missing'}"
