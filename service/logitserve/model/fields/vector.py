"""Many numbers under one name: an image, an embedding, or a whole row of a bare matrix."""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from struct import Struct, error
from typing import Any

import numpy as np

from logitserve.errors import BadValue
from logitserve.model.encoded import Entries
from logitserve.model.fields.base import Cells, Field
from logitserve.model.fields.number import LARGEST, NUMBER_TYPES, finite_number, surely_finite
from logitserve.types import Floats

EXAMPLE_ENTRIES = 8


def plain_numbers(values: Sequence[Any]) -> bool:
    """A quick check that `finite_number` would take every value. It may doubt some."""
    try:
        return NUMBER_TYPES.issuperset(map(type, values)) and math.hypot(*values) < LARGEST
    except OverflowError:
        return False


def plain_matrix(rows: Sequence[Sequence[Any]], width: int) -> Floats | None:
    """The rows as an array, if each is surely `width` finite numbers."""
    if NUMBER_TYPES.issuperset(map(type, chain.from_iterable(rows))):
        pack = Struct(f"{width}d").pack  # Three times as fast as np.array on lists.
        with suppress(error, OverflowError):
            matrix = np.frombuffer(bytearray().join([pack(*row) for row in rows]))
            return matrix.reshape(len(rows), width) if surely_finite(matrix) else None
    return None


class Vector(Field, frozen=True, kw_only=True, tag="vector"):
    """Each array has one entry for each element, flattened in row-major order.

    sparse: a value may also be an object from positions to numbers, such as {"17": 0.5}.
    gaps: a missing vector is taken to be the mean.
    first_index: the number that a LibSVM training file gave its first feature.
    """

    shape: tuple[int, ...]
    offset: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray
    sparse: bool = False
    gaps: bool = False
    first_index: int | None = None

    @property
    def width(self) -> int:
        return len(self.mean)

    @property
    def is_sparse(self) -> bool:
        return self.sparse

    @property
    def takes_gaps(self) -> bool:
        return self.gaps

    @property
    def offsets(self) -> Floats:
        return self.offset

    @property
    def spreads(self) -> Floats:
        return self.spread

    @property
    def expected(self) -> str:
        nested = f", flat or nested as {'×'.join(map(str, self.shape))}" * (len(self.shape) > 1)
        return f"a list of {self.width} numbers{nested}"

    def encode(self, value: object) -> Sequence[float]:
        if value is None:
            self._allow_gap()
            return list(self.mean.tolist())
        cells = self._flatten(value.tolist() if isinstance(value, np.ndarray) else value)
        if plain_numbers(cells):
            return cells
        return [self._element(column, cell) for column, cell in enumerate(cells)]

    def entries(self, value: object) -> Cells:
        if not isinstance(value, dict):
            cells = self.encode(value)
            return [i for i, cell in enumerate(cells) if cell], [cell for cell in cells if cell]
        columns = [int(key) if key.isdecimal() and len(key) < 12 else -1 for key in map(str, value)]
        if len(set(columns)) < len(columns) or not all(0 <= c < self.width for c in columns):
            raise BadValue(f"expected keys that are different positions from 0 to {self.width - 1}")
        return columns, list(map(self._element, columns, value.values()))

    def encode_array(self, values: np.ndarray) -> Floats | Entries | None:
        if values.dtype != np.float64 or values.shape[1:] not in (self.shape, (self.width,)):
            return None
        matrix = values.reshape(len(values), self.width)
        if self.gaps:
            matrix = np.where(np.isnan(matrix).all(axis=1, keepdims=True), self.mean, matrix)
        if not surely_finite(matrix):
            return None
        return Entries.of_matrix(matrix) if self.sparse else matrix

    def column_name(self, column: int) -> str:
        return f"{self.name}[{', '.join(map(str, np.unravel_index(column, self.shape)))}]"

    def example(self) -> object:
        if self.sparse:
            commonest = np.sort(np.argsort(-np.abs(self.mean))[:EXAMPLE_ENTRIES])
            return {str(column): float(f"{self.high[column]:.4g}") for column in commonest}
        pairs = zip(self.mean.tolist(), self.offset.tolist(), strict=True)
        return [mean if offset else float(f"{mean:.4g}") for mean, offset in pairs]

    def _value_schema(self) -> dict[str, Any]:
        forms = [_array_schema(shape) for shape in dict.fromkeys([(self.width,), self.shape])]
        if self.sparse:
            forms.append({"type": "object", "additionalProperties": {"type": "number"}})
        return forms[0] if len(forms) == 1 else {"anyOf": forms}

    def _flatten(self, value: Any) -> Sequence[Any]:
        if isinstance(value, list | tuple) and len(value) == self.width:
            return value
        cells = [value]
        for size in self.shape:
            if not all(isinstance(part, list | tuple) and len(part) == size for part in cells):
                raise BadValue(f"expected {self.expected}")
            cells = list(chain.from_iterable(cells))
        return cells

    def _element(self, column: int, cell: object) -> float:
        try:
            return finite_number(cell)
        except BadValue as fault:
            raise BadValue(f"{fault} at {self.column_name(column)}") from None


def _array_schema(shape: tuple[int, ...]) -> dict[str, Any]:
    items = _array_schema(shape[1:]) if shape[1:] else {"type": "number"}
    return {"type": "array", "items": items, "minItems": shape[0], "maxItems": shape[0]}
