"""What every kind of field has."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from logitserve.errors import BadValue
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

    gaps: whether training saw a missing value here, and so learned what one means.
    """

    name: str
    gaps: bool = False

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

    def missing(self) -> Exception:
        """What to raise for a gap."""
        if not self.gaps:
            return BadValue("needs a value, since none was missing in training")
        return Substitute(self.fill, None, is_gap=True)

    def example(self) -> object:
        """A JSON value made up from the field's summary."""
        raise NotImplementedError

    def json_schema(self) -> dict[str, Any]:
        schema = self._value_schema()
        return {"anyOf": [schema, {"type": "null"}]} if self.gaps else schema

    def _value_schema(self) -> dict[str, Any]:
        raise NotImplementedError
