"""NumPy's .npy format."""

import io
import math
import warnings
from functools import lru_cache

import numpy as np
from numpy.lib import format as npy_format

from logitserve.serving.refusal import invalid

MEDIA_TYPE = b"application/x-npy"
LONGEST_HEADER = 1024


def read_npy(body: bytes, widest: int) -> np.ndarray:
    """A view of the body's numbers. Nothing is unpickled, and no claimed shape is allocated."""
    start = body.find(b"\n", 12, LONGEST_HEADER) + 1
    shape, fortran, dtype = _header(body[:start])
    if dtype.kind not in "fiu":
        raise invalid(f"the array must hold floats or integers, not {dtype.name}")
    if len(shape) < 2 or min(shape) < 1 or math.prod(shape[1:]) > widest:
        raise invalid(f"expected a row for each instance, of at most {widest} numbers, not {shape}")
    if len(body) - start != math.prod(shape) * dtype.itemsize:
        raise invalid(f"the array's data does not match its shape, {shape}")
    return np.ndarray(shape, dtype, body, start, order="F" if fortran else "C")


@lru_cache(256)  # Parsing a header takes longer than scoring a row.
def _header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype]:
    stream = io.BytesIO(header)
    try:
        first_version = npy_format.read_magic(stream) == (1, 0)
        read = (
            npy_format.read_array_header_1_0 if first_version else npy_format.read_array_header_2_0
        )
        with warnings.catch_warnings(action="error"):
            shape, fortran, dtype = read(stream)
        np.broadcast_to(0, shape)  # Refuses a shape that no array can have.
    except Exception:  # NumPy evaluates the header as a Python literal, which fails in many ways.
        raise invalid("not an array in .npy format, as numpy.save writes it") from None
    if stream.read():
        raise invalid("the .npy header has the wrong length")
    return shape, fortran, dtype
