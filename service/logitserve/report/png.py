"""Arrays as images that can sit inside the page."""

import numpy as np

from logitserve.model.pictures.png import base64_png
from logitserve.types import Floats

BLUE = np.array([31.0, 95.0, 191.0])
RED = np.array([200.0, 62.0, 42.0])


def tinted(strength: Floats, colour: Floats) -> Floats:
    """White at strength 0 and `colour` at 1."""
    pixels: Floats = 255 + strength[..., None] * (colour - 255)
    return pixels


def signed(strength: Floats) -> Floats:
    """Blue for and red against, in full from ±1."""
    return tinted(np.minimum(np.abs(strength), 1), np.where(strength[..., None] > 0, BLUE, RED))


def data_url(pixels: Floats) -> str:
    """`pixels` is (height, width, 3), from 0 to 255."""
    return f"data:image/png;base64,{base64_png(pixels)}"
