"""A column of lists of numbers, such as embeddings."""

from contextlib import suppress

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from logitserve.errors import BadRows, Fault
from logitserve.io.sources.memory import typed_column
from logitserve.model.fields.number import LARGEST
from logitserve.model.fields.spelling import MISSING_QUANTITY, fold
from logitserve.types import Floats

LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def is_list(kind: pa.DataType) -> bool:
    """Whether it is a list, or a list of lists, of numbers."""
    if not isinstance(kind, LISTS):
        return False
    inner = kind.value_type
    return bool(pa.types.is_integer(inner) or pa.types.is_floating(inner) or is_list(inner))


def read_vectors(column: pa.Array, name: str) -> Floats:
    """An array with a row for each cell. A missing vector is a row of NaN."""
    if column.type in (pa.string(), pa.large_string()):
        column = typed_column([_from_json(*cell, name) for cell in enumerate(column.to_pylist())])
    present = np.flatnonzero(column.is_valid().to_numpy(zero_copy_only=False))
    if not len(present):
        return np.empty((len(column), 0))

    def refuse(bad: np.ndarray, message: str) -> None:
        if bad.any():
            row = present[np.argmax(bad.reshape(len(present), -1).any(axis=1))]
            raise BadRows([Fault(int(row), name, message)])

    refuse(np.full(len(present), not is_list(column.type)), "expected a list of numbers")
    cells, shape = column.drop_null(), []
    while isinstance(cells.type, LISTS):
        lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
        shape.append(int(np.bincount(lengths).argmax()) or int(lengths.max()) or 1)
        refuse(lengths != shape[-1], f"expected a list of {shape[-1]} numbers, as in other rows")
        cells = cells.flatten()
    numbers = cells.to_numpy(zero_copy_only=False).astype(np.float64).reshape(-1, *shape)
    refuse(~(np.abs(numbers) <= LARGEST), "expected a list of finite numbers")
    if len(present) == len(column):
        return np.asarray(numbers)
    vectors = np.full((len(column), *shape), np.nan)
    vectors[present] = numbers
    return vectors


def _from_json(row: int, text: str | None, name: str) -> object:
    if text is None or fold(text[:9]) in MISSING_QUANTITY:
        return None
    with suppress(ValueError, TypeError):
        cells = np.array(orjson.loads(text))
        if cells.ndim and cells.dtype.kind in "iuf":
            return cells.astype(np.float64).tolist()
    raise BadRows([Fault(row, name, "expected a list of numbers, like [1, 2]")])
