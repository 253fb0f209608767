"""What every kind of field has."""

from collections.abc import Sequence

import msgspec
import numpy as np

from logitserve.model.types import Floats

# A column whose mean is this many spreads from zero is centred before any arithmetic.
FAR_FROM_ZERO = 4.0


def offsets_for(mean: Floats, spread: Floats) -> Floats:
    return np.where(np.abs(mean) > FAR_FROM_ZERO * spread, mean, 0.0)


class Field(msgspec.Struct, frozen=True, kw_only=True, eq=False, dict=True, tag_field="kind"):
    """Owns `width` weight columns, and the one rule from a raw value to numbers in them."""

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
    def offsets(self) -> Floats:
        """Taken off each column before it meets the weights."""
        return np.zeros(self.width)

    @property
    def spreads(self) -> Floats:
        """Each column's standard deviation in training, or a bound on it."""
        return np.ones(self.width)

    def encode(self, value: object) -> Sequence[float]:
        raise NotImplementedError

    def column_name(self, column: int) -> str:
        """One of the field's columns, in the user's words."""
        raise NotImplementedError

    def example(self) -> object:
        """A JSON value made up from the field's summary."""
        raise NotImplementedError
