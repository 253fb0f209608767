"""A picture."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from logitserve.errors import BadValue
from logitserve.model.fields.base import Field, Substitute
from logitserve.model.pictures.files import BASE64_FORM, JSON_SCHEMA, NAMES
from logitserve.model.pictures.pixel_format import PixelFormat, picture_shape
from logitserve.model.rows import Distinct


class Image(Field, frozen=True, kw_only=True, tag="image"):
    """Read as flat pixels from 0 to 255. Rows keep them as a matrix, of uint8 where that is exact.

    average: the mean training picture, as a PNG in base64.
    """

    pixels: PixelFormat
    average: str

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape if self.pixels.shape[2] > 1 else self.pixels.shape[:2]

    @property
    def size(self) -> int:
        return 0

    @property
    def fill(self) -> np.ndarray:
        return np.zeros(math.prod(self.shape), np.uint8)

    @property
    def expected(self) -> str:
        shape = " × ".join(map(str, self.shape))
        return f"a {NAMES} picture as {BASE64_FORM}, or {shape} numbers from 0 to 255"

    def read(self, value: object) -> np.ndarray:
        if value is None:
            raise self.missing()
        if (pixels := self.pixels.decode(value)) is None:
            pixels = self._from_numbers(value)
        if warning := self.pixels.warning(pixels):
            raise Substitute(pixels, warning, is_gap=False)
        return pixels

    def column(self, values: Sequence[np.ndarray], distinct: Distinct) -> np.ndarray:
        if len(distinct.codes) == 1:
            return values[0][None]
        pictures = [values[code] for code in distinct.codes.tolist()]
        return np.array(pictures) if pictures else self.fill[None][:0]

    def example(self) -> object:
        return {"b64": self.average}

    def _value_schema(self) -> dict[str, Any]:
        return JSON_SCHEMA

    def _from_numbers(self, value: object) -> np.ndarray:
        try:
            array = np.asarray(value if isinstance(value, list | tuple | np.ndarray) else [])
        except ValueError:
            array = np.empty(0)
        fits = array.shape in (self.shape, self.pixels.shape, (math.prod(self.shape),))
        if not (fits or picture_shape(array.shape)) or array.dtype.kind not in "iuf":
            raise BadValue(f"expected {self.expected}")
        if not 0 <= array.min() <= array.max() <= 255:
            raise BadValue("expected pixels from 0 to 255")
        if fits:
            return array.astype(np.float32).ravel()
        from logitserve.model.pictures.decoding import as_image

        array = np.atleast_3d(array)
        array = array if array.shape == picture_shape(array.shape) else np.moveaxis(array, 0, 2)
        return self.pixels.decode_file(as_image(array))
