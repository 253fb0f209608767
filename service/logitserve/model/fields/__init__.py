"""The kinds of field, one to a file."""

from typing import TypeAlias

from logitserve.model.fields.boolean import Boolean
from logitserve.model.fields.category import Category
from logitserve.model.fields.date import Date
from logitserve.model.fields.image import Image
from logitserve.model.fields.number import Number
from logitserve.model.fields.text import Text
from logitserve.model.fields.vector import Vector

AnyField: TypeAlias = Number | Boolean | Category | Date | Text | Vector | Image

__all__ = ["AnyField", "Boolean", "Category", "Date", "Image", "Number", "Text", "Vector"]
