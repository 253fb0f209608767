"""Training on a pandas, Polars or Arrow table, and scoring one, as if it were a file."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from logitserve.errors import InputError
from logitserve.execution.resources import Resources
from logitserve.ingest.arrays import check_weights
from logitserve.ingest.dataset import Dataset
from logitserve.ingest.encoding import field_columns, read_elements, read_fields
from logitserve.ingest.files import table_dataset
from logitserve.ingest.split_keys import read_keys
from logitserve.io.options import Reading, Roles
from logitserve.io.sources.base import Batch, Source
from logitserve.io.sources.frame import Frame, MatrixSource
from logitserve.io.sources.memory import NOT_ONE_TYPE, MemorySource, text_column
from logitserve.model.containers import is_frame
from logitserve.model.label_sets import as_cells
from logitserve.model.labels import check_classes, index_labels
from logitserve.model.rows import Rows
from logitserve.model.schema import Schema, ranges_of
from logitserve.types import Integers, Label

# Names that no column of the user's can share.
LABELS, WEIGHTS, KEYS = "\0y", "\0sample_weight", "\0split"
READING = Reading()
RANGE_ROWS = 2**14


def frame_dataset(
    X: Any, y: Any, weights: Any, reading: Reading, roles: Roles, resources: Resources
) -> Dataset:
    """The labels are `y`, or else a column of the frame. A categorical column is a category."""
    frame = Frame(X)
    X, columns = frame.table, frame.columns(frame.names)
    if not columns:
        raise InputError("X has no columns")
    declared = [name for name, column in columns.items() if pa.types.is_dictionary(column.type)]
    roles = replace(roles, kinds={**dict.fromkeys(declared, "category"), **roles.kinds})
    if weights is not None:
        if roles.weight:
            raise InputError("pass sample_weight= or weight=, but not both")
        columns[WEIGHTS] = pa.array(check_weights(weights, len(X)))
        roles = replace(roles, weight=WEIGHTS)
    if np.ndim(roles.split_column):
        columns[KEYS] = _key_column(roles, len(X))
        changes: Any = {roles.split: KEYS, "drop": (*roles.drop, KEYS)}
        roles = replace(roles, **changes)
    classes, target = None, roles.target
    if y is not None:
        if roles.target or roles.na_label:
            raise InputError("target= and na_label= are for labels in a column of X; leave out y")
        if sets := as_cells(y, roles.multi_label):
            _check_count(len(sets[0]), len(X))
            columns[LABELS], roles = pa.array(sets[0]), replace(roles, multi_label=sets[1])
        else:
            classes, columns[LABELS] = _indexed(y, len(X))
            if len(classes) < 2:
                check_classes(classes, [len(X)])
        roles, target = replace(roles, target=LABELS), getattr(y, "name", None)
        target = target if isinstance(target, str) and target not in ("", *columns) else None
    dataset = table_dataset([MemorySource("X", pa.table(columns))], reading, roles, resources)
    ignored = [name for name in dataset.schema.ignored if name not in (LABELS, WEIGHTS, KEYS)]
    if y is not None:
        ignored += filter(None, [target])
        dataset = replace(dataset, target=target)
    if classes is not None:
        dataset = replace(dataset, classes=tuple(classes[int(index)] for index in dataset.classes))
    return replace(dataset, schema=Schema(dataset.schema.fields, tuple(ignored)))


def matrix_keys(roles: Roles, rows: int) -> np.ndarray:
    """From the `group` or `time` that was given beside a matrix."""
    source = MemorySource("X", pa.table({KEYS: _key_column(roles, rows)}))
    return read_keys(Batch(source, source.rows, str), str(roles.split), KEYS, READING)


def _key_column(roles: Roles, rows: int) -> Any:
    if np.shape(values := roles.split_column) != (rows,):
        raise InputError(f"{roles.split}= must have one value for each of X's {rows:,} rows")
    values = values if isinstance(values, list) else np.asarray(values)
    try:
        return pa.array(values, from_pandas=True)
    except (*NOT_ONE_TYPE, pa.ArrowNotImplementedError):
        return text_column(list(values))


def frame_ranges(schema: Schema, X: Any, most: int) -> tuple[list[slice], Callable[[slice], Rows]]:
    """As `Schema.row_ranges`. Columns are matched by name."""
    frame = Frame(X)
    names = field_columns(schema, frame.names, "the table")
    all_numbers = names == frame.names and schema.matrix_width and not schema.vector
    if (names is None or all_numbers) and (matrix := frame.matrix()) is not None:
        return schema.row_ranges(matrix, most)
    source = MemorySource("the table", pa.table(frame.columns(names or frame.names)))
    read = read_elements if names is None else read_fields

    def read_range(rows: slice) -> Rows:
        return read(schema, Batch(source, source.rows[rows], str), source.columns, READING)

    count = len(source.rows)
    step = -(-count // max(round(count / RANGE_ROWS), 1))
    return ranges_of(count, min(step, most)), read_range


def memory_source(name: str, X: Any, y: Any, separator: str | None = None) -> Source:
    """A frame or a matrix, and any labels that are not among its columns."""
    if sets := separator and as_cells(y, separator):
        y = sets[0]
    if not is_frame(X):
        return MatrixSource(name, X, y)
    frame = Frame(X)
    X, columns = frame.table, frame.columns(frame.names)
    if sets:
        _check_count(len(y), len(X))
        columns[LABELS] = pa.array(y)
    elif y is not None:
        classes, indices = _indexed(y, len(X))
        columns[LABELS] = pa.array(classes).take(indices)
    source = MemorySource(name, pa.table(columns))
    source.target = None if y is None else LABELS
    return source


def _indexed(y: Any, rows: int) -> tuple[tuple[Label, ...], Integers]:
    classes, labels = index_labels(y)
    _check_count(len(labels), rows)
    return classes, labels


def _check_count(labels: int, rows: int) -> None:
    if labels != rows:
        raise InputError(f"X has {rows:,} rows, but y has {labels:,} labels")
