"""The fields' summaries of training, laid out by weight column."""

from bisect import bisect_right
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from logitserve.model.fields import Number, Vector
from logitserve.model.schema import Schema
from logitserve.types import Floats, Integers


class ColumnSummary(NamedTuple):
    mean: Floats
    spread: Floats
    low: Floats
    high: Floats

    def of(self, columns: Integers) -> "ColumnSummary":
        return ColumnSummary(*(part[columns] for part in self))


def column_summary(schema: Schema) -> ColumnSummary:
    """A column that is no measurement has its offset for a mean, and zeros for the rest."""
    table = np.zeros((4, schema.width))
    table[0] = schema.offsets
    for field, span in zip(schema.fields, schema.spans, strict=True):
        if isinstance(field, Number | Vector):
            place = span.start if isinstance(field, Number) else span
            table[:, place] = field.mean, field.spread, field.low, field.high
    return ColumnSummary(*table)


def column_owners(schema: Schema) -> Integers:
    """The index of the field that owns each weight column."""
    return np.repeat(np.arange(len(schema.fields)), [field.width for field in schema.fields])


def column_name(schema: Schema, column: int) -> str:
    """A weight column in the user's words."""
    owner = bisect_right(schema.spans, column, key=attrgetter("start")) - 1
    return schema.fields[owner].column_name(column - schema.spans[owner].start)
