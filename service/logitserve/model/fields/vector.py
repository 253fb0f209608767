"""Many numbers under one name: an image, an embedding, or a whole row of a bare matrix."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from struct import Struct, error
from typing import Any

import numpy as np

from logitserve.errors import BadValue
from logitserve.model.entries import Entries, SparseRow
from logitserve.model.fields.base import Field, Substitute
from logitserve.model.fields.number import (
    LARGEST,
    NUMBER_TYPES,
    finite_number,
    offsets_for,
    surely_finite,
)
from logitserve.model.pictures.array_pictures import ArrayPictures
from logitserve.model.pictures.files import BASE64_FORM, JSON_SCHEMA
from logitserve.model.pictures.pixel_format import PixelFormat
from logitserve.model.rows import Distinct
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
        Rows then keep the column as Entries.
    first_index: the number that a LibSVM training file gave its first feature.
    """

    shape: tuple[int, ...]
    mean: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray
    sparse: bool = False
    first_index: int | None = None

    @property
    def width(self) -> int:
        return len(self.mean)

    @property
    def size(self) -> int:
        return 0 if self.sparse else self.width

    @property
    def fill(self) -> Any:
        return self.read(self.mean)

    @cached_property
    def as_pictures(self) -> ArrayPictures | None:
        """An array that has a picture's shape can also be sent as a picture."""
        if self.sparse or len(self.shape) < 2:
            return None
        low, high = float(self.low.min()), float(self.high.max())
        return ArrayPictures.of(self.shape, self.mean, self.spread, low, high)

    @property
    def pixels(self) -> PixelFormat | None:
        return self.as_pictures.pixels if self.as_pictures else None

    @property
    def expected(self) -> str:
        nested = f", flat or nested as {'×'.join(map(str, self.shape))}" * (len(self.shape) > 1)
        picture = f", or a picture as {BASE64_FORM}" if self.as_pictures else ""
        return f"a list of {self.width} numbers{nested}{picture}"

    def read(self, value: object) -> Sequence[float] | SparseRow | Floats:
        if value is None:
            raise self.missing()
        if self.sparse and isinstance(value, dict):
            return self._by_position(value)
        if (pictures := self.as_pictures) and (pixels := pictures.pixels.decode(value)) is not None:
            elements = pictures.to_elements(pixels)
            # A row of zeros gets its warning with those of other arrays.
            if (warning := pictures.pixels.warning(pixels)) and elements.any():
                raise Substitute(elements, warning, is_gap=False)
            return elements
        cells = self._flatten(value.tolist() if isinstance(value, np.ndarray) else value)
        if not plain_numbers(cells):
            cells = [self._element(column, cell) for column, cell in enumerate(cells)]
        if self.sparse:
            return [i for i, cell in enumerate(cells) if cell], [cell for cell in cells if cell]
        return cells

    def read_array(self, values: np.ndarray) -> np.ndarray | None:
        fits = values.dtype == np.float64 and values.shape[1:] in (self.shape, (self.width,))
        return values.reshape(len(values), self.width) if fits and not self.sparse else None

    def column(self, values: Sequence[SparseRow], distinct: Distinct) -> Entries:
        entries = Entries.of_rows(values)
        return entries if len(distinct.codes) == 1 else entries.take(distinct.codes)

    def element_name(self, column: int) -> str:
        return f"{self.name}[{', '.join(map(str, np.unravel_index(column, self.shape)))}]"

    def example(self) -> object:
        if self.sparse:
            commonest = np.sort(np.argsort(-np.abs(self.mean))[:EXAMPLE_ENTRIES])
            return {str(column): float(f"{self.high[column]:.4g}") for column in commonest}
        pairs = zip(self.mean.tolist(), offsets_for(self.mean, self.spread).tolist(), strict=True)
        return [mean if offset else float(f"{mean:.4g}") for mean, offset in pairs]

    def _value_schema(self) -> dict[str, Any]:
        forms = [_array_schema(shape) for shape in dict.fromkeys([(self.width,), self.shape])]
        if self.sparse:
            forms.append({"type": "object", "additionalProperties": {"type": "number"}})
        forms += [JSON_SCHEMA] * bool(self.as_pictures)
        return forms[0] if len(forms) == 1 else {"anyOf": forms}

    def _by_position(self, value: dict[Any, Any]) -> SparseRow:
        columns = [int(key) if key.isdecimal() and len(key) < 12 else -1 for key in map(str, value)]
        if len(set(columns)) < len(columns) or not all(0 <= c < self.width for c in columns):
            raise BadValue(f"expected keys that are different positions from 0 to {self.width - 1}")
        return columns, list(map(self._element, columns, value.values()))

    def _flatten(self, value: Any) -> Sequence[Any]:
        is_flat = isinstance(value, list | tuple) and len(value) == self.width
        if is_flat and not (self.shape[1:] and isinstance(value[0], list | tuple)):
            return value  # type: ignore[no-any-return]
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
            raise BadValue(f"{fault} at {self.element_name(column)}") from None


def _array_schema(shape: tuple[int, ...]) -> dict[str, Any]:
    items = _array_schema(shape[1:]) if shape[1:] else {"type": "number"}
    return {"type": "array", "items": items, "minItems": shape[0], "maxItems": shape[0]}
