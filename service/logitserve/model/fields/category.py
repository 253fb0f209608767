"""One of a set of names."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from logitserve.errors import BadValue
from logitserve.model.fields.base import Field, Substitute
from logitserve.model.fields.spelling import MISSING, as_text, shown

MOST_EXAMPLES = 100
UNSEEN = -1


def level_key(value: object, *, keep_case: bool) -> str | None:
    """What the spellings of one level have in common, or None for a missing value."""
    if value is None:
        return None
    if isinstance(value, list | dict) or (isinstance(value, float) and not math.isfinite(value)):
        raise BadValue("expected the name of a category")
    text = as_text(value)
    folded = text.casefold()
    return None if folded in MISSING else text if keep_case else folded


class Category(Field, frozen=True, kw_only=True, tag="category"):
    """Read as a code: one for each level, commonest first; one that `rare` shares; one for gaps.

    A name that training never saw has the code UNSEEN.
    """

    levels: tuple[str, ...]
    rare: tuple[str, ...] = ()
    keep_case: bool = False

    @property
    def codes(self) -> int:
        return len(self.levels) + bool(self.rare) + self.gaps

    @property
    def fill(self) -> Sequence[float]:
        return (self.codes - 1,)

    @cached_property
    def _codes(self) -> dict[str | None, tuple[int]]:
        """By key, and by the usual spelling too, which spares most values any tidying."""
        codes: dict[str | None, tuple[int]] = dict.fromkeys(self.rare, (len(self.levels),))
        codes |= {level: (code,) for code, level in enumerate(self.levels)}
        return codes | {level_key(name, keep_case=self.keep_case): codes[name] for name in codes}

    def read(self, value: object) -> Sequence[float]:
        if type(value) is str and (code := self._codes.get(value)):
            return code
        key = level_key(value, keep_case=self.keep_case)
        if key is None:
            raise self.missing()
        if key in self._codes:
            return self._codes[key]
        message = f"{shown(as_text(value))} was not seen in training, so it counts as no evidence"
        raise Substitute((UNSEEN,), ("unseen_category", message), is_gap=False)

    def example(self) -> object:
        return self.levels[0] if self.levels else "example"

    def _value_schema(self) -> dict[str, Any]:
        return {"type": "string", "examples": list(self.levels[:MOST_EXAMPLES])}
