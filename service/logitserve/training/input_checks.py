"""Learns what the warnings need to know of the training rows, in one light pass."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from logitserve.execution.shards import Shard, Shards
from logitserve.model.design import Design
from logitserve.model.input_checks import InputChecks
from logitserve.model.input_checks.limits import ColumnSummary, Sizes, size_scale
from logitserve.model.schema import Schema
from logitserve.training.products import squared
from logitserve.types import Floats, Integers

# Sizes are counted by the top bits of their float32 form: 8 bins to a doubling, and zero in bin 0.
DROPPED_BITS = 20
BINS = 2**11
# The share of training rows at each end that may be faults themselves.
TRIMMED = 0.002
# Past the data's first cells, one row in STEP is measured: a prime, to miss any cycle of classes.
UNSAMPLED_CELLS, STEP = 2**19, 17
FEWEST_ROWS = 20


class Group(NamedTuple):
    columns: Integers
    offsets: Floats
    scale: Floats | None


def learn_input_checks(schema: Schema, design: Design, shards: Shards) -> InputChecks:
    summaries = list(map(ColumnSummary.of, schema.measurements))
    groups = [
        Group(columns, design.offsets[columns], size_scale(part))
        for columns, part in zip(design.measurements, summaries, strict=True)
    ]
    rows, counts = shards.sum(partial(_count, groups))
    sizes = tuple(
        _sizes(count, part.mean if group.scale is None else part.mean * group.scale, rows)
        for count, part, group in zip(counts, summaries, groups, strict=True)
    )
    return InputChecks(rows=rows, sizes=sizes)


def _count(groups: list[Group], shard: Shard) -> tuple[int, Any]:
    rows = sum(map(len, shard))
    counts = np.zeros((len(groups), BINS))
    for block in shard:
        sample, step = block.features, 1
        if block.start * sample.size > UNSAMPLED_CELLS * len(block):
            sample, step = sample[::STEP], STEP
        for count, group in zip(counts, groups, strict=True):
            sizes = np.sqrt(_squared_sizes(sample, group)).astype(np.float32)
            count += step * np.bincount(sizes.view(np.int32) >> DROPPED_BITS, minlength=BINS)
    return rows, counts


def _squared_sizes(features: Any, group: Group) -> Any:
    columns, offsets, scale = group
    values = features if len(columns) == features.shape[1] else features[:, columns]
    if not isinstance(values, np.ndarray):
        # (value + offset)², expanded so that the block stays sparse.
        factors = np.ones(len(columns)) if scale is None else scale**2
        squares = squared(values) @ factors + offsets**2 @ factors
        return np.abs(squares + values @ (2 * offsets * factors)) if offsets.any() else squares
    if offsets.any():
        values = values + offsets
    if scale is not None:
        values = values * scale
    return np.einsum("ij,ij->i", values, values)


def _sizes(count: Floats, average: Floats, rows: int) -> Sizes:
    """Limits a margin beyond the sizes seen: a wider one with few rows, or with a long tail."""
    below = count[1:].cumsum()
    if len(average) < 2 or rows < FEWEST_ROWS or not below[-1]:
        return Sizes()
    bins = below.searchsorted([TRIMMED * below[-1], below[-1] / 2, (1 - TRIMMED) * below[-1]]) + 1
    bits = (bins + np.array([0, 0.5, 1])) * 2**DROPPED_BITS  # A bin's start, middle and end.
    least, typical, most = bits.astype(np.int32).view(np.float32).tolist()
    margin, doubt = 1.5 + FEWEST_ROWS / rows, min(100 / rows, 2)
    # Where zero lies in the midst of the data, as after standardising, small rows are less odd.
    centred = len(average) * np.sqrt(average @ average) < 2 * typical
    return Sizes(
        floor=least / margin * (least / typical) ** doubt / (5 if centred else 1),
        typical=typical,
        ceiling=most * margin * (most / typical) ** doubt,
        may_be_blank=bool(centred or count[0] > TRIMMED * rows),
    )
