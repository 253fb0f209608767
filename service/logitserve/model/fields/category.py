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


def level_key(value: object, *, keep_case: bool) -> str:
    """What the spellings of one level have in common."""
    if isinstance(value, list | dict) or (isinstance(value, float) and not math.isfinite(value)):
        raise BadValue("expected the name of a category")
    text = "" if value is None else as_text(value)
    return text if keep_case else text.casefold()


class Category(Field, frozen=True, kw_only=True, tag="category"):
    """Read as a code: one for each level, commonest first; one that `rare` shares; one for gaps.

    A name that training never saw has the code UNSEEN. A mark such as NA is a gap, unless it is
    among the levels. `slips` pairs a spelling that training merged, such as "red.", with its level.
    """

    levels: tuple[str, ...]
    rare: tuple[str, ...] = ()
    keep_case: bool = False
    slips: tuple[tuple[str, str], ...] = ()

    @property
    def codes(self) -> int:
        return len(self.levels) + bool(self.rare) + self.gaps

    @property
    def fill(self) -> Sequence[float]:
        return (self.codes - 1 if self.gaps else UNSEEN,)

    @cached_property
    def _codes(self) -> dict[str, tuple[int]]:
        """By key, and by the usual spelling too, which spares most values any tidying."""
        codes: dict[str, tuple[int]] = dict.fromkeys(self.rare, (len(self.levels),))
        codes |= {level: (code,) for code, level in enumerate(self.levels)}
        codes |= {slip: codes[level] for slip, level in self.slips}
        return codes | {level_key(name, keep_case=self.keep_case): codes[name] for name in codes}

    def read(self, value: object) -> Sequence[float]:
        if type(value) is str and (code := self._codes.get(value)):
            return code
        key = level_key(value, keep_case=self.keep_case)
        if key in self._codes:
            return self._codes[key]
        if key.casefold() in MISSING:
            raise self.missing()
        message = f"{shown(as_text(value))} was not seen in training, so it counts as no evidence"
        raise Substitute((UNSEEN,), ("unseen_category", message), is_gap=False)

    def example(self) -> object:
        return self.levels[0] if self.levels else "example"

    def _value_schema(self) -> dict[str, Any]:
        return {"type": "string", "examples": list(self.levels[:MOST_EXAMPLES])}
