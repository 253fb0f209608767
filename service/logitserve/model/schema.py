"""The fields that a model takes, and the weight columns that each one owns."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import msgspec
import numpy as np

from logitserve.errors import BadRows, BadValue, Fault
from logitserve.model.encoded import Encoded
from logitserve.model.fields import AnyField, Number, Vector
from logitserve.model.types import Floats, Integers


class Schema(msgspec.Struct, frozen=True, eq=False, dict=True):
    """`ignored` names the columns that training left out; a row may carry them."""

    fields: tuple[AnyField, ...]
    ignored: tuple[str, ...] = ()

    @cached_property
    def spans(self) -> tuple[slice, ...]:
        edges = accumulate((field.width for field in self.fields), initial=0)
        return tuple(slice(start, stop) for start, stop in pairwise(edges))

    @cached_property
    def width(self) -> int:
        return sum(field.width for field in self.fields)

    @cached_property
    def offsets(self) -> Floats:
        return np.concatenate([field.offsets for field in self.fields])

    @cached_property
    def spreads(self) -> Floats:
        return np.concatenate([field.spreads for field in self.fields])

    @cached_property
    def dense_columns(self) -> Integers:
        """The weight column behind each column of `Encoded.dense`."""
        sparse = [field.is_sparse for field in self.fields]
        return np.flatnonzero(~np.repeat(sparse, [field.width for field in self.fields]))

    @cached_property
    def measurements(self) -> list[Integers]:
        """Groups of columns in the user's units: each vector, and all the numbers together."""
        placed = list(zip(self.fields, self.spans, strict=True))
        numbers = [span.start for field, span in placed if isinstance(field, Number)]
        vectors = [np.arange(s.start, s.stop) for field, s in placed if isinstance(field, Vector)]
        return [np.array(numbers), *vectors] if numbers else list(vectors)

    @cached_property
    def matrix_width(self) -> int | None:
        """How many numbers make a row, if a row can be a plain list of numbers."""
        if len(self.fields) == 1 and isinstance(self.fields[0], Vector):
            return self.width
        return len(self.fields) if all(isinstance(f, Number) for f in self.fields) else None

    def encode_rows(self, instances: Sequence[Any]) -> Encoded:
        """Rows as JSON gives them: lists in training order, or objects by field name."""
        bare = len(self.fields) == 1 and isinstance(self.fields[0], Vector)
        dense = np.empty((len(instances), self.width))
        for row, instance in enumerate(instances):
            if isinstance(instance, dict):
                values = [instance.get(field.name) for field in self.fields]
            else:
                values = [instance] if bare else instance
            if not isinstance(values, list) or len(values) != len(self.fields):
                raise BadRows([Fault(row, None, f"expected {len(self.fields)} values")])
            for field, span, value in zip(self.fields, self.spans, values, strict=True):
                try:
                    dense[row, span] = field.encode(value)
                except BadValue as error:
                    raise BadRows([Fault(row, field.name, str(error))]) from None
        return Encoded(dense)

    def encode_matrix(self, matrix: Any) -> Encoded:
        """A numeric array with one row for each instance."""
        dense = np.asarray(matrix, dtype=np.float64).reshape(len(matrix), -1)
        if dense.shape[1] != self.matrix_width or not np.isfinite(dense).all():
            return self.encode_rows(dense.tolist())
        return Encoded(dense)

    def example(self) -> object:
        return {field.name: field.example() for field in self.fields}
