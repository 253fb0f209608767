"""One of a set of names."""

import math
from functools import cached_property
from typing import Any

from logitserve.errors import BadValue
from logitserve.model.fields.base import Cells, SparseField
from logitserve.model.fields.spelling import MISSING, as_text, shown

MOST_EXAMPLES = 100
ONE = (1.0,)


def level_key(value: object, *, keep_case: bool) -> str | None:
    """What the spellings of one level have in common, or None for a missing value."""
    if value is None:
        return None
    if isinstance(value, list | dict) or (isinstance(value, float) and not math.isfinite(value)):
        raise BadValue("expected the name of a category")
    text = as_text(value)
    folded = text.casefold()
    return None if folded in MISSING else text if keep_case else folded


class Category(SparseField, frozen=True, kw_only=True, tag="category"):
    """A column for each level, commonest first; then one that `rare` shares; then one for gaps.

    A name that training never saw touches no column, and so is no evidence for any class.
    """

    levels: tuple[str, ...]
    rare: tuple[str, ...] = ()
    keep_case: bool = False

    @property
    def width(self) -> int:
        return len(self.levels) + bool(self.rare) + self.gaps

    @cached_property
    def _cells(self) -> dict[str | None, Cells]:
        """By key, and by the usual spelling too, which spares most values any tidying."""
        cells: dict[str | None, Cells] = dict.fromkeys(self.rare, ((len(self.levels),), ONE))
        cells |= {level: ((column,), ONE) for column, level in enumerate(self.levels)}
        return cells | {level_key(name, keep_case=self.keep_case): cells[name] for name in cells}

    def entries(self, value: object) -> Cells:
        if type(value) is str and (cells := self._cells.get(value)):
            return cells
        key = level_key(value, keep_case=self.keep_case)
        if key is None:
            self._allow_gap()
            return (self.width - 1,), ONE
        return self._cells.get(key, ((), ()))

    def notice(self, value: object) -> tuple[str, str]:
        name = shown(as_text(value))
        return "unseen_category", f"{name} was not seen in training, so it counts as no evidence"

    def column_name(self, column: int) -> str:
        if column < len(self.levels):
            return f"{self.name} = {self.levels[column]}"
        pooled = self.rare and column == len(self.levels)
        return f"{self.name} is {'a rare value' if pooled else 'missing'}"

    def example(self) -> object:
        return self.levels[0] if self.levels else "example"

    def _value_schema(self) -> dict[str, Any]:
        return {"type": "string", "examples": list(self.levels[:MOST_EXAMPLES])}
