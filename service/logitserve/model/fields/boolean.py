"""Yes or no."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from logitserve.errors import BadValue
from logitserve.model.fields.base import Field
from logitserve.model.fields.spelling import MISSING_QUANTITY, as_text

SPELLINGS = (("true", "false"), ("yes", "no"), ("y", "n"), ("t", "f"), ("1", "0"))
TRUTH = {word: float(word == pair[0]) for pair in SPELLINGS for word in pair}


class Boolean(Field, frozen=True, kw_only=True, tag="boolean"):
    """Read as 1 or 0. `mean` is the share of training's values that were true, if known."""

    mostly: bool
    mean: float = 0.5

    @property
    def fill(self) -> Sequence[float]:
        return (0.5 if self.gaps else self.mean,)

    def read(self, value: object) -> Sequence[float]:
        if type(value) is bool:
            return (float(value),)
        word = as_text(value).lower() if isinstance(value, str | int | float | np.generic) else ""
        if word in TRUTH:
            return (TRUTH[word],)
        if value is None or (isinstance(value, str) and word in MISSING_QUANTITY):
            raise self.missing()
        raise BadValue("expected true or false")

    def example(self) -> object:
        return self.mostly

    def _value_schema(self) -> dict[str, Any]:
        return {"type": "boolean"}
