"""How an array of numbers stands for a picture."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from logitserve.model.pictures.pixel_format import PixelFormat, picture_shape
from logitserve.types import Floats, Integers


@dataclass(frozen=True)
class ArrayPictures:
    """An element is `black + step * pixel`, for a pixel from 0 to 255.

    order: the array's element for each pixel, if its channels come first.
    """

    pixels: PixelFormat
    black: float
    step: float
    order: Integers | None

    @classmethod
    def of(
        cls, shape: tuple[int, ...], mean: Floats, spread: Floats, low: float, high: float
    ) -> Self | None:
        """From a summary of the training arrays. None if they cannot be pictures."""
        if (layout := picture_shape(shape)) is None or not high > low:
            return None
        # The training pictures need not have reached both black and white.
        for white in (1, 255, 65535):
            if low >= 0 and white / 2 < high <= white:
                low, high = 0, white
        order = None
        if layout[2] == 3 and shape != layout:
            order = np.moveaxis(np.arange(len(mean)).reshape(shape), 0, 2).ravel()
            mean, spread = mean[order], spread[order]
        step = (high - low) / 255
        pixels = PixelFormat(shape=layout).like((mean - low) / step, spread / step)
        return cls(pixels, low, step, order)

    def in_pixel_order(self, rows: Floats) -> Floats:
        return rows if self.order is None else rows[:, self.order]

    def to_pixels(self, rows: Floats) -> Floats:
        elements = self.in_pixel_order(rows)
        return (
            elements if (self.black, self.step) == (0, 1) else (elements - self.black) / self.step
        )

    def to_elements(self, pixels: np.ndarray) -> Floats:
        """For one picture."""
        elements = pixels.astype(np.float64)
        if self.order is not None:
            elements[self.order] = pixels
        return elements if (self.black, self.step) == (0, 1) else self.black + self.step * elements
