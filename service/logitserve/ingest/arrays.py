"""A Dataset from a NumPy array or a SciPy sparse matrix. The caller's data is only ever read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from logitserve.errors import InputError
from logitserve.execution.blocks import Block, block_rows
from logitserve.execution.machine import usable_cpus
from logitserve.execution.shards import LocalShards
from logitserve.execution.threads import even_slices, on_all_cores, total
from logitserve.ingest.array_summary import summarise
from logitserve.ingest.blocks import blocks_of
from logitserve.ingest.dataset import Dataset, KeyRule
from logitserve.ingest.sampling import sampled_rows
from logitserve.model.containers import is_sparse
from logitserve.model.design import Design
from logitserve.model.fields import Vector
from logitserve.model.fields.number import offsets_for
from logitserve.model.labels import check_classes, index_labels
from logitserve.model.schema import Schema
from logitserve.model.terms import Elements
from logitserve.types import Floats, Integers

# A sparse matrix that is this full takes less time, and little more memory, as a dense one.
DENSE_ENOUGH = 0.15
# With fewer cells, handing half of a pass to another thread takes longer than doing it.
WORTH_SHARING = 600_000


def array_dataset(
    X: Any,
    y: Any,
    weights: Any = None,
    first_index: int | None = None,
    keys: np.ndarray | None = None,
    separator: str | None = None,
) -> Dataset:
    """Rows of weight 0 are left out, as if they had never been given.

    With a `separator`, `y` holds a cell of labels for each row.
    """
    sparse = is_sparse(X)
    matrix, shape = _as_csr(X) if sparse else _as_matrix(X)
    classes, labels = ((), np.array(y, object)) if separator else index_labels(y)
    if len(labels) != matrix.shape[0]:
        raise InputError(f"X has {matrix.shape[0]:,} rows, but y has {len(labels):,} labels")
    if weights is not None:
        weights = check_weights(weights, len(labels))
        if not (kept := weights > 0).all():
            matrix, weights = matrix[kept], weights[kept]
            keys = None if keys is None else keys[kept]
            labels = labels[kept]
            if not separator:
                present, labels = np.unique(labels, return_inverse=True)
                classes = tuple(classes[index] for index in present)
    if separator:
        from logitserve.ingest.learning.label_sets import learn_label_sets

        found, _ = learn_label_sets("y", Counter(labels).items(), separator, "keep")
        classes, class_rows, sets = found.labels, found.rows, found.sets
        labels = found.of(labels.tolist())
    else:
        class_rows, sets = tuple(np.bincount(labels, minlength=len(classes)).tolist()), None
        check_classes(classes, class_rows)

    if sparse and matrix.nnz > DENSE_ENOUGH * matrix.shape[0] * matrix.shape[1]:
        matrix = matrix.toarray()
    spans = _spans(matrix, len(classes))
    mean, spread, low, high = summarise(matrix, spans)
    summary = {"mean": mean, "spread": spread, "low": low, "high": high}
    field = Vector(name="x", shape=shape, sparse=sparse, first_index=first_index, **summary)  # type: ignore[arg-type]
    schema, offset = Schema((field,)), offsets_for(mean, spread)
    plain = Design([Elements(fields=(field,), offset=offset)])

    def rows_at(place: Any, start: int = 0) -> Block:
        counts, own = (None if each is None else each[place] for each in (weights, keys))
        return Block(schema.read_matrix(matrix[place]), labels[place], counts, start, own)

    def encode(design: Design, dtype: DTypeLike, keys: KeyRule | None = None) -> LocalShards:
        if design is plain:  # Spares a copy in float64.
            blocks = _encode(matrix, spans, offset, labels, weights, dtype)
            if keys:
                blocks = [
                    replace(b, keys=keys(rows_at(s, s.start)))
                    for b, s in zip(blocks, spans, strict=True)
                ]
            return LocalShards(blocks)

        def of(span: slice) -> list[Block]:
            return blocks_of(rows_at(span, span.start), design, len(classes), dtype, keys)

        return LocalShards(total(on_all_cores(lambda run: total(map(of, run)), spans)))

    sample = cache(lambda memory: rows_at(sampled_rows(len(labels), schema, memory)))
    return Dataset(schema, plain, classes, class_rows, encode, sample, label_sets=sets)


def check_weights(weights: Any, rows: int) -> Floats:
    try:
        checked = np.asarray(weights, np.float64)
    except (TypeError, ValueError):
        raise InputError("the row weights must be numbers") from None
    if checked.ndim == 0:
        checked = np.full(rows, checked)
    if checked.shape != (rows,):
        raise InputError(f"there are {rows:,} rows, but the weights have shape {checked.shape}")
    if not (sound := np.isfinite(checked) & (checked >= 0)).all():
        row = sound.argmin()
        raise InputError(
            f"row {row} has the weight {checked[row]}; it must be finite and 0 or more"
        )
    if rows and not checked.any():
        raise InputError("every row weight is zero")
    return checked


def _as_matrix(X: Any) -> tuple[Any, tuple[int, ...]]:
    if np.ma.is_masked(X):
        raise InputError("X has masked values; pass a DataFrame to train with missing values")
    try:
        array = np.asarray(X)
        if array.dtype.kind == "O":
            array = array.astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(
            "X must be rows of numbers, all of one length; pass a DataFrame for other values"
        ) from None
    _check_form(array)
    return array.reshape(len(array), -1), array.shape[1:]


def _as_csr(X: Any) -> tuple[Any, tuple[int, ...]]:
    from scipy import sparse

    _check_form(X)
    matrix = sparse.csr_array(X)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix, matrix.shape[1:]


def _check_form(X: Any) -> None:
    if X.shape[:1] == (0,):
        raise InputError("X has no rows")
    if X.dtype.kind not in "biuf":
        raise InputError(f"X must hold real numbers, not {X.dtype}; pass a DataFrame for text")
    if X.ndim < 2 or 0 in X.shape:
        raise InputError(
            f"X must have a row for each label and at least one column, but its shape is {X.shape}"
            + "; for a single feature, pass X.reshape(-1, 1)" * (X.ndim == 1)
        )


def _spans(matrix: Any, classes: int) -> list[slice]:
    """Blocks of equal size, as many for one core as for another."""
    rows, width = matrix.shape
    count = -(-rows // block_rows(width, classes, sparse=not isinstance(matrix, np.ndarray)))
    if count > 1 or matrix.size > WORTH_SHARING:
        cores = usable_cpus()
        count = min(-(-count // cores) * cores, rows)
    return even_slices(rows, count)


def _encode(
    matrix: Any,
    spans: list[slice],
    offset: Floats,
    labels: Integers,
    weights: Floats | None,
    dtype: DTypeLike,
) -> list[Block]:
    centred = offset.any()
    dense = isinstance(matrix, np.ndarray)
    if dense and (centred or matrix.dtype != dtype or not matrix.flags.c_contiguous):
        # One allocation gets huge pages, which many small ones would not.
        features = np.empty(matrix.shape, dtype)
    else:
        features = matrix

    def block(span: slice) -> Block:
        rows = features[span]
        if not dense:
            rows = _sparse_less(rows, offset).astype(dtype) if centred else rows.astype(dtype)
        elif centred:
            np.subtract(matrix[span], offset, out=rows, casting="same_kind")
        elif features is not matrix:
            rows[:] = matrix[span]
        return Block(
            rows, labels[span], None if weights is None else weights[span].astype(dtype), span.start
        )

    def blocks(run: Sequence[slice]) -> list[Block]:
        return [block(span) for span in run]

    return total(on_all_cores(blocks, spans))


def _sparse_less(rows: Any, offset: Floats) -> Any:
    """Only a column with hardly any zeros has an offset, so the rows stay as sparse."""
    from scipy import sparse

    return rows - sparse.csr_array(np.ones((rows.shape[0], 1))) @ sparse.csr_array(offset[None])
