"""A column for each level of a category."""

import numpy as np

from logitserve.model.entries import Entries, SparseRow, starts_of
from logitserve.model.fields.category import UNSEEN, Category
from logitserve.model.rows import Rows
from logitserve.model.terms.base import SparseTerm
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

    def looked_up(self, rows: Rows, weights: Floats) -> Floats:
        codes = rows[self.name][:, 0].astype(np.intp)
        scores = weights.take(codes, axis=0)
        scores[np.flatnonzero(codes == UNSEEN)] = 0
        return scores

    def column_name(self, column: int) -> str:
        (field,) = self.fields
        if column < len(field.levels):
            return f"{self.name} = {field.levels[column]}"
        pooled = field.rare and column == len(field.levels)
        return f"{self.name} is {'a rare value' if pooled else 'missing'}"
