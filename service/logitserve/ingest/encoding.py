"""From a batch's cells to Encoded rows, and on to Blocks. Nothing here depends on other batches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from logitserve.execution.blocks import Block, block_rows
from logitserve.ingest.cells import Cells, Values
from logitserve.ingest.learning.target import Classes
from logitserve.ingest.parsing import Parsed
from logitserve.ingest.words import text_entries
from logitserve.model.columns import Column, Distinct
from logitserve.model.encoded import Encoded
from logitserve.model.fields import AnyField, Text
from logitserve.model.schema import Schema
from logitserve.types import Floats

# Up to this many columns of categories, dates and words, dense blocks train sooner.
MOST_INDICATORS_IN_DENSE_BLOCKS = 128
CACHED_CELLS = 2**16


def encode_cells(schema: Schema, columns: Sequence[Any]) -> Encoded:
    return schema.encode_columns(list(map(_column, schema.fields, columns)))


def blocks_of(
    batch: Parsed, start: int, schema: Schema, classes: Classes, dtype: DTypeLike
) -> list[Block]:
    """`start` counts the data set's rows before this batch."""
    if not len(batch):
        return []
    rows = encode_cells(schema, [batch.columns[field.name] for field in schema.fields])
    indices = [classes.indices[spelling] for spelling in batch.labels.texts.to_pylist()]
    labels = np.array(indices, np.intp)[batch.labels.codes]
    weights = None if batch.weights is None else batch.weights.astype(dtype)
    indicators = schema.width - len(schema.dense_columns)
    sparse = indicators > max(MOST_INDICATORS_IN_DENSE_BLOCKS, len(schema.dense_columns))
    features = (_as_csr if sparse else _as_array)(schema, rows, dtype)
    count = -(-len(rows) // block_rows(schema.width, len(classes.labels), sparse=sparse))
    edges = [len(rows) * part // count for part in range(count + 1)]
    return [
        Block(
            features[span] if count > 1 else features,
            labels[span],
            None if weights is None else weights[span],
            start + span.start,
        )
        for span in map(slice, edges, edges[1:])
    ]


def _column(field: AnyField, cells: Cells) -> Column:
    if not isinstance(cells, Values):
        return cells
    entries = text_entries(field, cells.texts) if isinstance(field, Text) else None
    return Distinct(cells.texts.to_pylist(), cells.codes, entries)


def _centred(schema: Schema, rows: Encoded, dtype: DTypeLike) -> Floats:
    """Centred in float64, before any rounding to the training type."""
    offsets = schema.offsets[schema.dense_columns]
    centred = np.empty(rows.dense.shape, dtype)
    # The rows come column by column, and turning them is quick only while they fit the cache.
    step = max(CACHED_CELLS // max(len(offsets), 1), 16)
    for start in range(0, len(rows), step):
        centred[start : start + step] = rows.dense[start : start + step] - offsets
    return centred


def _as_array(schema: Schema, rows: Encoded, dtype: DTypeLike) -> Floats:
    if rows.sparse is None:
        return _centred(schema, rows, dtype)
    features: Floats = _sparse_part(schema, rows, dtype).toarray()
    features[:, schema.dense_columns] = _centred(schema, rows, dtype)
    return features


def _as_csr(schema: Schema, rows: Encoded, dtype: DTypeLike) -> Any:
    features = _sparse_part(schema, rows, dtype)
    if width := len(schema.dense_columns):
        columns = np.tile(schema.dense_columns.astype(np.int32), len(rows))
        starts = np.arange(len(rows) + 1, dtype=np.int32) * width
        values = _centred(schema, rows, dtype).ravel()
        features = features + type(features)((values, columns, starts), features.shape)
    return features


def _sparse_part(schema: Schema, rows: Encoded, dtype: DTypeLike) -> Any:
    from scipy import sparse

    entries: Any = rows.sparse
    parts = entries.values.astype(dtype), entries.columns, entries.starts.astype(np.int32)
    return sparse.csr_array(parts, shape=(len(rows), schema.width))
