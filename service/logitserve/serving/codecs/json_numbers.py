"""Fast paths from JSON rows of numbers to an array. They give what `loads` would, or decline."""

import math
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from logitserve.serving.codecs.json_text import count

try:
    import simdjson
except ImportError:  # It has no wheel for some Pythons.
    simdjson = None  # type: ignore[assignment]

# Below this, the general decoder is as fast.
SHORTEST = 400
# A parser keeps buffers for the longest text that it has seen, so longer ones get their own.
LONGEST_SHARED = 2**20
# Between lists of this many bytes, it is quicker to seek each than to compare every byte.
LONG_LIST = 2**10

_shared = simdjson and simdjson.Parser()


def numbers(text: bytes | bytearray, row_shape: tuple[int, ...]) -> np.ndarray | None:
    """The list `text` as float64 of shape (rows, *row_shape), if that is exactly what it holds."""
    if simdjson is None:
        return None
    try:
        rows: Any = (_shared if len(text) <= LONGEST_SHARED else simdjson.Parser()).parse(text)
        values = np.frombuffer(rows.as_buffer(of_type="d"))
        if len(values) == len(rows) * math.prod(row_shape) and _is_regular(text, rows, row_shape):
            return values.reshape(len(rows), *row_shape)
    except (ValueError, TypeError, RuntimeError):
        pass
    return None


def _is_regular(text: bytes | bytearray, rows: Any, row_shape: tuple[int, ...]) -> bool:
    """as_buffer flattens any nesting, so check each list's length, and their count."""
    if not row_shape:
        return text.rfind(b"[") == 0
    level = len(rows)
    if level == len(row_shape) == 1:
        return text.rfind(b"[") == text.find(b"[", 1)
    lists = 1
    for depth, length in enumerate(row_shape):
        lists += level
        level *= length
        if set(map(len, _members(rows, depth))) != {length}:
            return False
    if len(text) < LONG_LIST * lists:
        return count(b"[", memoryview(text)) == lists
    last = -1
    for _ in range(lists):
        last = text.find(b"[", last + 1)
    return text.find(b"[", last + 1) < 0


def _members(rows: Iterable[Any], depth: int) -> Iterable[Any]:
    return chain.from_iterable(_members(rows, depth - 1)) if depth else rows
