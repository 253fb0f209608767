"""Writing a PNG, for those who must not load Pillow."""

import base64
import struct
import zlib

import numpy as np


def base64_png(pixels: np.ndarray) -> str:
    """`pixels` is (height, width, 1 or 3), from 0 to 255."""
    height, width, channels = pixels.shape
    lines = np.zeros((height, 1 + channels * width), np.uint8)  # Each starts with its filter: none.
    lines[:, 1:] = np.rint(pixels.reshape(height, -1).clip(0, 255))
    header = struct.pack(">IIBBBBB", width, height, 8, 0 if channels == 1 else 2, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(lines.tobytes(), 3), b"IEND")
    content = b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
    return base64.b64encode(content).decode()
