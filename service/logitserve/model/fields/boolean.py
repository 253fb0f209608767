"""Yes or no."""

from collections.abc import Sequence
from typing import Any

from logitserve.errors import BadValue
from logitserve.model.fields.base import Field
from logitserve.model.fields.spelling import MISSING_QUANTITY, as_text

SPELLINGS = (("true", "false"), ("yes", "no"), ("y", "n"), ("t", "f"), ("1", "0"))
TRUTH = {word: float(word == pair[0]) for pair in SPELLINGS for word in pair}


class Boolean(Field, frozen=True, kw_only=True, tag="boolean"):
    """Its first column is 1 for yes. With `gaps`, a second one marks it as missing."""

    mostly: bool
    gaps: bool = False

    @property
    def width(self) -> int:
        return 1 + self.gaps

    @property
    def takes_gaps(self) -> bool:
        return self.gaps

    def encode(self, value: object) -> Sequence[float]:
        if type(value) is bool:
            truth = float(value)
        elif isinstance(value, str | int | float) and (word := as_text(value).lower()) in TRUTH:
            truth = TRUTH[word]
        elif value is None or (isinstance(value, str) and word in MISSING_QUANTITY):
            self._allow_gap()
            return (0.5, 1.0)
        else:
            raise BadValue("expected true or false")
        return (truth, 0.0) if self.gaps else (truth,)

    def column_name(self, column: int) -> str:
        return f"{self.name} is missing" if column else self.name

    def example(self) -> object:
        return self.mostly

    def _value_schema(self) -> dict[str, Any]:
        return {"type": "boolean"}
