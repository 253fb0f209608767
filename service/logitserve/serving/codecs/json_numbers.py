"""A shortcut from JSON lists of numbers to an array. It gives what `loads` would, or declines."""

import math
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

try:
    import simdjson
except ImportError:  # It has no wheel for some Pythons.
    simdjson = None  # type: ignore[assignment]

# Below this, the general decoder is as fast.
SHORTEST = 512
# A parser keeps buffers for the longest text that it has seen, so longer ones get their own.
LONGEST_SHARED = 2**19

_shared = simdjson and simdjson.Parser()


def numbers(text: bytes, row_shape: tuple[int, ...]) -> np.ndarray | None:
    """`text` as float64 of shape (rows, *row_shape), if that is exactly what it holds."""
    if simdjson is None:
        return None
    try:
        rows = (_shared if len(text) <= LONGEST_SHARED else simdjson.Parser()).parse(text)
        if not isinstance(rows, simdjson.Array):
            return None
        values = np.frombuffer(rows.as_buffer(of_type="d"))
        # as_buffer flattens whatever nesting there is, so check each list's length and their count.
        count = len(rows)
        if len(values) != count * math.prod(row_shape):
            return None
        lists, level = 1, count
        for depth, length in enumerate(row_shape):
            lists += level
            level *= length
            if set(map(len, _members(rows, depth))) != {length}:
                return None
    except (ValueError, TypeError, RuntimeError):
        return None
    if np.count_nonzero(np.frombuffer(text, np.uint8) == ord("[")) != lists:
        return None
    return values.reshape(count, *row_shape)


def _members(rows: Iterable[Any], depth: int) -> Iterable[Any]:
    return chain.from_iterable(_members(rows, depth - 1)) if depth else rows
