"""The kinds of field, one to a file."""

from typing import TypeAlias

from logitserve.model.fields.number import Number
from logitserve.model.fields.vector import Vector

AnyField: TypeAlias = Number | Vector

__all__ = ["AnyField", "Number", "Vector"]
