"""From Rows to Blocks of a design's columns. Nothing here depends on other batches."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from logitserve.execution.blocks import Block, block_rows
from logitserve.execution.threads import even_slices
from logitserve.ingest.dataset import KeyRule
from logitserve.model.design import Columns, Design
from logitserve.model.rows import Rows
from logitserve.types import Floats

# Up to this many columns of categories, dates and words, dense blocks train sooner.
MOST_INDICATORS_IN_DENSE_BLOCKS = 128
CACHED_CELLS = 2**16


def blocks_of(
    batch: Block, design: Design, classes: int, dtype: DTypeLike, rule: KeyRule | None
) -> list[Block]:
    """`batch` has Rows for its features."""
    rows: Rows = batch.features
    indicators = design.width - len(design.dense_columns)
    sparse = indicators > max(MOST_INDICATORS_IN_DENSE_BLOCKS, len(design.dense_columns))
    features = (_as_csr if sparse else _as_array)(design, design.columns(rows), dtype)
    weights = None if batch.weights is None else batch.weights.astype(dtype)
    keys = rule(batch) if rule else None
    count = -(-len(rows) // block_rows(design.width, classes, sparse=sparse))
    return [
        Block(
            features[span] if count > 1 else features,
            batch.labels[span],
            None if weights is None else weights[span],
            batch.start + span.start,
            None if keys is None else keys[span],
        )
        for span in even_slices(len(rows), count)
    ]


def _centred(design: Design, rows: Columns, dtype: DTypeLike) -> Floats:
    """Centred in float64, before any rounding to the training type."""
    offsets = design.offsets[design.dense_columns]
    if rows.dense.dtype == dtype == np.float32 and not offsets.any():
        return np.ascontiguousarray(rows.dense)
    centred = np.empty(rows.dense.shape, dtype)
    # The rows come column by column, and turning them is quick only while they fit the cache.
    step = max(CACHED_CELLS // max(len(offsets), 1), 16)
    for start in range(0, len(rows.dense), step):
        centred[start : start + step] = rows.dense[start : start + step] - offsets
    return centred


def _as_array(design: Design, rows: Columns, dtype: DTypeLike) -> Floats:
    if rows.sparse is None:
        return _centred(design, rows, dtype)
    features: Floats = _sparse_part(design, rows, dtype).toarray()
    features[:, design.dense_columns] = _centred(design, rows, dtype)
    return features


def _as_csr(design: Design, rows: Columns, dtype: DTypeLike) -> Any:
    features = _sparse_part(design, rows, dtype)
    if width := len(design.dense_columns):
        columns = np.tile(design.dense_columns.astype(np.int32), len(rows.dense))
        starts = np.arange(len(rows.dense) + 1, dtype=np.int32) * width
        values = _centred(design, rows, dtype).ravel()
        features = features + type(features)((values, columns, starts), features.shape)
    return features


def _sparse_part(design: Design, rows: Columns, dtype: DTypeLike) -> Any:
    from scipy import sparse

    entries: Any = rows.sparse
    parts = entries.values.astype(dtype), entries.columns, entries.starts.astype(np.int32)
    return sparse.csr_array(parts, shape=(len(rows.dense), design.width))
