"""A random sample of the training rows, the same however they are cut into batches."""

import math

import numpy as np

from logitserve.model.fields import Image
from logitserve.model.schema import Schema
from logitserve.types import Integers

MOST_ROWS, FEWEST_ROWS = 20_000, 20
# Image features are tried out on the sample, and take about this much for each row.
MOST_PICTURES, FEATURE_BYTES = 8_000, 2**13


def sampled_rows(rows: int, schema: Schema, memory: int, others: int = 0) -> Integers:
    """Their numbers, in order. They take at most a quarter of `memory`.

    others: the bytes in a row that the schema does not tell, such as those of its texts.
    """
    row_bytes = 8 * sum(field.size for field in schema.fields) + others + 1
    row_bytes += sum(2 * math.prod(f.shape) for f in schema.fields if isinstance(f, Image))
    most = MOST_ROWS
    if schema.picture_fields:
        most, row_bytes = MOST_PICTURES, row_bytes + FEATURE_BYTES
    wanted = min(max(memory // 4 // row_bytes, FEWEST_ROWS), most)
    if rows <= wanted:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, wanted, replace=False))


def within(chosen: Integers, start: int, count: int) -> Integers:
    """Those of `chosen` that lie in a batch, counted from its start."""
    return chosen[slice(*chosen.searchsorted([start, start + count]))] - start
