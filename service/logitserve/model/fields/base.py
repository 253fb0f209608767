"""What every kind of field has."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from logitserve.model.rows import Distinct


class Substitute(Exception):
    """Raised for a value that gives way to `value`. `warning` is a kind and a message."""

    def __init__(self, value: Any, warning: tuple[str, str] | None, *, is_gap: bool) -> None:
        self.value, self.warning, self.is_gap = value, warning, is_gap


class Field(
    msgspec.Struct,
    frozen=True,
    kw_only=True,
    eq=False,
    dict=True,
    tag_field="kind",
    forbid_unknown_fields=True,
):
    """What callers send: a name, a kind, and the one rule from a raw value to a typed one.

    gaps: whether training saw enough missing values here to learn what one means.
    rare_gaps: whether it saw some, but too few for that.
    """

    name: str
    gaps: bool = False
    rare_gaps: bool = False

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def size(self) -> int:
        """How many numbers a typed value is, or 0 if it is some other object."""
        return 1

    @property
    def fill(self) -> Any:
        """The typed value that stands in for a gap."""
        return None

    def read(self, value: object) -> Any:
        """The typed value: a sequence of `size` numbers, or an object.

        Raises BadValue or Substitute.
        """
        raise NotImplementedError

    def read_array(self, values: np.ndarray) -> np.ndarray | None:
        """The rule for many values at once, with NaN for a gap. None declines the array."""
        return None

    def column(self, values: Sequence[Any], distinct: Distinct) -> Any:
        """For a field of size 0, what Rows keep of the typed `values` of a Distinct."""
        return Distinct(values, distinct.codes, distinct.tokens)

    @property
    def gap_warning(self) -> tuple[str, str] | None:
        seen = "very few were in training" if self.rare_gaps else "none was in training"
        message = f"the value is missing and {seen}, so it counts as no evidence"
        return None if self.gaps else ("unexpected_gap", message)

    def missing(self) -> Substitute:
        """What to raise for a gap."""
        return Substitute(self.fill, self.gap_warning, is_gap=True)

    def example(self) -> object:
        """A JSON value made up from the field's summary."""
        raise NotImplementedError

    def json_schema(self) -> dict[str, Any]:
        schema = self._value_schema()
        return {"anyOf": [schema, {"type": "null"}]} if self.gaps or self.rare_gaps else schema

    def _value_schema(self) -> dict[str, Any]:
        raise NotImplementedError
