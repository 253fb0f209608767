"""An Arrow array of strings as NumPy arrays, and any Arrow array as Python values."""

from typing import Any
from zoneinfo import ZoneInfoNotFoundError

import numpy as np
import pyarrow as pa

from logitserve.errors import InputError
from logitserve.types import Integers


def text_bytes(texts: pa.Array) -> np.ndarray:
    """All the texts, end to end."""
    edges = _offsets(texts)
    return np.frombuffer(texts.buffers()[2] or b"", np.uint8)[edges[0] : edges[-1]]


def text_edges(texts: pa.Array) -> Integers:
    """Text i is `text_bytes(texts)[edges[i] : edges[i + 1]]`."""
    edges = _offsets(texts)
    return edges - edges[0] if edges[0] else edges


def python_values(column: pa.Array) -> list[Any]:
    """A time that Python's types cannot hold, such as one with nanoseconds, becomes text."""
    try:
        return list(column.to_pylist())
    except (ValueError, OverflowError, ZoneInfoNotFoundError):
        try:
            return list(column.cast(pa.string()).to_pylist())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise InputError(f"cannot read values of the type {column.type}: {error}") from None


def _offsets(texts: pa.Array) -> Integers:
    return np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)
