"""Writing a PNG, for those who must not load Pillow."""

import base64
import struct
import zlib

import numpy as np


def chunk(kind: bytes, content: bytes) -> bytes:
    checksum = zlib.crc32(kind + content)
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", checksum)


END = chunk(b"IEND", b"")


def header(shape: tuple[int, ...]) -> bytes:
    """How a file of 8-bit grey or RGB pixels starts."""
    height, width, channels = shape
    fields = struct.pack(">IIBBBBB", width, height, 8, 0 if channels == 1 else 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", fields)


def base64_png(pixels: np.ndarray) -> str:
    """`pixels` is (height, width, 1 or 3), from 0 to 255."""
    height, width, channels = pixels.shape
    lines = np.zeros((height, 1 + channels * width), np.uint8)  # Each starts with its filter: none.
    lines[:, 1:] = np.rint(pixels.reshape(height, -1).clip(0, 255))
    content = header(pixels.shape) + chunk(b"IDAT", zlib.compress(lines.tobytes(), 3)) + END
    return base64.b64encode(content).decode()
