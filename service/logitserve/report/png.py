"""Arrays as images that can sit inside the page."""

import base64
import struct
import zlib

import numpy as np

from logitserve.types import Floats

BLUE = np.array([31.0, 95.0, 191.0])
RED = np.array([200.0, 62.0, 42.0])


def tinted(strength: Floats, colour: Floats) -> Floats:
    """White at strength 0 and `colour` at 1."""
    pixels: Floats = 255 + strength[..., None] * (colour - 255)
    return pixels


def data_url(pixels: Floats) -> str:
    """`pixels` is (height, width, 3), from 0 to 255."""
    height, width, _ = pixels.shape
    lines = np.zeros((height, 1 + 3 * width), np.uint8)  # Each starts with its filter: none.
    lines[:, 1:] = pixels.reshape(height, -1)
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(lines.tobytes(), 3), b"IEND")
    content = b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
    return f"data:image/png;base64,{base64.b64encode(content).decode()}"
