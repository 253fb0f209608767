"""A Dataset from a pandas, Polars or Arrow table."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa

from logitserve.errors import InputError
from logitserve.ingest.arrays import check_weights
from logitserve.ingest.dataset import Dataset
from logitserve.ingest.files import table_dataset
from logitserve.io.options import Case, Kind, Reading, Roles
from logitserve.io.sources.memory import NOT_ONE_TYPE, MemorySource, text_column
from logitserve.model.frames import columns_by_name, python_values
from logitserve.model.labels import check_classes, index_labels
from logitserve.model.schema import Schema

# Names that no column of the user's can share.
LABELS, WEIGHTS = "\0y", "\0sample_weight"


def frame_dataset(
    X: Any,
    y: Any,
    weights: Any = None,
    kinds: Mapping[str, Kind] | None = None,
    case: Case | None = None,
) -> Dataset:
    """`kinds` and `case` are `--kind` and `--case`. A categorical column is a category."""
    columns = {name: _as_arrow(series) for name, series in columns_by_name(X).items()}
    if not columns:
        raise InputError("X has no columns")
    classes, labels = index_labels(y)
    if len(labels) != len(X):
        raise InputError(f"X has {len(X):,} rows, but y has {len(labels):,} labels")
    if len(classes) < 2:
        check_classes(classes, [len(labels)])
    columns[LABELS] = pa.array(labels)
    if weights is not None:
        columns[WEIGHTS] = pa.array(check_weights(weights, len(labels)))
    declared = [name for name, column in columns.items() if pa.types.is_dictionary(column.type)]
    kinds = {**dict.fromkeys(declared, "category"), **(kinds or {})}
    roles = Roles(LABELS, None if weights is None else WEIGHTS, kinds=kinds, case=case)
    try:
        dataset = table_dataset([MemorySource("X", pa.table(columns))], Reading(), roles)
    except InputError as error:
        if " --" in str(error):
            raise InputError(
                f"{error}. In Python, convert the column, or pass kinds= or case="
            ) from None
        raise
    target = getattr(y, "name", None)
    target = target if isinstance(target, str) and target not in ("", *columns) else None
    ignored = [name for name in dataset.schema.ignored if name not in (LABELS, WEIGHTS)]
    return replace(
        dataset,
        schema=Schema(dataset.schema.fields, (*ignored, *filter(None, [target]))),
        classes=tuple(classes[int(index)] for index in dataset.classes),
        target=target,
    )


def _as_arrow(series: Any) -> Any:
    if hasattr(series, "to_arrow"):
        return series.to_arrow()
    if isinstance(series, pa.Array | pa.ChunkedArray):
        return series
    with suppress(*NOT_ONE_TYPE, pa.ArrowNotImplementedError):
        column = pa.array(series)
        # Such as the intervals of `pandas.cut`.
        if not isinstance(getattr(column.type, "value_type", column.type), pa.BaseExtensionType):
            return column
    return text_column(python_values(series))
