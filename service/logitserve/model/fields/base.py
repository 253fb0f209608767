"""What every kind of field has."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import msgspec
import numpy as np

from logitserve.errors import BadValue
from logitserve.model.encoded import Entries
from logitserve.types import Floats

# A column whose mean is this many spreads from zero is centred before any arithmetic.
FAR_FROM_ZERO = 4.0

Cells: TypeAlias = tuple[Sequence[int], Sequence[float]]


def offsets_for(mean: Floats, spread: Floats) -> Floats:
    return np.where(np.abs(mean) > FAR_FROM_ZERO * spread, mean, 0.0)


class Field(msgspec.Struct, frozen=True, kw_only=True, eq=False, dict=True, tag_field="kind"):
    """Owns `width` weight columns, and the one rule from a raw value to numbers in them.

    The rule is `encode` for a dense field and `entries` for a sparse one. Both raise BadValue.
    """

    name: str

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def width(self) -> int:
        raise NotImplementedError

    @property
    def is_sparse(self) -> bool:
        return False

    @property
    def takes_gaps(self) -> bool:
        """Whether training saw a missing value here, and so learned what one means."""
        raise NotImplementedError

    @property
    def offsets(self) -> Floats:
        """Taken off each column before it meets the weights."""
        return np.zeros(self.width)

    @property
    def spreads(self) -> Floats:
        """Each column's standard deviation in training, or a bound on it."""
        return np.ones(self.width)

    def encode(self, value: object) -> Sequence[float]:
        """A number for each of the field's columns."""
        raise NotImplementedError

    def entries(self, value: object) -> Cells:
        """The field's columns that the value touches, and the numbers in them."""
        raise NotImplementedError

    def encode_array(self, values: np.ndarray) -> Floats | Entries | None:
        """The rule for many values at once, NaN or NaT being a gap. None declines the array."""
        return None

    def notice(self, value: object) -> tuple[str, str] | None:
        """The kind and message of the warning, if any, for a value that has no entries."""
        return None

    def column_name(self, column: int) -> str:
        """One of the field's columns, in the user's words."""
        raise NotImplementedError

    def example(self) -> object:
        """A JSON value made up from the field's summary."""
        raise NotImplementedError

    def json_schema(self) -> dict[str, Any]:
        schema = self._value_schema()
        return {"anyOf": [schema, {"type": "null"}]} if self.takes_gaps else schema

    def _value_schema(self) -> dict[str, Any]:
        raise NotImplementedError

    def _allow_gap(self) -> None:
        if not self.takes_gaps:
            raise BadValue("needs a value, since none was missing in training")


class SparseField(Field, frozen=True, kw_only=True):
    """A field whose every value touches only a few of its columns."""

    gaps: bool = False

    @property
    def is_sparse(self) -> bool:
        return True

    @property
    def takes_gaps(self) -> bool:
        return self.gaps
